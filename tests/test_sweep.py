import json
import signal

import pytest
from helpers import ROOT, TINY, Background, cli_command, flags, rows_in, run

from hfo_marl import cli, load_log
from hfo_marl.runs.folder import RunFolder


def test_a_sweep_survives_a_failure_skips_what_is_done_and_becomes_a_report(tmp_path, capsys):
    command = cli_command(
        "sweep", TINY, "--scenario 1v0 --max-steps 2000 --exploration EG ce --seeds 0..1 --out", tmp_path
    )
    with RunFolder(tmp_path / "exploration=EG_seed=0").lock(0):
        first = run(command, check=False)
    assert first.returncode == 1
    assert "exploration=EG_seed=0 failed: Error: Another trainer" in first.stderr
    assert first.stderr.count(" finished") == 3
    assert "3 finished, 0 to resume, 1 new" in run(command).stdout
    assert "0 finished, 4 to resume, 2 new" in run([*command, *flags("--max-steps 3000 --seeds 0..2 --dry-run")]).stdout

    assert cli.main(flags("analyze", tmp_path, "--json --columns goal_rate --out", tmp_path / "report")) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [(group["group"], group["runs"]) for group in groups] == [("exploration=CE", 2), ("exploration=EG", 2)]


def test_a_stopped_sweep_resumes_its_runs(tmp_path):
    command = cli_command("sweep", TINY, "--max-steps 20000 --out", tmp_path / "runs")
    with Background(command, tmp_path / "output.txt") as sweep:
        sweep.wait_until(lambda: rows_in(tmp_path / "runs/seed=0/rank1/episodes.npy") > 30)
        sweep.process.send_signal(signal.SIGINT)
        assert sweep.finish() == 1
    assert "1 to resume" in run(command).stdout
    assert "Resuming at step" in (tmp_path / "runs/seed=0.log").read_text()
    assert load_log(tmp_path / "runs/seed=0", table="progress")["total_steps"].tolist()[-1] == 20_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--ro 1 -1", "--ro must be"),
        ("--cores 0", "--cores"),
        ("--seeds 3..1", "A grid"),
        ("--algorithm td3 paddpg --kicks aimed", "paddpg cannot use --kicks"),
    ],
)
def test_a_bad_value_anywhere_stops_the_sweep_before_it_starts(tmp_path, capsys, text, message):
    assert cli.main(flags("sweep", text, "--out", tmp_path / "runs")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_the_exploration_study_is_a_valid_grid(tmp_path, capsys):
    assert cli.main(flags("sweep", ROOT / "launch/exploration_study.toml", "--dry-run --out", tmp_path)) == 0
    assert capsys.readouterr().out.startswith("39 runs")

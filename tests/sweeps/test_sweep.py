"""Sweeps: their grids and arms, which earlier runs they reuse, and how they survive failures."""

import json
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from helpers import (
    DATA,
    ROOT,
    TINY,
    Background,
    checkpoints,
    cli_command,
    contents,
    flags,
    is_alive,
    rows_in,
    run,
    train_here,
    wait_until,
)

from hfo_marl import cli, load_log
from hfo_marl.config.requests import parse_request
from hfo_marl.runs import columns
from hfo_marl.runs.folder import Arm, RunFolder
from hfo_marl.sweeps import claims, progress, scheduler
from hfo_marl.sweeps.executor import LocalExecutor
from hfo_marl.sweeps.jobs import Job
from hfo_marl.sweeps.planning import plan_jobs
from hfo_marl.sweeps.study import arms_of, read_sweep_file
from hfo_marl.tasks.task import task_for
from hfo_marl.training.planning.resolve import config_for


def test_a_sweep_survives_a_failure_skips_what_is_done_and_becomes_a_report(tmp_path, capsys):
    command = cli_command(
        "sweep", TINY, "--scenario 1v0 --max-steps 2000 --exploration EG ce --seeds 0..0 --out", tmp_path
    )
    with RunFolder(tmp_path / "exploration=EG_seed=0").lock(0):
        first = run(command, check=False)
    assert first.returncode == 1
    assert "exploration=EG_seed=0 failed: Error: Another trainer" in first.stderr
    assert first.stderr.count(" finished") == 1
    assert "1 finished, 0 to resume, 1 new" in run(command).stdout
    assert "0 finished, 2 to resume, 4 new" in run([*command, *flags("--max-steps 3000 --seeds 0..2 --dry-run")]).stdout

    assert cli.main(flags("analyze", tmp_path, "--json --columns goal_rate --out", tmp_path / "report")) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [(group["group"], group["runs"]) for group in groups] == [("exploration=CE", 1), ("exploration=EG", 1)]


@pytest.mark.parametrize(
    ("number", "exit_code"), [(signal.SIGINT, 1), pytest.param(signal.SIGKILL, -9, marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_a_stopped_or_killed_sweeps_run_saves_leaves_and_resumes(tmp_path, number, exit_code):
    scenario = "2v0" if number == signal.SIGKILL else "1v0"  # with torchrun between the two, and without
    command = cli_command("sweep", TINY, "--scenario", scenario, "--out", tmp_path / "runs", "--max-steps")
    with Background([*command, "1e9"], tmp_path / "output.txt") as sweep:
        sweep.wait_until(lambda: rows_in(tmp_path / "runs/seed=0/rank0/episodes.npy") > 30)
        family = sweep.family()
        sweep.process.send_signal(number)
        assert sweep.finish() == exit_code
        wait_until(lambda: not any(map(is_alive, family)), 25)
    assert "Stopped and saved" in (tmp_path / "runs/seed=0.log").read_text()
    limit = int(checkpoints(tmp_path / "runs/seed=0")[-1].stem[5:]) + 160
    assert "1 to resume" in run([*command, str(limit)]).stdout
    assert "Resuming at step" in (tmp_path / "runs/seed=0.log").read_text()
    assert load_log(tmp_path / "runs/seed=0", table="progress")["total_steps"].tolist()[-1] == limit


def test_a_sweep_finds_a_users_class_in_the_current_folder_and_warns_once(tmp_path):
    (tmp_path / "mine.py").write_text("from hfo_marl.game.rewards import SparseReward as Mine")
    command = "sweep --reward mine:Mine --algorithm td3 ppo --n-step 3 --max-steps 1e6 --seed 0..2 --dry-run"
    result = run([sys.executable, "-P", "-m", "hfo_marl.cli", *command.split()], cwd=tmp_path)
    assert result.stdout.startswith("6 runs")
    assert result.stderr == "Warning: --n-step has no effect with --algorithm ppo.\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--ro 1 -1", "--ro must be"),
        ("--cores 0", "--cores"),
        ("--seed 0 --seeds 1 2", "both seed and seeds"),
        ("--seeds 3..1", "empty range"),
        ("--seed 0 5..1 --dry-run", "empty range"),
        ("--seed 0..1000000 --dry-run", "not 1,000,001"),
        ("--seed 0..999999999999 --dry-run", "up to 100,000 runs"),
        ("--reward nope:Nope --dry-run", "Cannot import nope:Nope"),
        ("--network mlp users:Cube", "must return one tensor of shape"),
        ("--optimizer adam lbfgs", "--optimizer lbfgs failed"),
        ("--intrinsic nope:Nope --dry-run", "Cannot import nope:Nope"),
        ("--replay-size 1e5 10 --dry-run", "cannot hold one episode"),
        ("--batch-size 32 1e9 --dry-run", "Lower --batch-size"),
        ("--preset classic --algorithm ppo --dry-run", "which --preset classic sets"),
        ("--algorithm td3 paddpg --kicks aimed", "paddpg cannot use --kicks"),
    ],
)
def test_a_bad_value_anywhere_stops_the_sweep_before_it_starts(tmp_path, capsys, text, message):
    assert cli.main(flags("sweep", text, "--out", tmp_path / "runs")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_released_sweeps_runs_count_as_finished_but_for_one_with_a_damaged_result(tmp_path, capsys):
    home = shutil.copytree(DATA / "release_2/sweep", tmp_path / "sweep")
    (home / "VDN_seed=1/result.json").write_text('{"format": 1}')
    assert cli.main(flags("sweep", DATA / "release_2/arms.toml", "--dry-run --out", home)) == 0
    assert "3 finished, 1 to resume, 0 new" in capsys.readouterr().out


QUICK = "--game two-step --algorithm qmix --one-process --num-envs 4 --eval-every 40 --eval-episodes 4"
STEADY = "--lr-decay-steps 0"  # a run can then train on to a higher limit


@pytest.fixture(scope="module")
def tried(tmp_path_factory, no_curves):
    """A sweep's folder with one run of 200 steps, at constant learning rates."""
    home = tmp_path_factory.mktemp("tried")
    train_here(QUICK, STEADY, "--max-steps 200 --run-dir", home / "seed=0")
    return home


@pytest.mark.parametrize(
    ("text", "fate"),
    [
        ("--max-steps 200", "1 finished"),
        ("--max-steps 200 --threads 2 --checkpoint-seconds 5", "1 finished"),
        ("--max-steps 200 --precision auto", "1 finished"),
        ("--max-steps 200 --precision bfloat16", "1 new"),
        ("", "1 to resume"),
        ("--max-steps 300", "1 to resume"),
        ("--max-episodes 500", "1 to resume"),
        ("--max-seconds 500", "1 to resume"),
        ("--stop-when eval_goal_rate>1", "1 to resume"),
        ("--max-steps 100", "1 new"),
        ("--max-episodes 20", "1 new"),
        ("--max-seconds 0.001", "1 new"),
        ("--max-steps 200 --stop-when eval_goal_rate>=0", "1 new"),
        ("--max-steps 200 --eval-episodes 1000", "1 new"),
        ("--max-steps 200 --snapshot-every 50", "1 new"),
        ("--max-steps 300 --lr-decay-steps 300", "1 new"),
    ],
)
def test_a_run_is_reused_only_if_it_has_or_can_get_what_a_new_one_would(tried, capsys, text, fate):
    assert cli.main(flags("sweep", QUICK, STEADY, text, "--dry-run --out", tried)) == 0
    printed = capsys.readouterr()
    assert fate in printed.out
    assert ("seed=0_2 is trained anew" in printed.err) == (fate == "1 new")


def test_a_run_that_trains_on_gets_the_limits_of_a_new_one_and_no_other(tried, tmp_path, capsys):
    home = shutil.copytree(tried, tmp_path / "runs")
    assert cli.main(flags("sweep", QUICK, STEADY, "--max-episodes 150 --out", home)) == 0
    result = RunFolder(home / "seed=0").read_result()
    assert (result["stopped_by"], result["steps"]) == ("max_episodes", 304)
    shutil.rmtree(home / "seed=0/rank0/checkpoints")
    assert cli.main(flags("sweep", QUICK, STEADY, "--max-episodes 200 --dry-run --out", home)) == 0
    assert "has no checkpoint to go on from" in capsys.readouterr().err


def test_arms_and_points_on_one_task_get_one_budget_unless_they_name_their_own(tmp_path, capsys):
    def budgets(*grids):
        jobs = plan_jobs({Arm(str(place), place): grid for place, grid in enumerate(grids)}, {}, tmp_path)
        return [job.config.run.max_steps for job in jobs], "largest of their defaults" in capsys.readouterr().err

    grids = [{"scenario": "2v1", "algorithm": algorithm} for algorithm in ("td3", "ppo", "vdn")]
    alone = [budgets(grid)[0][0] for grid in grids]
    assert len(set(alone)) > 1
    assert budgets(*grids) == budgets(grids[0] | {"algorithm": ["td3", "ppo", "vdn"]}) == ([max(alone)] * 3, True)
    own, elsewhere = grids[0] | {"max_steps": 7}, {"game": "two-step"}
    assert budgets(grids[1], own, elsewhere) == ([alone[1], 7, *budgets(elsewhere)[0]], False)


def test_a_sweep_leaves_alone_what_another_has_put_into_its_folder_meanwhile(tried, tmp_path, capsys):
    same = parse_request(flags(QUICK, STEADY)).given
    (other,), (alike,) = (
        plan_jobs({None: same | {"algorithm": name, "max_steps": 200}}, {}, tmp_path) for name in ("vdn", "qmix")
    )
    with claims.lock_output(other.folder):  # the other sweep's run is starting
        polls = iter([False] * 4 + [True])
        assert scheduler.run_jobs([other], LocalExecutor(1), lambda: next(polls)) == []
        assert (capsys.readouterr().err.count("another sweep is working"), other.folder.path.exists()) == (1, False)
        theirs = contents(shutil.copytree(tried / "seed=0", tmp_path / "seed=0"))
        assert scheduler.run_jobs([other], LocalExecutor(1), lambda: False) == []
    assert scheduler.run_jobs([alike], LocalExecutor(1), lambda: False) == []
    assert contents(tmp_path / "seed=0") == theirs
    assert [(Path(row["run"]).name, row["algorithm"]) for row in listed(capsys, tmp_path)] == [
        ("seed=0", "qmix"),
        ("seed=0_2", "vdn"),
    ]


def test_long_paths_and_any_script_give_folders_that_can_be_made_and_told_apart(tmp_path):
    sources = [tmp_path / name / ("x" * 200) / ("y" * 200) for name in "ab"]
    for source in sources:
        shutil.copytree(DATA / "format_1/mpdqn", source)
    grid = {"init_from": list(map(str, sources))}
    jobs = plan_jobs({Arm("我们的方法" * 30, 0): grid}, {}, tmp_path)
    for job in jobs:
        job.folder.path.mkdir()
        claims.lock_output(job.folder).close()
    assert len(list(tmp_path.glob("我们的方法*_seed=0.log"))) == 2


def test_the_exploration_study_is_a_valid_grid(tmp_path, capsys):
    assert cli.main(flags("sweep", ROOT / "launch/exploration_study.toml", "--dry-run --out", tmp_path)) == 0
    assert capsys.readouterr().out.startswith("39 runs")


def test_a_sweep_starts_from_a_policy_of_any_size(tmp_path):
    assert cli.main(flags("sweep --init-from", DATA / "format_1/rnd_explorer", "--dry-run --out", tmp_path)) == 0


ARMS = """
scenario = "1v0"
seeds = "0..1"
max_steps = 800
n_step = 3

[arms."Ours: λ=1 & more"]
intrinsic = "own_parts:VisitCounts"
n_step = 4

[arms.Baseline]
"""


def listed(capsys, *folders):
    assert cli.main(flags("runs --json", *folders)) == 0
    return json.loads(capsys.readouterr().out)["runs"]


def test_a_run_that_is_back_in_the_queue_keeps_its_share_of_the_progress(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0)
    train_here(TINY, "--max-steps 1600 --run-dir", tmp_path)
    config = config_for({"max_steps": 3200}, 1)
    queued = [(Job(None, config, "", RunFolder(path)), "Priority") for path in (tmp_path, tmp_path / "new")]
    progress.SweepProgress(2).show([], queued, ended=0, failed=0)
    assert " 25% 0 of 2 runs ended, 0 running, 0 failed, 2 queued (Priority)" in capsys.readouterr().err


def test_named_arms_train_their_own_options_and_name_their_groups(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"))
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0)
    file, home = tmp_path / "study.toml", tmp_path / "runs"
    file.write_text(ARMS)
    command = flags("sweep", file, TINY, "--seed 1 --out", home)
    assert cli.main(command) == 0
    assert re.search(r"0% 0 of 2 runs ended.*seed=1 \(goal rate 0\.\d+\) finished", capsys.readouterr().err, re.DOTALL)
    steps = {
        path.parent.name: json.loads(path.read_text())["settings"]["n_step"] for path in home.glob("*/config.json")
    }
    assert steps == {"Ours-λ-1-more_seed=1": 4, "Baseline_seed=1": 3}

    file.write_text(ARMS.replace("Baseline", "TD3"))  # a new name needs no new run
    assert cli.main(command) == 0
    assert "2 finished, 0 to resume, 0 new" in capsys.readouterr().out
    assert [(row["arm"], row["state"]) for row in listed(capsys, home)] == [
        ("TD3", "finished"),
        ("Ours: λ=1 & more", "finished"),
    ]
    assert (
        cli.main(flags("analyze", home, "--json --label n_step=3 Plain --columns steps --out", tmp_path / "report"))
        == 0
    )
    assert [group["group"] for group in json.loads(capsys.readouterr().out)["groups"]] == ["Ours: λ=1 & more", "Plain"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[arms.a]\n[arms.b]\nalgorithm = 'td3'", "'a' and 'b' would train the same runs"),
        ("seed = 0\nseeds = [1, 2]", "both seed and seeds"),
        ("[arms.a]\nseeds = 0\nseed = [1, 2]", "both seed and seeds"),
        ("[arms.a]\nro = -1", "In the arm 'a': --ro must be"),
        ("[arms.a]\nalgoritm = 'ppo'", "Did you mean 'algorithm'"),
        ("[arms.a]\nout = 'x'", "above the first arm"),
        ("[arms]\nalgorithm = 'ppo'", "Each arm is a table"),
        ("[[arms]]\nname = 'a'", "[arms."),
        ("[arms.lr0.1]", '[arms."lr0.1"]'),
        ("[arm.a]\nro = 1", "[arms.NAME]"),
        ("[arms.' ']", "a name that can be printed"),
    ],
)
def test_a_bad_arm_stops_the_sweep_before_it_starts(tmp_path, capsys, text, message):
    (tmp_path / "study.toml").write_text(text)
    assert cli.main(flags("sweep", tmp_path / "study.toml", "--out", tmp_path / "runs")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_an_arm_may_be_a_grid_differ_only_in_a_limit_or_have_any_name(tmp_path, capsys):
    arms = "[arms.'../..']\nmax_steps = 10\n[arms.long]\nmax_steps = 20\n[arms.grid]\ntau = [0.1, 0.2]\nseed = [3, 4]"
    (tmp_path / "study.toml").write_text(arms)
    assert cli.main(flags("sweep", tmp_path / "study.toml", "--dry-run --out", tmp_path)) == 0
    names = "arm_seed=0 long_seed=0 grid_tau=0.1_seed=3 grid_tau=0.2_seed=3 grid_tau=0.1_seed=4 grid_tau=0.2_seed=4"
    assert re.findall(r"^  (\S+):", capsys.readouterr().out, re.MULTILINE) == names.split()


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ("[arms.a]\ntau=0.1", "[arms.b]\n[arms.a]\ntau=0.1", {"a": "a"}),
        ("[arms.a]\nmax_steps=90\n[arms.b]\nmax_steps=10", "[arms.a]\nmax_steps=99", {"a": "a"}),
        ("[arms.a]\nmax_steps=10", "[arms.b]\nmax_steps=90", {}),
        (
            "max_steps=10\n[arms.a]\n[arms.b]\nthreads=2",
            "max_steps=20\n[arms.b]\nthreads=2\n[arms.a]",
            {"a": "a", "b": "b"},
        ),
        ("[arms.a]\ntau=0.1", "[arms.a]\ntau=0.2\n[arms.b]\ntau=0.3", {}),
    ],
)
def test_an_edited_study_continues_only_an_arms_own_runs(tmp_path, before, after, found):
    def planned(text):
        (tmp_path / "study.toml").write_text("lr_decay_steps = 0\n" + text)
        return plan_jobs(arms_of([read_sweep_file(tmp_path / "study.toml")], {}, [])[0], {}, tmp_path)

    for job in planned(before):
        job.folder.write_arm(job.arm)
        spec = task_for(job.config).spec
        job.folder.write_config(job.config.settings(), job.point.ranks, None, columns.of_a_new_run(spec), spec)
    assert {job.arm.name: job.folder.read_arm().name for job in planned(after) if job.folder.config.exists()} == found


def test_an_arm_without_an_intrinsic_reward_runs_once_for_all_values_of_ro(tmp_path):
    grids = {Arm("a", 0): {"ro": [0.1, 1], "exploration": "EG"}, Arm("b", 1): {"ro": [0.1, 1], "exploration": "RND"}}
    assert [job.arm.name for job in plan_jobs(grids, {}, tmp_path)] == ["a", "b", "b"]

"""A later stage, whose seeds each start from the earlier stage's run of that seed."""

import json
import shutil

import pytest
from helpers import flags, train_here

from hfo_marl import cli
from hfo_marl.commands import sweep
from hfo_marl.runs.folder import RunFolder

QUICK = "--game two-step --algorithm qmix --one-process --num-envs 4 --eval-every 40 --eval-episodes 4"


def train_in_this_process(jobs, executor, interrupted):
    for job in jobs:
        job.write_labels()
        train_here(" ".join(job.flags()))
    return []


@pytest.fixture
def run_sweep(tmp_path, monkeypatch, no_curves):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweep, "run_jobs", train_in_this_process)
    monkeypatch.setattr(sweep.StopSignals, "install", lambda self: lambda: False)

    def run(*parts):
        return cli.main(flags("sweep", QUICK, "--max-steps 80", *parts))

    assert run("--seed 0 1 --out first") == 0
    return run


def group_sizes(capsys, folder):
    capsys.readouterr()
    assert cli.main(flags("analyze", folder, "--json --columns steps --out report")) == 0
    return [group["runs"] for group in json.loads(capsys.readouterr().out)["groups"]]


def test_a_stage_is_one_group_as_long_as_the_one_before_it_is(run_sweep, tmp_path, capsys):
    (tmp_path / "second.toml").write_text('init_from = "first/seed={seed}"\nout = "second"\nseed = [0, 1]')
    assert run_sweep("--config second.toml") == 0
    sources = [RunFolder(tmp_path / f"second/seed={seed}").read_config()["settings"]["init_from"] for seed in (0, 1)]
    assert sources == ["first/seed=0", "first/seed=1"]
    assert run_sweep("--config second.toml") == 0
    assert "2 finished, 0 to resume, 0 new" in capsys.readouterr().out
    assert run_sweep("--seed 2 --tau 0.5 --out first") == run_sweep("--config second.toml --seed 2") == 0
    assert sorted(group_sizes(capsys, "second")) == [1, 2]
    assert run_sweep("--init-from second/seed={seed}/policy-last.npz --seed 0..2 --out third") == 0
    assert sorted(group_sizes(capsys, "third")) == [1, 2]


def test_a_seed_without_a_finished_earlier_run_stops_the_sweep(run_sweep, tmp_path, capsys):
    later = "--init-from first/seed={seed} --out second --seed"
    assert run_sweep(later, "0..2") == 2
    assert "Seed 2 would start from first/seed=2, which is not a run" in capsys.readouterr().err
    (tmp_path / "first/seed=1/result.json").unlink()
    assert run_sweep(later, "0 1") == 2
    assert "first/seed=1, which has not finished" in capsys.readouterr().err
    assert not (tmp_path / "second").exists()
    shutil.copytree(tmp_path / "first/seed=0", tmp_path / "first/seed=0_2")
    assert run_sweep(later, "0 --dry-run") == 0
    assert "not from seed=0_2" in capsys.readouterr().err

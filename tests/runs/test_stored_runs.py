"""What a release stored opens whole, acts as it did and resumes, today and after the next additions."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import DATA, ENVIRONMENT, ROOT, assert_logs_open_whole, copy_of_the_kernels, flags, run, train, train_here

from hfo_marl import load_log, load_policy
from hfo_marl.runs.tables import Table
from hfo_marl.training.launcher import training_command

pytestmark = pytest.mark.usefixtures("no_curves")

STORED = DATA / "format_1"
RUNS = ["ppo", "paddpg", "mpdqn", "rnd_explorer", "aimed_keeper", "apex", "own_classes"]
# PPO now learns from rollouts, and the keeper's catch has been corrected. Ape-X goes by the clock.
NOT_REPEATED = ("ppo", "aimed_keeper", "apex")

# A later version, as edits to today's source.
ADDITIONS = {
    "runs/columns.py": [('"checkpoint")', '"checkpoint", "rest")')],
    "game/spec.py": [('("passes",)', '("passes", "tackles")')],
    "tasks/hfo/game.py": [("passes[:, :, None]", "passes[:, :, None].repeat(2, axis=2)")],
    "sim/state.py": [('("reserve", "f8"),', '("reserve", "f8"), ("cards", "i8"),')],
    "config/run_options.py": [
        ("    threads: int =", '    offside: bool = option(False, "A later option.")\n    threads: int =')
    ],
}


def expected(name):
    return dict(np.load(STORED / f"expected/{name}.npz"))


def ranks_of(folder):
    return json.loads((folder / "config.json").read_text())["ranks"]


def resume_flags(folder):
    return flags("--resume --run-dir", folder, "--max-steps", {"apex": 2000, "ppo": 600}.get(folder.name, 420))


def assert_acts_as_before(actions, name):
    np.testing.assert_array_equal(actions["kinds"], expected(name)["kinds"])
    np.testing.assert_allclose(actions["parameters"], expected(name)["parameters"], atol=0.05)


def assert_went_on(folder):
    before, name = expected(folder.name), folder.name
    for rank in range(ranks_of(folder)):
        old, new = load_log(STORED / name, rank), load_log(folder, rank)
        assert list(new) == list(old)
        assert len(new["steps"]) > len(old["steps"]) or (name, rank) == ("apex", 1)
        np.testing.assert_equal({column: values[: len(old[column])] for column, values in new.items()}, old)
        assert list(load_log(folder, rank, "progress")) == list(load_log(STORED / name, rank, "progress"))
    progress = load_log(folder, table="progress")
    assert (np.diff(progress["total_steps"]) > 0).all()
    assert progress["updates"][-1] > before["log/0/progress/updates"][-1]
    if name not in NOT_REPEATED:  # to within another processor's rounding
        for column, values in load_log(folder).items():
            np.testing.assert_allclose(values, before[f"resumed/{column}"], rtol=0.02, atol=0.02, err_msg=column)


@pytest.mark.parametrize("name", [*RUNS, "1v0", "2v0", "1v1-near", "2v1-near"])
def test_a_stored_or_shipped_policy_acts_as_before(name):
    team, seen = load_policy(STORED / name if name in RUNS else name), expected(name)["observations"]
    kinds, parameters = zip(*(policy.act(seen[:, agent]) for agent, policy in enumerate(team)), strict=True)
    assert_acts_as_before({"kinds": np.stack(kinds, axis=1), "parameters": np.stack(parameters, axis=1)}, name)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_runs_logs_open_whole(name):
    assert_logs_open_whole(STORED / name, expected(name), more_columns_than=40)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_resumes(name, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    monkeypatch.syspath_prepend(ROOT / "examples")
    if ranks_of(folder) == 1:
        train_here("--resume --max-steps 420 --run-dir", folder)
    else:
        run(training_command(2, resume_flags(folder)))
    assert_went_on(folder)


@pytest.mark.slow
def test_a_run_from_before_an_option_existed_resumes(tmp_path):
    folder = shutil.copytree(DATA / "run_format_1", tmp_path / "run")
    assert "hold_back" not in (folder / "config.json").read_text()
    before = load_log(folder, 1)
    assert (len(before["steps"]), len(load_log(folder, table="states")["x"])) == (16, 20)
    train(2, "--resume --max-steps 600 --run-dir", folder)
    np.testing.assert_equal({name: column[:16] for name, column in load_log(folder, 1).items()}, before)
    assert load_log(folder, table="progress")["total_steps"].tolist() == [100, 200, 300, 400, 500, 600]


def test_a_table_refuses_another_width(tmp_path):
    table = Table(tmp_path / "log.npy", 3)
    table.append(np.ones((4, 3)))
    with pytest.raises(ValueError, match="3 columns"):
        table.append(np.ones((3, 4)))
    table.close()
    with pytest.raises(ValueError, match="rows have 2 columns"):
        Table(tmp_path / "log.npy", 2, rows=4)
    assert np.load(tmp_path / "log.npy").shape == (4, 3)


# Every other module stays where it is, and so keeps its compiled kernels.
USE_EDITED_MODULES = """
import importlib.util, pathlib, sys

class Edited:
    def find_spec(self, name, *_):
        file = pathlib.Path(__file__).with_name(name + ".py")
        return importlib.util.spec_from_file_location(name, file) if file.exists() else None

sys.meta_path.insert(0, Edited())
"""
LATER_PROGRAM = """
import sys, numpy as np, hfo_marl
from hfo_marl import cli, train
from hfo_marl.sim.state import PLAYER
assert "cards" in PLAYER.names
stored, *names = sys.argv[1:]
for name in names:
    team, seen = hfo_marl.load_policy(name), np.load(f"{stored}/expected/{name}.npz")["observations"]
    kinds, parameters = zip(*(policy.act(seen[:, agent]) for agent, policy in enumerate(team)))
    np.savez(f"{name}.npz", kinds=np.stack(kinds, axis=1), parameters=np.stack(parameters, axis=1))
    assert name in ("ppo", "apex") or train.main(["--resume", name, "--max-steps", "420"]) == 0
assert train.main(open("repeat.txt").read().split()) == 0
sys.exit(cli.main(["analyze", f"{stored}/mpdqn", "repeat", "--columns", "steps", "--json"]))
"""


@pytest.mark.slow
def test_stored_runs_outlive_a_new_column_a_new_state_field_and_a_new_option(tmp_path):
    (later := tmp_path / "later").mkdir()
    (later / "sitecustomize.py").write_text(USE_EDITED_MODULES)
    for file, edits in ADDITIONS.items():
        source = (ROOT / "hfo_marl" / file).read_text()
        for old, new in edits:
            assert source.count(old) == 1, (file, old)
            source = source.replace(old, new)
        (later / f"hfo_marl.{file.replace('/', '.')}").write_text(source)
    for name in RUNS:
        shutil.copytree(STORED / name, tmp_path / name)
    repeat = """--num-envs 2 --hidden 16 --batch-size 16 --frames-per-trial 20 --replay-size 120 --max-steps 330
        --seed 4 --warmup-steps 100 --steps-per-update 8 --algorithm mpdqn --prioritized --run-dir repeat
        --shortest-pass 0 --lr-decay-steps 3.6e6"""
    (tmp_path / "repeat.txt").write_text(repeat)
    paths = {
        "PYTHONPATH": f"{later}:{ROOT / 'examples'}",
        "XDG_CACHE_HOME": str(copy_of_the_kernels(tmp_path / "cache")),
    }
    how = {"cwd": tmp_path, "env": {**ENVIRONMENT, **paths}, "timeout": 600}

    output = run([sys.executable, "-c", LATER_PROGRAM, STORED, *RUNS], **how).stdout
    run(training_command(2, resume_flags(tmp_path / "apex")), **how)

    assert {"tackles", "rest_seconds"} <= {
        *load_log(tmp_path / "repeat"),
        *load_log(tmp_path / "repeat", 0, "progress"),
    }
    assert [group["runs"] for group in json.loads(output.splitlines()[-1])["groups"]] == [2]
    for name in RUNS:
        assert_acts_as_before(np.load(tmp_path / f"{name}.npz"), name)
        if name != "ppo":  # one run on two ranks is enough
            assert_went_on(tmp_path / name)

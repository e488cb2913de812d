"""What the release at 8b957c3 stored opens whole, acts as it did and resumes. data/release_2/make.py made it."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA, assert_logs_open_whole, flags, saved_arrays, train, train_here

from hfo_marl import cli, load_log, load_policy

pytestmark = pytest.mark.usefixtures("no_curves")

STORED = DATA / "release_2"
RUNS = ["td3", "ppo", "gru_ppo", "self_play", "qmix", "r2d2", "mappo", "images", "image_and_vector"]
RUNS += ["episode_mappo"]
# What they play or learn from has since been corrected, so that only their past is the same.
NOT_REPEATED = ("ppo", "gru_ppo", "self_play", "episode_mappo")


@pytest.fixture(autouse=True)
def stored_games(monkeypatch):
    monkeypatch.syspath_prepend(STORED)


def expected(name):
    return dict(np.load(STORED / f"expected/{name}.npz"))


def settings_of(folder):
    return json.loads((folder / "config.json").read_text())["settings"]


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_policy_acts_as_before(name):
    team, before = load_policy(STORED / name), expected(name)
    memory = np.zeros((1, len(team), team.memory_size), np.float32)
    moves = np.concatenate([team.moves(step[None], memory) for step in before["observations"]])
    np.testing.assert_array_equal(moves[..., 0], before["moves"][..., 0])
    np.testing.assert_allclose(moves, before["moves"], atol=0.05)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_runs_logs_open_whole(name):
    assert_logs_open_whole(STORED / name, expected(name), more_columns_than=30)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_resumes_on_its_own_settings(name, tmp_path):
    folder, before = shutil.copytree(STORED / name, tmp_path / name), expected(name)
    resume = flags("--resume --max-steps 460 --run-dir", folder)
    train(2, *resume) if name == "td3" else train_here(*resume)

    kept = settings_of(folder) | {"whole_episodes": "whole_episodes" in settings_of(folder)}
    assert ("sharp_defenders" in kept) == (name == "self_play")
    kept["sharp_defenders"] = True  # which had no effect on the others
    assert (settings_of(STORED / name) | {"max_steps": 460}).items() <= kept.items()
    old, new = load_log(STORED / name), load_log(folder)
    assert list(new) == list(old)
    assert len(new["steps"]) > len(old["steps"])
    np.testing.assert_equal({column: values[: len(old[column])] for column, values in new.items()}, old)
    assert load_log(folder, table="progress")["updates"][-1] > before["log/0/progress/updates"][-1]
    for column, values in new.items() if name not in NOT_REPEATED else ():  # to within another processor's rounding
        np.testing.assert_allclose(values, before[f"resumed/{column}"], rtol=0.02, atol=0.02, err_msg=column)


def test_a_run_of_whole_episodes_goes_on_with_rollouts_from_all_its_weights(tmp_path, capsys):
    stored = STORED / "episode_mappo"
    whole, parts = (shutil.copytree(stored, tmp_path / name) for name in ("whole", "parts"))
    train_here("--resume --max-steps 340 --run-dir", parts)  # too short for an update
    assert "It goes on with rollouts" in capsys.readouterr().err
    weights = saved_arrays(parts, 0, "networks/")
    assert any("critic_optimizer" in name for name in weights)
    np.testing.assert_equal(weights, saved_arrays(stored, 0, "networks/"))

    train_here("--resume --max-steps 600 --run-dir", parts)
    assert "rollouts" not in capsys.readouterr().err
    train_here("--resume --max-steps 600 --run-dir", whole)
    np.testing.assert_equal(load_log(whole), load_log(parts))
    assert settings_of(whole)["whole_episodes"]  # which keeps it apart from other runs of PPO in an analysis


def test_a_stored_sweep_keeps_its_arms(tmp_path, capsys):
    assert cli.main(flags("analyze", STORED / "sweep", "--json --columns steps --out", tmp_path / "report")) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [(group["group"], group["runs"]) for group in groups] == [("VDN", 2), ("DQN, slow", 2)]

"""Observations in any units: their statistics, and that those travel with the policy."""

import importlib

import games
import numpy as np
import pytest
from helpers import flags

import hfo_marl
from hfo_marl import cli, load_log, load_policy
from hfo_marl.agents.acting.standardizing import Standardizer

pytestmark = pytest.mark.usefixtures("no_curves")

WEATHER = {"env": "games:Weather", "env_workers": 0, "eval_every": 0, "eval_episodes": 4}


def score_of(policy, env):
    """Of 30 steps. Guessing gets 10."""
    return sum(policy.act(env.reset(seed=seed)[0]) == env.rain for seed in range(30))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    return hfo_marl.run_training(max_steps=4096, run_dir=tmp_path_factory.mktemp("weather") / "run", **WEATHER)


def test_statistics_are_those_of_all_that_was_shown_and_a_constant_stays_harmless():
    values = np.float32(np.random.default_rng(0).normal([1e5, 0, 7e4, 5], [3, 1e-6, 0, 1], (500, 4)))
    standardizer = Standardizer("own", 4)
    for part in np.split(values, [0, 1, 40]):
        standardizer.update(part, np.arange(3), lambda sums: None)
    varying = values[:, :2].astype(float)
    wanted = np.c_[(varying - varying.mean(axis=0)) / varying.std(axis=0), np.zeros(500), values[:, 3]]
    np.testing.assert_allclose(standardizer(values), wanted, atol=2e-3)
    assert standardizer(np.float32([[1e9, -1, 70_001, 0]])).tolist() == [[10, -10, 1, 0]]


def test_a_game_in_natural_units_is_learned_and_its_policy_plays_it_anywhere(learned, tmp_path, monkeypatch):
    assert load_log(learned, table="evaluations")["eval_return"][-1] == 10
    assert score_of(load_policy(learned), games.Weather()) == 30
    assert cli.main(flags("export", learned, "--out", tmp_path / "forecaster")) == 0
    monkeypatch.syspath_prepend(tmp_path)
    assert score_of(importlib.import_module("forecaster").load(), games.Weather()) == 30


@pytest.mark.parametrize("on_camera", [False, True])
def test_an_image_and_the_numbers_beside_it_are_both_learned_from(tmp_path, on_camera):
    game = WEATHER | {"env": "games:Webcam", "env_args": {"on_camera": on_camera}}
    policy = load_policy(hfo_marl.run_training(max_steps=2100, run_dir=tmp_path, **game))
    assert (policy.network, policy.spec.first_group.observations.shape) == ("cnn", (3, 8, 8))
    assert score_of(policy, games.Webcam(on_camera)) >= 28


def test_one_hots_stay_as_they_are(learned):
    encoder = load_policy(learned)[0].encoder
    assert encoder(np.float32([[1e5, 1e-3, 0, 1]])).inputs[0] == pytest.approx([0, 0, 0, 1], abs=0.06)


def test_a_warm_start_takes_the_statistics_over(learned, tmp_path):
    further = hfo_marl.run_training(init_from=learned, max_steps=32, run_dir=tmp_path, **WEATHER)
    assert load_log(further, table="evaluations")["eval_return"][0] == 10
    assert load_policy(further, "last").networks[0]["observations/count"][0] == 4096 + 32


def test_they_can_be_left_raw(tmp_path):
    folder = hfo_marl.run_training(standardize_observations=False, max_steps=32, run_dir=tmp_path, **WEATHER)
    seen = np.float32([[1e5, 1e-3, 0, 1]])
    np.testing.assert_array_equal(load_policy(folder)[0].encoder(seen).inputs, seen)

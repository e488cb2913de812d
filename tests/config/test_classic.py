"""--preset classic runs as long as the study that it comes from, and logs as much."""

import shutil

import numpy as np
import pytest
from helpers import assert_same_run, flags, tensorboard_steps, train_here

from hfo_marl import HfoMarlError, load_log
from hfo_marl.config.requests import parse_request
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

CLASSIC = "--preset classic --hidden 8 --frames-per-trial 11 --warmup-steps 20 --replay-size 400 --eval-episodes 1"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    train_here(CLASSIC, "--max-episodes 6 --run-dir", folder := tmp_path_factory.mktemp("classic"))
    return folder


def assert_tensorboard_has_all(folder):
    assert tensorboard_steps(folder, "step/reward") == tensorboard_steps(folder, "step/intrinsic_reward")
    assert tensorboard_steps(folder, "step/reward") == list(range(1, 61))
    assert tensorboard_steps(folder, "episode/episode_reward") == list(range(6))


def test_it_ends_after_half_a_million_episodes():
    run = config_for(parse_request(flags("--preset classic")).given, 2).run
    assert (run.max_episodes, run.max_steps, run.max_seconds) == (500_000, None, None)


def test_every_step_and_episode_is_logged(whole):
    for rank in range(2):
        steps, episodes = load_log(whole, rank, "states"), load_log(whole, rank)
        assert steps["observation"].shape == (60, 68)
        assert (steps["intrinsic_reward"] > 0).all()
        np.testing.assert_allclose(steps["intrinsic_reward"].reshape(6, 10).sum(axis=1), episodes["intrinsic_reward"])
    assert_tensorboard_has_all(whole)


def test_a_resume_doubles_and_loses_no_step(whole, tmp_path):
    train_here(CLASSIC, "--max-steps 25 --run-dir", tmp_path)
    train_here("--resume --max-steps 60 --run-dir", tmp_path)
    assert_same_run(whole, tmp_path, ranks=1)
    np.testing.assert_equal(*(load_log(folder, 1, "states") for folder in (whole, tmp_path)))
    assert_tensorboard_has_all(tmp_path)


def test_a_lost_log_of_steps_is_refused(whole, tmp_path):
    (shutil.copytree(whole, tmp_path / "run") / "rank1/states.npy").unlink()
    with pytest.raises(HfoMarlError, match=r"states\.npy: it is missing"):
        train_here("--resume --run-dir", tmp_path / "run")

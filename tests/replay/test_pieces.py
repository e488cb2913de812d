"""--piece-steps holds in every run, and nothing else takes the end of a piece for that of an episode."""

import json

import numpy as np
import pytest
from helpers import DATA, TINY, assert_same_run, saved_arrays, train, train_here

from hfo_marl import load_log
from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.replay import episodes
from hfo_marl.runs.upgrade import stored_config

pytestmark = pytest.mark.usefixtures("no_curves")

IN_PIECES = f"{TINY} --scenario 2v0 --warmup-steps 0 --piece-steps 5 --frames-per-trial 13"  # episodes of 12 steps


@pytest.mark.parametrize("option", ["--exploration RND+EG", "--exploration NGU", "--retention"])
def test_learning_begins_before_an_episode_ends(tmp_path, option):
    train_here(IN_PIECES, option, "--log-every 160 --max-steps 160 --run-dir", tmp_path)
    progress = load_log(tmp_path, table="progress")
    assert (progress["total_episodes"][0], progress["updates"][0] > 0) == (0, True)


class Spy(IntrinsicReward):
    """A step's novelty is a number that tells it from every other. It notes what each call says of the step."""

    sees_teammates, seen = True, None

    def novelty(self, steps):
        keys = steps.next_observations @ np.arange(68, dtype=np.float64)
        for key, *facts in zip(
            keys, steps.ended, steps.truncated, steps.teammates.intrinsic_rewards[:, 0], strict=True
        ):
            self.seen.setdefault(key, []).append(facts)
        return keys


def test_an_intrinsic_reward_is_told_the_same_in_play_and_from_the_replay_across_pieces_and_a_resume(
    tmp_path, monkeypatch
):
    options = f"{IN_PIECES} --intrinsic {__name__}:Spy --refresh-intrinsic --ro 1e-3 --batch-size 256 --run-dir"
    monkeypatch.setattr(Spy, "seen", {})
    train_here(options, tmp_path / "parts", "--max-steps 80")  # it stops at the end of a piece
    train_here("--resume --max-steps 384 --run-dir", tmp_path / "parts")
    monkeypatch.setattr(Spy, "seen", seen := {})
    monkeypatch.setattr("hfo_marl.training.build.run_trial", lambda *_: None)
    train_here(options, tmp_path / "whole", "--max-steps 384")
    assert_same_run(tmp_path / "whole", tmp_path / "parts", ranks=1)

    refreshed = [calls for calls in seen.values() if len(calls) > 1]
    assert len(refreshed) > 300
    assert all(call == calls[0] for calls in refreshed for call in calls)
    ended, truncated, earlier = np.array([calls[0] for calls in seen.values()]).T
    assert (ended.sum(), truncated.sum(), (earlier == 0).sum()) == (2 * 32, 2 * 32, 2 * 32)  # two seats, 32 episodes


def test_a_later_piece_keeps_the_episodic_novelty_that_it_had_in_play(tmp_path):
    for name in ("refresh-intrinsic", "no-refresh-intrinsic"):
        options = "--exploration NGU --warmup-steps 176 --max-steps 192 --batch-size 256"
        train_here(IN_PIECES, options, f"--{name} --run-dir", tmp_path / name)
    refreshed, kept = (
        saved_arrays(folder, 0, "learner/replay/rows")["learner/replay/rows/0"][..., episodes.INTRINSIC]
        for folder in (tmp_path / "refresh-intrinsic", tmp_path / "no-refresh-intrinsic")
    )
    first, second = np.s_[: 16 * 6], np.s_[16 * 6 : 16 * 12]
    assert (refreshed[first] != kept[first]).any()
    np.testing.assert_array_equal(refreshed[second], kept[second])


@pytest.mark.slow
def test_an_apex_learner_counts_episodes_and_not_pieces(tmp_path):
    train(2, IN_PIECES, "--scenario 1v0 --topology apex --send-steps 30 --max-steps 6000 --run-dir", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert 11 < result["steps"] / result["episodes"] < 14


@pytest.mark.parametrize(("edit", "steps"), [({}, 20), ({"exploration": "RND"}, 1000), ({"retention": True}, 1000)])
def test_a_stored_run_has_the_pieces_that_were_in_force(edit, steps):
    stored = json.loads((DATA / "release_2/td3/config.json").read_text())["settings"] | edit
    assert stored_config(stored).learning.piece_steps == steps

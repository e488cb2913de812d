"""The defaults of large teams, and the curriculum that grows them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, flags, train_here

from hfo_marl import load_log, load_policy
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.group import RankGroup
from hfo_marl.game import perception, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.mark.parametrize(
    ("text", "algorithm", "grows"),
    [
        ("--scenario 4v5", "ppo", True),
        ("--scenario 3v3 --algorithm mappo", "mappo", True),
        ("--scenario 3v3 --grow-goals 0", "ppo", False),
        ("--scenario 3v3 --init-from 3v3", "ppo", False),
        ("--scenario 3v3 --actor-lr 7e-4", "ppo", True),
        ("--scenario 3v3 --no-compiled", "ppo", True),
        ("--scenario 3v3 --backend served", "td3", False),
        ("--scenario 2v2", "td3", False),
    ],
)
def test_the_defaults(text, algorithm, grows):
    learning = config_for(parse_request(flags(text)).given, 1).learning
    assert (learning.algorithm, learning.grow_goals > 0) == (algorithm, grows)


def test_a_match_begins_as_2v2_and_gains_players_with_its_goals():
    task, team = HfoTask(Scenario(3, defense_npcs=3), grow_goals=2), load_policy("3v3")
    game, goals, sizes = task.open(40, [1], RankGroup(), Path()), np.zeros(40), set()
    for _ in range(700):
        view, size = game.view, np.minimum(3, 2 + goals // 2)
        np.testing.assert_array_equal(view.active.sum(axis=1), size)
        opponents = perception.locate(task.spec.first_group, view.observations[:, 0])[:, -3:, 0]
        np.testing.assert_array_equal(np.isfinite(opponents).sum(axis=1), size)
        goals += game.step(team.moves(view.observations)).status == rules.GOAL
        sizes |= set(size)
    assert sizes == {2, 3}
    assert game.state()["matches"]["player/frozen"][goals >= 2].max() <= rules.TACKLE_FREEZE_CYCLES
    assert task.for_evaluation().open(1, [1], RankGroup(), Path()).view.active is None


def test_the_side_backs_join_first():
    game = HfoTask(Scenario(4, defense_npcs=5), grow_goals=1).open(1, [1], RankGroup(), Path())
    is_playing = game.state()["matches"]["player/frozen"][0, 4:] == 0
    assert np.array(Scenario(4, defense_npcs=5).shirts[4:])[is_playing].tolist() == [1, 4]


def test_a_growing_run_says_so_and_resumes_bit_for_bit(tmp_path, capsys):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    text = """--scenario 3v3-near --init-from 3v3 --grow-goals 1 --num-envs 16 --steps-per-update 256 --minibatches 2
        --eval-episodes 4 --log-every 800 --lr-decay-steps 4000"""
    train_here(text, "--max-steps 4000 --run-dir", whole)
    assert "growing from 2v2 by --grow-goals 1" in capsys.readouterr().out
    train_here(text, "--max-steps 2000 --run-dir", parts)
    train_here("--max-steps 4000 --resume --run-dir", parts)
    assert_same_run(whole, parts, ranks=1)
    players = load_log(whole, table="progress")["players"]
    assert 4 <= players[0] < players[-1] <= 6

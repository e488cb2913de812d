"""The defaults of large teams, and the curriculum that grows them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, flags, train_here

from hfo_marl import load_log, load_policy
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.group import RankGroup
from hfo_marl.game import perception, plans, rules
from hfo_marl.game.compact_inputs import OWN_WIDTH
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.teams import teams_in
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.mark.parametrize(
    ("text", "algorithm", "kicks", "teams"),
    [
        ("--scenario 4v5", "ppo", "planned", 3),
        ("--scenario 3v3 --algorithm mappo", "mappo", "planned", 3),
        ("--scenario 3v3 --algorithm td3", "td3", "aimed", 3),
        ("--scenario 3v3 --defense-team base", "ppo", "planned", 1),
        ("--scenario 3v3 --opponent helios", "ppo", "planned", 1),
        ("--scenario 3v3 --init-from 3v3", "ppo", "planned", 3),
        ("--scenario 3v3 --init-from 2v0 --algorithm ppo", "ppo", "aimed", 3),
        ("--scenario 3v3 --actor-lr 7e-4", "ppo", "planned", 3),
        ("--scenario 3v3 --no-compiled", "ppo", "planned", 3),
        ("--scenario 3v3 --backend served", "td3", "aimed", 1),
        ("--scenario 2v2", "td3", "aimed", 1),
    ],
)
def test_the_defaults(text, algorithm, kicks, teams):
    config = config_for(parse_request(flags(text)).given, 1)
    learning = config.learning
    assert (learning.algorithm, learning.kicks, len(teams_in(config.match.defense_team))) == (algorithm, kicks, teams)


@pytest.mark.parametrize("algorithm", ["ppo", "td3"])
def test_a_warm_start_with_more_players_plays_as_its_source_while_they_are_away(tmp_path, algorithm):
    text = f"--scenario 3v3 --init-from 2v2 --algorithm {algorithm} --num-envs 4 --max-steps 4 --eval-episodes 3"
    train_here(text, "--run-dir", tmp_path)
    source, grown = load_policy("2v2"), load_policy(tmp_path)
    seen = HfoTask(Scenario(3, defense_npcs=3), grow_goals=1).open(40, [1], RankGroup(), Path()).view.observations[:, 0]
    kept = np.r_[:66, 74:90, 98, 100, 101, 103]  # without the last teammate and opponent, and their shirts
    np.testing.assert_allclose(grown[0].moves(seen), source[0].moves(seen[:, kept]), atol=0.05)


def test_an_algorithm_without_plans_takes_the_hidden_layers_of_a_policy_with_them(tmp_path, capsys):
    train_here("--init-from 2v2 --algorithm mpdqn --num-envs 4 --max-steps 4 --eval-episodes 3 --run-dir", tmp_path)
    assert "gives the actor's hidden layers" in capsys.readouterr().err
    old, new = (load_policy(name).networks[0]["actor/0/matrix"][0] for name in ("2v2", tmp_path))
    np.testing.assert_array_equal(new, np.delete(old, np.s_[OWN_WIDTH : OWN_WIDTH + plans.WIDTH], axis=0))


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

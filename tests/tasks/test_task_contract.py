"""What holds for every task: HFO in its forms, games of --env, and each diagnostic game."""

import contextlib
import copy
import math

import numpy as np
import pytest
from helpers import flags

import hfo_marl
from hfo_marl.algorithms.traits import TRAITS
from hfo_marl.config.options import FIELDS
from hfo_marl.config.requests import parse_request
from hfo_marl.config.run_options import ENV, GAMES
from hfo_marl.config.settings import checked
from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.players import load_guests
from hfo_marl.specs import HFO, IN_PLAY, GameSpec
from hfo_marl.tasks.diagnostic import DIAGNOSTIC_GAMES
from hfo_marl.tasks.task import task_for
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

MATCHES, SHORT = 3, "--frames-per-trial 12"
TASKS = [
    f"{SHORT} --scenario 2v0",
    f"{SHORT} --scenario 2v1 --algorithm mappo",
    f"{SHORT} --scenario 2v2 --feature-set high --action-set high",
    f"{SHORT} --scenario 2v2 --defense-agents 1 --action-set mid",
    f"{SHORT} --scenario 2v2 --teammate 2v2 --opponent press",
    f"{SHORT} --scenario 3v3",
    *(f"--env {name} --env-workers 0" for name in ("CartPole-v1", "games:Zoo", "games:Orchard")),
    *(f"--game {name}" for name in GAMES if name not in (HFO, ENV)),
]
every_task = pytest.mark.parametrize("text", TASKS)


def task_of(text):
    config = config_for(parse_request(flags(text)).given, 1)
    return config, task_for(config, load_guests(config))


def opened(task, seed=1):
    return contextlib.closing(task.open(MATCHES, [seed], RankGroup(), None))


def first_moves(spec, rows):
    """Each seat's first allowed kind, with parameters of 0."""
    moves = np.zeros((*rows.shape[:2], spec.move_size), dtype=np.float32)
    for seat in range(spec.seats):
        if (group := spec.group_of(seat)).actions.masked:
            moves[:, seat, 0] = rows[:, seat, group.row_size - len(group.actions.kinds) : group.row_size].argmax(axis=1)
    return moves


def play(game, steps=25):
    """Copies of each step's rows, rewards and statuses."""
    played = []
    for _ in range(steps):
        rows = game.view.rows().copy()
        step = game.step(first_moves(game.spec, rows))
        played.append(copy.deepcopy((rows, step.rewards, step.status)))
    return played


def test_every_diagnostic_game_has_a_name_for_the_flag():
    assert GAMES.keys() == {HFO, ENV, *DIAGNOSTIC_GAMES}


@every_task
def test_its_traits_defaults_and_idle_options_name_what_exists(text):
    config, task = task_of(text)
    assert set() < task.traits(config.settings()) <= set(TRAITS)
    assert all(checked(layer.values) for layer in task.defaults(config.settings()))
    assert {name for names, _, _ in task.idle_options(config) for name in names.split()} <= FIELDS.keys()
    assert GameSpec.from_json(task.spec.as_json()) == task.spec


@every_task
def test_its_game_has_the_shapes_of_its_spec(text):
    spec = (task := task_of(text)[1]).spec
    with opened(task) as game:
        assert game.seats == range(spec.seats)
        for _ in range(15):
            step = game.step(first_moves(spec, game.view.rows()))
            for view in (game.view, step.after):
                assert view.rows().shape == (MATCHES, spec.seats, spec.row_size)
                assert np.isfinite(view.rows()).all()
                assert (0 if view.true_states is None else view.true_states.shape[2]) == spec.true_state_size
            assert step.rewards.shape == (MATCHES, spec.seats)
            assert step.statistics.shape == (MATCHES, spec.seats, len(spec.statistics))
            assert set(step.status) <= set(range(IN_PLAY, spec.dropped))


@every_task
def test_a_seed_decides_its_matches_and_saved_ones_go_on_alike(text, tmp_path):
    task = task_of(text)[1]
    with opened(task) as first, opened(task) as second, opened(task, seed=2) as third:
        np.testing.assert_equal(play(first), play(second))
        assert bool(first.state()) != task.spec.is_external
        if first.state():
            Checkpoints(tmp_path).save(0, first.state(), {})
            Checkpoints(tmp_path).restore(0, third.state())
            np.testing.assert_equal(play(third), play(first))


@every_task
def test_an_evaluation_ends_and_has_a_score(text):
    task = task_of(text)[1].for_evaluation()
    with opened(task) as game:
        summary = evaluate(lambda rows: first_moves(task.spec, rows), game, episodes=4).summary()
    assert summary["episodes"] == sum(summary["outcomes"].values()) == 4
    assert math.isfinite(task.score(summary))


@every_task
def test_its_default_algorithm_trains_a_policy_that_plays_it(text, tmp_path):
    given = parse_request(flags(text, "--num-envs 4 --steps-per-update 32 --warmup-steps 0 --max-steps 160")).given
    hfo_marl.run_training(**given, eval_every=0, eval_episodes=2, run_dir=tmp_path)
    assert hfo_marl.load_log(tmp_path, table="progress")["updates"][-1] > 0
    named_again = {"env": given["env"], "env_workers": 0} if "env" in given else {}
    assert hfo_marl.evaluate(tmp_path, episodes=2, **named_again)["episodes"] == 2

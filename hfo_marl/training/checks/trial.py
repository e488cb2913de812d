"""Plays and learns a few steps with throwaway parts, before the run writes anything.

That finds the faults of a user's classes, and compiles the kernels. Within the loop, compiling would count as training
time on the ranks that wait for it, and could pass --rank-timeout.
"""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.choices import torso_for
from hfo_marl.agents.registry import POLICIES, agent_class
from hfo_marl.agents.transfer import export_networks
from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import users_classes
from hfo_marl.config.declaring import flag
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError, as_input_error
from hfo_marl.evaluation.periodic import about_policy
from hfo_marl.memories import blank_memory
from hfo_marl.networks.checks import check_torso
from hfo_marl.networks.optimizers import Average
from hfo_marl.parts import name_of
from hfo_marl.runs.checkpoints import as_plain
from hfo_marl.runs.policies import TeamPolicy
from hfo_marl.seeds import seeded
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.task import Task
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import Collector
from hfo_marl.training.layouts import layout_of, plan_store, weight_sets
from hfo_marl.training.learners import new_learner
from hfo_marl.training.reporting.episode_stats import EpisodeStats, Metrics
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.self_play.game import LeagueGame
from hfo_marl.training.self_play.league import League

_STEPS = 6
_EPSILON = 0.5
# So that an option which is far too high is not taken for a fault of a class.
_LR_SCALE, _MOST_RO = 1e-6, 1000.0
_MOST_MATCHES = 256
_MOST_EPISODES = 32  # that are stored at a step
_TORSO_ROWS = 32
_ACTING_METHODS = ("moves", "moves_by_memory", "actor_outputs", "decode", "to_moves", "masks", "choose", "vectors_of")
_ONE_PASS: dict[str, Any] = {"policy_delay": 1, "epochs": 1, "minibatches": 1}


def in_miniature(config: Config) -> Config:
    """Shrinks a run for the trial, but keeps the sizes and rates that a user's class may count on."""
    replace, matches = dataclasses.replace, min(config.run.num_envs, _MOST_MATCHES)
    steps_per_update = min(config.learning.steps_per_update, config.learning.batch_size)
    return replace(
        config,
        run=replace(config.run, num_envs=matches, device="cpu"),
        learning=replace(
            config.learning,
            replay_size=config.learning.replay_size if config.env.env else "20000",  # images may be large
            steps_per_update=_STEPS * matches if agent_class(config).on_policy else steps_per_update,
            **_ONE_PASS,
        ),
        exploration=replace(config.exploration, ro=min(config.exploration.ro, _MOST_RO)),
    )


def unproven_choices(config: Config) -> list[str]:
    """The flags that name users' classes, or classes that take a user's arguments."""
    settings = config.settings()
    with_arguments = [
        name
        for name in ("network", "optimizer")
        if settings[name] not in (FIELDS[name].default, "cnn", "gru") or settings[f"{name}_args"] != "{}"
    ]
    return [f"{flag(name)} {settings[name]}" for name in dict.fromkeys([*users_classes(settings), *with_arguments])]


def run_trial(config: Config, task: Task, seats: range, shares_weights: bool, speaks: bool) -> None:
    """`seats` are those of one process. `shares_weights` says whether other ranks have the same weights."""
    suspects = " and ".join(unproven_choices(config))
    watch = as_input_error(f"A trial of a few steps with {suspects} failed") if suspects else contextlib.nullcontext()
    small = in_miniature(config)
    with seeded([0]), watch, contextlib.closing(task.open_trial(small.run.num_envs)) as game:
        for group in game.spec.groups:
            _check_network(config, group, _seen_by(group, game))
        bundles = whole_groups(small, game.spec, (lambda tensor: None) if shares_weights else None)
        if config.league.self_play:
            game = _against_everyone(small, task, game, bundles)
        at_first = set(bundles[0].optimizer_state.take())
        play_and_learn(small, game, bundles, seats)
        _check_policies(config, task, bundles, game)
        optimizers = bundles[0].optimizer_state.take()
        as_plain([optimizers, bundles[0].state_dict()], "the networks or optimizers", {})
        for group in game.spec.groups if config.run.state_log_size else ():
            task.state_facts(group, _seen_by(group, game)[0])
    for name in sorted(set(optimizers) - at_first) if speaks else ():
        log.warning(f"'{name}' is neither restored on --resume nor shared between ranks. Make it in __init__.")


def _against_everyone(config: Config, task: Task, game: Game, bundles: Sequence[AgentBundle]) -> Game:
    """Each script plays a step, and a past policy joins each pool."""
    matches = len(game.view.observations)
    for side, group in enumerate(game.spec.groups):
        for number in task.scripts(group).values():
            game.hand_over(np.tile([-1, number] if side else [number, -1], (matches, 1)))
            game.step(np.zeros((matches, game.spec.seats, game.spec.move_size), dtype=np.float32))
    league_game = LeagueGame(game, League(config.league, task, bundles, np.random.default_rng(0)))
    league_game.end_round(0, RankGroup())
    return league_game


def _seen_by(group: GroupSpec, game: Game) -> np.ndarray:
    """[row, feature], seat by seat within each match."""
    seats = game.spec.seats_of(group)
    return game.view.rows()[:, seats.start : seats.stop, : group.row_size].reshape(-1, group.row_size).copy()


def _check_network(config: Config, group: GroupSpec, observations: np.ndarray) -> None:
    options = config.learning
    encoder = encoder_for(group, options.inputs)
    if torso := torso_for(config.settings(), encoder):
        inputs = encoder(np.resize(observations, (_TORSO_ROWS, encoder.feature_count))).inputs
        shaped = torch.from_numpy(inputs[:, : np.prod(torso.input_shape)]).reshape(-1, *torso.input_shape)
        with as_input_error(
            f"--network {torso.name} fails, for inputs of shape [batch, {', '.join(map(str, torso.input_shape))}]"
        ):
            check_torso(torso, shaped)


def whole_groups(config: Config, spec: GameSpec, average: Average | None = None) -> list[AgentBundle]:
    """Bundles that play every seat, so that teammates are real."""
    return [AgentBundle(config, spec.alone(group), range(len(group.seats)), 0, average) for group in spec.groups]


def play_and_learn(config: Config, game: Game, bundles: Sequence[AgentBundle], seats: range) -> None:
    """Each group's store is like that of its first learner in a process with `seats`."""
    stopwatch, stored = Stopwatch(), dict(reversed(weight_sets(config, game.spec, seats)))
    plans = [
        bundle.setup.rollout_plan or plan_store(config, bundle.spec, stored.get(bundle.spec, range(1)))
        for bundle in bundles
    ]
    collector = Collector(game, bundles, layout_of(config, game.spec), plans[0], stopwatch)
    learners = [new_learner(config, bundle, plan, stopwatch) for bundle, plan in zip(bundles, plans, strict=True)]
    episode_stats = [EpisodeStats(bundle.spec, bundle.layout, config.run.num_envs) for bundle in bundles]
    collector.begin(collector.decide(_EPSILON).array)
    for _ in range(_STEPS):
        by_group = collector.absorb(collector.play(_EPSILON).array)
        for played, learner, stats in zip(by_group.values(), learners, episode_stats, strict=True):
            learner.keep(played._replace(finished=played.finished[:_MOST_EPISODES]))
            stats.count(played.team.rows[:, 0], played.statistics[0], played.status, Metrics(), 0)
    for learner in (learner for learner in learners if learner.has_data):  # a group may appear later
        learner.update(_LR_SCALE / max(1, config.learning.actor_lr, config.learning.critic_lr))


def _check_policies(config: Config, task: Task, bundles: Sequence[AgentBundle], game: Game) -> None:
    """Refuses a policy that its file would not bring back."""
    owner, agents = name_of(type(bundles[0].agents[0])), {bundle.group: bundle.agents[0] for bundle in bundles}
    advice = "Make it with setup.vector_policy() or setup.policy(kind), and give your own network with --network."
    for policy in (getattr(agent, "policy", None) for agent in agents.values()):
        built_in = POLICIES.get(getattr(policy, "head_name", ""))
        if policy is None or built_in is None or not isinstance(policy, built_in):
            raise InputError(f"The policy of {owner} is missing, or of a kind that a policy file cannot hold. {advice}")
        for method in _ACTING_METHODS:
            if getattr(getattr(policy, method, None), "__func__", None) is not getattr(built_in, method, None):
                raise InputError(
                    f"The policy of {owner} has its own `{method}`, which a policy file cannot hold. {advice}"
                )
    for bundle in bundles:
        bundle.set_precision("float32")  # in which a saved policy plays
    networks = [export_networks(bundle.agents[0]) | bundle.statistics for bundle in bundles for _ in bundle.seats]
    about = about_policy({group.name: agent.policy.head_name for group, agent in agents.items()}, config, 0)
    try:
        saved, is_same = TeamPolicy(task.description, networks, about), True
        for group, agent in agents.items():
            seen, seat = _seen_by(group, game), task.spec.seats_of(group).start
            ours, theirs = (
                policy.moves_by_memory(seen, blank_memory(len(seen), policy.memory_size))
                for policy in (saved[seat], agent.policy)
            )
            is_same &= np.allclose(ours, theirs, atol=1e-3)
    except (KeyError, ValueError):
        is_same = False
    if not is_same:
        raise InputError(
            f"The policy of {owner} could not be saved or evaluated: its networks are not those that --network "
            f"{config.learning.network} and --hidden describe. {advice}"
        )

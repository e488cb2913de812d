"""Plays and learns a few steps with throwaway parts, before the run writes anything.

That finds the faults of a user's classes, and compiles the kernels. Within the loop, compiling would count as training
time on the ranks that wait for it, and could pass --rank-timeout.

It has a small replay, learning rates near 0, and a `policy_delay`, `epochs` and `minibatches` of 1. A counter in a
class or a module counts its calls too.
"""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.agent import Agent
from hfo_marl.agents.choices import encoder_of, torso_for
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.registry import POLICIES, agent_class, policy_class
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.agents.transfer import export_networks, networks_by_role
from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import is_users, users_classes
from hfo_marl.config.declaring import flag
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError, as_input_error
from hfo_marl.evaluation.periodic import about_policy
from hfo_marl.memories import blank_memory
from hfo_marl.networks.checks import check_torso
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Average
from hfo_marl.parts import checked_result, name_of, recorder_of
from hfo_marl.runs.checkpoints import as_plain, check_storable
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.seeds import seeded
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.task import Task
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import Collector
from hfo_marl.training.layouts import layout_of, plan_store, weight_sets
from hfo_marl.training.learners import new_learner
from hfo_marl.training.learners.learner import teams_of, update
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
_MOST_FIRST_KL = 0.1  # of a policy that has not moved
_ACTING_METHODS = (
    *("moves", "moves_by_memory", "actor_outputs", "decode", "greedy", "scores", "vectors"),
    *("moves_of", "to_moves", "masks", "choose", "vectors_of"),
)
_ONE_PASS: dict[str, Any] = {"policy_delay": 1, "epochs": 1, "minibatches": 1}


def in_miniature(config: Config) -> Config:
    """Shrinks a run for the trial, but keeps the sizes and rates that a user's class may count on."""
    replace, matches = dataclasses.replace, min(config.run.num_envs, _MOST_MATCHES)
    steps_per_update = min(config.learning.steps_per_update, config.learning.batch_size)
    return replace(
        config,
        run=replace(config.run, num_envs=matches, device="cpu", dataset=None),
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
            _check_network(config, group, game)
        bundles = whole_groups(small, game.spec, (lambda tensor: None) if shares_weights else None)
        if config.league.self_play:
            game = _against_everyone(small, task, game, bundles)
        at_first = set(bundles[0].optimizer_state.take())
        _check_first_weights(bundles[0].agents[0])
        play_and_learn(small, game, bundles, seats)
        _check_on_policy(bundles[0].agents[0])
        _check_policies(config, task, bundles, game)
        optimizers = bundles[0].optimizer_state.take()
        as_plain([optimizers, bundles[0].state_dict()], "the networks or optimizers", {})
        if is_users(config.run.starts):
            check_storable(game.state()["matches"])
        if is_users(config.run.eval_starts):
            task.for_evaluation().open_trial(1).close()
        for bundle in bundles if config.run.state_log_size else ():
            task.state_facts(bundle.group, _seen_by(bundle.group, game, bundle.setup.encoder.alone)[0])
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


def _seen_by(group: GroupSpec, game: Game, encoder: BaseEncoder) -> np.ndarray:
    """[row, feature], seat by seat within each match."""
    seats = game.spec.seats_of(group)
    seen = game.view.rows()[:, seats.start : seats.stop]
    active, memory = np.ones(seen.shape[:2], dtype=bool), blank_memory(*seen.shape[:2], encoder.heard_size)
    encoder.rows_of_team(seen, active, memory)  # so that messages which are a step late have come
    return encoder.rows_of_team(seen, active, memory).reshape(-1, encoder.feature_count).copy()


def _check_network(config: Config, group: GroupSpec, game: Game) -> None:
    encoder = encoder_of(config.settings(), group)
    if torso := torso_for(config.settings(), encoder):
        inputs = encoder(np.resize(_seen_by(group, game, encoder), (_TORSO_ROWS, encoder.feature_count))).inputs
        shaped = torch.from_numpy(inputs[:, : np.prod(torso.input_shape)]).reshape(-1, *torso.input_shape)
        shape = torso.input_shape if encoder.alone is encoder else (len(group.seats), encoder.alone.size)
        with as_input_error(f"--network {torso.name} fails, for inputs of shape [batch, {', '.join(map(str, shape))}]"):
            check_torso(torso, shaped)


def whole_groups(config: Config, spec: GameSpec, average: Average | None = None) -> list[AgentBundle]:
    """Bundles that play every seat, so that teammates are real."""
    if agent_class(config).couples_agents:
        sets = weight_sets(config, spec, range(spec.seats))
        return [AgentBundle(config, *seats, rank, average) for rank, seats in enumerate(sets)]
    return [AgentBundle(config, spec.alone(group), range(len(group.seats)), 0, average) for group in spec.groups]


def play_and_learn(config: Config, game: Game, bundles: Sequence[AgentBundle], seats: range) -> None:
    """Each group's store is like that of its first learner in a process with `seats`."""
    stopwatch, stored = Stopwatch(), dict(reversed(weight_sets(config, game.spec, seats)))
    plans = [
        bundle.setup.rollout_plan or plan_store(config, bundle.spec, stored.get(bundle.spec, range(1)))
        for bundle in bundles
    ]
    collector = Collector(game, bundles, layout_of(config, game.spec), plans[0], stopwatch, RankGroup())
    learners = [new_learner(config, bundle, plan, stopwatch) for bundle, plan in zip(bundles, plans, strict=True)]
    episode_stats = [EpisodeStats(bundle.spec, bundle.layout, config.run.num_envs) for bundle in bundles]
    collector.begin(collector.decide(_EPSILON).array)
    for _ in range(_STEPS):
        by_group = collector.absorb(collector.play(_EPSILON).array)
        for learner, stats in zip(learners, episode_stats, strict=True):
            played = by_group[learner.bundle.group.name]
            learner.keep(played._replace(finished=played.finished[:_MOST_EPISODES]))
            stats.count(played.team.rows[:, 0], played.statistics[0], played.status, Metrics(), 0)
    for team in teams_of(learners):
        if all(learner.has_data for learner in team):  # a group may appear later
            update(team, _LR_SCALE / max(1, config.learning.actor_lr, config.learning.critic_lr))


def _check_first_weights(agent: Agent) -> None:
    for role, network in networks_by_role(agent):
        if isinstance(network, Mlp) and len(network.sizes) > 2 and not network.weights.any():
            raise InputError(
                f"All weights of the {role} of {name_of(type(agent))} are 0, so it would never learn. Call its "
                "`initialized(setup.initial)`, before any `frozen_copy`."
            )


def _check_on_policy(agent: Agent) -> None:
    """Refuses a variant of PPO that would play, or train, another policy than its loss is about."""
    if not (isinstance(agent, RolloutPpo) and agent.policy.own_head):
        return
    owner, actor = name_of(type(agent)), set(map(id, agent.policy.actor.parameters()))
    if not actor & set(map(id, agent.actor_optimizer.trained)):
        raise InputError(f"{owner} has replaced the policy that its optimizer trains. Override `new_policy` instead.")
    if recorder_of(agent).take_means().get("approx_kl", 0) > _MOST_FIRST_KL:
        raise InputError(
            f"The probabilities in the loss of {owner} are not those that its actions were drawn with. To draw from "
            "your own distribution, override `vector_distribution`."
        )


def _check_policies(config: Config, task: Task, bundles: Sequence[AgentBundle], game: Game) -> None:
    """Refuses a policy that its file would not bring back."""
    owner = name_of(type(bundles[0].agents[0]))
    advice = "Make it with setup.vector_policy() or setup.policy(YourHead), and give your own network with --network."
    for bundle in bundles:
        _check_kind_of_policy(getattr(bundle.agents[0], "policy", None), owner, advice)
        bundle.set_precision("float32")  # in which a saved policy plays
    networks = [export_networks(bundle.agents[0]) | bundle.statistics for bundle in bundles for _ in bundle.seats]
    about = about_policy({bundle.group.name: bundle.agents[0].policy.description for bundle in bundles}, config, 0)
    cannot = f"The policy of {owner} could not be saved or evaluated"
    try:
        saved = TeamPolicy(task.description, networks, about)
    except (KeyError, ValueError, InputError):
        raise InputError(
            f"{cannot}: its networks are not those that --network {config.learning.network} and --hidden describe. "
            f"{advice}"
        ) from None
    for bundle in bundles:
        agent, seen = bundle.agents[0], _seen_by(bundle.group, game, bundle.setup.encoder)
        seat = task.spec.seats_of(bundle.group)[bundle.seats.start]
        moves = _checked_moves(agent.policy, seen, owner)
        if not np.allclose(_checked_moves(saved[seat], seen, owner), moves, atol=1e-3):
            raise InputError(
                f"{cannot}: a copy from its file plays differently. A file holds the actor, and the arguments that "
                f"setup.policy was given, and nothing else. {advice}"
            )
        if config.run.dataset:
            checked_result(agent, "demonstrated", agent.demonstrated(seen, moves), len(seen), bundle.layout.action_size)


def _check_kind_of_policy(policy: Any, owner: str, advice: str) -> None:
    if not isinstance(policy, Policy) or getattr(policy, "head_name", None) not in POLICIES:
        raise InputError(f"The policy of {owner} is missing, or of a kind that a policy file cannot hold. {advice}")
    as_loaded = policy_class(policy.description)
    for method in _ACTING_METHODS:
        if getattr(getattr(policy, method, None), "__func__", None) is not getattr(as_loaded, method, None):
            raise InputError(f"The policy of {owner} has its own `{method}`, which a policy file cannot hold. {advice}")
    for name in policy.state_dict():
        if name.partition(".")[0] not in ("actor", *["critic"] * policy.has_critic):
            raise InputError(f"The policy of {owner} cannot be saved: '{name}' is no part of its actor. {advice}")


def _checked_moves(policy: Policy, observations: np.ndarray, owner: str) -> np.ndarray:
    with seeded([0]):  # a head may draw from the global generators
        moves = policy.moves_by_memory(observations, blank_memory(len(observations), policy.memory_size))
    actions, must = policy.encoder.actions, f"The head of {owner} must give moves"
    if not isinstance(moves, np.ndarray) or moves.shape != (len(observations), actions.move_size):
        given = f"the shape {list(moves.shape)}" if isinstance(moves, np.ndarray) else f"a {type(moves).__name__}"
        raise InputError(f"{must} of shape [row, {actions.move_size}]. It gave {given} for {len(observations)} rows.")
    if not np.isfinite(moves).all():
        raise InputError(f"{must} without NaN or infinity.")
    for kind in np.setdiff1d(moves[:, 0], range(len(actions.kinds))):
        raise InputError(f"{must} that begin with a kind from 0 to {len(actions.kinds) - 1}, and not with {kind:g}.")
    return moves

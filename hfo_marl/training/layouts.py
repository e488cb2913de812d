"""The shapes of a run: its action rows and steps, which seats share weights, and what each learner stores."""

import dataclasses
import math
from typing import NamedTuple

from hfo_marl.agents.agent import RecurrentAgent
from hfo_marl.agents.choices import encoder_of, recurrence_for
from hfo_marl.agents.intrinsic.ngu import Ngu
from hfo_marl.agents.registry import agent_class, intrinsic_class
from hfo_marl.algorithms.ppo import rollout_steps
from hfo_marl.config import Config
from hfo_marl.config.learning_options import MemoryOptions
from hfo_marl.errors import InputError
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.frames import Frames
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.replay.sequences import Sequences, TeamSequences
from hfo_marl.replay.stores import Store, StorePlan, TeamTransitions, Windows
from hfo_marl.specs import GameSpec, GroupSpec

AnyPlan = StorePlan | RolloutPlan
# By whether the algorithm has memory, and whether it learns as a team.
_STORES = {(False, False): Store, (False, True): TeamTransitions, (True, False): Sequences, (True, True): TeamSequences}


def has_episodic_memory(config: Config) -> bool:
    intrinsic = intrinsic_class(config)
    return intrinsic is not None and issubclass(intrinsic, Ngu) and config.exploration.episodic_novelty


def memory_size(config: Config, group: GroupSpec) -> int:
    agent, settings = agent_class(config), config.settings()
    recurrence = recurrence_for(settings, group.actions)
    return agent.memory_size_for(recurrence, settings) if recurrence and issubclass(agent, RecurrentAgent) else 0


def action_size(config: Config, group: GroupSpec) -> int | None:
    """The width of an action row, with any memory that is replayed. None if the algorithm cannot play for the group."""
    agent, actions = agent_class(config), encoder_of(config.settings(), group).actions
    can_play = agent.can_branch if actions.branches else agent.takes_parameters or not actions.width
    size = agent.action_size_for(actions) if can_play else None
    return size if size is None or agent.on_policy else size + memory_size(config, group)


def layout_of(config: Config, spec: GameSpec) -> Layout:
    """The layout of a step of all seats. It is as wide as the widest group needs."""
    sizes = [action_size(config, group) or 0 for group in spec.groups]
    state_size = 0 if agent_class(config).on_policy else spec.true_state_size  # a rollout keeps it apart
    features = max(encoder_of(config.settings(), group).feature_count for group in spec.groups)
    return Layout(spec.seats, features, max(sizes), state_size=state_size)


def frames_of(spec: GameSpec) -> Frames | None:
    """How images are stored, if the game has any. All groups see images of one shape, or none does."""
    seen = spec.first_group.observations
    return Frames(seen.frame_size, seen.frames) if seen.is_image else None


class WeightSet(NamedTuple):
    """Seats that have one `AgentBundle`."""

    spec: GameSpec  # of their group alone
    seats: range  # counted within that group


def weight_sets(config: Config, spec: GameSpec, held: range) -> list[WeightSet]:
    """Splits the seats that a process holds into sets that share weights, in seat order."""
    sets = []
    for group, share in spec.split(held):
        first = spec.seats_of(group).start
        within = range(share.start - first, share.stop - first)
        parts = [within] if config.learning.share_weights else [range(seat, seat + 1) for seat in within]
        sets += [WeightSet(spec.alone(group), seats) for seats in parts]
    return sets


def plan_rollouts(config: Config, spec: GameSpec, seats: range) -> RolloutPlan | None:
    """The rollout's shape for one of `weight_sets`, or None if the algorithm is off-policy."""
    options, matches = config.learning, config.run.num_envs
    if not agent_class(config).on_policy:
        return None
    encoder = encoder_of(config.settings(), spec.first_group)
    context_size = (spec.true_state_size or (spec.seats - 1) * encoder.own_size) * options.central_critic
    steps = rollout_steps(config.settings())
    return RolloutPlan(layout_of(config, spec), seats, matches, steps, encoder.size, context_size, config.run.device)


def plan_store(config: Config, spec: GameSpec, seats: range) -> AnyPlan:
    """Plans the store for the learner of one of `weight_sets`."""
    if rollouts := plan_rollouts(config, spec, seats):
        return rollouts
    options, algorithm, intrinsic = config.learning, agent_class(config), intrinsic_class(config)
    windows = _windows(config.memory) if algorithm.is_recurrent else None
    store_class = _STORES[algorithm.is_recurrent, algorithm.learns_as_a_team]
    whole_team = options.share_experience or options.central_critic or (intrinsic and intrinsic.sees_teammates)
    stored = range(spec.seats) if whole_team else seats
    # With stored memories, a teammate's steps are of use only if the same weights played them.
    from_all = options.share_experience and (options.share_weights or not windows)
    with_teammates = options.central_critic and len(stored) > 1
    layout = dataclasses.replace(layout_of(config, spec), agents=len(stored), with_teammates=with_teammates)
    layout = layout.stored_as(frames_of(spec))
    piece_steps = max(options.piece_steps, windows.burn_in_length + windows.length if windows else 0)
    longest = min(spec.longest_episode or piece_steps, piece_steps)  # each piece is like an episode that timed out
    capacity = options.replay_rows(layout.row_bytes, layout.agents)
    if capacity < (most_rows := longest + (layout.frames.depth if layout.frames else 1)):
        held = f"the {longest:,} steps that one sequence is cut from" if windows else "one episode"
        kilobytes = math.ceil(most_rows * layout.row_bytes / 1e3)
        raise InputError(
            f"--replay-size {options.replay_size} cannot hold {held}. "
            f"Give at least {most_rows * layout.agents} transitions, or {kilobytes}kB."
        )
    exponents = (options.priority_exponent, options.importance_exponent) if options.prioritized else None
    return StorePlan(
        store_class,
        layout,
        stored_seats=slice(stored.start, stored.stop),
        learned_from=[stored.index(seat) for seat in (stored if from_all else seats)],
        capacity=capacity,
        longest_stretch=longest,
        batch_size=options.batch_size,
        n_step=options.n_step,
        discount=options.discount,
        priority_exponents=exponents or (windows and (0.0, 0.0)),  # windows are always drawn from the sum tree
        retention=options.retention,
        windows=windows,
    )


def _windows(options: MemoryOptions) -> Windows:
    length = options.sequence_length
    if (period := options.sequence_period or math.ceil(length / 2)) > length:
        raise InputError(
            f"--sequence-period {period} would skip steps. Give at most --sequence-length, which is {length}."
        )
    return Windows(length, options.burn_in_length, period)

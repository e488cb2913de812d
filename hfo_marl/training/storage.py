"""Works out what a learner stores, and turns a team's finished episode into that."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from hfo_marl.agents.registry import agent_class, intrinsic_class
from hfo_marl.config import Config
from hfo_marl.config.options import MemoryOptions
from hfo_marl.errors import InputError
from hfo_marl.parts import checked_result
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.replay.sequences import Sequences, TeamSequences
from hfo_marl.replay.stores import Store, StorePlan, TeamTransitions, Windows
from hfo_marl.specs import GameSpec
from hfo_marl.training.modules import AgentModules, frames_of, layout_of, plan_rollouts

AnyPlan = StorePlan | RolloutPlan
# By whether the algorithm has memory, and whether it learns as a team.
_STORES = {(False, False): Store, (False, True): TeamTransitions, (True, False): Sequences, (True, True): TeamSequences}


def plan_store(config: Config, spec: GameSpec, seats: range) -> AnyPlan:
    """Plans the store for the learner of one of `weight_sets`."""
    if rollouts := plan_rollouts(config, spec, seats):
        return rollouts
    options, algorithm, intrinsic = config.learning, agent_class(config), intrinsic_class(config)
    windows = _windows(config.memory) if algorithm.is_recurrent else None
    kind = _STORES[algorithm.is_recurrent, algorithm.learns_as_a_team]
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
        kind,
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


def team_rewards(rows: np.ndarray) -> np.ndarray:
    """From the team's rows [step or match, seat, column] to the active seats' mean reward, for each of them."""
    active = (rows[..., episodes.INACTIVE] == 0).astype(np.float32)
    return (rows[..., episodes.REWARD].sum(axis=1) / active.sum(axis=1).clip(min=1))[:, None] * active


def prepared(finished: Sequence[np.ndarray], modules: AgentModules, plan: StorePlan) -> list[np.ndarray]:
    """From a team's episodes [step, seat, column] to copies of what one learner stores of them, with their returns."""
    copies = [episode[:, plan.stored_seats].copy() for episode in finished]
    if modules.setup.options.team_reward:
        for stored, episode in zip(copies, finished, strict=True):
            stored[..., episodes.REWARD] = team_rewards(episode)[:, plan.stored_seats]
    cut = [] if plan.windows else [(stored, row) for stored in copies for row in _open_ends(stored, modules.spec)]
    # An agent and its explorer share a random generator. Going episode by episode keeps the order of their draws.
    for together in [cut] if cut and len(modules.agents) == 1 else [[one] for one in cut]:
        _write_tail_values(together, modules, plan.layout)
    for stored in copies:
        episodes.write_returns(stored, plan.discount)
    return copies


def _open_ends(episode: np.ndarray, spec: GameSpec) -> list[int]:
    """The rows in which a value estimate completes some seat's return."""
    rows = [len(episode) - 1] if episode[-1, 0, episodes.TRUNCATED] else []
    if not spec.is_external:  # only there is a seat cut short
        return rows
    return sorted({*rows, *np.nonzero(episode[..., episodes.INACTIVE] == episodes.CUT_SHORT)[0].tolist()})


def _write_tail_values(cut: Sequence[tuple[np.ndarray, int]], modules: AgentModules, layout: Layout) -> None:
    """Takes episodes, each with one of its `_open_ends`."""
    rows = np.concatenate([layout.rows_in_play(episode, np.array([row])) for episode, row in cut])
    inactive = rows[..., episodes.INACTIVE]
    is_open = (inactive == episodes.CUT_SHORT) | ((inactive == 0) & (rows[..., episodes.TRUNCATED] > 0))
    layout = layout.in_play
    teammates = layout.teammates(rows, *np.divmod(np.arange(len(rows) * layout.agents), layout.agents))
    observations = layout.observations(rows).reshape(-1, layout.features)
    for agent, mix in zip(modules.agents, modules.mixes, strict=True):
        values = checked_result(agent, "value", agent.value(observations, teammates), len(observations))
        for (episode, row), of_seats in zip(cut, np.where(is_open, values.reshape(len(rows), -1), 0), strict=True):
            episode[row, :, episodes.TAIL_VALUE + mix.policy] = of_seats

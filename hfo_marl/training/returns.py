"""Turns a team's finished episodes into what one learner stores, with their returns."""

from collections.abc import Sequence

import numpy as np

from hfo_marl.parts import checked_result
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.stores import StorePlan
from hfo_marl.specs import GameSpec
from hfo_marl.training.bundle import AgentBundle


def team_rewards(rows: np.ndarray) -> np.ndarray:
    """From the team's rows [step or match, seat, column] to the active seats' mean reward, for each of them."""
    # By seat, as NumPy is slow along so short an axis.
    rewards, active = rows[..., episodes.REWARD].T.copy(), rows[..., episodes.INACTIVE].T.copy() == 0
    return (rewards.sum(axis=0) / active.sum(axis=0, dtype=np.float32).clip(min=1) * active).T


def with_returns(finished: Sequence[np.ndarray], bundle: AgentBundle, plan: StorePlan) -> list[np.ndarray]:
    """From a team's episodes [step, seat, column] to copies of what one learner stores of them, with their returns."""
    copies = [episode[:, plan.stored_seats].copy() for episode in finished]
    if bundle.setup.options.team_reward:
        for stored, episode in zip(copies, finished, strict=True):
            stored[..., episodes.REWARD] = team_rewards(episode)[:, plan.stored_seats]
    cut = [] if plan.windows else [(stored, row) for stored in copies for row in _open_ends(stored, bundle.spec)]
    # An agent and its explorer share a random generator. Going episode by episode keeps the order of their draws.
    for together in [cut] if cut and len(bundle.agents) == 1 else [[one] for one in cut]:
        _write_tail_values(together, bundle, plan.layout)
    for stored in copies:
        episodes.write_returns(stored, plan.discount)
    return copies


def _open_ends(episode: np.ndarray, spec: GameSpec) -> list[int]:
    """The rows in which a value estimate completes some seat's return."""
    rows = [len(episode) - 1] if episode[-1, 0, episodes.TRUNCATED] else []
    if not spec.is_external:  # only there is a seat cut short
        return rows
    return sorted({*rows, *np.nonzero(episode[..., episodes.INACTIVE] == episodes.CUT_SHORT)[0].tolist()})


def _write_tail_values(cut: Sequence[tuple[np.ndarray, int]], bundle: AgentBundle, layout: Layout) -> None:
    """Takes episodes, each with one of its `_open_ends`."""
    rows = np.concatenate([layout.rows_in_play(episode, np.array([row])) for episode, row in cut])
    inactive = rows[..., episodes.INACTIVE]
    is_open = (inactive == episodes.CUT_SHORT) | ((inactive == 0) & (rows[..., episodes.TRUNCATED] > 0))
    layout = layout.in_play
    teammates = layout.teammates(rows, *np.divmod(np.arange(len(rows) * layout.agents), layout.agents))
    observations = layout.observations(rows).reshape(-1, layout.features)
    for agent, mix in zip(bundle.agents, bundle.mixes, strict=True):
        values = checked_result(agent, "value", agent.value(observations, teammates), len(observations))
        for (episode, row), of_seats in zip(cut, np.where(is_open, values.reshape(len(rows), -1), 0), strict=True):
            episode[row, :, episodes.TAIL_VALUE + mix.policy] = of_seats

"""Builds the `Steps` that an intrinsic reward gets, in the same way in play and from the replay."""

import numpy as np

from hfo_marl.agents.intrinsic import UNSEEN, Steps, TeammateSteps
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.training.bundle import AgentBundle


def steps_between(
    bundle: AgentBundle,
    layout: Layout,
    rows: np.ndarray,
    agents: np.ndarray,
    rewards: np.ndarray,
    after: tuple[np.ndarray, np.ndarray],
    ending: tuple[np.ndarray, np.ndarray],
    earlier_intrinsic: np.ndarray,
    first_seat: int = 0,
) -> Steps:
    """One agent's step in each of the rows [row, agent, column].

    `after` has its next observation and what its INACTIVE column then says. `ending` has whether the episode ended, and
    whether it was truncated. `earlier_intrinsic` [row, agent] is of the step before. Agent 0 has `first_seat`.
    """
    assert bundle.intrinsic is not None
    index, (next_observations, inactive), (ended, truncated) = np.arange(len(rows)), after, ending
    of_seats, teammates = rows[index, agents], UNSEEN
    if bundle.intrinsic.sees_teammates:
        others = (index[:, None], layout.others(agents))
        theirs = rows[others]
        active = theirs[..., episodes.INACTIVE] == 0
        teammates = TeammateSteps(
            layout.observations(theirs), layout.actions(theirs), earlier_intrinsic[others], active
        )
    return Steps(
        np.ascontiguousarray(layout.observations(of_seats)),
        layout.actions(of_seats),
        rewards,
        np.ascontiguousarray(next_observations),
        seats=first_seat + agents,
        ended=ended | (inactive > 0),
        truncated=(truncated & (inactive == 0)) | (inactive == episodes.CUT_SHORT),
        teammates=teammates,
    )


def stored_steps(
    bundle: AgentBundle, layout: Layout, rows: np.ndarray, indices: np.ndarray, rewards: np.ndarray, first_seat: int
) -> Steps:
    """The steps at some indices of rows that hold whole episodes: a replay's ring, or one episode."""
    starts, agents = np.divmod(indices, layout.agents)
    now, following = layout.rows_in_play(rows, starts), ((starts + 1) % len(rows), agents)
    later = rows[..., : episodes.OBSERVATION][following]
    steps_left = now[:, 0, episodes.STEPS_LEFT].astype(np.int64)
    ended = (steps_left == 1) & (later[:, episodes.TRUNCATED] != episodes.GOES_ON)
    after = layout.seen(rows, *following), later[:, episodes.INACTIVE]
    # Before a first step lies another episode's last row, or one that only holds older frames.
    before = rows[starts - 1, :, : episodes.OBSERVATION]
    is_first = (before[:, 0, episodes.STEPS_LEFT] == 0) | before[..., episodes.INACTIVE].all(axis=1)
    earlier = rows[np.where(is_first, starts + steps_left, starts - 1) % len(rows), :, episodes.INTRINSIC]
    ending = ended, ended & (later[:, episodes.TRUNCATED] > 0)
    return steps_between(bundle, layout.in_play, now, agents, rewards, after, ending, earlier, first_seat)

"""An episode as one float32 array [step, agent, column].

A step's next observation is the following row's observation. One row more than there are steps holds the last one.
"""

import dataclasses

import numpy as np

from hfo_marl.jit import kernel
from hfo_marl.replay.batch import Teammates
from hfo_marl.replay.frames import Frames

# The columns: these, the observation, any true state, and the action row. An INACTIVE seat's row is no transition.
REWARD, INTRINSIC, INACTIVE, RETURN, INTRINSIC_RETURN, STEPS_LEFT, TRUNCATED, TAIL_VALUE = range(8)
POLICIES = 2  # TAIL_VALUE has a column for the evaluated policy and one for the explorer
OBSERVATION = TAIL_VALUE + POLICIES
# INACTIVE is 0 or 1, or this in the row after a seat was truncated before the others. That has its last observation.
CUT_SHORT = 2
# TRUNCATED is 0 or 1, or this in a *piece*, whose episode goes on. The last row's INTRINSIC is of the step before the
# first, which only a later piece has.
GOES_ON = 2


@dataclasses.dataclass(frozen=True)
class Layout:
    """The columns of a step's rows [agent, column], with views of each part."""

    agents: int
    features: int
    action_size: int
    with_teammates: bool = False  # whether transitions come with the teammates' steps
    frames: Frames | None = None  # if observations are images, which are stored as frames.py says
    state_size: int = 0  # of the game's true state, where a mixer reads that

    def stored_as(self, frames: Frames | None) -> "Layout":
        """From the layout of steps in play to that of their episodes."""
        return (
            dataclasses.replace(self, features=self.features - frames.saved_columns, frames=frames) if frames else self
        )

    @property
    def in_play(self) -> "Layout":
        """The inverse of `stored_as`."""
        saved = self.frames.saved_columns if self.frames else 0
        return dataclasses.replace(self, features=self.features + saved, frames=None)

    @property
    def first_action(self) -> int:
        return OBSERVATION + self.features + self.state_size

    @property
    def width(self) -> int:
        return self.first_action + self.action_size

    @property
    def row_bytes(self) -> int:
        return 4 * self.agents * self.width

    def empty(self, *shape: int) -> np.ndarray:
        return np.zeros((*shape, self.agents, self.width), dtype=np.float32)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., OBSERVATION : OBSERVATION + self.features]

    def states(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., OBSERVATION + self.features : self.first_action]

    def actions(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., self.first_action :]

    def with_observations(self, rows: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """A copy of rows of this layout, with observations of another width."""
        return np.concatenate([rows[..., :OBSERVATION], observations, rows[..., OBSERVATION + self.features :]], -1)

    def seen(self, rows: np.ndarray, indices: np.ndarray, agents: np.ndarray) -> np.ndarray:
        """The observations, as in play, of some agents at some indices of rows that hold whole episodes."""
        if self.frames is None:
            return self.observations(rows[indices, agents])
        indices, agents = np.broadcast_arrays(indices, agents)
        stack = (indices.reshape(-1, 1) + np.arange(1 - self.frames.depth, 1)) % len(rows)
        stored = rows[stack, agents.reshape(-1, 1)]
        # The row before an episode's first is the last of some episode, or is unused. Either has no steps left.
        is_within = stored[..., STEPS_LEFT] > 0
        is_within[:, -1] = True
        is_shown = np.logical_and.accumulate(is_within[:, ::-1], axis=1)[:, ::-1]
        return self.frames.stacked(self.observations(stored), is_shown).reshape(*indices.shape, self.in_play.features)

    def rows_in_play(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """As `seen`, for whole rows [index, agent, column]."""
        stored = rows[indices]
        if self.frames is None:
            return stored
        return self.with_observations(stored, self.seen(rows, indices[:, None], np.arange(self.agents)))

    def others(self, agents: np.ndarray) -> np.ndarray:
        """[row, teammate]: the teammates of one agent in each row, beginning with the next."""
        return (agents[:, None] + np.arange(1, self.agents)) % self.agents

    def teammates(self, rows: np.ndarray, indices: np.ndarray, agents: np.ndarray) -> Teammates | None:
        """The others' steps in some rows, from the side of one agent in each."""
        if not self.with_teammates:
            return None
        where = indices[:, None], self.others(agents)
        return Teammates(self.seen(rows, *where), self.actions(rows)[where])


@kernel
def write_returns(episode: np.ndarray, discount: float) -> None:
    """Fills in each step's returns from the rewards, the last row's truncation flag, and the tail values."""
    steps = len(episode) - 1
    for agent in range(episode.shape[1]):
        episode[steps, agent, RETURN] = episode[steps, agent, INTRINSIC_RETURN] = episode[steps, agent, STEPS_LEFT] = 0
        for step in range(steps - 1, -1, -1):
            row, later = episode[step, agent], episode[step + 1, agent]
            row[RETURN] = row[REWARD] + discount * later[RETURN]
            row[INTRINSIC_RETURN] = row[INTRINSIC] + discount * later[INTRINSIC_RETURN]
            row[STEPS_LEFT], row[TRUNCATED] = steps - step, later[TRUNCATED]
            if row[INACTIVE] != CUT_SHORT:
                for policy in range(POLICIES):
                    row[TAIL_VALUE + policy] = discount * later[TAIL_VALUE + policy]

"""An episode as one float32 array [step, agent, column].

A step's next observation is the following row's observation. One row more than there are steps holds the last one.
"""

import dataclasses

import numpy as np

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.jit import kernel
from hfo_marl.replay.batch import Teammates

# The columns: these, then the observation, then the action row. An INACTIVE seat's row is no transition.
REWARD, INTRINSIC, INACTIVE, RETURN, INTRINSIC_RETURN, STEPS_LEFT, TRUNCATED, TAIL_VALUE = range(8)
POLICIES = 2  # TAIL_VALUE has a column for the evaluated policy and one for the explorer
OBSERVATION = TAIL_VALUE + POLICIES


@dataclasses.dataclass(frozen=True)
class Layout:
    agents: int
    features: int
    action_size: int
    with_teammates: bool = False  # whether transitions come with the teammates' steps

    @property
    def width(self) -> int:
        return OBSERVATION + self.features + self.action_size

    @property
    def row_bytes(self) -> int:
        return 4 * self.agents * self.width

    def empty(self, *shape: int) -> np.ndarray:
        return np.zeros((*shape, self.agents, self.width), dtype=np.float32)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., OBSERVATION : OBSERVATION + self.features]

    def actions(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., OBSERVATION + self.features :]

    def others(self, agents: np.ndarray) -> np.ndarray:
        """[row, teammate]: the teammates of one agent in each row, beginning with the next."""
        return (agents[:, None] + np.arange(1, self.agents)) % self.agents

    def teammates(self, rows: np.ndarray, indices: np.ndarray, agents: np.ndarray) -> Teammates | None:
        """The others' steps in some rows, from the side of one agent in each."""
        if not self.with_teammates:
            return None
        others = rows[indices[:, None], self.others(agents)]
        return Teammates(self.observations(others), self.actions(others))


@kernel
def write_returns(episode: np.ndarray, discount: float) -> None:
    """Fills in each step's returns from the rewards, and from the last row's tail values and truncation flag."""
    steps = len(episode) - 1
    for agent in range(episode.shape[1]):
        episode[steps, agent, RETURN] = episode[steps, agent, INTRINSIC_RETURN] = episode[steps, agent, STEPS_LEFT] = 0
        for step in range(steps - 1, -1, -1):
            row, later = episode[step, agent], episode[step + 1, agent]
            row[RETURN] = row[REWARD] + discount * later[RETURN]
            row[INTRINSIC_RETURN] = row[INTRINSIC] + discount * later[INTRINSIC_RETURN]
            row[STEPS_LEFT], row[TRUNCATED] = steps - step, later[TRUNCATED]
            for policy in range(POLICIES):
                row[TAIL_VALUE + policy] = discount * later[TAIL_VALUE + policy]


@kernel
def generalized_advantages(errors: np.ndarray, steps_left: np.ndarray, decay: float) -> np.ndarray:
    """For the steps of whole episodes, one after another."""
    advantages = errors.copy()
    for row in range(len(errors) - 2, -1, -1):
        if steps_left[row] > 1:
            advantages[row] += decay * advantages[row + 1]
    return advantages


class UnfinishedEpisodes:
    """Holds each match's steps until its episode ends, as a Monte-Carlo return needs the whole of it."""

    def __init__(self, layout: Layout, matches: int, max_steps: int) -> None:
        self.layout = layout
        self.max_steps = max_steps
        self.lengths = np.zeros(matches, dtype=np.int64)
        self._rows = layout.empty(max_steps, matches)
        self._rows.fill(0)  # claims the memory now, or the process would grow with each longest episode yet
        self._matches = np.arange(matches)

    def add(self, rows: np.ndarray) -> None:
        """Appends a row [agent, column] to each match."""
        self._rows[self.lengths, self._matches] = rows
        self.lengths += 1

    def last_intrinsic_rewards(self) -> np.ndarray:
        """[match, agent]; zero where an episode has had no step."""
        return np.where(self.lengths[:, None] > 0, self._rows[self.lengths - 1, self._matches, :, INTRINSIC], 0)

    def take(self, match: int, last_observations: np.ndarray, last_inactive: np.ndarray, truncated: bool) -> np.ndarray:
        """Removes a match's steps and returns them as an episode, as yet without returns."""
        steps = self.lengths[match]
        episode = self.layout.empty(steps + 1)
        episode[:steps] = self._rows[:steps, match]
        self.layout.observations(episode)[steps] = last_observations
        episode[steps, :, INACTIVE], episode[steps, :, TRUNCATED] = last_inactive, truncated
        self.lengths[match] = 0
        return episode

    def state(self) -> State:
        return {"lengths": self.lengths, "rows": Prefix(self._rows, int(self.lengths.max()))}

"""The replay buffer under the stores: whole episodes of a team, one after another in a ring of fixed size.

Each observation is stored once, as a step's next observation is in the following row.

With --retention (Tafazzol et al. 2021), a full buffer overwrites its oldest episode with the probability exp(-its
return), and otherwise spares it and tries the next. After 32 spared ones in a row, the next is overwritten anyway. It
works on whole episodes or pieces, because their transitions share observations. A piece's return is completed by the
critic, and --piece-steps 1000 gives the paper's whole episodes.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.jit import kernel
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import Batch, RewardMix
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.priorities import Priorities

# --retention moves good old episodes to the ring's end. This bounds how many of them one insertion may move.
_MOST_REPRIEVES = 32


@dataclasses.dataclass
class _Ring:
    oldest: int = 0
    used: int = 0
    reached: int = 0  # rows that have ever been written
    revised: int = 0  # rows from the oldest that the current round of `revise` has passed


@kernel
def _gather(
    rows: np.ndarray,
    indices: np.ndarray,
    features: int,
    first_action: int,
    n_step: int,
    discount: float,
    mix: RewardMix,
    as_a_team: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns transitions' observations, actions and next observations, and five numbers [5, row] for each.

    Those are its n-step reward, its discount, its Monte-Carlo return, the steps left, and how many steps it spans.
    """
    count, (capacity, agents, width) = len(indices), rows.shape
    observations = np.empty((count, features), dtype=np.float32)
    next_observations = np.empty((count, features), dtype=np.float32)
    actions = np.empty((count, width - first_action), dtype=np.float32)
    scalars = np.empty((5, count), dtype=np.float32)
    # Copying first, with no branch on what was read, lets the processor fetch many rows at once.
    for index in range(count):
        row = rows[indices[index] // agents, indices[index] % agents]
        scalars[3, index] = row[episodes.STEPS_LEFT]
        for column in range(features):
            observations[index, column] = row[np.uint64(episodes.OBSERVATION + column)]
        for column in range(width - first_action):
            actions[index, column] = row[np.uint64(first_action + column)]
    for index in range(count):
        start, agent = divmod(indices[index], agents)
        steps = min(n_step, int(scalars[3, index]))
        for seat in range(0 if as_a_team else agent, agents if as_a_team else agent + 1):
            if rows[(start + steps) % capacity, seat, episodes.INACTIVE]:  # if it was cut short, the steps end there
                for step in range(1, steps):
                    if rows[(start + step) % capacity, seat, episodes.INACTIVE] == episodes.CUT_SHORT:
                        steps = step
                        break
        row, later = rows[start, agent], rows[(start + steps) % capacity, agent]
        for column in range(features):
            next_observations[index, column] = later[np.uint64(episodes.OBSERVATION + column)]
        own_return = mix.extrinsic * row[episodes.RETURN] + mix.intrinsic * row[episodes.INTRINSIC_RETURN]
        later_return = mix.extrinsic * later[episodes.RETURN] + mix.intrinsic * later[episodes.INTRINSIC_RETURN]
        is_terminal = steps >= row[episodes.STEPS_LEFT] and row[episodes.TRUNCATED] <= 0
        scalars[0, index] = own_return - discount**steps * later_return  # the rewards in between
        goes_on = later[episodes.INACTIVE] == episodes.CUT_SHORT or not (is_terminal or later[episodes.INACTIVE])
        scalars[1, index] = discount**steps if goes_on else 0.0
        scalars[2, index] = own_return + row[episodes.TAIL_VALUE + mix.policy]
        scalars[4, index] = steps
    return observations, actions, next_observations, scalars


def transitions(
    layout: Layout,
    rows: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    n_step: int,
    discount: float,
    mix: RewardMix,
    as_a_team: bool = False,
) -> Batch:
    """The n-step transitions at some indices of rows that hold whole episodes.

    `as_a_team` makes those of all seats at one step equally long.
    """
    observations, actions, next_observations, scalars = _gather(
        rows, indices, layout.features, layout.first_action, n_step, discount, mix, as_a_team
    )
    rewards, discounts, returns, steps_left, steps = scalars
    batch = Batch(observations, actions, rewards, next_observations, discounts, returns, weights, steps_left, indices)
    if not (layout.with_teammates or layout.frames or layout.state_size):
        return batch
    starts, agents = np.divmod(indices, layout.agents)
    laters = (starts + steps.astype(np.int64)) % len(rows)
    if layout.state_size:
        states = layout.states(rows)
        batch = batch._replace(states=states[starts, agents], next_states=states[laters, agents])
    if layout.frames:
        batch = batch._replace(
            observations=layout.seen(rows, starts, agents), next_observations=layout.seen(rows, laters, agents)
        )
    return batch._replace(
        teammates=layout.teammates(rows, starts, agents), next_teammates=layout.teammates(rows, laters, agents)
    )


def indices_of(rows: np.ndarray, agents: int, chosen: np.ndarray) -> np.ndarray:
    """The indices of some agents' transitions in some rows, agent by agent."""
    return (rows * agents + chosen[:, None]).ravel()


def active_steps(episode: np.ndarray, agents: Sequence[int] | np.ndarray) -> np.ndarray:
    """[step, agent]: whether each of some agents took part in each step."""
    return episode[:-1, agents, episodes.INACTIVE] == 0


class ReplayBuffer:
    """Stores `capacity` rows of all agents, and draws transitions of the agents in `learned_from`."""

    def __init__(
        self,
        layout: Layout,
        capacity: int,
        learned_from: Sequence[int],
        discount: float,
        random: np.random.Generator,
        priorities: Priorities | None = None,
        retention: bool = False,
    ) -> None:
        self.layout = layout
        self.rows = layout.empty(capacity)
        self._learned_from = np.array(learned_from)
        self._discount = discount
        self._random = random
        self._priorities = priorities
        self._retention = retention
        self._ring = _Ring()

    def __len__(self) -> int:
        return self._ring.used

    def claim_ram(self) -> None:
        """Touches every page of an empty replay. The system would otherwise allocate them only as it fills."""
        self.rows.fill(0)

    def add(self, episode: np.ndarray, errors: np.ndarray | None = None) -> None:
        """Stores an episode that has its returns. `errors` give its first priorities, agent by agent."""
        reprieves, drawable = 0, self._drawable(episode)
        if not drawable.any():
            return
        while len(self.rows) - self._ring.used < len(episode):
            oldest = self._episode_rows(self._ring.oldest)
            spared = self._retention and reprieves < _MOST_REPRIEVES and self._is_spared(oldest)
            priorities = self._remove_oldest(oldest)
            if spared:
                self._append(self.rows[oldest], priorities)
                reprieves += 1
        if self._priorities is None:
            self._append(episode, None)
        else:
            first = self._priorities.from_errors(np.full(drawable.size, np.nan) if errors is None else errors)
            self._append(episode, first * drawable.T.ravel())

    def sample(self, count: int, n_step: int, mix: RewardMix, uniform: bool = False) -> Batch:
        return transitions(self.layout, self.rows, *self.draw(count, uniform), n_step, self._discount, mix)

    def draw(self, count: int, uniform: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Returns the indices of some transitions, and their importance weights."""
        if self._priorities is None or uniform:
            return self._uniform_indices(count), np.ones(count, dtype=np.float32)
        return self._priorities.draw(count, self._random)

    def reprioritize(self, indices: np.ndarray, errors: np.ndarray) -> None:
        if self._priorities is not None:
            self._priorities.assign(indices, self._priorities.from_errors(errors))

    def revise(self, change: Callable[[np.ndarray], None]) -> int:
        """Lets `change` rewrite the rewards of the next episode in turn, oldest first. Returns its steps."""
        if self._ring.revised >= self._ring.used:
            self._ring.revised = 0
        rows = self._episode_rows((self._ring.oldest + self._ring.revised) % len(self.rows))
        episode = self.rows[rows]
        change(episode)
        episodes.write_returns(episode, self._discount)
        self.rows[rows] = episode
        self._ring.revised += len(rows)
        return len(rows) - 1

    def state(self) -> State:
        priorities = self._priorities.state() if self._priorities else {}
        return {"ring": self._ring, "rows": Prefix(self.rows, self._ring.reached), "priorities": priorities}

    def _drawable(self, episode: np.ndarray) -> np.ndarray:
        """[step, agent that is learned from]: which of its indices get a priority."""
        return active_steps(episode, self._learned_from)

    def _span(self, start: int, count: int) -> np.ndarray:
        return np.arange(start, start + count) % len(self.rows)

    def _episode_rows(self, start: int) -> np.ndarray:
        return self._span(start, int(self.rows[start, 0, episodes.STEPS_LEFT]) + 1)

    def _indices(self, rows: np.ndarray) -> np.ndarray:
        return indices_of(rows, self.layout.agents, self._learned_from)

    def _is_spared(self, rows: np.ndarray) -> bool:
        episode_return = self.rows[rows[:-1, None], self._learned_from, episodes.REWARD].sum(axis=0).mean()
        last = self.rows[rows[-1], self._learned_from]
        if last[0, episodes.TRUNCATED] == episodes.GOES_ON:  # the critic's value stands for the rest of the episode
            episode_return += last[:, episodes.TAIL_VALUE].mean()
        return self._random.random() >= math.exp(-max(0.0, episode_return))

    def _remove_oldest(self, rows: np.ndarray) -> np.ndarray | None:
        """Returns the priorities that the episode had."""
        ring = self._ring
        ring.oldest = (ring.oldest + len(rows)) % len(self.rows)
        ring.used -= len(rows)
        ring.revised = max(0, ring.revised - len(rows))
        if self._priorities is None:
            return None
        indices = self._indices(rows[:-1])
        priorities = self._priorities.of(indices)
        self._priorities.assign(indices, np.zeros(len(indices)))
        return priorities

    def _append(self, episode: np.ndarray, priorities: np.ndarray | None) -> None:
        ring = self._ring
        start = (ring.oldest + ring.used) % len(self.rows)
        before_the_end = min(len(episode), len(self.rows) - start)
        self.rows[start : start + before_the_end] = episode[:before_the_end]
        self.rows[: len(episode) - before_the_end] = episode[before_the_end:]
        ring.used += len(episode)
        ring.reached = min(len(self.rows), max(ring.reached, start + len(episode)))
        if self._priorities is not None and priorities is not None:
            self._priorities.assign(self._indices(self._span(start, len(episode) - 1)), priorities)

    def _uniform_indices(self, count: int) -> np.ndarray:
        indices = np.zeros(0, dtype=np.int64)
        while len(indices) < count:  # an episode's last row is no transition, so some draws are dropped
            draws = self._random.integers(self._ring.used * len(self._learned_from), size=count + count // 8)
            found = _transition_indices(self.rows, draws, self._ring.oldest, self._learned_from)
            indices = np.concatenate([indices, found])
        return indices[:count]


@kernel
def _transition_indices(rows: np.ndarray, draws: np.ndarray, oldest: int, learned_from: np.ndarray) -> np.ndarray:
    found = 0
    for draw in draws:
        row, agent = (oldest + draw // len(learned_from)) % len(rows), learned_from[draw % len(learned_from)]
        draws[found] = row * rows.shape[1] + agent
        found += (rows[row, agent, episodes.STEPS_LEFT] > 0) & (rows[row, agent, episodes.INACTIVE] == 0)
    return draws[:found]

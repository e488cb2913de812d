"""The replay buffer: whole episodes of a team, one after another in a ring of fixed size."""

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

# Bounds the work of one insertion when every stored return is high.
_MOST_REPRIEVES = 32


@dataclasses.dataclass
class _Ring:
    oldest: int = 0
    used: int = 0
    reached: int = 0  # rows that have ever been written
    revised: int = 0  # rows from the oldest that the current round of `revise` has passed


@kernel
def _gather(
    rows: np.ndarray, places: np.ndarray, features: int, n_step: int, discount: float, mix: RewardMix
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count, (capacity, agents, width) = len(places), rows.shape
    first_action = episodes.OBSERVATION + features
    observations = np.empty((count, features), dtype=np.float32)
    next_observations = np.empty((count, features), dtype=np.float32)
    actions = np.empty((count, width - first_action), dtype=np.float32)
    scalars = np.empty((4, count), dtype=np.float32)
    # Copying first, with no branch on what was read, lets the processor fetch many rows at once.
    for index in range(count):
        row = rows[places[index] // agents, places[index] % agents]
        scalars[3, index] = row[episodes.STEPS_LEFT]
        for column in range(features):
            observations[index, column] = row[np.uint64(episodes.OBSERVATION + column)]
        for column in range(width - first_action):
            actions[index, column] = row[np.uint64(first_action + column)]
    for index in range(count):
        start, agent = divmod(places[index], agents)
        steps = min(n_step, int(scalars[3, index]))
        row, later = rows[start, agent], rows[(start + steps) % capacity, agent]
        for column in range(features):
            next_observations[index, column] = later[np.uint64(episodes.OBSERVATION + column)]
        own_return = mix.extrinsic * row[episodes.RETURN] + mix.intrinsic * row[episodes.INTRINSIC_RETURN]
        later_return = mix.extrinsic * later[episodes.RETURN] + mix.intrinsic * later[episodes.INTRINSIC_RETURN]
        game_goes_on = steps < row[episodes.STEPS_LEFT] or row[episodes.TRUNCATED] > 0
        scalars[0, index] = own_return - discount**steps * later_return  # the rewards in between
        scalars[1, index] = discount**steps if game_goes_on else 0.0
        scalars[2, index] = own_return + row[episodes.TAIL_VALUE + mix.policy]
    return observations, actions, next_observations, scalars


def transitions(
    layout: Layout,
    rows: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    n_step: int,
    discount: float,
    mix: RewardMix,
) -> Batch:
    """The n-step transitions at some places of rows that hold whole episodes."""
    observations, actions, next_observations, scalars = _gather(rows, places, layout.features, n_step, discount, mix)
    rewards, discounts, returns, steps_left = scalars
    batch = Batch(observations, actions, rewards, next_observations, discounts, returns, weights, steps_left, places)
    if not layout.with_teammates:
        return batch
    starts, agents = np.divmod(places, layout.agents)
    laters = (starts + np.minimum(n_step, steps_left).astype(np.int64)) % len(rows)
    return batch._replace(
        teammates=layout.teammates(rows, starts, agents), next_teammates=layout.teammates(rows, laters, agents)
    )


def places_of(rows: np.ndarray, agents: int, chosen: np.ndarray) -> np.ndarray:
    """The places of some agents' transitions in some rows, agent by agent."""
    return (rows * agents + chosen[:, None]).ravel()


class Replay:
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

    def add(self, episode: np.ndarray, errors: np.ndarray | None = None) -> None:
        """Stores an episode that has its returns. `errors` give its first priorities, agent by agent."""
        reprieves = 0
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
            unknown = np.full((len(episode) - 1) * len(self._learned_from), np.nan)
            self._append(episode, self._priorities.from_errors(unknown if errors is None else errors))

    def sample(self, count: int, n_step: int, mix: RewardMix, uniform: bool = False) -> Batch:
        if self._priorities is None or uniform:
            places, weights = self._uniform_places(count), np.ones(count, dtype=np.float32)
        else:
            places, weights = self._priorities.draw(count, self._random)
        return transitions(self.layout, self.rows, places, weights, n_step, self._discount, mix)

    def reprioritize(self, places: np.ndarray, errors: np.ndarray) -> None:
        if self._priorities is not None:
            self._priorities.assign(places, self._priorities.from_errors(errors))

    def everything(self, mix: RewardMix) -> Batch:
        """All single steps, agent by agent and in the order of play."""
        rows = self._span(self._ring.oldest, self._ring.used)
        places = self._places(rows[self.rows[rows, 0, episodes.STEPS_LEFT] > 0])
        return transitions(self.layout, self.rows, places, np.ones(len(places), np.float32), 1, self._discount, mix)

    def clear(self) -> None:
        self._ring.oldest = self._ring.used = self._ring.reached = self._ring.revised = 0

    def unwrap(self) -> None:
        """Moves the oldest episode to the first row. Priorities do not follow."""
        ring = self._ring
        if ring.oldest:
            self.rows[: ring.reached] = np.roll(self.rows[: ring.reached], -ring.oldest, axis=0)
            ring.oldest = 0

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

    def _span(self, start: int, count: int) -> np.ndarray:
        return np.arange(start, start + count) % len(self.rows)

    def _episode_rows(self, start: int) -> np.ndarray:
        return self._span(start, int(self.rows[start, 0, episodes.STEPS_LEFT]) + 1)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        return places_of(rows, self.layout.agents, self._learned_from)

    def _is_spared(self, rows: np.ndarray) -> bool:
        episode_return = self.rows[rows[:-1, None], self._learned_from, episodes.REWARD].sum(axis=0).mean()
        return self._random.random() >= math.exp(-max(0.0, episode_return))

    def _remove_oldest(self, rows: np.ndarray) -> np.ndarray | None:
        """Returns the priorities that the episode had."""
        ring = self._ring
        ring.oldest = (ring.oldest + len(rows)) % len(self.rows)
        ring.used -= len(rows)
        ring.revised = max(0, ring.revised - len(rows))
        if self._priorities is None:
            return None
        places = self._places(rows[:-1])
        priorities = self._priorities.of(places)
        self._priorities.assign(places, np.zeros(len(places)))
        return priorities

    def _append(self, episode: np.ndarray, priorities: np.ndarray | None) -> None:
        ring = self._ring
        start = (ring.oldest + ring.used) % len(self.rows)
        rows = self._span(start, len(episode))
        self.rows[rows] = episode
        ring.used += len(episode)
        ring.reached = min(len(self.rows), max(ring.reached, start + len(episode)))
        if self._priorities is not None and priorities is not None:
            self._priorities.assign(self._places(rows[:-1]), priorities)

    def _uniform_places(self, count: int) -> np.ndarray:
        places = np.zeros(0, dtype=np.int64)
        while len(places) < count:  # an episode's last row is no transition, so some draws are dropped
            draws = self._random.integers(self._ring.used * len(self._learned_from), size=count + count // 8)
            found = _transition_places(self.rows, draws, self._ring.oldest, self._learned_from)
            places = np.concatenate([places, found])
        return places[:count]


@kernel
def _transition_places(rows: np.ndarray, draws: np.ndarray, oldest: int, learned_from: np.ndarray) -> np.ndarray:
    found = 0
    for draw in draws:
        row, agent = (oldest + draw // len(learned_from)) % len(rows), learned_from[draw % len(learned_from)]
        draws[found] = row * rows.shape[1] + agent
        found += rows[row, agent, episodes.STEPS_LEFT] > 0
    return draws[:found]

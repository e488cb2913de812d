"""One agent's play, and the team's episodes as they come together from what the ranks exchange.

A *turn* is one agent's row for each match: what its last action brought, what it sees now, and what it will do next.
Sending all three at once takes one all-gather a step.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from hfo_marl.agents.intrinsic import Steps
from hfo_marl.backends.connections import Connection
from hfo_marl.checkpointing import State
from hfo_marl.game import rules
from hfo_marl.game.rewards import Reward, Transition
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout, UnfinishedEpisodes
from hfo_marl.training.learner import Storage
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch

_RESULTS = slice(episodes.REWARD, episodes.ON_BALL + 1)


class Played(NamedTuple):
    rows: np.ndarray  # this agent's step in each match, laid out as in an episode
    status: np.ndarray
    finished: list[np.ndarray]  # the team's episodes that ended


class Rollout:
    """A turn's columns are an episode's, then the status, then the last step's next observation."""

    def __init__(
        self,
        connection: Connection,
        mind: AgentModules,
        reward: type[Reward],
        storage: Storage,
        agent: int,
        agents: int,
        stopwatch: Stopwatch,
    ) -> None:
        self.layout: Layout = dataclasses.replace(storage.layout, agents=agents)
        self.kind_column = self.layout.width - self.layout.action_size
        self.connection = connection
        self._mind = mind
        self._agent = agent
        self._stopwatch = stopwatch
        matches = len(connection.observations)
        self._reward = reward(matches)
        self._unfinished = UnfinishedEpisodes(self.layout, matches, storage.longest_stretch)
        self._episode_numbers = np.arange(matches)
        self._rows = self.layout.empty(matches)  # the team's step that is about to be played
        self._turn = np.zeros((matches, self.layout.width + 1 + self.layout.features), dtype=np.float32)

    def first_turn(self, epsilon: float) -> np.ndarray:
        return self._decide(epsilon)

    def begin(self, turns: np.ndarray) -> None:
        """Takes the team's first turns [agent, match, column]."""
        self._rows[:] = turns[:, :, : self.layout.width].swapaxes(0, 1)

    def play(self, epsilon: float) -> np.ndarray:
        """Plays the step that the team has decided on, and returns this agent's turn."""
        layout, turn, own = self.layout, self._turn, self._rows[:, self._agent]
        outcome = self.connection.step(layout.actions(self._rows))
        before, after = np.ascontiguousarray(layout.observations(own)), outcome.next_observations[:, 0]
        rewards = self._reward(Transition(before, after, outcome.status, outcome.on_ball[:, 0]))
        self._stopwatch.lap("simulate")
        turn[:, episodes.REWARD] = rewards
        turn[:, episodes.INTRINSIC] = self._mind.intrinsic_rewards(Steps(before, layout.actions(own), rewards, after))
        turn[:, episodes.ON_BALL] = outcome.on_ball[:, 0]
        turn[:, layout.width] = outcome.status
        turn[:, layout.width + 1 :] = after
        self._episode_numbers += outcome.status != rules.IN_GAME
        return self._decide(epsilon)

    def absorb(self, turns: np.ndarray) -> Played:
        """Takes the team's turns [agent, match, column], which complete the last step and set up the next."""
        width, unfinished = self.layout.width, self._unfinished
        self._rows[:, :, _RESULTS] = turns[:, :, _RESULTS].swapaxes(0, 1)
        unfinished.add(self._rows)
        status = turns[:, :, width].max(axis=0).astype(np.int32)
        played = Played(self._rows[:, self._agent].copy(), status, [])
        for match in np.flatnonzero((status != rules.IN_GAME) | (unfinished.lengths == unfinished.max_steps)).tolist():
            truncated = status[match] in (rules.OUT_OF_TIME, rules.IN_GAME)
            episode = unfinished.take(match, turns[:, match, width + 1 :], truncated)
            if status[match] != rules.SERVER_DOWN:
                played.finished.append(episode)
        self.begin(turns)
        return played

    def state(self) -> State:
        """Is empty if the matches cannot be saved: their episodes then start anew."""
        if not (matches := self.connection.state()):
            return {}
        return {
            "matches": matches,
            "rows": self._rows,
            "unfinished": self._unfinished.state(),
            "reward_memory": self._reward.memory,
            "episode_numbers": self._episode_numbers,
        }

    def _decide(self, epsilon: float) -> np.ndarray:
        rows, observations = self._turn[:, : self.layout.width], self.connection.observations[:, 0]
        self.layout.observations(rows)[:] = observations
        self.layout.actions(rows)[:] = self._mind.act(observations, epsilon, self._episode_numbers)
        self._stopwatch.lap("act")
        return self._turn

"""Where episodes begin, if not where upstream begins them: the classes of --starts."""

from typing import NamedTuple

import numpy as np

from hfo_marl.game.scenario import Scenario
from hfo_marl.parts import Part

LOOK_BACK = 15  # steps
_MOST_WAITING = 4096


class Results(NamedTuple):
    """Episodes that have just ended, a row each. A state is a ball [episode, 4] with players [episode, player, 8]."""

    goal: np.ndarray  # whether it ended in a goal
    ending: np.ndarray  # an `events.Ending`
    steps: np.ndarray  # its length
    start: tuple[np.ndarray, np.ndarray]  # its first state
    before_last_touch: tuple[np.ndarray, np.ndarray]  # the state 15 steps before the attackers' last touch


class Starts(Part):
    """The base of --starts. Its `__init__` takes no arguments, and the three attributes below are there already.

    A checkpoint saves every attribute that a subclass sets. Those may be numbers, texts, arrays, generators, and lists,
    dicts or deques. NumPy's and Python's global generators are safe too, and torch's is not.

    Each team of ranks has its own instance, and Ape-X takes none. An evaluation makes a new one, with the run's
    hyper-parameters if it has them.
    """

    scenario: Scenario  # its `sides` (1 attacks, -1 defends) and `shirts` are in the order of the players
    random: np.random.Generator  # for its draws
    steps: int  # that the run has played; 0 in an evaluation

    def choose(self, ball: np.ndarray, players: np.ndarray) -> None:
        """Gets the usual starts of some episodes, and changes them in place.

        Args:
            ball: [episode, 4]: x, y, vx, vy.
            players: [episode, player, 8]: x, y, vx, vy, body angle, stamina, effort, recovery.
        """
        raise NotImplementedError

    def learn(self, results: Results) -> None:
        """Is told of the episodes that have ended, before it chooses their successors."""


class LostBall(Starts):
    """Half of the episodes that the learners lose are taken up again, shortly before the attackers' last touch."""

    def __init__(self) -> None:
        self._balls, self._players = np.zeros((0, 4)), np.zeros((0, self.scenario.players, 8))

    def learn(self, results: Results) -> None:
        is_lost = ~results.goal if self.scenario.offense_agents else results.goal
        again = is_lost & (self.random.random(len(is_lost)) < 0.5)
        waiting = zip((self._balls, self._players), results.before_last_touch, strict=True)
        self._balls, self._players = (np.concatenate([old, new[again]])[-_MOST_WAITING:] for old, new in waiting)

    def choose(self, ball: np.ndarray, players: np.ndarray) -> None:
        count = min(len(ball), len(self._balls))
        ball[:count], players[:count] = self._balls[:count], self._players[:count]
        self._balls, self._players = self._balls[count:], self._players[count:]

"""A sliding-window UCB bandit (Garivier and Moulines 2008)."""

import numpy as np

from hfo_marl.checkpointing import State


class Bandit:
    """It goes by the last `window` returns, as an arm's worth changes while its policy learns."""

    def __init__(self, arms: int, window: int, epsilon: float) -> None:
        self._arms, self._epsilon = arms, epsilon
        self._pulled, self._returns = np.zeros(window, dtype=np.int64), np.zeros(window)
        self._count = np.zeros((), dtype=np.int64)

    def best_arm(self) -> int:
        """By mean return + sqrt(1 / pulls). An arm that is not in the window comes first."""
        pulled, returns = self._pulled[: self._count], self._returns[: self._count]
        pulls = np.bincount(pulled, minlength=self._arms)
        if not pulls.all():
            return int(pulls.argmin())
        return int((np.bincount(pulled, returns) / pulls + pulls**-0.5).argmax())

    def choose(self, count: int, random: np.random.Generator) -> np.ndarray:
        at_random = random.random(count) < self._epsilon
        return np.where(at_random, random.integers(self._arms, size=count), self.best_arm())

    def record(self, arms: np.ndarray, returns: np.ndarray) -> None:
        places = (self._count + np.arange(len(arms))) % len(self._pulled)
        self._pulled[places], self._returns[places] = arms, returns
        self._count += len(arms)

    def state(self) -> State:
        return {"pulled": self._pulled, "returns": self._returns, "count": self._count}

"""Where the loop's time goes."""

import time

import numpy as np

from hfo_marl.jit import compile_seconds
from hfo_marl.runs.columns import PHASES

_INDEX = {phase: index for index, phase in enumerate(PHASES)}


def _now() -> float:
    """A clock that stands still while kernels compile."""
    return time.perf_counter() - compile_seconds()


class Stopwatch:
    """The seconds that each phase of the loop has taken."""

    def __init__(self) -> None:
        self.by_phase = np.zeros(len(PHASES))
        self.restart()

    def restart(self) -> None:
        """Discards the time since the last lap."""
        self._last = _now()

    def lap(self, phase: str) -> float:
        """Counts the time since the last lap for a phase, and returns it."""
        earlier, self._last = self._last, _now()
        self.by_phase[_INDEX[phase]] += self._last - earlier
        return self._last - earlier

    @property
    def seconds(self) -> float:
        return float(self.by_phase.sum())

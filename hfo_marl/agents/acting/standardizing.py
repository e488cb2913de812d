"""Running statistics that bring a game's numbers, in whatever units, to a mean of 0 and a deviation of 1."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np

_MOST_DEVIATIONS = 10
_ROUNDING, _LEAST_DEVIATION = 1e-7, 1e-9  # a number that has varied by less, relatively or absolutely, is constant


class Standardizer:
    """Has each column's statistics over all that it was shown. A column that it was never shown stays as it is."""

    def __init__(self, name: str, size: int) -> None:
        self._count, self._mean, self._variance = np.zeros(size), np.zeros(size), np.ones(size)
        # The live arrays, by their names in checkpoints and policy files.
        self.arrays = {f"{name}/count": self._count, f"{name}/mean": self._mean, f"{name}/variance": self._variance}

    def __deepcopy__(self, memo: dict) -> Self:
        """A copy of a policy, such as a target network, must go on seeing what the original sees."""
        return self

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Takes float32 [..., column]."""
        deviation = np.sqrt(self._variance)
        deviation[deviation < _ROUNDING * np.abs(self._mean) + _LEAST_DEVIATION] = 1
        standardized = (values - self._mean.astype(np.float32)) / deviation.astype(np.float32)
        return standardized.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=standardized)

    def update(self, values: np.ndarray, columns: np.ndarray | slice, share: Callable[[np.ndarray], None]) -> None:
        """Takes [row, column], of which only some `columns` count. `share` averages sums over ranks, in place."""
        count, mean, variance = self._count[columns], self._mean[columns], self._variance[columns]
        gaps = values[:, columns] - mean
        sums = np.stack([np.full(len(mean), float(len(gaps))), gaps.sum(axis=0), np.square(gaps).sum(axis=0)])
        share(sums)
        if sums[0].any():
            total = count + sums[0]
            shift = sums[1] / total
            self._variance[columns] = ((count * variance + sums[2]) / total - shift**2).clip(min=0)
            self._count[columns], self._mean[columns] = total, mean + shift

    def load(self, stored: Mapping[str, np.ndarray]) -> None:
        for name, array in self.arrays.items():
            array[:] = stored[name]

"""Draws indices in proportion to their priorities.

With --prioritized (Schaul et al. 2016, "Prioritized Experience Replay"), a priority is a power of the TD error: that of
the evaluated policy, and not the explorer's.
"""

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.jit import kernel

_FLOOR = 1e-3  # added to an error, so that everything can still be drawn


@kernel
def _assign(tree: np.ndarray, indices: np.ndarray, priorities: np.ndarray) -> None:
    for index in range(len(indices)):
        node = len(tree) // 2 + indices[index]
        tree[node] = priorities[index]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]  # summed anew, so that rounding never builds up


@kernel
def _find(tree: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    indices = np.empty(len(fractions), dtype=np.int64)
    for index in range(len(fractions)):
        node, mass = 1, fractions[index] * tree[1]
        while node < len(tree) // 2:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:
                mass -= tree[node]
                node += 1
        indices[index] = node - len(tree) // 2
    return indices


class Priorities:
    """Proportional prioritization (Schaul et al. 2016) on a sum tree: a draw or an update takes logarithmic time."""

    def __init__(self, indices: int, exponent: float, importance_exponent: float) -> None:
        self._tree = np.zeros(self.tree_size(indices))
        self._largest_error = np.ones(1)
        self._exponent = exponent
        self._importance_exponent = importance_exponent

    @staticmethod
    def tree_size(indices: int) -> int:
        return 2 << max(1, indices - 1).bit_length()

    def of(self, indices: np.ndarray) -> np.ndarray:
        return self._tree[len(self._tree) // 2 + indices]

    def assign(self, indices: np.ndarray, priorities: np.ndarray) -> None:
        _assign(self._tree, indices, priorities)

    def from_errors(self, errors: np.ndarray) -> np.ndarray:
        """NaN stands for an error that is not known yet, and gets the largest seen so far."""
        sizes = np.abs(errors, dtype=np.float64)
        self._largest_error[0] = np.fmax.reduce(sizes, initial=self._largest_error[0])
        return (np.where(np.isnan(sizes), self._largest_error[0], sizes) + _FLOOR) ** self._exponent

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns indices, and their importance weights scaled to at most 1."""
        indices = _find(self._tree, (np.arange(count) + random.random(count)) / count)
        weights = self.of(indices) ** -self._importance_exponent
        return indices, (weights / weights.max()).astype(np.float32)

    def state(self) -> State:
        return {"tree": self._tree, "largest_error": self._largest_error}

"""An episodic memory: the embeddings of what each seat has seen in its episode so far."""

from typing import NamedTuple

import numpy as np

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.jit import relaxed_kernel

EMBEDDING_SIZE = 32
NEIGHBOURS = 10
_MOST_STEPS = 2000  # beyond these, the oldest are forgotten


@relaxed_kernel
def _visit(seen: np.ndarray, counts: np.ndarray, slots: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    nearest = np.empty((len(slots), NEIGHBOURS), dtype=np.float32)
    for row, slot in enumerate(slots):
        nearest[row] = 1e30  # stands in for infinity
        for step in range(min(counts[slot], len(seen))):
            distance = np.float32(0)
            for axis in range(EMBEDDING_SIZE):
                gap = seen[step, slot, axis] - embeddings[row, axis]
                distance += gap * gap
            place = NEIGHBOURS
            while place > 0 and nearest[row, place - 1] > distance:
                place -= 1
                if place + 1 < NEIGHBOURS:
                    nearest[row, place + 1] = nearest[row, place]
            if place < NEIGHBOURS:
                nearest[row, place] = distance
        for axis in range(EMBEDDING_SIZE):
            seen[counts[slot] % len(seen), slot, axis] = embeddings[row, axis]
        counts[slot] += 1
    return nearest


class EpisodicMemory:
    """A *slot* holds one seat's episode in one match."""

    def __init__(self, slots: int, longest_episode: int | None) -> None:
        self._seen = np.empty(self._shape(slots, longest_episode), dtype=np.float32)
        self._seen.fill(0)  # touches every page now, so that the process does not grow later
        self._counts = np.zeros(slots, dtype=np.int64)

    @classmethod
    def planned_bytes(cls, slots: int, longest_episode: int | None) -> int:
        return 4 * int(np.prod(cls._shape(slots, longest_episode)))

    def visit(self, slots: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        """Adds the rows in their order. Returns each one's squared distances [row, neighbour] to the nearest earlier
        ones of its slot, which are huge where there are too few.
        """
        return _visit(self._seen, self._counts, slots, np.ascontiguousarray(embeddings))

    def forget(self, chosen: np.ndarray) -> None:
        self._counts[chosen] = 0

    def state(self) -> State:
        return {"counts": self._counts, "seen": Prefix(self._seen, min(len(self._seen), int(self._counts.max())))}

    @staticmethod
    def _shape(slots: int, longest_episode: int | None) -> tuple[int, int, int]:
        return min(longest_episode or _MOST_STEPS, _MOST_STEPS), slots, EMBEDDING_SIZE


class Visits(NamedTuple):
    """The episodic memory and its slot for each of some steps. Steps of one slot are in the order of play."""

    memory: EpisodicMemory
    slots: np.ndarray  # [row]

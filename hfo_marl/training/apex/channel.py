"""What an acting rank and its learner say to each other.

The actor calls and the learner answers at once. If the answer says so, a batch follows one way and weights the other.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from hfo_marl.distributed.group import RankGroup, communicating
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.reporting.logbook import Positions

POSITIONS = len(dataclasses.fields(Positions))


def progress_size(seats: int) -> int:
    """An actor's *progress* is its steps, episodes, seconds and each seat's log positions. Its learner keeps it."""
    return 3 + POSITIONS * seats


def weights_of(bundles: Sequence[AgentBundle]) -> dict[str, torch.Tensor]:
    """The tensors that the learner sends to its actors, by name."""
    return {
        f"{place}/{name}": tensor
        for place, bundle in enumerate(bundles)
        for name, tensor in bundle.acting_state().items()
    }


class Call(NamedTuple):
    size: int = 0  # of the batch on offer, which has each learner's row count and then each one's rows
    version: int = -1  # of its weights: the learner's count of updates
    wants_stop: int = 0
    leaving: int = 0


class Answer(NamedTuple):
    takes_batch: int
    sends_weights: int
    version: int
    stop: int


@dataclasses.dataclass(frozen=True)
class Channel:
    """One rank's end of a channel to another."""

    group: RankGroup
    peer: int
    seats: int  # that each of them holds

    def send(self, array: np.ndarray) -> None:
        with communicating():
            dist.send(torch.from_numpy(array), self.peer, self.group.handle)

    def receive(self, size: int, kind: type = np.float32) -> np.ndarray:
        array: np.ndarray = np.empty(size, dtype=kind)
        with communicating():
            dist.recv(torch.from_numpy(array), self.peer, self.group.handle)
        return array

    def send_words(self, words: Call | Answer, actor_progress: list[float]) -> None:
        self.send(np.array([*words, *actor_progress], dtype=np.float64))

    def receive_words(self) -> tuple[list[int], list[float]]:
        words = len(Call._fields)
        numbers = self.receive(words + progress_size(self.seats), np.float64).tolist()
        return [int(number) for number in numbers[:words]], numbers[words:]

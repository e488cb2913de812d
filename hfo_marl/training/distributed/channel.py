"""What an acting rank and its learner say to each other.

The actor calls and the learner answers at once. If the answer says so, a batch follows one way and weights the other.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from hfo_marl.processes.group import Group, communicating

PROGRESS_SIZE = 10  # an actor's steps, episodes, seconds and log positions, which its learner keeps for it


class Call(NamedTuple):
    rows: int = 0  # of the batch on offer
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

    group: Group
    peer: int

    def send(self, array: np.ndarray) -> None:
        with communicating():
            dist.send(torch.from_numpy(array), self.peer, self.group.handle)

    def receive(self, shape: int | tuple[int, ...], kind: type = np.float32) -> np.ndarray:
        array: np.ndarray = np.empty(shape, dtype=kind)
        with communicating():
            dist.recv(torch.from_numpy(array), self.peer, self.group.handle)
        return array

    def send_words(self, words: Call | Answer, actor_progress: list[float]) -> None:
        self.send(np.array([*words, *actor_progress], dtype=np.float64))

    def receive_words(self) -> tuple[list[int], list[float]]:
        numbers = self.receive(len(Call._fields) + PROGRESS_SIZE, np.float64).tolist()
        return [int(number) for number in numbers[:-PROGRESS_SIZE]], numbers[-PROGRESS_SIZE:]

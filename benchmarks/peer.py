"""What a peer's program does, which speed_of_peers.py starts under the peer's own Python.

Its arguments are a `Workload`'s fields. For each line of its input, a number of seconds, it plays and learns for at
least so long. It answers with a line of two rates: rows trained on per second of updating, and steps per second.
"""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Workload(NamedTuple):
    """The sizes that all contenders share. Actor and critic are separate, each with two hidden layers and Adam."""

    game: str  # a Gymnasium id, or "noise" for random observations and rewards
    inputs: int
    outputs: int  # the actor's
    width: int
    envs: int
    steps: int  # of each environment in a rollout
    minibatch: int  # rows
    epochs: int

    @classmethod
    def from_arguments(cls) -> "Workload":
        return cls(sys.argv[1], *map(int, sys.argv[2:]))


def rates_of(workload: Workload, play: Callable, update: Callable, seconds: float) -> tuple[float, float]:
    """Rows trained on per second of updating, and steps per second. `play` fills a rollout for `update`."""
    started, updating, steps = time.perf_counter(), 0.0, 0
    while not steps or time.perf_counter() - started < seconds:
        play()
        before = time.perf_counter()
        update()
        updating += time.perf_counter() - before
        steps += workload.envs * workload.steps
    return steps * workload.epochs / updating, steps / (time.perf_counter() - started)


def answer(workload: Workload, play: Callable, update: Callable) -> None:
    for line in sys.stdin:
        print(*rates_of(workload, play, update, float(line)), flush=True)

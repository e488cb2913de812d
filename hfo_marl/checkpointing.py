"""How a part of the trainer names its state, so that one writer can save it and one reader restore it in place.

A `State` is a nested dict of the live objects: arrays, tensors, random generators, dataclasses of plain values,
`Prefix`es and `Snapshot`s.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

State: TypeAlias = dict[str, Any]


class Prefix(NamedTuple):
    """A large array of which only the first rows are in use."""

    array: np.ndarray
    length: int


class Snapshot(NamedTuple):
    """State that cannot be restored in place, such as a torch optimizer's.

    `take` returns dicts, lists and tuples of arrays, tensors and plain values. `restore` gets the same back.
    """

    take: Callable[[], Any]
    restore: Callable[[Any], Any]


def by_seat(name: str, states: Sequence[Any]) -> State:
    """Names one state for each seat of a process. The first has the name that it has in a process of its own."""
    return {f"{name}/seat{seat}" if seat else name: state for seat, state in enumerate(states)}

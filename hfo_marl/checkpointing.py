"""How a part of the trainer names its state, so that one writer can save it and one reader restore it in place.

A `State` is a nested dict of the live objects: arrays, tensors, random generators, dataclasses of plain values,
and `Prefix`es.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

State: TypeAlias = dict[str, Any]


class Prefix(NamedTuple):
    """A large array of which only the first rows are in use."""

    array: np.ndarray
    length: int

"""Named arrays of any type as one float32 array, to send in one message. No bit changes on the way."""

from collections.abc import Mapping

import numpy as np

from hfo_marl.networks.network import Arrays


def packed_size(arrays: Mapping[str, np.ndarray]) -> int:
    """The length of what `pack` returns."""
    return -(-sum(array.nbytes for array in arrays.values()) // 4)


def pack(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    packed = np.zeros(packed_size(arrays), dtype=np.float32)
    for name, place in _places(packed, arrays).items():
        place[...] = arrays[name]
    return packed


def unpack(packed: np.ndarray, like: Mapping[str, np.ndarray]) -> Arrays:
    """Undoes `pack`. `like` gives the names, shapes and types."""
    return {name: place.copy() for name, place in _places(packed, like).items()}


def forms_of(arrays: Mapping[str, np.ndarray]) -> dict[str, tuple]:
    """Each array's shape and type, as plain values for JSON."""
    return {name: (array.shape, array.dtype.name) for name, array in arrays.items()}


def zeros_of(forms: Mapping[str, tuple]) -> Arrays:
    """A `like` for `unpack`, from what `forms_of` gave."""
    return {name: np.zeros(*form) for name, form in forms.items()}


def _places(packed: np.ndarray, like: Mapping[str, np.ndarray]) -> Arrays:
    arrays, start = {}, 0
    for name, model in like.items():
        arrays[name] = np.frombuffer(packed, model.dtype, model.size, start).reshape(model.shape)
        start += model.nbytes
    return arrays

"""Named arrays of any type as one float32 array, to send in one message. No bit changes on the way."""

from collections.abc import Mapping

import numpy as np

from hfo_marl.networks.network import Arrays


def pack(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    content = b"".join(array.tobytes() for array in arrays.values())
    return np.frombuffer(bytearray(content + bytes(-len(content) % 4)), dtype=np.float32)


def unpack(packed: np.ndarray, like: Mapping[str, np.ndarray]) -> Arrays:
    """`like` gives the names, shapes and types."""
    arrays, start = {}, 0
    for name, model in like.items():
        arrays[name] = np.frombuffer(packed, model.dtype, model.size, start).reshape(model.shape).copy()
        start += model.nbytes
    return arrays

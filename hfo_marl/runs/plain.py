"""Nested state, such as a torch optimizer's, as JSON and named arrays, so that saving it needs no pickle."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "counter": collections.Counter, "dict": dict}


def as_plain(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Returns what JSON can hold, and adds the arrays under names that begin with `name`. Else raises TypeError."""
    if isinstance(value, torch.Tensor):
        arrays[name] = value.numpy(force=True)
        return {"tensor": name}
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    for word, kind in _CONTAINERS.items():
        if isinstance(value, kind):
            items = value.items() if isinstance(value, dict) else value
            return {word: [as_plain(item, f"{name}/{index}", arrays) for index, item in enumerate(items)]}
    raise TypeError(f"a checkpoint cannot hold the {type(value).__name__} in {name.partition('/')[0]}")


def from_plain(plain: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(plain, dict):
        return plain
    ((word, content),) = plain.items()
    if word in ("tensor", "array"):
        return torch.from_numpy(arrays[content]) if word == "tensor" else arrays[content]
    items = [from_plain(item, arrays) for item in content]
    return _CONTAINERS[word](items if word in ("list", "tuple") else dict(items))

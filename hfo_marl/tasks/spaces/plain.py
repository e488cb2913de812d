"""Gymnasium's spaces as plain values for JSON, so that a policy file can hold them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError


def _bound(values: np.ndarray) -> Any:
    """One number if all are the same, as an image's are."""
    return values.flat[0].item() if values.size and (values == values.flat[0]).all() else values.tolist()


def as_plain(space: Any, may_be_empty: bool = False) -> dict[str, Any]:
    """A space as dicts, lists and numbers. Raises InputError, with the space's name, if it has no fixed size."""
    match space:
        case spaces.Box() if space.low.size or may_be_empty:
            bounds = {"low": _bound(space.low), "high": _bound(space.high)}
            return {"Box": {**bounds, "shape": list(map(int, space.shape)), "dtype": space.dtype.name}}
        case spaces.Discrete():
            return {"Discrete": {"n": int(space.n), "start": int(space.start)}}
        case spaces.MultiDiscrete():
            return {
                "MultiDiscrete": {"nvec": space.nvec.tolist(), "start": space.start.tolist(), "dtype": space.dtype.name}
            }
        case spaces.MultiBinary():
            return {"MultiBinary": {"n": list(map(int, space.shape))}}
        case spaces.Tuple():
            return {"Tuple": [as_plain(part, may_be_empty) for part in space]}
        case spaces.Dict():
            return {"Dict": [[key, as_plain(part, may_be_empty)] for key, part in space.items()]}
    raise InputError(type(space).__name__)


def from_plain(plain: dict[str, Any]) -> spaces.Space:
    ((name, content),) = plain.items()
    if name == "Tuple":
        return spaces.Tuple(map(from_plain, content))
    if name == "Dict":
        return spaces.Dict([(key, from_plain(part)) for key, part in content])
    if name == "Box":
        low, high = (np.full(content["shape"], content[bound], content["dtype"]) for bound in ("low", "high"))
        return spaces.Box(low, high, dtype=content["dtype"])
    kinds = {"Discrete": spaces.Discrete, "MultiDiscrete": spaces.MultiDiscrete, "MultiBinary": spaces.MultiBinary}
    return kinds[name](**content)

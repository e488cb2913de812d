"""An observation as a *frame*: its images' bytes, channel by channel, and a flat vector of all else.

Spaces:
    Box: An image if it has bytes and two to four axes, or three or four axes and runs from 0 to 1 or to 255. Otherwise
        numbers of the same shape.
    MultiBinary: An image with two to four axes, and otherwise bits.
    Discrete, MultiDiscrete: One-hots.
    Tuple, Dict: One image, if it has any, and one flat vector of all else.

A Box's numbers are standardized by those of all steps played in training, and cut at 10 deviations. Data-parallel ranks
share the statistics, and Ape-X's actors get their learner's. Checkpoints, policies and exports hold them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError
from hfo_marl.specs import ObservationSpec
from hfo_marl.tasks.spaces.images import ImagePart, Path, images_in, joint_shape, parts_of

MASK = "action_mask"  # its key in an observation or an info


def has_mask(space: Any) -> bool:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def without_mask(space: Any) -> tuple[Any, str | None]:
    """Returns what is seen, and its key if that is all that a Dict has beside a mask."""
    if not isinstance(space, spaces.Dict):
        return space, None
    parts = [(key, part) for key, part in space.items() if key != MASK]
    return (parts[0][1], parts[0][0]) if len(parts) == 1 else (spaces.Dict(parts), None)


def parts_beside(images: Sequence[ImagePart], space: Any) -> list[tuple[Path, Any]]:
    """The parts of a space that become numbers."""
    return [(path, part) for path, part in parts_of(space) if all(path != image.path for image in images)]


def _check(space: Any, value: Any) -> None:
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not set(space) <= set(value):
            raise InputError(f"has an observation that is no dict with the keys {list(space)}")
        for key, part in space.items():
            _check(part, value[key])
    elif isinstance(space, spaces.Tuple):
        if not hasattr(value, "__len__") or len(value) != len(space):
            raise InputError(f"has an observation that is no tuple of {len(space)}")
        for part, item in zip(space, value, strict=True):
            _check(part, item)
    else:
        _check_array(space, value)


def _check_array(space: Any, value: Any) -> None:
    try:
        array = np.asarray(value)
    except ValueError:  # it is ragged
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"has an observation that is no array of numbers, but a {type(value).__name__}")
    if array.shape != space.shape:
        raise InputError(f"has an observation of shape {array.shape}, where its space declares {space.shape}")
    if array.dtype.kind == "f" and not np.abs(array).max() <= np.finfo(np.float32).max:
        raise InputError("has an observation that is NaN or infinite")
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and not space.contains(array.astype(space.dtype)):
        raise InputError(f"has the observation {value}, which is outside its space {space}")


class ObservationCodec:
    """Checks one seat's observations, and writes them as frames.

    `spec` says whether images count as such, how they are resized, and whether they turn grey. An InputError's text
    goes on from the agent's name.
    """

    def __init__(self, space: Any, spec: ObservationSpec) -> None:
        self._seen, self._key = without_mask(space)
        self._spec = spec
        self.has_mask = has_mask(space)
        self._images = images_in(self._seen, spec.channel_axis) if spec.is_image else []
        self._others = parts_beside(self._images, self._seen)
        self._is_grey = bool(self._images) and spec.shape[0] < spec.frames * joint_shape(self._images)[0]

    @property
    def measurements(self) -> np.ndarray:
        """Which of a frame's numbers are a Box's. The others are one-hots and bits."""
        parts = (part for _, part in self._others)
        return np.flatnonzero([isinstance(part, spaces.Box) for part in parts for _ in range(spaces.flatdim(part))])

    def write(self, observation: Any, pixels: np.ndarray, numbers: np.ndarray) -> None:
        """Fills in a frame. Any end of `numbers` that is padding stays as it is."""
        if self._key is not None:
            if not isinstance(observation, Mapping) or self._key not in observation:
                raise InputError(f"has an observation that is no dict with the key '{self._key}'")
            observation = observation[self._key]
        _check(self._seen, observation)
        start = 0
        for image in self._images:
            value = np.asarray(_part_at(image.path, observation))
            for planes in image.planes(value, self._is_grey, *self._spec.shape[1:]):
                pixels[start : (start := start + planes.size)] = planes.ravel()
        start = 0
        for path, part in self._others:
            value = _part_at(path, observation)
            flat = np.ravel(value if isinstance(part, spaces.Box) else spaces.flatten(part, value))  # type: ignore[arg-type]
            numbers[start : (start := start + len(flat))] = flat

    def mask(self, observation: Any, info: Any) -> Any:
        """The action mask in an observation or its info, or None if the game gave none."""
        holder = observation if self.has_mask else info
        return holder.get(MASK) if isinstance(holder, Mapping) else None


def _part_at(path: Path, observation: Any) -> Any:
    for key in path:
        observation = observation[key]
    return observation

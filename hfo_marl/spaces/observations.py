"""An observation as a *frame*: a picture's bytes, channel by channel, or else a flat vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image

from hfo_marl.errors import InputError
from hfo_marl.specs import ObservationSpec

MASK = "action_mask"  # its key in an observation or an info
_MOST_LEADING_CHANNELS = 4


def has_mask(space: Any) -> bool:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def without_mask(space: Any) -> tuple[Any, str | None]:
    """Returns what is seen, and its key if that is all that a Dict has beside a mask."""
    if not isinstance(space, spaces.Dict):
        return space, None
    parts = [(key, part) for key, part in space.items() if key != MASK]
    return (parts[0][1], parts[0][0]) if len(parts) == 1 else (spaces.Dict(parts), None)


def _channel_axis(shape: tuple[int, ...]) -> int:
    first, second, last = shape
    return 0 if first != second == last or first <= _MOST_LEADING_CHANNELS < last else 2


def picture_shape(space: Any) -> tuple[int, int, int] | None:
    """Channels, height and width. A picture has bytes on two or three axes, or numbers up to 1 or 255 on three."""
    if not isinstance(space, spaces.Box | spaces.MultiBinary) or len(space.shape) not in (2, 3):
        return None
    is_bytes = isinstance(space, spaces.MultiBinary) or space.dtype in (np.uint8, np.bool_)
    if len(space.shape) == 2:
        return (1, space.shape[0], space.shape[1]) if is_bytes else None
    if not is_bytes and not (isinstance(space, spaces.Box) and space.low.min() == 0 and space.high.max() in (1, 255)):
        return None
    sizes = list(space.shape)
    channels = sizes.pop(_channel_axis(space.shape))
    return channels, sizes[0], sizes[1]


def _check(space: Any, value: Any) -> None:
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not set(space) <= set(value):
            raise InputError(f"has an observation that is no dict with the keys {list(space)}")
        for key, part in space.items():
            _check(part, value[key])
    elif isinstance(space, spaces.Tuple):
        if not hasattr(value, "__len__") or len(value) != len(space):
            raise InputError(f"has an observation that is no tuple of {len(space)}")
        for part, own in zip(space, value, strict=True):
            _check(part, own)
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
    """`spec` says how a picture is to be resized, and whether it turns grey.

    An InputError's text goes on from the agent's name.
    """

    def __init__(self, space: Any, spec: ObservationSpec) -> None:
        self._space = space
        self._seen, self._key = without_mask(space)
        self._spec = spec
        self._has_mask = has_mask(space)
        if spec.is_picture:
            self._brightest = float(np.max(getattr(self._seen, "high", 1)))

    def frame(self, observation: Any) -> np.ndarray:
        if self._key is not None:
            if not isinstance(observation, Mapping) or self._key not in observation:
                raise InputError(f"has an observation that is no dict with the key '{self._key}'")
            observation = observation[self._key]
        _check(self._seen, observation)
        if self._spec.is_picture:
            return self._picture(np.asarray(observation)).ravel()
        is_box = isinstance(self._seen, spaces.Box)
        return np.ravel(observation if is_box else spaces.flatten(self._seen, observation))  # type: ignore[arg-type]

    def mask(self, observation: Any, info: Any) -> Any:
        """Is None if the game gave none."""
        holder = observation if self._has_mask else info
        return holder.get(MASK) if isinstance(holder, Mapping) else None

    def _picture(self, pixels: np.ndarray) -> np.ndarray:
        """[channel, height, width]"""
        if pixels.dtype != np.uint8 or self._brightest != 255:
            pixels = (pixels * (255 / max(1.0, self._brightest))).round().clip(0, 255).astype(np.uint8)
        pixels = pixels[..., None] if pixels.ndim == 2 else np.moveaxis(pixels, _channel_axis(pixels.shape), 2)
        channels, height, width = self._spec.shape
        channels //= self._spec.frames
        if pixels.shape == (height, width, channels):
            return pixels.transpose(2, 0, 1)
        if pixels.swapaxes(0, 1).flags.c_contiguous:  # as pygame's are. Putting them in order would take longest
            return _converted(pixels.swapaxes(0, 1), channels, width, height).swapaxes(1, 2)
        return _converted(pixels, channels, height, width)


def _converted(pixels: np.ndarray, channels: int, height: int, width: int) -> np.ndarray:
    """From [height, width, channel] to [channel, height, width]. A new pixel is the mean of those that it covers."""
    if channels < pixels.shape[2]:
        planes = [Image.fromarray(pixels).convert("L")]
    else:
        planes = [Image.fromarray(pixels[..., channel]) for channel in range(channels)]
    return np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BOX)) for plane in planes])

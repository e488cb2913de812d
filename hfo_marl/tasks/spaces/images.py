"""Which parts of an observation are images, and how each becomes bytes [channel, height, width].

- An image is rounded to 256 levels, up to its space's bound, and resized by averaging. If one agent sees images, all
  must, of one shape.
- A stack of four axes has its channels joined: (4, 84, 84, 3) becomes (12, 84, 84). So have the images of a Dict or a
  Tuple, at the size of the largest. There an image needs two sides of at least 4.
- `--channel-axis auto` takes the odd side of a square image, or else a clearly shortest end.
- A user's network gets [batch, frames x channels, height, width], from 0 to 1.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image

from hfo_marl.errors import InputError

Path = tuple[Any, ...]  # the keys and indices that lead to a part of a Dict or a Tuple

_FEW_CHANNELS = 4
_SHORTEST_NESTED_SIDE = 4  # anything smaller in a Dict or a Tuple is a table of numbers


def parts_of(space: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields a space's arrays and choices with their paths, in the order in which Gymnasium flattens them."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from parts_of(part, (*path, key))


@dataclasses.dataclass(frozen=True)
class ImagePart:
    """One array of an observation: an image, or a stack of them along a first axis of four."""

    path: Path
    space: Any
    channels_first: bool

    @property
    def depth(self) -> int:
        return self.space.shape[0] if len(self.space.shape) == 4 else 1

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        """The channels, height and width of each image in it."""
        first, second, last = (1, *self.space.shape)[-3:]
        return (first, second, last) if self.channels_first else (last, first, second)

    @functools.cached_property
    def _brightest(self) -> float:
        return float(np.max(getattr(self.space, "high", 1)))

    def planes(self, pixels: np.ndarray, grayscale: bool, height: int, width: int) -> list[np.ndarray]:
        """Bytes [channel, height, width] for each image in it."""
        if pixels.dtype != np.uint8 or self._brightest != 255:
            pixels = (pixels * (255 / max(1.0, self._brightest))).round().clip(0, 255).astype(np.uint8)
        stack = pixels[(None,) * (4 - pixels.ndim)]
        stack = np.moveaxis(stack, 1, 3) if self.channels_first else stack
        return [_converted(one, 1 if grayscale else one.shape[2], height, width) for one in stack]


def images_in(space: Any, channel_axis: str = "auto", nested: bool = True) -> list[ImagePart]:
    """The parts of a space that are images, by the settings of --channel-axis and --nested-pictures.

    An InputError's text goes on from the agent's name.
    """
    found = [(path, part) for path, part in parts_of(space) if _is_image(part)]
    return [
        ImagePart(path, part, len(part.shape) == 2 or _has_channels_first(part.shape, channel_axis))
        for path, part in found
        if nested or not (path or len(part.shape) == 4)
        if not path or sorted(part.shape)[-2] >= _SHORTEST_NESTED_SIDE
    ]


def joint_shape(images: Sequence[ImagePart], grayscale: bool = False) -> tuple[int, int, int]:
    """The shape of the one image that has the channels of all, each at the size of the largest."""
    _, heights, widths = zip(*(image.shape for image in images), strict=True)
    channels = sum(image.depth * (1 if grayscale else image.shape[0]) for image in images)
    return channels, max(heights), max(widths)


def _is_image(space: Any) -> bool:
    """An image has bytes on two to four axes, or numbers up to 1 or 255 on three or four."""
    if not isinstance(space, spaces.Box | spaces.MultiBinary) or len(space.shape) not in (2, 3, 4):
        return False
    if isinstance(space, spaces.MultiBinary) or space.dtype in (np.uint8, np.bool_):
        return True
    return len(space.shape) > 2 and space.low.min() == 0 and space.high.max() in (1, 255)


def _has_channels_first(shape: tuple[int, ...], channel_axis: str) -> bool:
    first, middle, last = shape[-3:]
    if channel_axis == "guess":
        return first != middle == last or first <= _FEW_CHANNELS < last
    if channel_axis != "auto":
        return channel_axis == "first"
    if (first == middle) != (middle == last):  # a square
        return middle == last
    # Else the channels are clearly the shortest axis, and the other two are more alike than it and the middle one.
    channels, side = sorted((first, last))
    is_short = channels < side and (channels <= _FEW_CHANNELS or 2 * channels <= min(middle, side))
    if is_short and max(side / middle, middle / side) < middle / channels:
        return first < last
    raise InputError(
        f"sees images of shape {shape}, whose channels could come first or last. Give --channel-axis first or last."
    )


def _converted(pixels: np.ndarray, channels: int, height: int, width: int) -> np.ndarray:
    """From [height, width, channel] to [channel, height, width]."""
    if pixels.shape == (height, width, channels):
        return pixels.transpose(2, 0, 1)
    if pixels.swapaxes(0, 1).flags.c_contiguous:  # as pygame's are. Putting them in order would take longest
        return _resized(pixels.swapaxes(0, 1), channels, width, height).swapaxes(1, 2)
    return _resized(pixels, channels, height, width)


def _resized(pixels: np.ndarray, channels: int, height: int, width: int) -> np.ndarray:
    """From [height, width, channel] to [channel, height, width]. A new pixel is the mean of those that it covers."""
    if channels < pixels.shape[2]:
        planes = [Image.fromarray(pixels).convert("L")]
    else:
        planes = [Image.fromarray(pixels[..., channel]) for channel in range(channels)]
    return np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BOX)) for plane in planes])

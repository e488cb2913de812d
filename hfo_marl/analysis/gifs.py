"""Writes a GIF a frame at a time. Pillow's `save` would hold them all in memory."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

LAST_FRAME_MILLISECONDS = 900  # of an episode
_COLOURS = 255  # of a frame, beside the transparent one
_LEAVE_IN_PLACE = 1  # a frame is drawn over the one before


class Gif:
    """A frame is stored as the pixels that changed, with colours of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._shown: np.ndarray | None = None

    def add(self, picture: np.ndarray, milliseconds: int) -> None:
        """Takes bytes [height, width, 3], of the same shape each time."""
        if self._shown is None:
            canvas = Image.new("P", picture.shape[1::-1])
            self._file.writelines(GifImagePlugin.getheader(canvas, info={"loop": 0})[0])
            self._shown = ~picture  # which differs everywhere
        changed = (picture != self._shown).any(axis=2)
        changed[0, 0] |= not changed.any()
        reduced = Image.fromarray(picture[changed][None]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
        palette = reduced.getpalette() or []
        transparent = len(palette) // 3
        indices = np.full(changed.shape, transparent, dtype=np.uint8)
        indices[changed] = np.asarray(reduced)[0]
        box = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
        change = Image.fromarray(indices).crop(box)
        change.putpalette([*palette, 0, 0, 0])
        how = {"duration": milliseconds, "transparency": transparent, "disposal": _LEAVE_IN_PLACE}
        parts = GifImagePlugin.getdata(change, box[:2], include_color_table=True, **how)
        self._file.writelines(parts)
        parts.clear()  # older Pillows keep the list for a while
        self._shown[changed] = np.asarray(reduced.convert("RGB"))[0]  # so that the next frame mends a rounded colour


@contextlib.contextmanager
def gif_writer(file: BinaryIO) -> Iterator[Gif]:
    yield Gif(file)
    file.write(b";")

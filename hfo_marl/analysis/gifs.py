"""Writes a GIF a frame at a time. Pillow's `save_all` would hold all frames in RAM: gigabytes for long episodes."""

import io
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from PIL import Image

LAST_FRAME_MILLISECONDS = 900  # of an episode
_COLOURS = 255  # of a frame, beside the transparent one
_LEAVE_IN_PLACE = 1  # a frame is drawn over the one before

Frame = tuple[np.ndarray, int]  # bytes [height, width, 3], and the milliseconds that they are shown for


def write_gif(frames: Iterable[Frame], file: BinaryIO) -> None:
    """All frames must have one shape. Each is stored as the pixels that changed, with colours of its own."""
    for number, (image, milliseconds) in enumerate(frames):
        if number == 0:
            shown = ~image  # which differs everywhere
        changed = (image != shown).any(axis=2)
        changed[0, 0] |= not changed.any()
        reduced = Image.fromarray(image[changed][None]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
        palette = reduced.getpalette() or []
        transparent = len(palette) // 3
        indices = np.full(changed.shape, transparent, dtype=np.uint8)
        indices[changed] = np.asarray(reduced)[0]
        frame = Image.fromarray(indices)
        frame.putpalette([*palette, 0, 0, 0])
        how = {"duration": milliseconds, "transparency": transparent, "disposal": _LEAVE_IN_PLACE}
        frame.save(still := io.BytesIO(), "GIF", include_color_table=True, interlace=False, loop=0, **how)
        file.write(_blocks_of(still.getvalue(), with_header=number == 0))
        shown[changed] = np.asarray(reduced.convert("RGB"))[0]  # so that the next frame mends a rounded colour
    file.write(b";")


def _blocks_of(still: bytes, with_header: bool) -> bytes:
    """A GIF of one frame without its last byte, which ends it, and perhaps without its header."""
    header_bytes = 13 + 3 * 2 ** (1 + (still[10] & 7)) + 19  # the screen's size, the global palette, the count of loops
    return still[0 if with_header else header_bytes : -1]

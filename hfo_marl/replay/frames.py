"""How episodes store images: each step has only its newest frame, as bytes, four to a float32 column.

Those columns are raw bits, so they may be copied but never used in arithmetic.

The replay stores each frame once, so a step with a grey frame of 84 x 84 takes 7.1 kB, whatever --frame-stack is. A
piece that continues another repeats that one's last frames, so a stack of over 32 calls for more --piece-steps.
"""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Frames:
    """In play an observation's row is a stack of frames from 0 to 1, oldest first, and then a tail, such as a mask."""

    pixels: int  # of a frame, in all its channels
    depth: int  # of a stack

    @property
    def columns(self) -> int:
        return -(-self.pixels // 4)

    @property
    def saved_columns(self) -> int:
        """By how many a stored row is narrower than one in play."""
        return self.depth * self.pixels - self.columns

    def pack(self, frames: np.ndarray) -> np.ndarray:
        """From [..., pixel] to [..., column]."""
        packed = np.zeros((*frames.shape[:-1], 4 * self.columns), dtype=np.uint8)
        packed[..., : self.pixels] = frames * np.float32(255) + np.float32(0.5)
        return packed.view(np.float32)

    def stored(self, observations: np.ndarray) -> np.ndarray:
        """From rows in play to stored ones."""
        stop = self.depth * self.pixels
        return np.concatenate([self.pack(observations[..., stop - self.pixels : stop]), observations[..., stop:]], -1)

    def stacked(self, stored: np.ndarray, is_shown: np.ndarray) -> np.ndarray:
        """From stored rows [row, depth, column] to rows in play. A frame is black unless it `is_shown` [row, depth]."""
        stop = self.depth * self.pixels
        rows = np.empty((len(stored), stored.shape[2] + self.saved_columns), dtype=np.float32)
        frames = stored[..., : self.columns].view(np.uint8)[..., : self.pixels] * is_shown[..., None]
        np.divide(frames.reshape(len(stored), stop), np.float32(255), out=rows[:, :stop])
        rows[:, stop:] = stored[:, -1, self.columns :]
        return rows

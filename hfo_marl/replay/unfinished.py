"""The steps of the episodes that are still being played."""

import numpy as np

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.replay.episodes import GOES_ON, INACTIVE, INTRINSIC, STEPS_LEFT, TRUNCATED, Layout


class UnfinishedEpisodes:
    """Holds each match's steps until its episode ends or `max_steps` make a piece, as returns are summed backwards."""

    def __init__(self, layout: Layout, matches: int, max_steps: int) -> None:
        self.layout = layout
        self.max_steps = max_steps
        self.lengths = np.zeros(matches, dtype=np.int64)
        self._rows = layout.empty(max_steps, matches)
        self._rows.fill(0)  # touches every page now, so that the process does not grow later
        self._earlier_intrinsic = np.zeros((matches, layout.agents), dtype=np.float32)  # before the first row
        self._matches = np.arange(matches)

    def add(self, rows: np.ndarray) -> None:
        """Appends a row [agent, column] to each match."""
        self._rows[self.lengths, self._matches] = rows
        self.lengths += 1

    def last_intrinsic_rewards(self) -> np.ndarray:
        """[match, agent]; zero where an episode has had no step."""
        last = self._rows[self.lengths - 1, self._matches, :, INTRINSIC]
        return np.where(self.lengths[:, None] > 0, last, self._earlier_intrinsic)

    def take(self, match: int, last_row: np.ndarray) -> np.ndarray:
        """Removes a match's steps, and returns them and `last_row` as an episode or piece, as yet without returns."""
        steps = self.lengths[match]
        self.lengths[match] = 0
        episode = np.concatenate([self._rows[:steps, match], last_row[None]])
        episode[-1, :, INTRINSIC] = self._earlier_intrinsic[match]
        self._earlier_intrinsic[match] = episode[-2, :, INTRINSIC] if last_row[0, TRUNCATED] == GOES_ON else 0
        return episode

    def state(self) -> State:
        rows = Prefix(self._rows, int(self.lengths.max()))
        return {"lengths": self.lengths, "rows": rows, "earlier_intrinsic": self._earlier_intrinsic}


class UnfinishedImages(UnfinishedEpisodes):
    """Takes rows as in play, and gives episodes in a layout with `frames`.

    A piece that goes on from another begins with inactive rows, which have the older frames of its first stack.
    """

    def __init__(self, layout: Layout, matches: int, max_steps: int) -> None:
        super().__init__(layout, matches, max_steps)
        assert layout.frames is not None
        self._frames = layout.frames
        self._leading_rows = layout.empty(matches, self._frames.depth - 1)
        self._leading_rows[..., INACTIVE] = 1

    def add(self, rows: np.ndarray) -> None:
        frames, in_play = self._frames, self.layout.in_play
        observations = in_play.observations(rows)
        for match in np.flatnonzero(self.lengths == 0):
            stacks = observations[match, :, : frames.depth * frames.pixels].reshape(-1, frames.depth, frames.pixels)
            older = frames.pack(stacks[:, :-1].swapaxes(0, 1))
            self.layout.observations(self._leading_rows)[match, :, :, : frames.columns] = older
        super().add(self._stored(rows))

    def take(self, match: int, last_row: np.ndarray) -> np.ndarray:
        episode = super().take(match, self._stored(last_row))
        if self.layout.observations(self._leading_rows[match]).view(np.uint32).any():
            episode = np.concatenate([self._leading_rows[match], episode])
        episode[..., STEPS_LEFT] = np.arange(len(episode))[::-1, None]  # `Layout.seen` goes by them
        return episode

    def _stored(self, rows: np.ndarray) -> np.ndarray:
        in_play = self.layout.in_play
        return in_play.with_observations(rows, self._frames.stored(in_play.observations(rows)))

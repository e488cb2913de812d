"""What the seats of a game of --env see and do, in the form that agents have."""

import json
from typing import Any

import numpy as np

from hfo_marl.spaces.actions import ActionCodec
from hfo_marl.spaces.observations import ObservationCodec
from hfo_marl.spaces.plain import from_plain
from hfo_marl.specs import GameSpec, GroupSpec


class SeatCodec:
    def __init__(self, group: GroupSpec, seat: int) -> None:
        """`seat` is counted within the group."""
        observation_space, action_space = map(from_plain, json.loads(group.spaces[seat]))
        self.name = group.seats[seat]
        self.actions = ActionCodec(action_space)
        self._observations = ObservationCodec(observation_space, group.observations)
        self._is_masked = group.actions.masked

    def write(self, observation: Any, info: Any, frame: np.ndarray, mask: np.ndarray) -> None:
        """Fills in the beginnings of a frame and a mask. Their ends are padding, which must be zero already."""
        own = self._observations.frame(observation)
        frame[: len(own)] = own
        if self._is_masked:
            allowed = self.actions.allowed(self._observations.mask(observation, info))
            mask[: len(allowed)] = allowed


def codecs_of(spec: GameSpec) -> list[SeatCodec]:
    return [SeatCodec(group, seat) for group in spec.groups for seat in range(len(group.seats))]


def sight_type(spec: GameSpec) -> np.dtype:
    """A *sight* is what all seats of one match see at one step. An inactive seat's part is zero."""
    frame_size = max(group.observations.frame_size for group in spec.groups)
    kinds = max(len(group.actions.kinds) * group.actions.masked for group in spec.groups)
    return np.dtype(
        [
            ("frames", spec.team.observations.dtype, (spec.seats, frame_size)),
            ("masks", bool, (spec.seats, kinds)),
            ("active", bool, (spec.seats,)),
            ("cut_short", bool, (spec.seats,)),
        ],
        align=True,
    )


class FrameStacks:
    """Makes observation rows [match, seat, row_size] from sights. Frames from before a seat's first are zero."""

    def __init__(self, spec: GameSpec, matches: int) -> None:
        self.rows = np.zeros((matches, spec.seats, spec.row_size), dtype=np.float32)
        self._groups = [(group, slice((own := spec.seats_of(group)).start, own.stop)) for group in spec.groups]
        for group, seats in self._groups:
            size, marks = group.observations.size, group.mark_size
            self.rows[:, seats, size : size + marks] = np.eye(len(group.seats), marks)

    def push(self, sights: np.ndarray, matches: np.ndarray, anew: bool = False) -> None:
        """Takes a sight for each of some matches. `anew` says that they begin an episode."""
        for group, seats in self._groups:
            rows, size, frame_size = self.rows[:, seats], group.observations.size, group.observations.frame_size
            rows[matches, :, : size - frame_size] = 0 if anew else rows[matches, :, frame_size:size]
            frames = sights["frames"][:, seats, :frame_size]
            rows[matches, :, size - frame_size : size] = frames / np.float32(
                255 if group.observations.is_picture else 1
            )
            if group.actions.masked:
                kinds = len(group.actions.kinds)
                rows[matches, :, group.row_size - kinds : group.row_size] = sights["masks"][:, seats, :kinds]

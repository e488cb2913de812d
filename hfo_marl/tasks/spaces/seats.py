"""What the seats of a game of --env see and do, in the form that agents have.

A mask is read from the first of these that the game has:

1. `observation["action_mask"]`.
2. `info["action_mask"]`, which `reset` must give too.
3. The method `action_masks()`, which in PettingZoo returns a dict by agent or takes the agent. It is not read through a
   wrapper that changes the actions.

It means what it means to `space.sample(mask)`. A MultiDiscrete's has a part for each dimension, and a part that allows
nothing leaves the first choice. In a MultiBinary's, 0 and 1 fix a bit, and 2 leaves it free.
"""

import json
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.tasks.spaces.actions import ActionCodec
from hfo_marl.tasks.spaces.observations import ObservationCodec
from hfo_marl.tasks.spaces.plain import from_plain


class SeatCodec:
    """One seat's codecs, for its observations, its masks and its actions."""

    def __init__(self, group: GroupSpec, seat: int) -> None:
        """`seat` is counted within the group."""
        observation_space, action_space = map(from_plain, json.loads(group.spaces[seat]))
        self.name = group.seats[seat]
        self.actions = ActionCodec(action_space, branching=bool(group.actions.branches))
        self.observations = ObservationCodec(observation_space, group.observations)
        self.mask_source = group.mask_source if self.actions.has_choices and not self.observations.has_mask else ""
        self._is_masked = group.actions.masked

    def write(self, observation: Any, info: Any, sight: np.ndarray, seat: int) -> None:
        """Fills in a seat's part of a sight. Any padding must be zero already."""
        self.observations.write(observation, sight["pixels"][seat], sight["numbers"][seat])
        if self._is_masked:
            allowed = self.actions.allowed(self.observations.mask(observation, info))
            sight["masks"][seat, : len(allowed)] = allowed
        elif self.mask_source == "none" and self.observations.mask(observation, info) is not None:
            raise InputError("has an action mask in its info, which `reset` must then give too")


def codecs_of(spec: GameSpec) -> list[SeatCodec]:
    return [SeatCodec(group, seat) for group in spec.groups for seat in range(len(group.seats))]


def measurements_of(group: GroupSpec) -> np.ndarray:
    """Which of a frame's numbers are a Box's for any seat."""
    codecs = (SeatCodec(group, seat) for seat in range(len(group.seats)))
    return np.unique(np.concatenate([codec.observations.measurements for codec in codecs]))


def sight_type(spec: GameSpec) -> np.dtype:
    """A *sight* is what all seats of one match see at one step. An inactive seat's part is zero."""
    pixels = (
        spec.first_group.observations.frame_size * spec.first_group.observations.is_image
    )  # all groups have as many
    numbers = max(group.observations.numbers_a_frame for group in spec.groups)
    kinds = max(group.actions.choices * group.actions.masked for group in spec.groups)
    return np.dtype(
        [
            ("pixels", np.uint8, (spec.seats, pixels)),
            ("numbers", np.float32, (spec.seats, numbers)),
            ("state", np.float32, (spec.true_state_size,)),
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
        self._groups = [(group, slice((span := spec.seats_of(group)).start, span.stop)) for group in spec.groups]
        for group, seats in self._groups:
            size, marks = group.observations.numbers.stop, group.mark_size
            self.rows[:, seats, size : size + marks] = np.eye(len(group.seats), marks)

    def push(self, sights: np.ndarray, matches: np.ndarray, anew: bool = False) -> None:
        """Takes a sight for each of some matches. `anew` says that they begin an episode."""
        for group, seats in self._groups:
            rows, seen = self.rows[:, seats], group.observations
            if seen.is_image:
                _push(rows[..., : seen.size], sights["pixels"][:, seats] / np.float32(255), matches, anew)
            _push(rows[..., seen.numbers], sights["numbers"][:, seats, : seen.numbers_a_frame], matches, anew)
            if group.actions.masked:
                kinds = group.actions.choices
                rows[matches, :, group.row_size - kinds : group.row_size] = sights["masks"][:, seats, :kinds]


def _push(stacks: np.ndarray, frames: np.ndarray, matches: np.ndarray, anew: bool) -> None:
    size = frames.shape[2]
    older = stacks.shape[2] - size
    stacks[matches, :, :older] = 0 if anew else stacks[matches, :, size:]
    stacks[matches, :, older:] = frames

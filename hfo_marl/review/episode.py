"""A whole episode, from an evaluation or from a game log."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from hfo_marl.game import events
from hfo_marl.game.frames import Roster
from hfo_marl.sim.tracking import EventTracker


class Decisions(NamedTuple):
    """What the agents of an evaluation have seen, done and earned. Each is [step, seat, ...]."""

    observations: np.ndarray
    moves: np.ndarray
    rewards: np.ndarray


@dataclasses.dataclass
class Episode:
    """In the log of a full match, an episode is the play up to a stoppage, and the left team counts as the offense."""

    number: int
    roster: Roster
    frames: np.ndarray  # one before each step, and one after the last
    status: int
    decisions: Decisions | None = None
    stoppage: str | None = None  # in a full match, such as "kick in for CYRUS"
    turned: "Episode | None" = None  # in a full match: the same, with the right team as the offense

    @property
    def steps(self) -> int:
        return len(self.frames) - 1

    @property
    def is_unseen(self) -> bool:
        """Whether its server has shown nothing of it."""
        return bool(np.isnan(self.frames).all())

    @functools.cached_property
    def events(self) -> np.ndarray:
        """[step, column]"""
        status = np.r_[np.zeros(self.steps - 1), self.status]
        return EventTracker(self.roster).track(self.frames[:-1], self.frames[1:], status)

    @property
    def ending(self) -> str:
        return self.stoppage or events.ENDINGS[int(self.events[-1, events.ENDING])]

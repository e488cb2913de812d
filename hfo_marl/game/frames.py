"""A *frame*: one cycle of a match as a spectator sees it, whichever back end or log it comes from.

It is a float32 array [object, column]. Row 0 is the ball, and the players follow in the order of a roster. What is not
known is NaN. A player's command and contact are those of the cycle that has led to the frame.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from hfo_marl.game import rules

Roster: TypeAlias = Sequence[tuple[int, int]]  # each player's side and shirt

BALL = 0
COLUMNS = 13
# The command is a plain one with its two parameters, as an agent would give it. FROZEN is above 0 while a player has to
# wait after a tackle.
X, Y, VX, VY, BODY, STAMINA, EFFORT, RECOVERY, COMMAND, FIRST, SECOND, CONTACT, FROZEN = range(COLUMNS)
MIRROR_SIGNS = np.array([1, -1, 1, -1, -1, 1, 1, 1], dtype=np.float32)  # turn y into -y, in the columns before COMMAND
# How a player has played the ball. A kick, a tackle or a catch that fails is no contact.
NO_CONTACT, KICKED, TACKLED, CAUGHT = range(4)


def blank(*shape: int) -> np.ndarray:
    """Frames in which nothing is known. The shape ends with the number of objects."""
    return np.full((*shape, COLUMNS), np.nan, dtype=np.float32)


def inertia(players: np.ndarray) -> np.ndarray:
    """What a turn is divided by, from rows that begin with x, y, vx, vy."""
    return 1 + rules.TURN_INERTIA * np.hypot(players[..., VX], players[..., VY])

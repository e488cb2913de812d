"""The records that hold all of a match's state.

A field may be added: in a match from an older checkpoint it keeps the value that a new match starts with.
"""

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any  # one row of a structured array, as a kernel sees it

# A match's `style` draws vary the sparring defenses. Two also say how steadily a model chooses, and where an agent
# shoots who has no shot to repeat.
STYLE_SIZE = 8
WAVERING, FAVOURED_CORNER = 5, 6

_MOTION = [("x", "f8"), ("y", "f8"), ("vx", "f8"), ("vy", "f8"), ("ax", "f8"), ("ay", "f8")]
# Where this round of collisions would put the object: a sum, and the number of its terms.
_PARTING = [("parted_x", "f8"), ("parted_y", "f8"), ("overlaps", "i8")]

PLAYER = np.dtype(
    [
        *_MOTION,
        *_PARTING,
        ("body", "f8"),
        ("facing_x", "f8"),  # the body angle's unit vector, kept because most cycles need it and few change it
        ("facing_y", "f8"),
        ("stamina", "f8"),
        ("effort", "f8"),
        ("recovery", "f8"),
        ("reserve", "f8"),
        ("side", "i4"),
        ("shirt", "i4"),
        ("frozen", "i4"),  # cycles left after a tackle
        ("catch_ban", "i4"),
        ("hit_ball", "?"),
        ("hit_player", "?"),
        ("hit_post", "?"),
        ("kickable", "?"),
        ("accepted", "?"),  # the last command
        ("unused", "u1", (3,)),  # spelled out, so that no byte of a record is left undefined
        ("dribbling_until", "i8"),  # the episode's age at which it catches up with its last touch
        ("touch_x", "f4"),  # and where
        ("touch_y", "f4"),
        ("shot_y", "f4"),  # the last open shot that it saw, in any episode
        ("shot_speed", "f4"),  # 0 before the first
        ("resting", "i4"),  # whether MOVE jogs, to regain stamina
        ("gave_up", "i4"),  # whether this cycle's skill has failed, although it gives a command
        ("blind", "i8"),  # cycles left of a gap in the partial view
        ("command", "f8", (3,)),  # the last plain one. It and the traces are kept by history.py
        ("dash_trace", "f8"),
        ("turn_trace", "f8"),
        ("contact", "i8"),  # how it has played the ball in the last cycle, as in a frame
    ]
)

# The fields of PLAYER in which skills keep their state: within an episode, and beyond it.
EPISODE_SKILL_FIELDS = ("dribbling_until", "touch_x", "touch_y", "resting")
LASTING_SKILL_FIELDS = ("shot_y", "shot_speed")

# The ball's motion, the referee's counts and the match's random state.
MATCH = np.dtype(
    [
        *_MOTION,
        *_PARTING,
        ("random", "u8"),
        ("noise", "f8"),  # 1, or 0 in a deterministic match
        ("age", "i8"),
        ("untouched", "i8"),
        ("defense_touches", "i4"),
        ("status", "i4"),
        ("holder_side", "i4"),
        ("holder_shirt", "i4"),
        ("style", "f8", (STYLE_SIZE,)),  # this episode's draw of the players' habits, each in [-1, 1]
        ("view_random", "u8"),  # the partial view's own stream, so that it changes no other draw
        ("cast", "f8", (2,)),  # this episode's draw of the offense's and the defense's models, each in [0, 1)
        ("vx_trace", "f8"),
        ("vy_trace", "f8"),
    ]
)

SETTINGS = np.dtype(
    [
        ("agents", "i8"),
        ("attackers", "i8"),
        ("low_observers", "i8"),  # a bit for each agent that gets low-level features
        ("frames_per_trial", "i8"),
        ("untouched_time", "i8"),
        ("offense_on_ball", "i8"),
        ("ball_x_min", "f8"),
        ("ball_x_max", "f8"),
        ("ball_y_min", "f8"),
        ("ball_y_max", "f8"),
    ]
)

# The columns of the public state arrays, as in the recordings.
BALL_COLUMNS = ("x", "y", "vx", "vy")
PLAYER_COLUMNS = ("x", "y", "vx", "vy", "body", "stamina", "effort", "recovery")

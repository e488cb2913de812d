"""The numbers of the game, in metres, cycles and degrees. The offense attacks +x; angles grow towards +y."""

import enum


class Status(enum.IntEnum):
    """How a step ended, by upstream's numbers."""

    IN_GAME = 0
    GOAL = 1
    CAPTURED_BY_DEFENSE = 2
    OUT_OF_BOUNDS = 3
    OUT_OF_TIME = 4
    SERVER_DOWN = 5


# Plain integers, for kernels and for array comparisons, where an enum is slow.
IN_GAME, GOAL, CAPTURED_BY_DEFENSE, OUT_OF_BOUNDS, OUT_OF_TIME, SERVER_DOWN = (int(status) for status in Status)
OUTCOMES = (Status.GOAL, Status.CAPTURED_BY_DEFENSE, Status.OUT_OF_BOUNDS, Status.OUT_OF_TIME)

OFFENSE, NOBODY, DEFENSE = 1, 0, -1
OFFENSE_SHIRTS = (11, 7, 8, 9, 10, 6, 3, 2, 4, 5)
DEFENSE_SHIRTS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 9, 10)
KEEPER_SHIRT = 1

PITCH_LENGTH = 52.5
PITCH_HALF_WIDTH = 34.0
GOAL_HALF_WIDTH = 7.01
POST_RADIUS = 0.06
BOX_X = 36.0
BOX_HALF_WIDTH = 20.16

PLAYER_RADIUS = 0.3
PLAYER_MAX_ACCELERATION = 1.0
PLAYER_MAX_SPEED = 1.05
PLAYER_NOISE = 0.1
PLAYER_DECAY = 0.4
BALL_RADIUS = 0.085
BALL_MAX_ACCELERATION = 2.7
BALL_MAX_SPEED = 3.0
BALL_NOISE = 0.05
BALL_DECAY = 0.94

MAX_POWER = 100.0
DASH_RATE = 0.006
KICK_RATE = 0.027
KICK_NOISE = 0.1
TURN_INERTIA = 5.0
KICKABLE_MARGIN = 0.7
REACH = PLAYER_RADIUS + BALL_RADIUS + KICKABLE_MARGIN
SAFE_REACH = 1.03  # upstream's client keeps this margin before it calls the ball kickable

CATCH_LENGTH = 1.2
CATCH_HALF_WIDTH = 0.5
CATCH_BAN_CYCLES = 5
TACKLE_LENGTH = 2.0
TACKLE_HALF_WIDTH = 1.25
FARTHEST_TACKLE = (TACKLE_LENGTH**2 + TACKLE_HALF_WIDTH**2) ** 0.5
TACKLE_FREEZE_CYCLES = 9  # after that of the tackle itself

MAX_STAMINA = 8000.0
STAMINA_RESERVE = 130_600.0
STAMINA_GAIN = 45.0
TIRED_STAMINA = 2400.0
RESTED_STAMINA = 4800.0

HIDDEN_CYCLES = 2  # cycles of an episode that pass before the agents first see it
REBOUND = -0.1  # a collision multiplies a velocity by this

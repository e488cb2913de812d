"""Where things stand in upstream's low-level feature vector, and the scales that it uses.

A flag is +-1. An angle takes two places: sine, cosine. A landmark takes three: its bearing from the body, then
its proximity.
"""

import math

from hfo_marl.game import rules

POSITION_VALID, VELOCITY_VALID = 0, 1
VELOCITY_ANGLE, SPEED, BODY_ANGLE, STAMINA, FROZEN = 2, 4, 5, 7, 8
HIT_BALL, HIT_PLAYER, HIT_POST, KICKABLE = 9, 10, 11, 12
GOAL_CENTRE, TOP_POST, BOTTOM_POST = 13, 16, 19
CENTRE_SPOT = 31
LINE_PROXIMITIES = 46
BALL_VALID, BALL, BALL_PROXIMITY = 50, 51, 53
BALL_VELOCITY_VALID, BALL_SPEED, BALL_VELOCITY_ANGLE = 54, 55, 56
OTHER_PLAYERS = 58
PLAYER_WIDTH = 8
PLAYER_BODY_ANGLE, PLAYER_SPEED, PLAYER_VELOCITY_ANGLE = 3, 5, 6  # within a player's eight, after its landmark

LANDMARKS = (
    (rules.PITCH_LENGTH, 0.0),
    (rules.PITCH_LENGTH, -rules.GOAL_HALF_WIDTH),
    (rules.PITCH_LENGTH, rules.GOAL_HALF_WIDTH),
    (rules.BOX_X, 0.0),
    (rules.BOX_X, -rules.BOX_HALF_WIDTH),
    (rules.BOX_X, rules.BOX_HALF_WIDTH),
    (0.0, 0.0),
    (0.0, -rules.PITCH_HALF_WIDTH),
    (rules.PITCH_LENGTH, -rules.PITCH_HALF_WIDTH),
    (rules.PITCH_LENGTH, rules.PITCH_HALF_WIDTH),
    (0.0, rules.PITCH_HALF_WIDTH),
)

MAX_DISTANCE = math.hypot(rules.PITCH_LENGTH, 2 * rules.PITCH_HALF_WIDTH)
MAX_X_LINE_DISTANCE = 57.75
MAX_Y_LINE_DISTANCE = 71.4
MAX_OWN_SPEED = 0.46
MAX_PLAYER_SPEED = 0.75
MAX_BALL_SPEED = 5.0


def feature_count(players: int) -> int:
    """The length of an observation in a match of so many players, the observer included."""
    return OTHER_PLAYERS + (PLAYER_WIDTH + 1) * (players - 1) + 1

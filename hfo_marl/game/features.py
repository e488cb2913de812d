"""Where things stand in upstream's low-level feature vector, and the scales that it uses.

All values lie in [-1, 1]. A flag is 1 or -1, and scaled(v, M) is 2v / M - 1, clipped. An angle takes two places: sine,
cosine. A landmark takes three: its angle from the body, then its proximity, -scaled(distance, 85.9).

Features:
    0-1: Flags: the agent's position is known; its velocity is known.
    2-3: Angle: the body's direction, less that of the agent's velocity.
    4: scaled(the agent's speed, 0.46).
    5-6: Angle: the body's direction on the pitch.
    7: scaled(stamina, 8000).
    8: Flag: the agent is frozen, as after a tackle.
    9-11: Flags: it has just collided with the ball; with a player; with a post.
    12: Flag: the ball is kickable, that is, within reach.
    13-21: Landmarks: the goal's centre, and the posts at y = -7.01 and y = 7.01.
    22-30: Landmarks on the front edge of the penalty box: (36, 0), (36, -20.16), (36, 20.16).
    31-33: Landmark: the centre spot (0, 0).
    34-45: Landmarks at the corners: (0, -34), (52.5, -34), (52.5, 34), (0, 34).
    46-47: -scaled(distance, 57.75) to the halfway line; to the goal line.
    48-49: -scaled(distance, 71.4) to the touchline at y = -34; at y = 34.
    50: Flag: the ball's position is known.
    51-53: Landmark: the ball.
    54: Flag: the ball's velocity is known.
    55: scaled(the ball's speed, 5). The ball is shown at rest if an opponent can reach it and the agent cannot.
    56-57: Angle: the direction of the ball's velocity on the pitch.

Then for each other player:
    0-2: Landmark: the player.
    3-4: Angle: its body on the pitch.
    5: scaled(its speed, 0.75).
    6-7: Angle: its velocity on the pitch.

Each other player's shirt number / 100 follows, and last a flag for whether the agent's last command was accepted.

Teammates come before opponents, each nearest first. A player who is unseen, or at x <= 0, is left out: its group then
ends with zeros, and the shirt -1. A defender's world is turned by 180 degrees, which puts every player at x <= 0. So
low-level features show a defender no other player.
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

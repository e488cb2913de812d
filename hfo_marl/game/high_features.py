"""Where things stand in upstream's high-level feature vector, and the scales that it uses.

A value is clipped to its range and scaled to [-1, 1]. A shirt number is not scaled. There are no velocities.
A defender's world is turned by 180 degrees, so that it too plays towards +x.
"""

from hfo_marl.game import rules

MISSING = -2.0

X, Y, BODY_ANGLE, BALL_X, BALL_Y, KICKABLE = range(6)
GOAL_DISTANCE, GOAL_DIRECTION, GOAL_OPENING, OPPONENT_DISTANCE = range(6, 10)
# Three blocks with a number for each teammate: goal openings, distances to their nearest opponents, pass openings.
# Then x, y and the shirt of each teammate, and of each opponent. Each group comes nearest first.
TEAMMATES = 10
TEAMMATE_BLOCKS = PLAYER_WIDTH = 3
SUCCEEDED, STAMINA = -2, -1

# x = MIDDLE_X * side + X_RANGE * feature, with side 1 for the offense and -1 for the defense; y = Y_RANGE * feature.
MIDDLE_X = rules.PITCH_LENGTH / 2
X_RANGE = 0.6 * rules.PITCH_LENGTH
Y_RANGE = 1.1 * rules.PITCH_HALF_WIDTH


def feature_count(teammates: int, opponents: int) -> int:
    return TEAMMATES + TEAMMATE_BLOCKS * teammates + PLAYER_WIDTH * (teammates + opponents) + 2

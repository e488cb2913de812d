"""Where things stand in upstream's high-level feature vector, and the scales that it uses.

Values lie in [-1, 1], but for shirt numbers and for -2, which is "missing". There are no velocities. A position is (x -
26.25) / 31.5 and y / 37.4, a direction degrees / 180, and a distance scaled(metres, 85.9).

An *opening* is scaled(degrees, 180) of the widest gap that opponents leave, who block 0.54 m to each side. A goal
opening is between the posts. A pass opening is within 45 degrees of a teammate, and ignores opponents beyond it.

Features:
    0-2: The agent's position, and its body's direction.
    3-4: The ball's position.
    5: Flag: the ball is kickable.
    6-7: The distance and the direction to the goal's centre.
    8: The agent's goal opening.
    9: The distance to the nearest opponent.

Three blocks with a number for each teammate follow: goal openings, distances to their nearest opponents, and pass
openings. Then come x, y and the shirt of each teammate and of each opponent, nearest first. The last two features are a
flag for the last action's success, and scaled(stamina, 8000).

A defender's world is turned by 180 degrees. Its features 6 and 7 refer to the goal that it defends, but its goal
openings to the far goal, as on upstream.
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

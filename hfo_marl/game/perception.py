"""What an observation says about the pitch, whichever feature set and side it is of."""

import numpy as np

from hfo_marl.game import features, geometry, high_features, rules
from hfo_marl.game.geometry import BODY, SHIRT, VELOCITY_X, VELOCITY_Y, X, Y
from hfo_marl.game.spec import side_of
from hfo_marl.jit import relaxed_inlined, relaxed_kernel
from hfo_marl.specs import GroupSpec

BALL, OBSERVER, OTHERS = range(3)  # the objects that `locate` returns


def locate(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """From [row, feature] to [row, object, column of `geometry.locate`], with the offense attacking +x.

    The others are the teammates, then the opponents, as the features list them. What is not shown is NaN, but the
    velocities that high-level features lack are 0. Rows may be padded beyond the group's features.
    """
    seen = np.ascontiguousarray(observations[:, : group.observations.size], dtype=np.float32)
    if group.observations.feature_set == "high":
        return _locate_in_high(seen, side_of(group), *group.observations.players)
    return geometry.locate(seen) if side_of(group) == rules.OFFENSE else _locate_defender(seen)


def locate_ball(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """[row, x or y], as `locate` has it."""
    if group.observations.feature_set == "low":  # most of the work would be for the other players
        observations = observations[:, : features.feature_count(1)]
    return locate(group, observations)[:, BALL, :2]


def kickable(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """Whether the observer can kick the ball, from [..., feature] to [...]."""
    is_high = group.observations.feature_set == "high"
    return observations[..., high_features.KICKABLE if is_high else features.KICKABLE] > 0


def stamina(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """The observer's stamina in upstream's units, from [..., feature] to [...]."""
    is_high = group.observations.feature_set == "high"
    column = group.observations.size + high_features.STAMINA if is_high else features.STAMINA
    return (observations[..., column] + 1) * (rules.MAX_STAMINA / 2)


def is_of_other_side(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """Which rows [row, feature] were seen by the other side.

    Both sides' high-level features can be of one length, but they measure to different goals.
    """
    if group.observations.feature_set != "high":
        return np.zeros(len(observations), dtype=bool)
    side, seen = -side_of(group), observations.T
    # In its own world, a player of the other side has the goal at x = side x the pitch's length.
    x = side * high_features.MIDDLE_X + high_features.X_RANGE * seen[high_features.X]
    to_goal = side * rules.PITCH_LENGTH - x - 1j * high_features.Y_RANGE * seen[high_features.Y]
    distance = (seen[high_features.GOAL_DISTANCE] + 1) * (features.MAX_DISTANCE / 2)
    return np.abs(to_goal - distance * np.exp(1j * np.pi * seen[high_features.GOAL_DIRECTION])) < 0.1


@relaxed_inlined
def _place(row: np.ndarray, seen: np.ndarray, column: int, side: int) -> None:
    if seen[column] != high_features.MISSING:
        row[X] = high_features.MIDDLE_X + side * high_features.X_RANGE * seen[column]
        row[Y] = side * high_features.Y_RANGE * seen[column + 1]
        row[VELOCITY_X] = row[VELOCITY_Y] = row[SHIRT] = 0.0


@relaxed_kernel
def _locate_in_high(observations: np.ndarray, side: int, teammates: int, opponents: int) -> np.ndarray:
    objects = np.full((len(observations), OTHERS + teammates + opponents, SHIRT + 1), np.nan)
    first = high_features.TEAMMATES + high_features.TEAMMATE_BLOCKS * teammates
    for index in range(len(observations)):
        seen, found = observations[index], objects[index]
        _place(found[BALL], seen, high_features.BALL_X, side)
        _place(found[OBSERVER], seen, high_features.X, side)
        body = 180.0 * seen[high_features.BODY_ANGLE]
        found[OBSERVER, BODY] = body if side == rules.OFFENSE else body - np.copysign(180.0, body)
        for slot in range(teammates + opponents):
            start = first + high_features.PLAYER_WIDTH * slot
            if seen[start + 2] > 0:
                _place(found[OTHERS + slot], seen, start, side)
                found[OTHERS + slot, SHIRT] = seen[start + 2]
    return objects


@relaxed_kernel
def _locate_defender(observations: np.ndarray) -> np.ndarray:
    """`geometry.locate` for a defender, whose far goal is beyond the features' range. The centre spot is within it."""
    objects = geometry.locate(observations)
    for index in range(len(observations)):
        seen = observations[index]
        error = geometry.own_position(seen) + geometry.offset(seen, features.CENTRE_SPOT)
        for row in objects[index]:
            row[X], row[Y] = error.real - row[X], error.imag - row[Y]
            row[VELOCITY_X], row[VELOCITY_Y] = -row[VELOCITY_X], -row[VELOCITY_Y]
            row[BODY] -= np.copysign(180.0, row[BODY])
    return objects

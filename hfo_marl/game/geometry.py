"""Turns features back into metres. Vectors are complex numbers x + iy, so that a product is a rotation."""

import numpy as np

from hfo_marl.game import features, rules
from hfo_marl.jit import relaxed_inlined, relaxed_kernel

# An object's row in what `locate` returns.
X, Y, VELOCITY_X, VELOCITY_Y, BODY, SHIRT = range(6)


@relaxed_inlined
def direction(observation: np.ndarray, index: int) -> complex:
    return complex(observation[index + 1], observation[index])


@relaxed_inlined
def distance(observation: np.ndarray, landmark: int) -> float:
    return (1.0 - observation[landmark + 2]) * (features.MAX_DISTANCE / 2)


@relaxed_inlined
def amount(observation: np.ndarray, index: int, maximum: float) -> float:
    return (observation[index] + 1.0) * (maximum / 2)


@relaxed_inlined
def length(vector: complex) -> float:
    return np.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@relaxed_inlined
def offset(observation: np.ndarray, landmark: int) -> complex:
    """From the observer to a landmark, on the pitch."""
    bearing = direction(observation, landmark) * direction(observation, features.BODY_ANGLE)
    return bearing * distance(observation, landmark)


@relaxed_inlined
def own_position(observation: np.ndarray) -> complex:
    # The line proximities would be simpler, but they stop at the lines and players do not.
    return rules.PITCH_LENGTH - offset(observation, features.GOAL_CENTRE)


@relaxed_inlined
def own_velocity(observation: np.ndarray) -> complex:
    """Relative to the body."""
    speed = amount(observation, features.SPEED, features.MAX_OWN_SPEED)
    return direction(observation, features.VELOCITY_ANGLE).conjugate() * speed


@relaxed_inlined
def ball_velocity(observation: np.ndarray) -> complex:
    speed = amount(observation, features.BALL_SPEED, features.MAX_BALL_SPEED)
    return direction(observation, features.BALL_VELOCITY_ANGLE) * speed


@relaxed_inlined
def player_velocity(observation: np.ndarray, player: int) -> complex:
    speed = amount(observation, player + features.PLAYER_SPEED, features.MAX_PLAYER_SPEED)
    return direction(observation, player + features.PLAYER_VELOCITY_ANGLE) * speed


@relaxed_inlined
def other_players(observation: np.ndarray) -> int:
    return (len(observation) - features.OTHER_PLAYERS - 1) // (features.PLAYER_WIDTH + 1)


@relaxed_inlined
def shirt(observation: np.ndarray, slot: int) -> int:
    """The number of the player in a slot, or a negative number if the slot is empty."""
    return round(100 * observation[len(observation) - 1 - other_players(observation) + slot])


@relaxed_inlined
def put(out: np.ndarray, index: int, vector: complex, mirror: float) -> None:
    out[index], out[index + 1] = vector.real, vector.imag * mirror


@relaxed_inlined
def _describe(row: np.ndarray, position: complex, velocity: complex, body: complex, number: int) -> None:
    row[X], row[Y] = position.real, position.imag
    row[VELOCITY_X], row[VELOCITY_Y] = velocity.real, velocity.imag
    row[BODY] = np.degrees(np.arctan2(body.imag, body.real))
    row[SHIRT] = number


@relaxed_kernel
def locate(observations: np.ndarray) -> np.ndarray:
    """Returns [observation, object, 6]: the ball, the observer, then the others as listed. NaN where unseen."""
    others = (observations.shape[1] - features.OTHER_PLAYERS - 1) // (features.PLAYER_WIDTH + 1)
    objects = np.full((len(observations), 2 + others, 6), np.nan)
    for index in range(len(observations)):
        seen, found = observations[index], objects[index]
        if seen[features.POSITION_VALID] < 0:
            continue
        position, body = own_position(seen), direction(seen, features.BODY_ANGLE)
        if seen[features.BALL_VALID] > 0:
            _describe(found[0], position + offset(seen, features.BALL), ball_velocity(seen), 0j, 0)
        _describe(found[1], position, own_velocity(seen) * body, body, 0)
        for slot in range(others):
            start = features.OTHER_PLAYERS + slot * features.PLAYER_WIDTH
            if shirt(seen, slot) > 0:
                facing = direction(seen, start + features.PLAYER_BODY_ANGLE)
                where = position + offset(seen, start)
                _describe(found[2 + slot], where, player_velocity(seen, start), facing, shirt(seen, slot))
    return objects

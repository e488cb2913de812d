"""The compact inputs for either feature set and side: the places that the features show, as distances and directions.

They are mirrored so that the ball is at y >= 0. Other players stay in the features' order, by which passes go.

A defender has the attackers' coordinates, so "the goal" is the one that it defends. With high-level features all
velocities are 0. The trainer appends the mask, with a number for each kind.

Inputs:
    0-1: 1 if the ball is unseen, else 0; -1 if the scene is mirrored, else 1.
    2-5: The agent's position; the ball's.
    6-7: The body's direction (pitch frame).
    8-9: The direction to the goal's centre (body frame).
    10-12: g / 20 - 1.5; s / 20 - 1.5; 10 / (5 + s).
    13-14: b / 10; 2 / (1 + b).
    15-18: The direction to the ball (body frame), times 1; 2 / (1 + b).
    19-20: The direction to the ball (pitch frame).
    21-24: The direction to the ball (shot frame), times 1; b / (4 + 0.4 b).
    25-28: 3 times the agent's velocity; the ball's velocity (both in the body frame).
    29-30: The kickable flag and the stamina, as in the features.
    31: 3 (the goal opening + 1), or 0 with low-level features.

Then for each other player:
    0: 1. An unseen player's whole block is 0.
    1-2: d / 20; 3 / (3 + d).
    3-4: The direction to the player (pitch frame), times 6 / (3 + d).
    5-6: The player's position.
    7-8: e / 20; 4 / (2 + e).
    9-12: The direction from the ball to the player (shot frame), times 1; e / (4 + 0.4 e).
    13-14: Twice the player's velocity (pitch frame).
    15-16: 1 for the keeper, else 0; the shirt number / 5 - 1.
    17-19: For a teammate, with high-level features: max(0, 2 (feature + 1)) of its pass opening; of its distance to the
        nearest opponent; of its goal opening. Otherwise 0.
"""

import numpy as np

from hfo_marl.game import actions, geometry, high_features, perception, rules
from hfo_marl.game.geometry import put
from hfo_marl.game.perception import BALL, OBSERVER, OTHERS
from hfo_marl.jit import relaxed_inlined, relaxed_kernel
from hfo_marl.specs import GroupSpec

OWN_WIDTH = 32
PLAYER_WIDTH = 20


def scene_inputs(
    group: GroupSpec, observations: np.ndarray, objects: np.ndarray, mirrored: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """`objects` are those of `perception.locate`. Returns inputs [row, input] and the frames of `vectors.py`."""
    is_high = group.observations.feature_set == "high"
    inputs, frames = _describe(objects, mirrored)
    inputs[:, OWN_WIDTH - 3] = np.where(perception.kickable(group, observations), 1, -1)
    inputs[:, OWN_WIDTH - 2] = perception.stamina(group, observations) * (2 / rules.MAX_STAMINA) - 1
    if is_high:
        _add_openings(inputs, np.ascontiguousarray(observations), group.observations.players[0])
    return inputs, frames


@relaxed_inlined
def _place(row: np.ndarray) -> complex:
    return complex(row[geometry.X], row[geometry.Y])


@relaxed_inlined
def _velocity(row: np.ndarray) -> complex:
    return complex(row[geometry.VELOCITY_X], row[geometry.VELOCITY_Y])


@relaxed_inlined
def _polar(vector: complex) -> tuple[complex, float]:
    length = geometry.length(vector)
    return vector * (1 / length) if length > 1e-6 else 1 + 0j, length


@relaxed_inlined
def _describe_player(out: np.ndarray, row: np.ndarray, observer: complex, ball: complex, mirror: float) -> None:
    place = _place(row)
    (way, gap), (shot, _) = _polar(place - observer), _polar(rules.PITCH_LENGTH - ball)
    from_ball, ball_gap = _polar((place - ball) * shot.conjugate())  # its real part points at the goal
    out[0] = 1.0
    out[1] = gap / 20
    out[2] = nearness = 3 / (3 + gap)
    put(out, 3, way * (2 * nearness), mirror)
    put(out, 5, (place - rules.PITCH_LENGTH / 2) * 0.05, mirror)
    out[7] = ball_gap / 20
    out[8] = 4 / (2 + ball_gap)
    put(out, 9, from_ball, mirror)
    put(out, 11, from_ball * (ball_gap / (4 + 0.4 * ball_gap)), mirror)
    put(out, 13, _velocity(row) * 2, mirror)
    out[15] = row[geometry.SHIRT] == rules.KEEPER_SHIRT
    out[16] = row[geometry.SHIRT] / 5 - 1


@relaxed_kernel
def _describe(objects: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    others = objects.shape[1] - OTHERS
    inputs = np.zeros((len(objects), OWN_WIDTH + PLAYER_WIDTH * others), dtype=np.float32)
    frames = np.ones((len(objects), actions.KINDS + 1), dtype=np.complex64)
    for index in range(len(objects)):
        seen, out = objects[index], inputs[index]
        is_lost = np.isnan(seen[BALL, geometry.X])
        out[0] = is_lost
        if np.isnan(seen[OBSERVER, geometry.X]):
            continue
        observer, radians = _place(seen[OBSERVER]), np.radians(seen[OBSERVER, geometry.BODY])
        body, ball = complex(np.cos(radians), np.sin(radians)), observer if is_lost else _place(seen[BALL])
        mirror = -1.0 if mirrored and ball.imag < 0 else 1.0
        (to_goal, goal_gap), (to_ball, ball_gap) = _polar(rules.PITCH_LENGTH - observer), _polar(ball - observer)
        shot, shot_length = _polar(rules.PITCH_LENGTH - ball)
        ball_bearing, goal_bearing = to_ball * body.conjugate(), to_goal * body.conjugate()
        frames[index, actions.TURN], frames[index, actions.KICK] = ball_bearing, goal_bearing
        frames[index, actions.KINDS] = out[1] = mirror

        put(out, 2, (observer - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        put(out, 4, (ball - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        put(out, 6, body, mirror)
        put(out, 8, goal_bearing, mirror)
        out[10], out[11], out[12] = goal_gap / 20 - 1.5, shot_length / 20 - 1.5, 10 / (5 + shot_length)
        out[13] = ball_gap / 10
        out[14] = nearness = 2 / (1 + ball_gap)
        put(out, 15, ball_bearing, mirror)
        put(out, 17, ball_bearing * nearness, mirror)
        put(out, 19, to_ball, mirror)
        put(out, 21, to_ball * shot.conjugate(), mirror)
        put(out, 23, to_ball * shot.conjugate() * (ball_gap / (4 + 0.4 * ball_gap)), mirror)
        put(out, 25, _velocity(seen[OBSERVER]) * body.conjugate() * 3, mirror)
        put(out, 27, 0j if is_lost else _velocity(seen[BALL]) * body.conjugate(), mirror)
        for slot in range(others):
            if seen[OTHERS + slot, geometry.SHIRT] > 0:
                _describe_player(out[OWN_WIDTH + PLAYER_WIDTH * slot :], seen[OTHERS + slot], observer, ball, mirror)
    return inputs, frames


@relaxed_kernel
def _add_openings(inputs: np.ndarray, observations: np.ndarray, teammates: int) -> None:
    """The observer's last input, and each teammate's last three. They are magnified, as most are small."""
    for row in range(len(inputs)):
        inputs[row, OWN_WIDTH - 1] = 3 * (observations[row, high_features.GOAL_OPENING] + 1)
        for slot in range(teammates):
            for block in range(high_features.TEAMMATE_BLOCKS):
                value = observations[row, high_features.TEAMMATES + block * teammates + slot]
                inputs[row, OWN_WIDTH + PLAYER_WIDTH * (slot + 1) - 1 - block] = 2 * max(0.0, value + 1)

"""The compact inputs of an attacker with low-level features and actions.

They hold nothing that the features do not. They restate them as the quantities that decisions hang on, mirrored so
that the ball is always at y >= 0, which halves what there is to learn.

Inputs:
    0-3: The agent's position; the ball's.
    4-5: The body's direction (pitch frame).
    6-9: The direction to the goal's centre (body frame; pitch frame).
    10-11: 3 times the agent's velocity (body frame).
    12-13: The kickable flag and the stamina, as in the features.
    14-15: g / 20 - 1.5; s / 20 - 1.5.
    16-17: Twice the sine of a post's direction (goal frame): that on the ball's side; the other.
    18-19: b / 10; 2 / (1 + b).
    20-25: The direction to the ball (body frame), times 1; 2 / (1 + b); 2b / (2 + b).
    26-27: The direction to the ball (goal frame).
    28-33: The ball's velocity (body frame; ball frame; goal frame).
    34: The ball's speed.
    35-36: 1 or 0: the ball is unseen; the agent has just collided with it.

Then for each teammate, nearest first, for the keeper, and for the other opponents:
    0: 1. An unseen player's whole block is 0.
    1-2: d / 20; 3 / (3 + d).
    3-8: The direction to the player (goal frame), times 1; 6 / (3 + d); d / (10 + 0.2 d).
    9-10: The direction to the player (ball frame).
    11-12: e / 20; 4 / (2 + e).
    13-16: Twice the player's velocity; its body's direction (both in the goal frame).
"""

import numpy as np

from hfo_marl.game import actions, features, geometry, rules
from hfo_marl.game.geometry import put
from hfo_marl.jit import relaxed_inlined, relaxed_subroutine

KICKABLE = features.KICKABLE  # the same column in the features and in the inputs
OWN_WIDTH = 37
PLAYER_WIDTH = 17


@relaxed_inlined
def _describe_player(out: np.ndarray, seen: np.ndarray, slot: int, mirror: float) -> None:
    start = features.OTHER_PLAYERS + slot * features.PLAYER_WIDTH
    bearing, gap = geometry.direction(seen, start), geometry.distance(seen, start)
    to_ball, to_goal = geometry.direction(seen, features.BALL), geometry.direction(seen, features.GOAL_CENTRE)
    pitch_to_goal_frame = (to_goal * geometry.direction(seen, features.BODY_ANGLE)).conjugate()
    from_goal_line = bearing * to_goal.conjugate()
    ball_gap = geometry.length(bearing * gap - to_ball * geometry.distance(seen, features.BALL))
    out[0] = 1.0
    out[1] = gap / 20
    out[2] = nearness = 3 / (3 + gap)
    put(out, 3, from_goal_line, mirror)
    put(out, 5, from_goal_line * (2 * nearness), mirror)
    put(out, 7, from_goal_line * (gap / (10 + 0.2 * gap)), mirror)
    put(out, 9, bearing * to_ball.conjugate(), mirror)
    out[11] = ball_gap / 20
    out[12] = 4 / (2 + ball_gap)
    put(out, 13, geometry.player_velocity(seen, start) * pitch_to_goal_frame * 2, mirror)
    put(out, 15, geometry.direction(seen, start + features.PLAYER_BODY_ANGLE) * pitch_to_goal_frame, mirror)


def compact_inputs(observations: np.ndarray, teammates: int, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns inputs [row, input], and the frames that `vectors.py` defines."""
    others = (observations.shape[1] - features.feature_count(1)) // (features.PLAYER_WIDTH + 1)
    inputs = np.empty((len(observations), OWN_WIDTH + PLAYER_WIDTH * others), dtype=np.float32)
    frames = np.empty((len(observations), actions.KINDS + 1), dtype=np.complex64)
    _describe(observations, teammates, others, mirrored, inputs, frames)
    return inputs, frames


@relaxed_subroutine
def _describe(
    observations: np.ndarray, teammates: int, others: int, mirrored: bool, inputs: np.ndarray, frames: np.ndarray
) -> None:
    for row in range(len(observations)):
        seen, out = observations[row], inputs[row]
        for column in range(OWN_WIDTH, len(out)):
            out[column] = 0
        body = geometry.direction(seen, features.BODY_ANGLE)
        to_goal, to_ball = geometry.direction(seen, features.GOAL_CENTRE), geometry.direction(seen, features.BALL)
        goal_gap, ball_gap = geometry.distance(seen, features.GOAL_CENTRE), geometry.distance(seen, features.BALL)
        position = geometry.own_position(seen)
        ball = position + geometry.offset(seen, features.BALL)
        ball_velocity = geometry.ball_velocity(seen) * body.conjugate()
        mirror = -1.0 if mirrored and ball.imag < 0 else 1.0
        # With a partial view an unseen landmark has no direction.
        frames[row, actions.DASH] = 1
        frames[row, actions.TURN] = to_ball if to_ball != 0 else 1
        frames[row, actions.KICK] = to_goal if to_goal != 0 else 1
        frames[row, actions.KINDS] = mirror

        put(out, 0, (position - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        put(out, 2, (ball - rules.PITCH_LENGTH / 2) * 0.05, mirror)
        put(out, 4, body, mirror)
        put(out, 6, to_goal, mirror)
        put(out, 8, to_goal * body, mirror)
        put(out, 10, geometry.own_velocity(seen) * 3, mirror)
        out[KICKABLE] = seen[features.KICKABLE]
        out[13] = seen[features.STAMINA]
        out[14] = goal_gap / 20 - 1.5
        out[15] = geometry.length(ball - rules.PITCH_LENGTH) / 20 - 1.5
        near_post, far_post = features.BOTTOM_POST, features.TOP_POST
        if mirror < 0:
            near_post, far_post = far_post, near_post
        out[16] = 2 * mirror * (geometry.direction(seen, near_post) * to_goal.conjugate()).imag
        out[17] = 2 * mirror * (geometry.direction(seen, far_post) * to_goal.conjugate()).imag
        out[18] = ball_gap / 10
        out[19] = nearness = 2 / (1 + ball_gap)
        put(out, 20, to_ball, mirror)
        put(out, 22, to_ball * nearness, mirror)
        put(out, 24, to_ball * (2 * ball_gap / (2 + ball_gap)), mirror)
        put(out, 26, to_ball * to_goal.conjugate(), mirror)
        put(out, 28, ball_velocity, mirror)
        put(out, 30, ball_velocity * to_ball.conjugate(), mirror)
        put(out, 32, ball_velocity * to_goal.conjugate(), mirror)
        out[34] = geometry.length(ball_velocity)
        out[35] = seen[features.BALL_VALID] < 0
        out[36] = seen[features.HIT_BALL] > 0

        # The keeper comes first among the opponents, wherever it stands: it is another kind of player.
        next_opponent = teammates + 1
        for slot in range(others):
            shirt, place = geometry.shirt(seen, slot), slot
            if shirt <= 0:
                continue
            if slot >= teammates:
                place = teammates if shirt == rules.KEEPER_SHIRT or next_opponent == others else next_opponent
                next_opponent += place != teammates
            _describe_player(out[OWN_WIDTH + PLAYER_WIDTH * place :], seen, slot, mirror)

"""Simple scripted strikers: fixed policies to record against, and to compare back ends with."""

import dataclasses

import numpy as np

from hfo_marl.evaluation.episodes import Team
from hfo_marl.game import actions, features, geometry, high_features, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import actions_of
from hfo_marl.runs.policies import load_policy

_SHOOTING_DISTANCE = 17.0
_DRIBBLE_SPEED = 0.75
_AIM_FROM_CENTRE = 5.5
_NEAR_THE_GOAL = -0.55  # as a high-level feature: 19 m
_HIGH_KINDS = [kind.name for kind in actions_of("high", rules.OFFENSE, 0, 0).kinds]


def striker_moves(observations: np.ndarray) -> np.ndarray:
    """Runs to the ball, dribbles at the goal and shoots at the corner away from the keeper."""
    seen = np.ascontiguousarray(observations.reshape(-1, observations.shape[-1]))
    objects = geometry.locate(seen)
    places, velocities = objects[..., 0] + 1j * objects[..., 1], objects[..., 2] + 1j * objects[..., 3]
    facing = np.exp(1j * np.radians(objects[:, 1, geometry.BODY]))
    ball, me = places[:, 0], places[:, 1]

    keeper_y = np.nansum(np.where(objects[..., geometry.SHIRT] == rules.KEEPER_SHIRT, places.imag, 0), axis=1)
    shoots = np.abs(rules.PITCH_LENGTH - ball) < _SHOOTING_DISTANCE
    corner = np.where(keeper_y > 0.3 * ball.imag, -_AIM_FROM_CENTRE, _AIM_FROM_CENTRE)
    line = rules.PITCH_LENGTH + 1j * corner * shoots - ball
    push = line / np.abs(line) * np.where(shoots, rules.BALL_MAX_SPEED, _DRIBBLE_SPEED) - velocities[:, 0]
    kick = (actions.KICK, np.minimum(100, np.abs(push) / (0.8 * rules.KICK_RATE)), np.angle(push / facing, deg=True))

    bearing = np.angle((ball + 2 * velocities[:, 0] - me) / facing, deg=True)
    run = (np.where(np.abs(bearing) > 20, actions.TURN, actions.DASH), 100, bearing)
    kicks, runs = (np.stack(np.broadcast_arrays(*move), axis=1) for move in (kick, run))
    moves = np.where(seen[:, [features.KICKABLE]] > 0, kicks, runs)
    return moves.astype(np.float32).reshape(*observations.shape[:-1], actions.MOVE_SIZE)


def high_striker_moves(observations: np.ndarray) -> np.ndarray:
    """With high-level features and actions: MOVE without the ball, SHOOT near the goal, and else DRIBBLE."""
    move, shoot, dribble = map(_HIGH_KINDS.index, ("move", "shoot", "dribble"))
    with_the_ball = np.where(observations[..., [high_features.GOAL_DISTANCE]] < _NEAR_THE_GOAL, shoot, dribble)
    return np.where(observations[..., [high_features.KICKABLE]] > 0, with_the_ball, move).astype(np.float32)


STRIKERS: dict[str, tuple[Team, str]] = {  # each with its level of features and actions
    "striker": (striker_moves, "low"),
    "high-striker": (high_striker_moves, "high"),
}


def attackers_named(name: str, scenario: Scenario) -> tuple[Team, Scenario]:
    """A striker or a policy without memory, and the scenario with its features and actions."""
    if name in STRIKERS:
        team, level = STRIKERS[name]
        return team, dataclasses.replace(scenario, feature_set=level, action_set=level)
    policy = load_policy(name).side("offense")
    trained = policy.scenario
    return policy.moves, dataclasses.replace(scenario, feature_set=trained.feature_set, action_set=trained.action_set)

"""The three forms of an action. `controls.py` converts between them.

An *action* is what the environments take: a kind, and the parameters of all kinds. At the low level there are five.
A *move* is what learners emit: a kind and its own parameters. At the low level that is (kind, power, direction).
A *command* is what a server takes: upstream's API number, then its parameters.
"""

from typing import Any

import numpy as np

from hfo_marl.errors import InputError

DASH, TURN, KICK = 0, 1, 2
KIND_NAMES = ("dash", "turn", "kick")
KINDS = len(KIND_NAMES)
MOVE_SIZE = 3  # at the low level

DASH_COMMAND, TURN_COMMAND, TACKLE_COMMAND, KICK_COMMAND, CATCH_COMMAND, NOOP_COMMAND = 0, 1, 2, 3, 12, 13
KICK_TO_COMMAND, MOVE_TO_COMMAND, DRIBBLE_TO_COMMAND, INTERCEPT_COMMAND = range(4, 8)
MOVE_COMMAND, SHOOT_COMMAND, PASS_COMMAND, DRIBBLE_COMMAND = range(8, 12)
REDUCE_ANGLE_TO_GOAL_COMMAND, MARK_COMMAND, DEFEND_GOAL_COMMAND, GO_TO_BALL_COMMAND, REORIENT_COMMAND = range(15, 20)
_NAMES = """dash turn tackle kick kick_to move_to dribble_to intercept move shoot pass dribble catch noop quit
    reduce_angle_to_goal mark defend_goal go_to_ball reorient"""
COMMANDS = {name: number for number, name in enumerate(_NAMES.split())}
COMMAND_SIZE = 4  # holds any command
LOW_COMMAND_SIZE = 3  # holds those that the physics take: dash, turn, tackle, kick, catch and noop

# Dash power, dash direction, turn angle, kick power, kick direction.
PARAMETER_LOW = np.array([-100, -180, -180, 0, -180], dtype=np.float32)
PARAMETER_HIGH = np.array([100, 180, 180, 100, 180], dtype=np.float32)
POWER_PARAMETER = np.array([0, 0, 3])
DIRECTION_PARAMETER = np.array([1, 2, 4])


def moves_from_actions(kinds: Any, parameters: Any, count: int, ignored: np.ndarray | None = None) -> np.ndarray:
    """Checks `count` actions from a user and returns their moves. Those that a mask has `ignored` may be anything."""
    form = "An action is (kind, parameters): kind 0 (dash), 1 (turn) or 2 (kick), and five finite numbers."
    try:
        kinds = np.asarray(kinds, dtype=np.float64).reshape(count)
        parameters = np.asarray(parameters, dtype=np.float64).reshape(count, len(PARAMETER_LOW))
    except (TypeError, ValueError):
        raise InputError(f"Expected {count} action(s) but got another shape. {form}") from None
    if ignored is not None:
        kinds, parameters = np.where(ignored, DASH, kinds), np.where(ignored[:, None], 0.0, parameters)
    known = (kinds == DASH) | (kinds == TURN) | (kinds == KICK)
    if not known.all():
        raise InputError(f"{kinds[~known][0]:g} is no kind of action. {form}")
    if not np.isfinite(parameters).all():
        raise InputError(f"An action has a NaN or infinite parameter. {form}")
    kinds = kinds.astype(np.intp)
    rows = np.arange(count)
    power = np.where(kinds == TURN, 0.0, parameters[rows, POWER_PARAMETER[kinds]].clip(-100, 100))
    direction = np.fmod(parameters[rows, DIRECTION_PARAMETER[kinds]], 360.0)
    return np.stack([kinds, power, direction], axis=1).astype(np.float32)


def action_from_move(move: np.ndarray) -> tuple[int, np.ndarray]:
    kind = int(move[0])
    parameters = np.zeros(len(PARAMETER_LOW), dtype=np.float32)
    parameters[POWER_PARAMETER[kind]] = move[1]
    parameters[DIRECTION_PARAMETER[kind]] = move[2]
    return kind, parameters


def commands_from_moves(moves: np.ndarray) -> np.ndarray:
    """Converts an array [..., 3 or more] whose rows begin with a move."""
    commands = np.array(moves[..., :MOVE_SIZE], dtype=np.float32, order="C")
    if not np.isfinite(commands).all():
        raise InputError("A policy chose a NaN or infinite action. Its weights have diverged or its input is NaN.")
    kinds = moves[..., 0]
    np.copyto(commands[..., 0], KICK_COMMAND, where=kinds == KICK)
    np.copyto(commands[..., 1], moves[..., 2], where=kinds == TURN)
    return commands

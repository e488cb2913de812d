"""The three forms of an action. `controls.py` converts between them.

An *action* is what the environments take: a kind, and the parameters of all kinds. At the low level there are five.
A *move* is what learners emit: a kind and its own parameters. At the low level that is (kind, power, direction).
A *command* is what a server takes: upstream's API number, then its parameters.
"""

import numpy as np

DASH, TURN, KICK = 0, 1, 2
KINDS = 3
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

# By kind, among the low level's five: dash power, dash direction, turn angle, kick power, kick direction.
POWER_PARAMETER = np.array([0, 0, 3])
DIRECTION_PARAMETER = np.array([1, 2, 4])

"""From the agents' commands of any level to those that the physics take."""

import numpy as np

from hfo_marl.game import actions, high_features, rules
from hfo_marl.game.team_model import WIDTH
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.lanes import clip
from hfo_marl.sim.scripted import situation
from hfo_marl.sim.scripted.model import Networks, run_networks
from hfo_marl.sim.skills import running
from hfo_marl.sim.skills.dribbling import dribble, dribble_to, follow_touch
from hfo_marl.sim.skills.intercepting import intercept
from hfo_marl.sim.skills.kicking import FAST_ENOUGH, kick_to
from hfo_marl.sim.skills.moving import move
from hfo_marl.sim.skills.passing import pass_ball
from hfo_marl.sim.skills.running import ARRIVED, FAIL, WAIT, Command, run_to
from hfo_marl.sim.skills.shooting import shoot
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record


@inlined
def _with_the_ball(match: Record, players: np.ndarray, index: int, command: np.ndarray, x: float, y: float) -> Command:
    number = command[0]
    if number == actions.KICK_TO_COMMAND:
        return kick_to(match, players, index, x, y, clip(command[3], 0.0, rules.BALL_MAX_SPEED), FAST_ENOUGH)
    if number == actions.DRIBBLE_TO_COMMAND:
        return dribble_to(match, players, index, x, y)
    if number == actions.SHOOT_COMMAND:
        return shoot(match, players, index)
    if number == actions.PASS_COMMAND:
        return pass_ball(match, players, index)
    return dribble(match, players, index) if number == actions.DRIBBLE_COMMAND else FAIL


@subroutine
def _skill(match: Record, players: np.ndarray, index: int, command: np.ndarray) -> Command:
    me, number = players[index], int(command[0])
    if number == actions.TACKLE_COMMAND:  # an agent's is never a foul
        return number, np.float64(command[1]), 0.0
    if number <= actions.KICK_COMMAND or actions.CATCH_COMMAND <= number <= actions.NOOP_COMMAND:
        return number, np.float64(command[1]), np.float64(command[2])
    x = high_features.MIDDLE_X + me.side * high_features.X_RANGE * clip(command[1], -1.0, 1.0)
    y = me.side * high_features.Y_RANGE * clip(command[2], -1.0, 1.0)
    if number == actions.MOVE_TO_COMMAND:
        return run_to(me, x, y, ARRIVED)
    if number == actions.GO_TO_BALL_COMMAND:
        return run_to(me, match.x, match.y, ARRIVED)
    if number == actions.REDUCE_ANGLE_TO_GOAL_COMMAND:
        return running.reduce_angle(match, players, index)
    if number == actions.MARK_COMMAND:
        return running.mark(match, players, index, np.trunc(np.float64(command[1])))
    if number == actions.DEFEND_GOAL_COMMAND:
        return running.defend_goal(match, me)
    if number == actions.INTERCEPT_COMMAND or (number == actions.DRIBBLE_TO_COMMAND and not me.kickable):
        return intercept(match, players, index, False)
    if me.kickable and number != actions.REORIENT_COMMAND:
        return _with_the_ball(match, players, index, command, x, y)
    if match.age < me.dribbling_until:
        return follow_touch(me)
    return WAIT if number == actions.DRIBBLE_COMMAND else FAIL


@subroutine
def use_skills(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    networks: Networks,
    commands: np.ndarray,
    plain: np.ndarray,
) -> None:
    """Turns commands[match, agent] into plain[match, agent] for the `chosen` matches, with `base`'s networks."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    values = stack_array((BLOCK, WIDTH), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block, has_chances = chosen[start : start + BLOCK], False
        for agent in range(commands.shape[1]):
            has_outputs = False
            for row, index in enumerate(block):
                number = commands[index, agent, 0]
                if number not in (actions.DRIBBLE_COMMAND, actions.REORIENT_COMMAND):  # only these follow a touch
                    players[index, agent].dribbling_until = 0
                if number != actions.MOVE_COMMAND:
                    command = _skill(matches[index], players[index], agent, commands[index, agent])
                else:
                    if not has_chances:
                        situation.find_chances(matches, players, block, chances)
                    if not has_outputs:
                        situation.describe(matches, players, block, chances, agent, values)
                        run_networks(networks, matches, players, block, agent, values)
                    has_chances = has_outputs = True
                    command = move(matches[index], players[index], agent, chances[:, :, row], values[row], True)
                plain[index, agent, 0], plain[index, agent, 1], plain[index, agent, 2] = command

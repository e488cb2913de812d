"""Scripted attackers. They play by the agents' skills: MOVE without the ball, and with it a shot, a pass or a touch."""

from typing import NamedTuple

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import subroutine
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.motion import norm
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.scripted.model import WIDTH
from hfo_marl.sim.skills.dribbling import SHOT_WORTH, Caution, best_touch, play_touch, progress, short_touch
from hfo_marl.sim.skills.kicking import best_pass, best_shot, kick_to
from hfo_marl.sim.skills.moving import move
from hfo_marl.sim.skills.running import Command
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record

_LONGEST_SHOT = 30.0
_LONG_RUNS = (8, 14, 20)  # dashes after a touch into free space
_RECKLESS = Caution(-0.5, -0.5, -0.1)
_BESIDE_THE_GOAL = 13.0  # metres from its centre
_PATIENCE = 1.0  # metres that a long touch or a pass must gain on a short touch


class Habits(NamedTuple):
    """How a team plays the ball. They are fitted so that it scores about as often as upstream's does."""

    caution: Caution
    shooting_distance: float
    shot_lead: float  # cycles by which a shot must beat everyone. It may be late, as a catch can fail
    long_shot_lead: float  # the same, beyond the shooting distance
    haste: float  # metres that a long touch must gain for each dash
    byline: float  # metres from the goal line, beside the goal, within which it shoots whoever is in the way
    pass_gain: float  # further metres that a pass must gain on the best touch


HABITS = {
    "base": Habits(Caution(0.05, -1.8, 0.2), 23.4, 0.9, -1.9, 0.45, 2.7, 14.0),
    "helios": Habits(Caution(0.1, -0.8, 0.7), 13.3, -1.4, 1.3, 1.15, 1.0, 3.0),
}


@subroutine
def _on_the_ball(match: Record, players: np.ndarray, index: int, habits: Habits) -> Command:
    to_goal = norm(rules.PITCH_LENGTH - match.x, match.y)
    if to_goal < _LONGEST_SHOT:
        y, speed, lead = best_shot(match, players, index)
        is_cornered = to_goal < _BESIDE_THE_GOAL and rules.PITCH_LENGTH - match.x < habits.byline
        if is_cornered or lead > (habits.shot_lead if to_goal < habits.shooting_distance else habits.long_shot_lead):
            return kick_to(match, players, index, rules.PITCH_LENGTH, y, speed)
    touch = short_touch(match, players, index, habits.caution)
    best_score, best_pass_so_far = touch[0] + _PATIENCE, (0.0, 0.0, 0.0)
    for dashes in _LONG_RUNS:
        if best_score < SHOT_WORTH:
            long_touch = best_touch(match, players, index, dashes, habits.caution, np.nan, np.nan)
            if long_touch[0] - habits.haste * dashes > best_score:
                best_score, touch = long_touch[0] - habits.haste * dashes, long_touch
    if not touch[3]:  # it runs for it, as shielding the ball only lets the opponent close in
        touch = best_touch(match, players, index, _LONG_RUNS[1], _RECKLESS, np.nan, np.nan)
    for receiver in range(len(players)):
        if receiver != index and players[receiver].side == rules.OFFENSE:
            x, y, speed = best_pass(match, players, index, receiver)
            score = progress(players, rules.OFFENSE, x, y) - habits.pass_gain
            if speed > 0 and score > best_score:
                best_score, best_pass_so_far = score, (x, y, speed)
    x, y, speed = best_pass_so_far
    return kick_to(match, players, index, x, y, speed) if speed else play_touch(match, players, index, touch)


@subroutine
def script_attackers(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    habits: Habits,
    first: int,
    plain: np.ndarray,
) -> None:
    """Writes the commands plain[match, player] for the `chosen` matches, and the players from `first` on."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    values = stack_array((BLOCK, WIDTH), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        situation.find_chances(matches, players, block, chances)
        for npc in range(first, plain.shape[1]):
            situation.describe(matches, players, block, chances, npc, values)
            model.run_network(weights[model.ATTACKER], values, len(block))
            for row, index in enumerate(block):
                if players[index, npc].kickable:
                    command = _on_the_ball(matches[index], players[index], npc, habits)
                else:
                    command = move(matches[index], players[index], npc, chances[:, :, row], values[row], False)
                plain[index, npc, 0], plain[index, npc, 1], plain[index, npc, 2] = command

"""A scripted attacker with the ball: shoot if nobody can stop it, else take the safe kick that gains the most."""

import math

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of, unit_vector
from hfo_marl.sim.commands import kick_rate
from hfo_marl.sim.lanes import maximum, minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import HORIZON, interception
from hfo_marl.sim.scripted.situation import reach_of
from hfo_marl.sim.state import Record

_SHOT_TARGETS = np.linspace(-6.2, 6.2, 9)
_DIRECTIONS = np.arange(0, 360, 15.0)
_SPEEDS = np.array([0.5, 0.8, 1.05, 1.4, 1.9, 2.4])
_COST_OF_A_CYCLE = 0.35  # in metres gained


@inlined
def kick_for(match: Record, player: Record, vx: float, vy: float) -> tuple[float, float]:
    """The power and direction that come nearest to giving the ball a velocity."""
    push_x, push_y = vx - match.vx, vy - match.vy
    return norm(push_x, push_y) / kick_rate(match, player), angle_of(push_x, push_y) - player.body


@inlined
def _top_speed(match: Record, player: Record, along_x: float, along_y: float) -> float:
    push = rules.MAX_POWER * kick_rate(match, player)
    along, across = match.vx * along_x + match.vy * along_y, match.vx * along_y - match.vy * along_x
    return minimum(rules.BALL_MAX_SPEED, along + math.sqrt(push**2 - across**2)) if push > abs(across) else 0.0


@subroutine
def _first_there(ball: tuple, players: np.ndarray, side: int) -> tuple[int, float, float]:
    best = (HORIZON + 1, 0.0, 0.0)
    for player in players:
        if player.side == side:
            chance = interception(ball, player, reach_of(player), HORIZON)
            best = chance if chance[0] < best[0] else best
    return best


@subroutine
def choose_kick(match: Record, players: np.ndarray, index: int) -> tuple[float, float]:
    """Returns the ball's new velocity."""
    me = players[index]
    best_margin, best = 0.0, (0.0, 0.0)
    for target in _SHOT_TARGETS:
        length = norm(rules.PITCH_LENGTH - match.x, target - match.y) + 1e-9
        along_x, along_y = (rules.PITCH_LENGTH - match.x) / length, (target - match.y) / length
        speed = _top_speed(match, me, along_x, along_y)
        if length < minimum(22.0, 0.7 * speed / (1 - rules.BALL_DECAY)):
            cycles = math.log(1 - length * (1 - rules.BALL_DECAY) / speed) / math.log(rules.BALL_DECAY)
            stopped_in = _first_there((match.x, match.y, speed * along_x, speed * along_y), players, rules.DEFENSE)[0]
            margin = minimum(stopped_in - cycles, 4.0) - 0.05 * abs(target)
            if margin > best_margin:
                best_margin, best = margin, (speed * along_x, speed * along_y)
    if best_margin > 0:
        return best

    best_score = -np.inf
    for direction in _DIRECTIONS:
        along_x, along_y = unit_vector(direction)
        top_speed = _top_speed(match, me, along_x, along_y)
        for speed in _SPEEDS:
            if speed >= top_speed:
                break
            ball = (match.x, match.y, speed * along_x, speed * along_y)
            cycles, x, y = _first_there(ball, players, rules.OFFENSE)
            if cycles > HORIZON or not (1 < x < rules.PITCH_LENGTH - 2 and abs(y) < rules.PITCH_HALF_WIDTH - 2):
                continue
            lead = _first_there(ball, players, rules.DEFENSE)[0] - cycles
            risk = 12.0 * maximum(0.0, 2.0 + 0.15 * cycles - lead)
            score = 0.4 * minimum(lead, 8) - risk - norm(rules.PITCH_LENGTH - 6 - x, y) - _COST_OF_A_CYCLE * cycles
            if score > best_score:
                best_score, best = score, (ball[2], ball[3])
    return best

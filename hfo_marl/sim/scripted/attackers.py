"""Scripted attackers. They play by the agents' skills: MOVE without the ball, and with it a shot, a pass or a touch."""

from typing import NamedTuple

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.team_model import WIDTH
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import unit_vector
from hfo_marl.sim.commands import kick_for
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.lanes import minimum
from hfo_marl.sim.motion import norm
from hfo_marl.sim.reach import ROLLED, interception, reach_of
from hfo_marl.sim.scripted import situation
from hfo_marl.sim.scripted.model import Networks, member_in, run_networks
from hfo_marl.sim.skills import kicking, passing
from hfo_marl.sim.skills.dribbling import SHOT_WORTH, Caution, best_touch, play_touch, progress, short_touch
from hfo_marl.sim.skills.moving import move
from hfo_marl.sim.skills.races import nearest_opponent
from hfo_marl.sim.skills.running import Command
from hfo_marl.sim.skills.shooting import LONGEST_SHOT, best_shot
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record

_LONG_RUNS = (8, 14, 20)  # dashes after a touch into free space
_BESIDE_THE_GOAL = 13.0  # metres from its centre
_PASS_RANGE = (3.0, 30.0)
_PASS_ANGLES = np.array([0.0, -12.0, 12.0, -24.0, 24.0, -36.0, 36.0, -50.0, 50.0])  # from the receiver
_PASS_END_SPEEDS = (1.2, 0.6)
_LONGEST_PASS = 14  # cycles
_REACTION = 2  # cycles that the receiver must have to spare
_PASS_MARGIN = 1.0  # metres that a passer adds to an opponent's reach
_PATIENCE = 1.0  # metres that a long touch or a pass must gain on a short touch


class Habits(NamedTuple):
    """How a team plays the ball: a row of `TeamModel.habits`."""

    caution: Caution
    shooting_distance: float
    daring: float  # metres that it takes off the opponents' reach when it looks for a shot
    long_daring: float  # the same, beyond the shooting distance
    haste: float  # metres that a long touch must gain for each dash
    byline: float  # metres from the goal line, beside the goal, within which it shoots whoever is in the way
    pass_gain: float  # further metres that a pass must gain on the best touch


@inlined
def _habits_in(row: np.ndarray) -> Habits:
    return Habits(Caution(row[0], row[1], row[2]), row[3], row[4], row[5], row[6], row[7], row[8])


@subroutine
def _best_pass(match: Record, players: np.ndarray, mate: Record, to_beat: float) -> passing.Pass:
    """Of the passes that a teammate gets to first, the one with the most `progress`. PASS is less careful."""
    best, (way_x, way_y, length) = (to_beat, 0.0, 0.0, 0.0), kicking.way_to(match, mate.x, mate.y)
    if not _PASS_RANGE[0] < length < _PASS_RANGE[1] or mate.x > passing.offside_line(match, players, mate.side):
        return best
    for angle in _PASS_ANGLES:
        cos, sin = unit_vector(angle)
        for at_the_end in _PASS_END_SPEEDS:
            speed = minimum(rules.BALL_MAX_SPEED, at_the_end + (1 - rules.BALL_DECAY) * length)
            ball = (match.x, match.y, speed * (way_x * cos - way_y * sin), speed * (way_y * cos + way_x * sin))
            rolled, slowed = ROLLED[_REACTION], 1 - (1 - rules.BALL_DECAY) * ROLLED[_REACTION]
            later = (match.x + rolled * ball[2], match.y + rolled * ball[3], slowed * ball[2], slowed * ball[3])
            cycles, x, y = interception(later, mate, reach_of(mate), _LONGEST_PASS)
            is_open = cycles <= _LONGEST_PASS and 1 < x < rules.PITCH_LENGTH - 1 and abs(y) < rules.PITCH_HALF_WIDTH - 1
            score, arrival = progress(players, mate.side, x, y) if is_open else -np.inf, int(cycles) + _REACTION
            for rival in players:
                if score > best[0] and rival.side != mate.side:
                    is_open &= interception(ball, rival, reach_of(rival) + _PASS_MARGIN, arrival)[0] > arrival
            if is_open and score > best[0]:
                best = score, x, y, speed
    return best


@subroutine
def _on_the_ball(match: Record, players: np.ndarray, index: int, habits: Habits) -> Command:
    me, to_goal = players[index], norm(rules.PITCH_LENGTH - match.x, match.y)
    if to_goal < LONGEST_SHOT:
        daring = habits.daring if to_goal < habits.shooting_distance else habits.long_daring
        y, speed = best_shot(match, players, index, daring)
        if speed:
            command = kicking.kick_to(match, players, index, rules.PITCH_LENGTH, y, speed, kicking.FAST_ENOUGH)
            if not me.gave_up:
                return command
    is_cornered = to_goal < _BESIDE_THE_GOAL and rules.PITCH_LENGTH - match.x < habits.byline
    if is_cornered or nearest_opponent(match, players, me.side) < rules.REACH:  # of two kicks the harder wins
        way_x, way_y, _ = kicking.way_to(match, rules.PITCH_LENGTH, 0.0)
        speed = kicking.top_speed(match, kicking.full_push(match, me), way_x, way_y)
        return kick_for(match, me, speed * way_x, speed * way_y)
    touch = short_touch(match, players, index, habits.caution)
    best_score, best_pass = touch[0] + _PATIENCE, passing.NO_PASS
    for dashes in _LONG_RUNS:
        if best_score < SHOT_WORTH:
            long_touch = best_touch(match, players, index, dashes, dashes, habits.caution)
            if long_touch[0] - habits.haste * dashes > best_score:
                best_score, touch = long_touch[0] - habits.haste * dashes, long_touch
    for receiver in range(len(players)):
        if receiver != index and players[receiver].side == rules.OFFENSE:
            option = _best_pass(match, players, players[receiver], best_score + habits.pass_gain)
            if option[3]:
                best_score, best_pass = option[0] - habits.pass_gain, option
    _, x, y, speed = best_pass
    if speed:
        return kicking.kick_to(match, players, index, x, y, speed, passing.FAST_ENOUGH)
    return play_touch(match, players, index, touch)


@subroutine
def script_attackers(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    networks: Networks,
    habits: np.ndarray,
    first: int,
    stop: int,
    plain: np.ndarray,
) -> None:
    """Writes the commands plain[match, player] for the `chosen` matches, and the players from `first` to `stop`."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    values = stack_array((BLOCK, WIDTH), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        situation.find_chances(matches, players, block, chances)
        for npc in range(first, stop):
            situation.describe(matches, players, block, chances, npc, values)
            run_networks(networks, matches, players, block, npc, values)
            for row, index in enumerate(block):
                if players[index, npc].kickable:
                    its_habits = _habits_in(habits[member_in(matches[index], rules.OFFENSE, len(habits))])
                    command = _on_the_ball(matches[index], players[index], npc, its_habits)
                else:
                    command = move(matches[index], players[index], npc, chances[:, :, row], values[row], False)
                plain[index, npc, 0], plain[index, npc, 1], plain[index, npc, 2] = command

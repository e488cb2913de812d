"""What a scripted player decides from. The fitting and the simulator both take it from here."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, kernel
from hfo_marl.sim.commands import seen_from, tackle_chance
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import interception
from hfo_marl.sim.state import Record

SIZE = 64
_SHIRTS = 53  # a one-hot of the shirt fills the rest
HORIZON = 24  # cycles; beyond it nobody's chances matter

# A row of `chances`: when and where a player can first have the ball.
CYCLES, MEET_X, MEET_Y = range(3)
# Which of a match's `style` draws shifts what: where the ball is thought to be, and how soon it seems in reach.
_MISJUDGED_X, _MISJUDGED_Y, _EAGERNESS = range(3)


@inlined
def is_keeper(player: Record) -> bool:
    return player.side == rules.DEFENSE and player.shirt == rules.KEEPER_SHIRT


@inlined
def reach_of(player: Record) -> float:
    return rules.CATCH_LENGTH if is_keeper(player) else rules.SAFE_REACH - 0.1


@inlined
def find_chances(match: Record, players: np.ndarray, chances: np.ndarray) -> None:
    ball = (match.x, match.y, match.vx, match.vy)
    for index in range(len(players)):
        player = players[index]
        if squared_distance(match, player) < rules.REACH**2:
            cycles, x, y = 0, match.x, match.y
        else:
            cycles, x, y = interception(ball, player, reach_of(player), HORIZON)
        chances[index, CYCLES], chances[index, MEET_X], chances[index, MEET_Y] = cycles, x, y


@inlined
def _put_place(out: np.ndarray, index: int, x: float, y: float) -> None:
    out[index], out[index + 1] = (x - 38.0) * 0.1, y * 0.1


@inlined
def _put_sight(out: np.ndarray, index: int, player: Record, x: float, y: float) -> None:
    """Five numbers: a point's direction from the body, again with small angles magnified, and its distance twice."""
    ahead, aside = seen_from(player, x, y)
    gap = norm(ahead, aside) + 1e-6
    out[index], out[index + 1] = ahead / gap, aside / gap
    out[index + 2] = min(2.0, 4.0 * abs(aside) / gap)
    out[index + 3], out[index + 4] = gap * 0.1, 4.0 / (1.5 + gap)


@inlined
def _put_lead(out: np.ndarray, index: int, cycles: float) -> None:
    out[index], out[index + 1] = min(max(cycles, -15.0), 15.0) * 0.15, min(max(cycles, -3.0), 3.0) * 0.5


@inlined
def describe(out: np.ndarray, match: Record, players: np.ndarray, chances: np.ndarray, index: int) -> None:
    me, habit = players[index], match.noise
    rival = mate = nearest = -1
    for other in range(len(players)):
        if players[other].side != me.side:
            if rival < 0 or chances[other, CYCLES] < chances[rival, CYCLES]:
                rival = other
            if nearest < 0 or squared_distance(me, players[other]) < squared_distance(me, players[nearest]):
                nearest = other
            continue
        plays_out = other != index and not is_keeper(players[other])
        if plays_out and (mate < 0 or chances[other, CYCLES] < chances[mate, CYCLES]):
            mate = other
    own_cycles = chances[index, CYCLES] + habit * 0.7 * match.style[_EAGERNESS]
    rival_cycles = chances[rival, CYCLES] if rival >= 0 else HORIZON + 1.0
    mate_cycles = chances[mate, CYCLES] if mate >= 0 else HORIZON + 1.0
    first = rival if rival_cycles < min(mate_cycles, own_cycles) else mate if mate_cycles < own_cycles else index
    shift_x, shift_y = habit * 0.7 * match.style[_MISJUDGED_X], habit * 0.7 * match.style[_MISJUDGED_Y]
    next_x, next_y = chances[first, MEET_X] + shift_x, chances[first, MEET_Y] + shift_y  # where the ball is next played

    for feature in range(SIZE):
        out[feature] = 0.0
    _put_place(out, 0, me.x, me.y)
    _put_place(out, 2, match.x + shift_x, match.y + shift_y)
    _put_place(out, 4, next_x, next_y)
    _put_place(out, 6, chances[index, MEET_X], chances[index, MEET_Y])
    out[8], out[9] = me.facing_x, me.facing_y
    out[10], out[11] = seen_from(me, me.x + 3 * me.vx, me.y + 3 * me.vy)
    out[12], out[13] = match.vx, match.vy
    out[14] = norm(match.vx, match.vy)
    out[15] = me.stamina / 2000 - 3
    _put_sight(out, 16, me, match.x, match.y)
    _put_sight(out, 21, me, chances[index, MEET_X], chances[index, MEET_Y])
    _put_sight(out, 26, me, next_x, next_y)
    out[31], out[32] = own_cycles * 0.1, 3.0 / (2.0 + own_cycles)
    out[33], out[34] = rival_cycles * 0.1, 2.0 / (1.0 + rival_cycles)
    _put_lead(out, 35, rival_cycles - own_cycles)
    _put_lead(out, 37, mate_cycles - own_cycles)
    out[39] = tackle_chance(match, me)
    if nearest >= 0:
        out[40], out[41] = (players[nearest].x - me.x) * 0.1, (players[nearest].y - me.y) * 0.1
    # Depth in front of the goal, and how far to the side of the line from the goal to the ball.
    out[42] = min(rules.PITCH_LENGTH - me.x, 6.0) * 0.5
    line_x, line_y = next_x - (rules.PITCH_LENGTH + 9.0), next_y
    on_line = min(max((me.x - (rules.PITCH_LENGTH + 9.0)) * line_y / min(line_x, -1.0), -7.0), 7.0) - me.y
    out[43] = min(max(on_line, -3.0), 3.0) * 0.7
    out[44], out[45] = out[43] * me.facing_y, min(abs(on_line), 3.0) * 0.7
    out[46], out[47] = seen_from(me, me.x + (rules.PITCH_LENGTH - me.x) * 0.2, me.y * 0.8)
    rest_x = match.x + match.vx / (1 - rules.BALL_DECAY)
    if match.vx > 0 and rest_x > rules.PITCH_LENGTH:
        crossing = match.y + match.vy * (rules.PITCH_LENGTH - match.x) / match.vx
        out[48] = min(max(rules.GOAL_HALF_WIDTH + 2.0 - abs(crossing), 0.0), 2.0) * 0.5
        out[49] = out[48] * min(max(crossing - me.y, -8.0), 8.0) * 0.25
    out[50] = chances[index, MEET_X] > rules.PITCH_LENGTH
    out[51] = chances[index, MEET_X] > rules.BOX_X + 1 and abs(chances[index, MEET_Y]) < rules.BOX_HALF_WIDTH - 1
    out[52] = min(abs(next_y), 25.0) * 0.1
    out[_SHIRTS + me.shirt - 1] = 1.0


@kernel
def describe_all(matches: np.ndarray, players: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    """One player's situation in many matches, and its row of `chances`."""
    situations = np.empty((len(matches), SIZE), dtype=np.float32)
    chances, own_chances = np.empty((players.shape[1], 3)), np.empty((len(matches), 3))
    for match in range(len(matches)):
        find_chances(matches[match], players[match], chances)
        describe(situations[match], matches[match], players[match], chances, index)
        own_chances[match] = chances[index]
    return situations, own_chances

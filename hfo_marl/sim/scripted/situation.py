"""What a scripted player decides from. The fitting and the simulator both take it from here."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.game.team_model import WIDTH
from hfo_marl.jit import inlined, kernel
from hfo_marl.sim.commands import along_body, foul_chance, is_keeper, seen_from, tackle_chance
from hfo_marl.sim.gather import (
    MatchGroup,
    Records,
    consecutive,
    gather_matches,
    gather_players,
    group_at,
    load,
    scatter,
    store,
)
from hfo_marl.sim.lanes import LANES, Lanes, Mask, clip, full_like, minimum, where
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.reach import HORIZON, interception, reach_of
from hfo_marl.sim.stack import MOST_PLAYERS, Table, new_table

SIZE = WIDTH
SHIRTS = 53  # a one-hot of the shirt begins here, and the next parts follow it
_HISTORY, _CLOSE_UP, _RIVAL, _OPPONENTS, _TEAMMATES = 64, 76, 84, 94, 115
_SLOTS = 4  # for the nearest of each side. Those beyond only add to one number
_BENCHED_X = -15.0

# `chances` is [player, one of these, match]: when and where a player can first have the ball.
CYCLES, MEET_X, MEET_Y = range(3)


@inlined
def find_chances(matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, chances: np.ndarray) -> None:
    """Fills `chances` for the matches whose indices are `chosen`. It needs room for whole groups."""
    for start in range(0, len(chosen), LANES):
        group = group_at(chosen, start)
        match = gather_matches(matches, group)
        ball = (match.x, match.y, match.vx, match.vy)
        for index in range(players.shape[1]):
            player = gather_players(players, group, index)
            cycles, x, y = interception(ball, player, reach_of(players[0, index]), HORIZON)
            has_it = squared_distance(match, player) < rules.REACH**2
            store(chances, (index, CYCLES, start), where(has_it, 0.0, cycles))
            store(chances, (index, MEET_X, start), where(has_it, ball[0], x))
            store(chances, (index, MEET_Y, start), where(has_it, ball[1], y))


@inlined
def _chance(chances: np.ndarray, index: int, start: int) -> tuple[Lanes, Lanes, Lanes]:
    return (
        load(chances, (index, CYCLES, start), LANES),
        load(chances, (index, MEET_X, start), LANES),
        load(chances, (index, MEET_Y, start), LANES),
    )


@inlined
def _either(condition: Mask, chosen: tuple, otherwise: tuple) -> tuple[Lanes, Lanes, Lanes]:
    """One of two chances."""
    return (
        where(condition, chosen[CYCLES], otherwise[CYCLES]),
        where(condition, chosen[MEET_X], otherwise[MEET_X]),
        where(condition, chosen[MEET_Y], otherwise[MEET_Y]),
    )


@inlined
def _place(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    return (x - 38.0) * 0.1, y * 0.1


@inlined
def _sight(player: Records, x: Lanes, y: Lanes) -> tuple[Lanes, ...]:
    """Five numbers: a point's direction from the body, again with small angles magnified, and its distance twice."""
    ahead, aside = seen_from(player, x, y)
    gap = norm(ahead, aside) + 1e-6
    return ahead / gap, aside / gap, minimum(2.0, 4.0 * abs(aside / gap)), gap * 0.1, 4.0 / (1.5 + gap)


@inlined
def _lead(cycles: Lanes) -> tuple[Lanes, Lanes]:
    return clip(cycles, -15.0, 15.0) * 0.15, clip(cycles, -3.0, 3.0) * 0.5


@inlined
def _describe_history(out: Table, match: Records, me: Records) -> None:
    out[_HISTORY], out[_HISTORY + 1] = where(me.dash_trace > 0.99, 1.0, 0.0), 0.5 * me.dash_trace
    out[_HISTORY + 2], out[_HISTORY + 3] = where(me.turn_trace > 0.99, 1.0, 0.0), 0.5 * me.turn_trace
    out[_HISTORY + 4] = where(me.command[0] == actions.KICK_COMMAND, 1.0, 0.0)
    out[_HISTORY + 5] = where(me.command[0] == actions.TACKLE_COMMAND, 1.0, 0.0)
    out[_HISTORY + 6], out[_HISTORY + 7] = 2.0 / (1.0 + match.untouched), minimum(match.untouched, 20.0) * 0.1
    out[_HISTORY + 8] = where(match.holder_side == me.side, 1.0, 0.0)
    out[_HISTORY + 9] = where(match.holder_side == rules.NOBODY, 1.0, 0.0)
    out[_HISTORY + 10], out[_HISTORY + 11] = 1.5 * match.vx_trace, 1.5 * match.vy_trace


@inlined
def _describe_close_up(out: Table, match: Records, me: Records) -> None:
    """The ball as it is now and will be next, where a tackle or a kick turns on centimetres. All 0 if it is far."""
    is_near = where(squared_distance(match, me) < 36.0, 1.0, 0.0)
    ahead, aside = seen_from(me, match.x, match.y)
    next_ahead, next_aside = seen_from(me, match.x + match.vx - me.vx, match.y + match.vy - me.vy)
    out[_CLOSE_UP], out[_CLOSE_UP + 1] = is_near * clip(ahead, -3.0, 3.0), is_near * clip(aside, -3.0, 3.0)
    out[_CLOSE_UP + 2], out[_CLOSE_UP + 3] = (
        is_near * clip(next_ahead, -3.0, 3.0),
        is_near * clip(next_aside, -3.0, 3.0),
    )
    out[_CLOSE_UP + 4] = is_near * clip(abs(next_aside), 0.0, 2.0)
    out[_CLOSE_UP + 5] = clip(3.0 * foul_chance(match, me) - 1.0, 0.0, 2.0)
    out[_CLOSE_UP + 6] = clip(10.0 * tackle_chance(match, me) - 7.0, 0.0, 3.0)
    out[_CLOSE_UP + 7] = where(squared_distance(match, me) <= rules.REACH**2, 2.0, 0.0)


@inlined
def _describe_rival(out: Table, match: Records, me: Records, rival: Records) -> None:
    """The opponent who can first have the ball, and where the player stands on the ball's way to the goal."""
    out[_RIVAL], out[_RIVAL + 1] = 3.0 * rival.vx, 3.0 * rival.vy
    out[_RIVAL + 2], out[_RIVAL + 3] = rival.facing_x, rival.facing_y
    out[_RIVAL + 4], out[_RIVAL + 5] = (
        0.5 * clip(match.x - rival.x, -4.0, 4.0),
        0.5 * clip(match.y - rival.y, -4.0, 4.0),
    )
    out[_RIVAL + 6] = where(squared_distance(match, rival) <= rules.REACH**2, 2.0, 0.0)
    way_x, way_y = rules.PITCH_LENGTH - match.x, -match.y
    length = norm(way_x, way_y) + 1e-6
    x, y = me.x - match.x, me.y - match.y
    out[_RIVAL + 7] = clip((x * way_x + y * way_y) / length, -6.0, 6.0) * 0.3
    out[_RIVAL + 8] = clip((y * way_x - x * way_y) / length, -6.0, 6.0) * 0.3
    out[_RIVAL + 9] = minimum(length, 30.0) * 0.1


@inlined
def _describe_side(out: Table, players: np.ndarray, group: MatchGroup, index: int, side: int) -> None:
    """A side's other players, nearest first: where each is and how near, and for an opponent also its bearing."""
    me, roster, gaps, count = gather_players(players, group, index), players[0], new_table(MOST_PLAYERS), 0
    first, each = (_TEAMMATES, 3) if side == roster[index].side else (_OPPONENTS, 5)
    for other in range(len(roster)):
        if roster[other].side == side and other != index:
            gaps[count] = squared_distance(me, gather_players(players, group, other))
            count += 1
    place = 0
    for other in range(len(roster)):
        if roster[other].side != side or other == index:
            continue
        player, nearer = gather_players(players, group, other), full_like(me.x, 0.0)
        for rival in range(count):
            nearer += where((gaps[rival] <= gaps[place]) if rival < place else (gaps[rival] < gaps[place]), 1.0, 0.0)
        ahead, aside, _, _, closeness = _sight(me, player.x, player.y)
        plays = where(player.x > _BENCHED_X, 1.0, 0.0)
        numbers = (0.1 * (player.x - me.x), 0.1 * (player.y - me.y), closeness, ahead, aside)
        for slot in range(minimum(count, _SLOTS)):
            for number in range(each):
                out[first + each * slot + number] += where(nearer == slot, plays * numbers[number], 0.0)
        out[first + each * _SLOTS] += where(nearer > _SLOTS - 1, plays * closeness, 0.0)
        place += 1


@inlined
def _describe_group(
    out: Table, match: Records, players: np.ndarray, group: MatchGroup, chances: np.ndarray, start: int, index: int
) -> None:
    me, roster = gather_players(players, group, index), players[0]  # sides and shirts are the same in all matches
    x, y, ball_x, ball_y, ball_vx, ball_vy = me.x, me.y, match.x, match.y, match.vx, match.vy
    own_cycles, meet_x, meet_y = _chance(chances, index, start)
    never = full_like(x, np.inf)
    rival = mate = (never, meet_x, meet_y)  # the best chance among the opponents, and among the other field players
    nearest_gap, nearest_x, nearest_y = never, x, y  # of the opponents
    rivals_index = full_like(x, index)
    for other in range(len(roster)):
        chance = _chance(chances, other, start)
        if roster[other].side != roster[index].side:
            rivals_index = where(chance[CYCLES] < rival[CYCLES], other, rivals_index)
            rival = _either(chance[CYCLES] < rival[CYCLES], chance, rival)
            opponent = gather_players(players, group, other)
            gap = squared_distance(me, opponent)
            nearest_x, nearest_y = (
                where(gap < nearest_gap, opponent.x, nearest_x),
                where(gap < nearest_gap, opponent.y, nearest_y),
            )
            nearest_gap = minimum(nearest_gap, gap)
        elif other != index and not is_keeper(roster[other]):
            mate = _either(chance[CYCLES] < mate[CYCLES], chance, mate)
    rival_cycles, mate_cycles = minimum(rival[CYCLES], HORIZON + 1), minimum(mate[CYCLES], HORIZON + 1)
    first = _either(mate_cycles < own_cycles, mate, (own_cycles, meet_x, meet_y))
    first = _either(rival_cycles < minimum(mate_cycles, own_cycles), rival, first)
    next_x, next_y = first[MEET_X], first[MEET_Y]  # where the ball is next played

    out[0], out[1] = _place(x, y)
    out[2], out[3] = _place(ball_x, ball_y)
    out[4], out[5] = _place(next_x, next_y)
    out[6], out[7] = _place(meet_x, meet_y)
    out[8], out[9] = me.facing_x, me.facing_y
    out[10], out[11] = along_body(me, 3 * me.vx, 3 * me.vy)
    out[12], out[13] = ball_vx, ball_vy
    out[14] = norm(ball_vx, ball_vy)
    out[15] = me.stamina / 2000 - 3
    out[16], out[17], out[18], out[19], out[20] = _sight(me, ball_x, ball_y)
    out[21], out[22], out[23], out[24], out[25] = _sight(me, meet_x, meet_y)
    out[26], out[27], out[28], out[29], out[30] = _sight(me, next_x, next_y)
    out[31], out[32] = own_cycles * 0.1, 3.0 / (2.0 + own_cycles)
    out[33], out[34] = rival_cycles * 0.1, 2.0 / (1.0 + rival_cycles)
    out[35], out[36] = _lead(rival_cycles - own_cycles)
    out[37], out[38] = _lead(mate_cycles - own_cycles)
    out[39] = tackle_chance(match, me)
    out[40], out[41] = (nearest_x - x) * 0.1, (nearest_y - y) * 0.1
    # Depth in front of the goal, and how far to the side of the line from the goal to the ball.
    depth = rules.PITCH_LENGTH - x
    out[42] = minimum(depth, 6.0) * 0.5
    line_x, line_y = next_x - (rules.PITCH_LENGTH + 9.0), next_y
    on_line = clip((x - (rules.PITCH_LENGTH + 9.0)) * line_y / minimum(line_x, -1.0), -7.0, 7.0) - y
    out[43] = clip(on_line, -3.0, 3.0) * 0.7
    out[44], out[45] = out[43] * me.facing_y, minimum(abs(on_line), 3.0) * 0.7
    out[46], out[47] = along_body(me, depth * 0.2, y * -0.2)
    crosses = (ball_vx > 0) & (ball_x + ball_vx / (1 - rules.BALL_DECAY) > rules.PITCH_LENGTH)
    crossing = ball_y + ball_vy * (rules.PITCH_LENGTH - ball_x) / ball_vx
    out[48] = where(crosses, clip(rules.GOAL_HALF_WIDTH + 2.0 - abs(crossing), 0.0, 2.0) * 0.5, 0.0)
    out[49] = out[48] * clip(crossing - y, -8.0, 8.0) * 0.25
    out[50] = where(meet_x > rules.PITCH_LENGTH, 1.0, 0.0)
    out[51] = where((meet_x > rules.BOX_X + 1) & (abs(meet_y) < rules.BOX_HALF_WIDTH - 1), 1.0, 0.0)
    out[52] = minimum(abs(next_y), 25.0) * 0.1
    for feature in range(SHIRTS, SIZE):
        out[feature] = 0.0
    out[SHIRTS + roster[index].shirt - 1] = 1.0
    _describe_history(out, match, me)
    _describe_close_up(out, match, me)
    _describe_rival(out, match, me, gather_players(players, group, rivals_index))
    _describe_side(out, players, group, index, rules.OFFENSE)
    _describe_side(out, players, group, index, rules.DEFENSE)


@inlined
def describe(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    chances: np.ndarray,
    index: int,
    situations: np.ndarray,
) -> None:
    """Writes a player's situation in each of the `chosen` matches to a row. It needs room for whole groups."""
    out = new_table(SIZE)
    for start in range(0, len(chosen), LANES):
        group = group_at(chosen, start)
        _describe_group(out, gather_matches(matches, group), players, group, chances, start, index)
        scatter(situations, consecutive(start), out)


@kernel
def describe_all(matches: np.ndarray, players: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    """One player's situation in many matches of one scenario, and its chances as [match, 3]."""
    count, everything = len(matches), np.arange(len(matches))
    situations = np.empty((count + LANES, SIZE), dtype=np.float32)
    chances = np.empty((players.shape[1], 3, count + LANES), dtype=np.float32)
    find_chances(matches, players, everything, chances)
    describe(matches, players, everything, chances, index, situations)
    return situations[:count], chances[index, :, :count].T

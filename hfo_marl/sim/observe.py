"""Upstream's low-level features, from the full state, for a group of matches at a time.

A defender's world is turned by 180 degrees. That changes the sign of every position, velocity and direction on the
pitch, and no bearing from a body.
"""

import math

import numpy as np

from hfo_marl.game import features, rules
from hfo_marl.jit import inlined
from hfo_marl.sim.gather import MatchGroup, Records, gather_matches, gather_players, group_at, scatter
from hfo_marl.sim.lanes import LANES, Lanes, clip, full_like, maximum, minimum, where
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.stack import MOST_PLAYERS, Table, new_table

_MOST_FEATURES = features.feature_count(MOST_PLAYERS)
_LANDMARKS = np.array(features.LANDMARKS, dtype=np.float32)
_TINY = 1e-15
_SIGHT_ERROR, _MOST_SIGHT_ERROR = 0.02, 0.25  # per metre; in metres


@inlined
def _flag(value: Lanes) -> Lanes:
    return where(value > 0, 1.0, -1.0)


@inlined
def scaled(value: Lanes, most: float) -> Lanes:
    """From [0, most] to [-1, 1], clipped. It also takes a plain number."""
    return clip(value * (2.0 / most) - 1.0, -1.0, 1.0)


@inlined
def _polar(x: Lanes, y: Lanes, cos: Lanes, sin: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The sine and cosine of the angle from the unit vector (cos, sin) to (x, y), and the length of (x, y)."""
    x = where(abs(x) + abs(y) > _TINY, x, _TINY)  # a zero vector has the angle 0, and a smaller square would underflow
    length = math.sqrt(x * x + y * y)
    inverse = 1.0 / length
    return clip((y * cos - x * sin) * inverse, -1.0, 1.0), clip((x * cos + y * sin) * inverse, -1.0, 1.0), length


@inlined
def _landmark(x: Lanes, y: Lanes, cos: Lanes, sin: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The bearing and the proximity of a point at (x, y) from the observer."""
    sine, cosine, distance = _polar(x, y, cos, sin)
    return sine, cosine, maximum(-1.0, 1.0 - distance * (2.0 / features.MAX_DISTANCE))


@inlined
def _write_self(out: Table, me: Records, side: int) -> None:
    x, y, cos, sin = side * me.x, side * me.y, side * me.facing_x, side * me.facing_y
    for landmark in range(len(_LANDMARKS)):
        place = features.GOAL_CENTRE + 3 * landmark
        to_x, to_y = _LANDMARKS[landmark, 0] - x, _LANDMARKS[landmark, 1] - y
        out[place], out[place + 1], out[place + 2] = _landmark(to_x, to_y, cos, sin)
    out[features.LINE_PROXIMITIES] = -scaled(x, features.MAX_X_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 1] = -scaled(rules.PITCH_LENGTH - x, features.MAX_X_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 2] = -scaled(rules.PITCH_HALF_WIDTH + y, features.MAX_Y_LINE_DISTANCE)
    out[features.LINE_PROXIMITIES + 3] = -scaled(rules.PITCH_HALF_WIDTH - y, features.MAX_Y_LINE_DISTANCE)

    out[features.POSITION_VALID] = out[features.VELOCITY_VALID] = 1.0
    sine, out[features.VELOCITY_ANGLE + 1], speed = _polar(side * me.vx, side * me.vy, cos, sin)
    out[features.VELOCITY_ANGLE] = -sine  # upstream measures this one from the velocity to the body
    out[features.SPEED] = scaled(speed, features.MAX_OWN_SPEED)
    out[features.BODY_ANGLE], out[features.BODY_ANGLE + 1] = sin, cos
    out[features.STAMINA] = scaled(me.stamina, rules.MAX_STAMINA)
    out[features.FROZEN] = _flag(me.frozen)
    out[features.HIT_BALL] = _flag(me.hit_ball)
    out[features.HIT_PLAYER] = _flag(me.hit_player)
    out[features.HIT_POST] = _flag(me.hit_post)
    out[features.KICKABLE] = _flag(me.kickable)


@inlined
def _write_ball(out: Table, ball: Records, me: Records, players: np.ndarray, group: MatchGroup, side: int) -> None:
    out[features.BALL_VALID] = out[features.BALL_VELOCITY_VALID] = 1.0
    to_x, to_y = ball.x - me.x, ball.y - me.y
    out[features.BALL], out[features.BALL + 1], out[features.BALL_PROXIMITY] = _landmark(
        to_x, to_y, me.facing_x, me.facing_y
    )
    # Upstream's client shows the ball at rest if only an opponent has it, and allows for errors of sight in that.
    vx, vy = side * ball.vx, side * ball.vy
    for index in range(players.shape[1]):
        if players[0, index].side == side:
            continue
        opponent = gather_players(players, group, index)
        ball_error = minimum(_MOST_SIGHT_ERROR, _SIGHT_ERROR * math.sqrt(to_x * to_x + to_y * to_y))
        player_error = minimum(_MOST_SIGHT_ERROR, _SIGHT_ERROR * math.sqrt(squared_distance(me, opponent)))
        reach = rules.REACH + ball_error + player_error
        held = (squared_distance(ball, opponent) < reach * reach) & (opponent.frozen == 0) & (me.kickable == 0)
        vx, vy = where(held, 0.0, vx), where(held, 0.0, vy)
    out[features.BALL_VELOCITY_ANGLE], out[features.BALL_VELOCITY_ANGLE + 1], speed = _polar(vx, vy, 1.0, 0.0)
    out[features.BALL_SPEED] = scaled(speed, features.MAX_BALL_SPEED)


@inlined
def _write_others(out: Table, me: Records, players: np.ndarray, group: MatchGroup, side: int, observer: int) -> None:
    """Teammates, then opponents, each nearest first. Whoever is in the other half leaves a blank at the end."""
    roster = players[0]  # sides are the same in all matches
    count, teammates = len(roster), -1
    gaps = new_table(MOST_PLAYERS)  # infinite for a player who is not, or no longer, to be written
    for index in range(count):
        other = gather_players(players, group, index)
        gaps[index] = where(side * other.x > 0, squared_distance(me, other), np.inf)
        teammates += roster[index].side == side
    gaps[observer] = np.inf

    for slot in range(count - 1):
        wanted_side = side if slot < teammates else -side
        nearest, least = full_like(gaps[observer], observer), full_like(gaps[observer], np.inf)
        for index in range(count):
            if roster[index].side == wanted_side:
                nearest, least = where(gaps[index] < least, index, nearest), minimum(least, gaps[index])
        for index in range(count):
            gaps[index] = where(nearest == index, np.inf, gaps[index])

        seen, shown = gather_players(players, group, nearest), least < np.inf
        place = features.OTHER_PLAYERS + features.PLAYER_WIDTH * slot
        body, heading = place + features.PLAYER_BODY_ANGLE, place + features.PLAYER_VELOCITY_ANGLE
        out[place], out[place + 1], out[place + 2] = _landmark(seen.x - me.x, seen.y - me.y, me.facing_x, me.facing_y)
        out[body], out[body + 1] = side * seen.facing_y, side * seen.facing_x
        out[heading], out[heading + 1], speed = _polar(side * seen.vx, side * seen.vy, 1.0, 0.0)
        out[place + features.PLAYER_SPEED] = scaled(speed, features.MAX_PLAYER_SPEED)
        for feature in range(features.PLAYER_WIDTH):
            out[place + feature] = where(shown, out[place + feature], 0.0)
        out[features.OTHER_PLAYERS + features.PLAYER_WIDTH * (count - 1) + slot] = where(shown, seen.shirt / 100, -1.0)


@inlined
def observe(matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, observers: int, seen: np.ndarray) -> None:
    """Writes seen[match, agent] for the matches whose indices are `chosen`, and the agents whose bit is set."""
    out = new_table(_MOST_FEATURES)
    for start in range(0, len(chosen), LANES):
        group = group_at(chosen, start)
        for agent in range(seen.shape[1]):
            if not observers >> agent & 1:
                continue
            me, side = gather_players(players, group, agent), players[0, agent].side
            _write_self(out, me, side)
            _write_ball(out, gather_matches(matches, group), me, players, group, side)
            _write_others(out, me, players, group, side, agent)
            out[seen.shape[2] - 1] = _flag(me.accepted)
            scatter(seen[:, agent], group, out)

"""Races for the ball, as an attacker can judge them from its features: who gets there first, and by how much.

Places and velocities are complex numbers on the pitch. A *scene* is a row for each player in sight.
"""

import numpy as np

from hfo_marl.game import features, geometry, rules
from hfo_marl.jit import relaxed_inlined

HORIZON = 32  # cycles
ROLLED = (1 - rules.BALL_DECAY ** np.arange(HORIZON + 1)) / (1 - rules.BALL_DECAY)  # by then, per unit of speed
PLACE, FACING, REACH = range(3)  # a scene's columns. The place is where the player would coast to
WIDEST_MARGIN = 8.0  # metres

_SLOWEST_BALL = 0.3
_OWN_REACH = 0.85
_DEFENDERS_REACH, _KEEPERS_REACH = 1.3, 1.5  # a tackle or a catch gets further than a kick
_SLOW_START = 0.6  # cycles that a run from rest loses
_DEFENDERS_DELAY = 1.8  # and those until a defender has seen a kick, has turned and runs


@relaxed_inlined
def read_scene(seen: np.ndarray, teammates: int, scene: np.ndarray) -> tuple[int, int]:
    """Writes the observer, its teammates and the defenders. Returns the rows at which those two sides end."""
    position, body = geometry.own_position(seen), geometry.direction(seen, features.BODY_ANGLE)
    scene[0, PLACE], scene[0, FACING] = position + geometry.own_velocity(seen) * body * ROLLED[2], body
    scene[0, REACH], attackers, players = _OWN_REACH, 1, 1
    for slot in range(geometry.other_players(seen)):
        start, shirt = features.OTHER_PLAYERS + slot * features.PLAYER_WIDTH, geometry.shirt(seen, slot)
        if shirt <= 0:
            continue
        drift = geometry.player_velocity(seen, start) * ROLLED[2]
        scene[players, PLACE] = position + geometry.offset(seen, start) + drift
        scene[players, FACING] = geometry.direction(seen, start + features.PLAYER_BODY_ANGLE)
        defenders_reach = _KEEPERS_REACH if shirt == rules.KEEPER_SHIRT else _DEFENDERS_REACH
        scene[players, REACH] = _OWN_REACH if slot < teammates else defenders_reach
        attackers, players = attackers + (slot < teammates), players + 1
    return attackers, players


@relaxed_inlined
def faces(way: complex, facing: complex) -> bool:
    """Whether a player gets to the end of a `way` without turning."""
    seen = way * facing.conjugate()
    return seen.real > 0 and abs(seen.imag) < max(0.7, 0.2 * seen.real)


@relaxed_inlined
def cycles_to(scene: np.ndarray, player: int, point: complex) -> float:
    """Until a player has a point within reach."""
    way = point - scene[player, PLACE]
    run = geometry.length(way) - scene[player, REACH].real
    return 0.0 if run <= 0 else run + _SLOW_START + (not faces(way, scene[player, FACING]))


@relaxed_inlined
def interception(scene: np.ndarray, player: int, ball: complex, velocity: complex) -> tuple[float, complex]:
    """In how many cycles a player can have the rolling ball, and where."""
    cycles, top_speed = 1, 1 + geometry.length(velocity)
    while cycles < HORIZON:
        late_by = cycles_to(scene, player, ball + velocity * ROLLED[cycles]) - cycles
        if late_by <= 0:
            return cycles + max(late_by, -0.5), ball + velocity * ROLLED[cycles]
        cycles += max(1, int((late_by - 1) / top_speed))  # the gap closes no faster
    meeting = ball + velocity * ROLLED[HORIZON]
    return max(cycles_to(scene, player, meeting), float(HORIZON)), meeting


@relaxed_inlined
def _cycles_to_roll(speed: float, distance: float) -> float:
    """A ball loses the same speed on every metre. Its mean speed is a logarithmic mean, which this is close to."""
    last = speed - (1 - rules.BALL_DECAY) * distance
    return distance * 5.8 / (4 * np.sqrt(speed * last) + speed + last)


@relaxed_inlined
def margin(defenders: np.ndarray, ball: complex, way: complex, speed: float, distance: float) -> tuple[float, float]:
    """The metres by which all `defenders` miss a kick along a unit vector, and the cycles that it takes to its end.

    The margin is negative if one can get to the ball within that `distance`, or if the ball all but stops short.
    """
    if speed - (1 - rules.BALL_DECAY) * distance < _SLOWEST_BALL:
        return -WIDEST_MARGIN, float(HORIZON)
    cycles, least = _cycles_to_roll(speed, distance), WIDEST_MARGIN
    for defender in range(len(defenders)):
        seen, reach = (defenders[defender, PLACE] - ball) * way.conjugate(), defenders[defender, REACH].real
        # Its best chance is at the end, or a little past its nearest point, as the ball slows down.
        cut_off = min(max(seen.real + 0.6 * abs(seen.imag), speed), distance)
        on_the_way = geometry.length(seen - cut_off) - max(0.0, _cycles_to_roll(speed, cut_off) - _DEFENDERS_DELAY)
        at_the_end = geometry.length(seen - distance) - max(0.0, cycles - _DEFENDERS_DELAY)
        least = min(least, min(on_the_way, at_the_end) - reach)
    return max(least, -WIDEST_MARGIN), cycles


@relaxed_inlined
def room_at(defenders: np.ndarray, point: complex) -> float:
    """The distance to the nearest defender, up to 30 m."""
    room = 30.0
    for defender in range(len(defenders)):
        room = min(room, geometry.length(defenders[defender, PLACE] - point))
    return room

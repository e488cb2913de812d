"""How the ball and the players move: speed limits, noise, posts and collisions."""

import math

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import unit_vector, wrapped
from hfo_marl.sim.lanes import rarely
from hfo_marl.sim.randomness import noise_vector
from hfo_marl.sim.state import Record

_POST_X = rules.PITCH_LENGTH - rules.POST_RADIUS
_POST_Y = rules.GOAL_HALF_WIDTH + rules.POST_RADIUS
_GAP = 1e-10  # left between objects that were parted, so that they no longer overlap
_COLLISION_ROUNDS = 10


@inlined
def norm(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@inlined
def squared_distance(first: Record, second: Record) -> float:
    x, y = first.x - second.x, first.y - second.y
    return x * x + y * y


@inlined
def face(player: Record, degrees: float) -> None:
    player.body = wrapped(degrees)
    player.facing_x, player.facing_y = unit_vector(degrees)


@inlined
def _capped(x: float, y: float, limit: float) -> tuple[float, float]:
    if rarely(x * x + y * y > limit * limit):
        scale = limit / norm(x, y)
        return x * scale, y * scale
    return x, y


@inlined
def _mirrored(x: float, y: float, normal_x: float, normal_y: float) -> tuple[float, float]:
    along = 2.0 * (x * normal_x + y * normal_y)
    return x - along * normal_x, y - along * normal_y


@subroutine
def _advance_past_post(body: Record, radius: float) -> bool:
    """Moves an object that is near the goal line by its velocity. Returns whether it met a post."""
    post_y = math.copysign(_POST_Y, body.y)
    reach = rules.POST_RADIUS + radius
    from_x, from_y = body.x - _POST_X, body.y - post_y
    gap = norm(from_x, from_y)
    hit = gap < reach
    if hit:  # a collision has pushed it into the post
        normal_x, normal_y = (from_x / gap, from_y / gap) if gap > 0 else (-1.0, 0.0)
        from_x, from_y = normal_x * (reach + _GAP), normal_y * (reach + _GAP)
        body.x, body.y = _POST_X + from_x, post_y + from_y
        body.vx, body.vy = _mirrored(body.vx, body.vy, normal_x, normal_y)

    squared_speed = body.vx**2 + body.vy**2
    approach = -(from_x * body.vx + from_y * body.vy)
    discriminant = approach**2 - squared_speed * (from_x**2 + from_y**2 - reach**2)
    left = 1.0
    if approach > 0 and discriminant > 0:
        contact = (approach - math.sqrt(discriminant)) / squared_speed
        if contact <= 1.0:
            body.x += contact * body.vx
            body.y += contact * body.vy
            body.vx, body.vy = _mirrored(body.vx, body.vy, (body.x - _POST_X) / reach, (body.y - post_y) / reach)
            left, hit = 1.0 - contact, True
    body.x += left * body.vx
    body.y += left * body.vy
    return hit


@inlined
def _move(
    match: Record, body: Record, max_acceleration: float, max_speed: float, noise: float, decay: float, radius: float
) -> bool:
    if body.ax != 0.0 or body.ay != 0.0:
        ax, ay = _capped(body.ax, body.ay, max_acceleration)
        body.vx, body.vy = _capped(body.vx + ax, body.vy + ay, max_speed)
        body.ax = body.ay = 0.0
    noise_x, noise_y = noise_vector(match, match.noise * noise * norm(body.vx, body.vy))
    body.vx += noise_x
    body.vy += noise_y
    hit_post = False
    if abs(body.x - _POST_X) < abs(body.vx) + 0.5 and abs(abs(body.y) - _POST_Y) < abs(body.vy) + 0.5:
        hit_post = _advance_past_post(body, radius)
    else:
        body.x += body.vx
        body.y += body.vy
    body.vx *= decay
    body.vy *= decay
    return hit_post


@inlined
def move_ball(match: Record) -> None:
    _move(
        match,
        match,
        rules.BALL_MAX_ACCELERATION,
        rules.BALL_MAX_SPEED,
        rules.BALL_NOISE,
        rules.BALL_DECAY,
        rules.BALL_RADIUS,
    )


@inlined
def move_player(match: Record, player: Record) -> None:
    player.hit_ball = player.hit_player = False
    player.hit_post = _move(
        match,
        player,
        rules.PLAYER_MAX_ACCELERATION,
        rules.PLAYER_MAX_SPEED,
        rules.PLAYER_NOISE,
        rules.PLAYER_DECAY,
        rules.PLAYER_RADIUS,
    )


@inlined
def _propose_parting(match: Record, first: Record, second: Record, touching_distance: float) -> None:
    apart_x, apart_y = first.x - second.x, first.y - second.y
    while norm(apart_x, apart_y) < _GAP:
        apart_x, apart_y = noise_vector(match, 1.0)
    scale = (touching_distance / 2 + _GAP) / norm(apart_x, apart_y)
    middle_x, middle_y = (first.x + second.x) / 2, (first.y + second.y) / 2
    first.parted_x += middle_x + scale * apart_x
    first.parted_y += middle_y + scale * apart_y
    first.overlaps += 1
    second.parted_x += middle_x - scale * apart_x
    second.parted_y += middle_y - scale * apart_y
    second.overlaps += 1


@inlined
def _part(body: Record) -> None:
    if body.overlaps:
        body.x, body.y = body.parted_x / body.overlaps, body.parted_y / body.overlaps
        body.parted_x = body.parted_y = 0.0
        body.overlaps = 0


@inlined
def _find_overlaps(match: Record, players: np.ndarray) -> bool:
    found = False
    for index in range(len(players)):
        player = players[index]
        if squared_distance(match, player) < (rules.BALL_RADIUS + rules.PLAYER_RADIUS) ** 2:
            _propose_parting(match, match, player, rules.BALL_RADIUS + rules.PLAYER_RADIUS)
            player.hit_ball = found = True
        for other_index in range(index):
            other = players[other_index]
            if squared_distance(player, other) < (2 * rules.PLAYER_RADIUS) ** 2:
                _propose_parting(match, player, other, 2 * rules.PLAYER_RADIUS)
                player.hit_player = other.hit_player = found = True
    return found


@inlined
def resolve_collisions(match: Record, players: np.ndarray) -> None:
    rounds = 0
    while rounds < _COLLISION_ROUNDS and _find_overlaps(match, players):
        rounds += 1
        _part(match)
        for player in players:
            _part(player)
    if rounds == 0:
        return
    ball_was_hit = False
    for player in players:
        ball_was_hit |= player.hit_ball
        if player.hit_ball or player.hit_player:
            player.vx *= rules.REBOUND
            player.vy *= rules.REBOUND
    if ball_was_hit:
        match.vx *= rules.REBOUND
        match.vy *= rules.REBOUND

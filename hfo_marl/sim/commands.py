"""What a player's command does, with the corrections that upstream's client makes before it sends one."""

import math

import numpy as np

from hfo_marl.game import actions, frames, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.angles import angle_of, nearest_integer, unit_vector, wrapped
from hfo_marl.sim.history import remember_command
from hfo_marl.sim.lanes import clip, maximum, minimum, where
from hfo_marl.sim.motion import face, norm, squared_distance
from hfo_marl.sim.randomness import noise_vector, uniform
from hfo_marl.sim.state import Record

# By dash direction, in eighths of a circle from straight ahead.
DASH_RATES = np.array([1.0, 0.7, 0.4, 0.5, 0.6, 0.5, 0.4, 0.7])
DASH_COS = np.cos(np.arange(8) * np.pi / 4).round(15)
DASH_SIN = np.sin(np.arange(8) * np.pi / 4).round(15)


@inlined
def along_body(player: Record, x: float, y: float) -> tuple[float, float]:
    """A vector's parts ahead of a player and to its side."""
    cos, sin = player.facing_x, player.facing_y
    return x * cos + y * sin, y * cos - x * sin


@inlined
def seen_from(player: Record, x: float, y: float) -> tuple[float, float]:
    """A point's place ahead of a player and to its side."""
    return along_body(player, x - player.x, y - player.y)


@inlined
def bearing(player: Record, x: float, y: float) -> float:
    ahead, aside = seen_from(player, x, y)
    return angle_of(ahead, aside)


@inlined
def _dash(player: Record, power: float, direction: float) -> None:
    eighth = nearest_integer(direction * (1 / 45)) & 7
    cost_per_power, power_per_cost = (-2.0, -0.5) if power < 0 else (1.0, 1.0)
    power = minimum(clip(power, -rules.MAX_POWER, rules.MAX_POWER) * cost_per_power, player.stamina) * power_per_cost
    rate = rules.DASH_RATE * player.effort * DASH_RATES[eighth]
    push_x = player.facing_x * DASH_COS[eighth] - player.facing_y * DASH_SIN[eighth]
    push_y = player.facing_y * DASH_COS[eighth] + player.facing_x * DASH_SIN[eighth]
    push = power * rate
    if (player.vx + push * push_x) ** 2 + (player.vy + push * push_y) ** 2 > rules.PLAYER_MAX_SPEED**2:
        along, across = player.vx * push_x + player.vy * push_y, player.vx * push_y - player.vy * push_x
        push = math.copysign(math.sqrt(maximum(0.0, rules.PLAYER_MAX_SPEED**2 - across**2)), push) - along
        power = clip(push / rate, -rules.MAX_POWER, rules.MAX_POWER)
    player.stamina = maximum(0.0, player.stamina - abs(power * cost_per_power))
    player.ax, player.ay = push * push_x, push * push_y


@inlined
def _turn(match: Record, player: Record, angle: float) -> None:
    widest = 180.0 / (1.0 + rules.TURN_INERTIA * norm(player.vx, player.vy))
    noise = match.noise * uniform(match, -rules.PLAYER_NOISE, rules.PLAYER_NOISE)
    face(player, player.body + clip(wrapped(angle), -widest, widest) * (1.0 + noise))


@inlined
def _awkwardness(match: Record, player: Record) -> float:
    """How much of a kick's power the ball's place takes away, from 0 to 1/2."""
    gap = math.sqrt(squared_distance(match, player)) - rules.PLAYER_RADIUS - rules.BALL_RADIUS
    return (abs(bearing(player, match.x, match.y)) / 180.0 + gap / rules.KICKABLE_MARGIN) / 4


@inlined
def kick_rate(match: Record, player: Record) -> float:
    """The ball's acceleration per unit of power."""
    return rules.KICK_RATE * (1.0 - _awkwardness(match, player))


@inlined
def kick_for(match: Record, player: Record, vx: float, vy: float) -> tuple[int, float, float]:
    """The kick that comes nearest to giving the ball a velocity."""
    push_x, push_y = vx - match.vx, vy - match.vy
    return actions.KICK_COMMAND, norm(push_x, push_y) / kick_rate(match, player), angle_of(push_x, push_y) - player.body


@inlined
def _strike(match: Record, acceleration: float, degrees: float, noise: float, awkwardness: float) -> None:
    speed_share = norm(match.vx, match.vy) / (2 * rules.BALL_MAX_SPEED * rules.BALL_DECAY)
    noise_x, noise_y = noise_vector(match, match.noise * noise * (1.0 + awkwardness + speed_share))
    cos, sin = unit_vector(degrees)
    match.ax += acceleration * cos + noise_x
    match.ay += acceleration * sin + noise_y


@subroutine
def _kick(match: Record, player: Record, power: float, direction: float) -> None:
    power, player.contact = clip(power, 0.0, rules.MAX_POWER), frames.KICKED
    awkwardness = _awkwardness(match, player)
    acceleration = power * rules.KICK_RATE * (1.0 - awkwardness)
    _strike(match, acceleration, player.body + direction, rules.KICK_NOISE * power / rules.MAX_POWER, awkwardness)


@inlined
def _tackle_squares(match: Record, player: Record) -> tuple[float, float]:
    """The squares of the ball's place ahead and aside, as shares of the tackle's area. A ball behind is outside."""
    ahead, aside = seen_from(player, match.x, match.y)
    along, across = ahead * (1 / rules.TACKLE_LENGTH), aside * (1 / rules.TACKLE_HALF_WIDTH)
    return where(ahead > 0, along * along, 1.0), across * across


@inlined
def tackle_chance(match: Record, player: Record) -> float:
    along, across = _tackle_squares(match, player)
    return maximum(0.0, 1.0 - along * along * along - across * across * across)


@inlined
def foul_chance(match: Record, player: Record) -> float:
    along, across = _tackle_squares(match, player)
    return maximum(0.0, 1.0 - along * along * along * along * along - across * across * across * across * across)


@inlined
def tackle_push(match: Record, player: Record, direction: float) -> float:
    """The ball's acceleration by a tackle that works."""
    acceleration = rules.MAX_POWER * rules.KICK_RATE * (1.0 - abs(direction) / 180.0)
    return acceleration * (1.0 - abs(bearing(player, match.x, match.y)) / 360.0)


@subroutine
def _tackle(match: Record, players: np.ndarray, player: Record, direction: float, may_foul: bool) -> None:
    """A foul takes an opponent who can kick the ball. It works more often, and then does not freeze the player.

    HFO's referee allows it, but upstream's client has none for agents, other than within MOVE.
    """
    fouls = False
    for other in players:
        fouls |= may_foul and other.side != player.side and squared_distance(match, other) <= rules.REACH**2
    chance = foul_chance(match, player) if fouls else tackle_chance(match, player)
    works = uniform(match, 0.0, 1.0) < chance
    player.frozen = 0 if fouls and works else rules.TACKLE_FREEZE_CYCLES + 1  # this cycle's end takes one off
    if works:
        direction, player.contact = wrapped(direction), frames.TACKLED
        _strike(match, tackle_push(match, player, direction), player.body + direction, 2 * rules.KICK_NOISE, chance / 2)


@inlined
def is_keeper(player: Record) -> bool:
    return player.side == rules.DEFENSE and player.shirt == rules.KEEPER_SHIRT


@inlined
def can_catch(match: Record, player: Record) -> bool:
    """Whether the keeper can catch. It aims the catch area's diagonal at the ball, so that area acts as a circle."""
    in_reach = squared_distance(match, player) <= rules.CATCH_LENGTH**2 + rules.CATCH_HALF_WIDTH**2
    return in_reach and player.catch_ban == 0


@subroutine
def _catch(match: Record, player: Record) -> None:
    if can_catch(match, player):
        face(player, player.body + bearing(player, match.x, match.y))
        held_at = rules.PLAYER_RADIUS + rules.BALL_RADIUS
        player.x, player.y = match.x - held_at * player.facing_x, match.y - held_at * player.facing_y
        player.vx = player.vy = 0.0
        player.contact = frames.CAUGHT
        # Upstream does not hold the ball. The keeper just touches it, so rounding decides whether the two collide.
        if match.noise * uniform(match, -1.0, 1.0) > 0:
            match.vx *= rules.REBOUND
            match.vy *= rules.REBOUND
    player.catch_ban = rules.CATCH_BAN_CYCLES


@inlined
def apply_command(match: Record, players: np.ndarray, index: int, command: np.ndarray) -> None:
    player = players[index]
    number, first, second = np.int64(command[0]), np.float64(command[1]), np.float64(command[2])
    player.accepted = number != actions.NOOP_COMMAND and player.frozen == 0
    gave_up, player.gave_up = player.gave_up, 0
    player.contact = frames.NO_CONTACT
    remember_command(player, where(player.accepted, number, actions.NOOP_COMMAND), first, second)
    if not player.accepted:
        return
    if number == actions.DASH_COMMAND:
        _dash(player, first, second)
    elif number == actions.TURN_COMMAND:
        _turn(match, player, first)
    elif number == actions.KICK_COMMAND:
        player.accepted = player.kickable
        if player.kickable:
            _kick(match, player, first, second)
    elif number == actions.TACKLE_COMMAND:
        _tackle(match, players, player, first, bool(second > 0))
    elif number == actions.CATCH_COMMAND:
        player.accepted = is_keeper(player)
        if player.accepted:
            _catch(match, player)
    player.accepted &= not gave_up


@inlined
def recover(player: Record) -> None:
    if player.stamina <= rules.TIRED_STAMINA:
        player.recovery = maximum(0.5, player.recovery - 0.002)
        player.effort = maximum(0.6, player.effort - 0.005)
    elif player.stamina >= rules.RESTED_STAMINA:
        player.effort = minimum(1.0, player.effort + 0.01)
    gain = minimum(minimum(rules.STAMINA_GAIN * player.recovery, rules.MAX_STAMINA - player.stamina), player.reserve)
    player.stamina += gain
    player.reserve -= gain
    count_down(player)


@inlined
def count_down(player: Record) -> None:
    player.frozen = maximum(0, player.frozen - 1)
    player.catch_ban = maximum(0, player.catch_ban - 1)

"""The referee: how an episode starts, and when it is over."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.commands import count_down
from hfo_marl.sim.history import forget
from hfo_marl.sim.lanes import clip
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.randomness import draw_cast, uniform
from hfo_marl.sim.state import STYLE_SIZE, Record

_GOAL_LINE = rules.PITCH_LENGTH + rules.BALL_RADIUS
_GOAL_MOUTH = rules.GOAL_HALF_WIDTH + rules.POST_RADIUS
_START_CELLS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1), (0, 2), (0, -2), (2, 2), (2, -2), (-2, 2), (-2, -2)])
_CELL_COUNT = float(len(_START_CELLS))
_CELL_SIZE = 10.5
_START_HALF_WIDTH = 27.2
_DEFENDERS_MIN_X = 42.0


@inlined
def _scored(match: Record, from_x: float, from_y: float) -> bool:
    if not from_x <= _GOAL_LINE < match.x or (from_x > rules.PITCH_LENGTH and abs(from_y) > _GOAL_MOUTH):
        return False
    return abs(from_y + (match.y - from_y) * (_GOAL_LINE - from_x) / (match.x - from_x)) <= _GOAL_MOUTH


@inlined
def note_possession(match: Record, players: np.ndarray) -> None:
    """Of several players near the ball, the lowest-numbered defender has it, or else the highest-numbered attacker."""
    side, shirt = rules.NOBODY, 0
    for player in players:
        if squared_distance(match, player) >= rules.REACH**2:
            continue
        if player.side == rules.DEFENSE:
            if side != rules.DEFENSE or player.shirt < shirt:
                side, shirt = player.side, player.shirt
        elif side != rules.DEFENSE and player.shirt > shirt:
            side, shirt = player.side, player.shirt
    if side == rules.NOBODY:
        match.untouched += 1
    else:
        match.untouched = 0
        match.holder_side, match.holder_shirt = side, shirt
        match.defense_touches = match.defense_touches + 1 if side == rules.DEFENSE else 0


@inlined
def judge(settings: Record, match: Record, players: np.ndarray, from_x: float, from_y: float) -> int:
    """Returns the status after a cycle in which the ball came from (from_x, from_y)."""
    match.age += 1
    if _scored(match, from_x, from_y):
        return rules.GOAL
    if not (0 <= from_x <= rules.PITCH_LENGTH and abs(from_y) <= rules.PITCH_HALF_WIDTH):
        return rules.OUT_OF_BOUNDS
    if match.defense_touches >= 2:
        return rules.CAPTURED_BY_DEFENSE
    if 0 < settings.untouched_time < match.untouched or 0 < settings.frames_per_trial < match.age:
        return rules.OUT_OF_TIME
    note_possession(match, players)
    if match.holder_side == rules.DEFENSE and match.holder_shirt == rules.KEEPER_SHIRT:
        return rules.CAPTURED_BY_DEFENSE
    return rules.IN_GAME


@inlined
def clear_episode(match: Record, players: np.ndarray) -> None:
    """Forgets the last episode, but for where things are, where the players face, who is frozen, and their shots."""
    match.vx = match.vy = 0.0
    match.age = match.untouched = match.defense_touches = 0
    match.status, match.holder_side, match.holder_shirt = rules.IN_GAME, rules.NOBODY, -1
    for trait in range(STYLE_SIZE):
        match.style[trait] = uniform(match, -1.0, 1.0)
    draw_cast(match)
    for player in players:
        forget(match, player)
        player.vx = player.vy = 0.0
        player.stamina, player.reserve = rules.MAX_STAMINA, rules.STAMINA_RESERVE
        player.effort = player.recovery = 1.0
        player.dribbling_until = player.resting = 0
        player.touch_x = player.touch_y = 0.0
        player.hit_ball = player.hit_player = player.hit_post = player.accepted = player.kickable = False


@subroutine
def line_up(settings: Record, match: Record, players: np.ndarray) -> None:
    for player in players:
        count_down(player)  # upstream lines up a cycle after the episode's end
    clear_episode(match, players)
    match.x = rules.PITCH_LENGTH * uniform(match, settings.ball_x_min, settings.ball_x_max)
    match.y = rules.PITCH_HALF_WIDTH * uniform(match, settings.ball_y_min, settings.ball_y_max)
    on_ball = settings.offense_on_ball - 1
    if on_ball >= settings.attackers:
        on_ball = np.int64(uniform(match, 0.0, np.float64(settings.attackers)))

    taken_cells = np.int64(0)
    for player in players:
        if player.side == rules.DEFENSE:
            continue
        lower_shirts = 0
        for other in players:
            lower_shirts += other.side == rules.OFFENSE and other.shirt < player.shirt
        if lower_shirts == on_ball:
            player.x, player.y = match.x - 0.1, match.y
            continue
        cell = np.int64(uniform(match, 0.0, _CELL_COUNT))
        while taken_cells >> cell & 1:
            cell = np.int64(uniform(match, 0.0, _CELL_COUNT))
        taken_cells |= 1 << cell
        x = match.x + _CELL_SIZE * (_START_CELLS[cell, 0] + uniform(match, 0.0, 1.0))
        y = match.y + _CELL_SIZE * (_START_CELLS[cell, 1] + uniform(match, 0.0, 1.0))
        player.x = clip(x, -0.1, rules.PITCH_LENGTH)
        player.y = clip(y, -_START_HALF_WIDTH, _START_HALF_WIDTH)

    for player in players:
        if player.side == rules.OFFENSE:
            continue
        if player.shirt == rules.KEEPER_SHIRT:
            player.x, player.y = rules.PITCH_LENGTH, 0.0
        else:
            player.x = uniform(match, _DEFENDERS_MIN_X, rules.PITCH_LENGTH)
            player.y = uniform(match, -_START_HALF_WIDTH, _START_HALF_WIDTH)

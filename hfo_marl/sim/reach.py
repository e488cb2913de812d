"""When a player can get to the ball, and when upstream's client calls it kickable."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.commands import along_body, is_keeper, seen_from
from hfo_marl.sim.lanes import bits, fma, full_like, maximum, where
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.state import Record

HORIZON = 24  # cycles; beyond it nobody's chances matter
_LOST_AFTER_CYCLES = 10
# How far the ball and a player coast in 0, 1, 2, ... cycles, per unit of speed.
ROLLED, DRIFTED = (
    np.cumsum([0.0, *np.cumprod([1.0] + [decay] * (HORIZON - 1))]) for decay in (rules.BALL_DECAY, rules.PLAYER_DECAY)
)


@inlined
def reach_of(player: Record) -> float:
    return rules.CATCH_LENGTH if is_keeper(player) else rules.SAFE_REACH - 0.1


@subroutine
def interception(ball: tuple, player: Record, reach: float, horizon: int) -> tuple:
    """Estimates in how many cycles, and where, a player can have a rolling ball (x, y, vx, vy) within reach.

    It takes one match's numbers and record, or a group's Lanes and Records. `horizon` is at most HORIZON.
    """
    ball_x, ball_y, ball_vx, ball_vy = ball
    # The ball's place and velocity, and the player's velocity, in the player's frame.
    start_ahead, start_aside = seen_from(player, ball_x, ball_y)
    roll_ahead, roll_aside = along_body(player, ball_vx, ball_vy)
    drift_ahead, drift_aside = along_body(player, player.vx, player.vy)
    top_speed = player.effort * (rules.MAX_POWER * rules.DASH_RATE / (1.0 - rules.PLAYER_DECAY))
    frozen = player.frozen
    needed, rolled = full_like(ball_x, horizon + 1), full_like(ball_x, ROLLED[horizon])
    for cycles in range(1, horizon + 1):
        ahead = fma(ROLLED[cycles], roll_ahead, fma(-DRIFTED[cycles], drift_ahead, start_ahead))
        aside = fma(ROLLED[cycles], roll_aside, fma(-DRIFTED[cycles], drift_aside, start_aside))
        faces_it = (ahead > 0) & (abs(aside) < maximum(reach, 0.25 * ahead))
        dashes = cycles - 1 - frozen + where(faces_it, 1, 0)
        # From rest a run falls short of top speed by 0.4 cycles after one dash, and by 2/3 of a cycle in the end.
        covered = fma(top_speed, maximum(0.0, maximum(0.6 * dashes, dashes - 0.62)), reach)
        arrives = (fma(ahead, ahead, aside * aside) <= covered * covered) & (needed > cycles)
        needed, rolled = where(arrives, cycles, needed), where(arrives, ROLLED[cycles], rolled)
        if not bits(needed > horizon):
            break
    return needed, ball_x + rolled * ball_vx, ball_y + rolled * ball_vy


@inlined
def judge_kickable(match: Record, player: Record) -> None:
    """Upstream's client wants the ball well within reach, unless it would otherwise be lost."""
    gap = squared_distance(match, player)
    player.kickable = gap <= rules.SAFE_REACH**2
    if not player.kickable and gap < (rules.REACH - 0.001) ** 2:
        ball = (match.x, match.y, match.vx, match.vy)
        cycles, x, y = interception(ball, player, rules.SAFE_REACH - 0.1, _LOST_AFTER_CYCLES)
        player.kickable = cycles >= _LOST_AFTER_CYCLES or abs(x) > rules.PITCH_LENGTH or abs(y) > rules.PITCH_HALF_WIDTH

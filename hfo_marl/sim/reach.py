"""When a player can get to the ball, and when upstream's client calls it kickable."""

from hfo_marl.game import rules
from hfo_marl.jit import inlined, kernel
from hfo_marl.sim.commands import seen_from
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.state import Record

_LOST_AFTER_CYCLES = 10


@kernel
def interception(ball: tuple, player: Record, reach: float, horizon: int) -> tuple[int, float, float]:
    """Estimates in how many cycles, and where, a player can have a rolling ball (x, y, vx, vy) within reach."""
    ball_x, ball_y, ball_vx, ball_vy = ball
    drift = 0.0
    top_speed = rules.MAX_POWER * rules.DASH_RATE * player.effort / (1.0 - rules.PLAYER_DECAY)
    for cycles in range(1, horizon + 1):
        ball_x, ball_y = ball_x + ball_vx, ball_y + ball_vy
        ball_vx, ball_vy = ball_vx * rules.BALL_DECAY, ball_vy * rules.BALL_DECAY
        drift = 1.0 + drift * rules.PLAYER_DECAY
        ahead, aside = seen_from(player, ball_x - drift * player.vx, ball_y - drift * player.vy)
        dashes = cycles - player.frozen - (0 if ahead > 0 and abs(aside) < max(reach, 0.25 * ahead) else 1)
        # From rest a run falls short of top speed by 0.4 cycles after one dash, and by 2/3 of a cycle in the end.
        run = top_speed * max(0.0, dashes - (0.4 if dashes == 1 else 0.62))
        if ahead * ahead + aside * aside <= (reach + run) ** 2:
            return cycles, ball_x, ball_y
    return horizon + 1, ball_x, ball_y


@inlined
def judge_kickable(match: Record, player: Record) -> None:
    """Upstream's client wants the ball well within reach, unless it would otherwise be lost."""
    gap = squared_distance(match, player)
    player.kickable = gap <= rules.SAFE_REACH**2
    if not player.kickable and gap < (rules.REACH - 0.001) ** 2:
        ball = (match.x, match.y, match.vx, match.vy)
        cycles, x, y = interception(ball, player, rules.SAFE_REACH - 0.1, _LOST_AFTER_CYCLES)
        player.kickable = cycles >= _LOST_AFTER_CYCLES or abs(x) > rules.PITCH_LENGTH or abs(y) > rules.PITCH_HALF_WIDTH

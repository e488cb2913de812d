"""What a match remembers of its last few cycles, for the scripted players' models. Fitting replays logs through it.

A *trace* is a mean in which each cycle counts for less than the next.
"""

from hfo_marl.game import actions
from hfo_marl.game.frames import NO_CONTACT
from hfo_marl.jit import inlined
from hfo_marl.sim.state import Record

SMALLEST_TURN = 4.0  # degrees; teams send a smaller one, or a dash without power, when they mean to stay
SMALLEST_DASH = 1.0
_KEPT_OF_COMMANDS = 0.45  # under a half, so that a trace is at least 1 only if the last command was of its kind
_KEPT_OF_THE_BALL = 0.8


@inlined
def forget(match: Record, player: Record) -> None:
    match.vx_trace = match.vy_trace = player.dash_trace = player.turn_trace = 0.0
    player.contact = NO_CONTACT
    player.command[0], player.command[1], player.command[2] = actions.NOOP_COMMAND, 0.0, 0.0


@inlined
def remember_command(player: Record, number: int, first: float, second: float) -> None:
    dashes = number == actions.DASH_COMMAND and abs(first) > SMALLEST_DASH
    turns = number == actions.TURN_COMMAND and abs(first) > SMALLEST_TURN
    player.command[0], player.command[1], player.command[2] = number, first, second
    player.dash_trace = _KEPT_OF_COMMANDS * player.dash_trace + dashes
    player.turn_trace = _KEPT_OF_COMMANDS * player.turn_trace + turns


@inlined
def remember_ball(match: Record) -> None:
    """Is called before the cycle's kicks, so that a kick shows as a difference from the trace."""
    match.vx_trace += (1 - _KEPT_OF_THE_BALL) * (match.vx - match.vx_trace)
    match.vy_trace += (1 - _KEPT_OF_THE_BALL) * (match.vy - match.vy_trace)

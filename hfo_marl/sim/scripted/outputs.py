"""From a scripted player's network's outputs to a command."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined
from hfo_marl.sim.angles import wrapped
from hfo_marl.sim.commands import bearing, is_keeper
from hfo_marl.sim.lanes import maximum, where
from hfo_marl.sim.randomness import uniform
from hfo_marl.sim.scripted import model
from hfo_marl.sim.state import HASTE, TACKLING, WAVERING, Record

_SMALLEST_TURN = 5.0  # half the compass's step: a smaller one would be asked for again and again


@inlined
def _highest(scores: np.ndarray, start: int, count: int) -> int:
    best, best_score = 0, scores[start]
    for index in range(1, count):
        score = scores[start + index]
        best, best_score = where(score > best_score, index, best), maximum(best_score, score)
    return best


@inlined
def aim_of(match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray) -> float:
    """Where the outputs aim, in degrees from the body."""
    aim = _highest(outputs, model.AIMS, model.AIM_COUNT)
    if aim == model.AT_MEETING:
        return bearing(player, np.float64(meeting[0]), np.float64(meeting[1]))
    if aim == model.AT_BALL:
        return bearing(player, match.x, match.y)
    return wrapped(aim * (360.0 / model.COMPASS_POINTS) - player.body)


@inlined
def role_of(player: Record) -> int:
    return model.ATTACKER if player.side == rules.OFFENSE else model.KEEPER if is_keeper(player) else model.DEFENDER


@inlined
def off_the_ball(
    match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray
) -> tuple[int, float, float]:
    outputs[model.TACKLE] += match.noise * match.style[TACKLING]
    outputs[model.DASH] += match.noise * 0.5 * match.style[HASTE]
    for choice in range(model.CHOICES):
        outputs[choice] += match.noise * (0.5 + 0.5 * match.style[WAVERING]) * uniform(match, -1.0, 1.0)
    choice = _highest(outputs, 0, model.CHOICES)
    if choice == model.TACKLE:
        return actions.TACKLE_COMMAND, aim_of(match, player, meeting, outputs), 0.0
    if choice == model.TURN:
        angle = aim_of(match, player, meeting, outputs)
        if abs(angle) > _SMALLEST_TURN:
            return actions.TURN_COMMAND, angle, 0.0
    if choice == model.STAY or outputs[model.STAY] > outputs[model.DASH]:
        return actions.NOOP_COMMAND, 0.0, 0.0
    way, power = (
        _highest(outputs, model.DASH_WAYS, model.BACKWARDS + 1),
        rules.MAX_POWER * maximum(0.0, outputs[model.DASH_POWER]),
    )
    return (actions.DASH_COMMAND, -power, 0.0) if way == model.BACKWARDS else (actions.DASH_COMMAND, power, 45.0 * way)

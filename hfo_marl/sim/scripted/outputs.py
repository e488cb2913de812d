"""From a scripted player's network's outputs to a command."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined
from hfo_marl.sim.angles import unit_vector, wrapped
from hfo_marl.sim.commands import bearing, kick_for
from hfo_marl.sim.history import SMALLEST_TURN
from hfo_marl.sim.lanes import maximum, where
from hfo_marl.sim.scripted import model
from hfo_marl.sim.scripted.model import COMPASS_POINTS
from hfo_marl.sim.state import Record


@inlined
def _highest(scores: np.ndarray, start: int, count: int) -> int:
    best, best_score = 0, scores[start]
    for index in range(1, count):
        score = scores[start + index]
        best, best_score = where(score > best_score, index, best), maximum(best_score, score)
    return best


@inlined
def _heading(scores: np.ndarray, start: int) -> float:
    """Degrees on the pitch: the top of a parabola through the scores of the best compass point and its neighbours."""
    best = _highest(scores, start, COMPASS_POINTS)
    left = scores[start + best] - scores[start + (best + COMPASS_POINTS - 1) % COMPASS_POINTS]
    right = scores[start + best] - scores[start + (best + 1) % COMPASS_POINTS]
    return (best + 0.5 * (left - right) / (left + right + 1e-9)) * (360.0 / COMPASS_POINTS)


@inlined
def _turn(match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray) -> float:
    aim = _highest(outputs, model.TURN_AIMS, model.TURN_AIM_COUNT)
    if aim == model.AT_MEETING:
        return bearing(player, np.float64(meeting[0]), np.float64(meeting[1]))
    if aim == model.AT_BALL:
        return bearing(player, match.x, match.y)
    return wrapped(_heading(outputs, model.TURN_AIMS) - player.body)


@inlined
def command_of(
    match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray, may_tackle: bool, may_kick: bool
) -> tuple[int, float, float]:
    """That of the choice with the highest score. `meeting` is where the player can first have the ball."""
    outputs[model.TACKLE] += 0.0 if may_tackle else -np.inf
    outputs[model.KICK] += 0.0 if may_kick else -np.inf
    choice = _highest(outputs, 0, model.CHOICES)
    if choice == model.KICK:
        cos, sin = unit_vector(_heading(outputs, model.KICK_AIMS))
        return kick_for(match, player, outputs[model.KICK_SPEED] * cos, outputs[model.KICK_SPEED] * sin)
    if choice == model.TACKLE:
        direction = wrapped(_heading(outputs, model.TACKLE_AIMS) - player.body)
        return actions.TACKLE_COMMAND, direction, 1.0 if outputs[model.FOUL] > 0 else 0.0
    if choice == model.TURN:
        angle = _turn(match, player, meeting, outputs)
        if abs(angle) > SMALLEST_TURN:  # a smaller one would be asked for again and again
            return actions.TURN_COMMAND, angle, 0.0
    if choice == model.STAY or (choice == model.TURN and outputs[model.STAY] > outputs[model.DASH]):
        return actions.NOOP_COMMAND, 0.0, 0.0
    way = _highest(outputs, model.DASH_WAYS, model.BACKWARDS + 1)
    power = rules.MAX_POWER * maximum(0.0, outputs[model.DASH_POWER])
    return (actions.DASH_COMMAND, -power, 0.0) if way == model.BACKWARDS else (actions.DASH_COMMAND, power, 45.0 * way)

"""A scripted player's command: rules for catching and for an attacker's kick, the fitted model for the rest."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined
from hfo_marl.sim.angles import unit_vector, wrapped
from hfo_marl.sim.chance import uniform
from hfo_marl.sim.commands import bearing
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.lanes import maximum, where
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.scripted.model import WIDTH
from hfo_marl.sim.scripted.on_ball import choose_kick, kick_for
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record

_CATCH_DISTANCE = 1.25
_SMALLEST_TURN = 5.0  # half the compass's step: a smaller one would be asked for again and again
# Which of a match's `style` draws shifts what; `situation` uses the first three.
_TACKLING, _HASTE, _WAVERING = range(3, 6)


@inlined
def _highest(scores: np.ndarray, start: int, count: int) -> int:
    best, best_score = 0, scores[start]
    for index in range(1, count):
        score = scores[start + index]
        best, best_score = where(score > best_score, index, best), maximum(best_score, score)
    return best


@inlined
def _aim(match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray) -> float:
    """Degrees from the body."""
    aim = _highest(outputs, model.AIMS, model.AIM_COUNT)
    if aim == model.AT_MEETING:
        return bearing(player, np.float64(meeting[0]), np.float64(meeting[1]))
    if aim == model.AT_BALL:
        return bearing(player, match.x, match.y)
    return wrapped(aim * (360.0 / model.COMPASS_POINTS) - player.body)


@inlined
def _catches(match: Record, player: Record) -> bool:
    in_box = rules.BOX_X + 1 < match.x <= rules.PITCH_LENGTH and abs(match.y) < rules.BOX_HALF_WIDTH - 1
    return situation.is_keeper(player) and in_box and squared_distance(match, player) < _CATCH_DISTANCE**2


@inlined
def _choose(
    match: Record, players: np.ndarray, index: int, meeting: tuple[float, float], outputs: np.ndarray
) -> tuple[int, float, float]:
    """`meeting` is where the player can first have the ball, and `outputs` are its network's."""
    player = players[index]
    if player.frozen:
        return actions.NOOP_COMMAND, 0.0, 0.0
    if _catches(match, player):
        return actions.CATCH_COMMAND, 0.0, 0.0
    if player.kickable:
        if player.side == rules.OFFENSE:
            vx, vy = choose_kick(match, players, index)
        else:
            cos, sin = unit_vector(player.body + _aim(match, player, meeting, outputs))
            vx, vy = outputs[model.KICK_SPEED] * cos, outputs[model.KICK_SPEED] * sin
        power, direction = kick_for(match, player, vx, vy)
        return actions.KICK_COMMAND, power, direction

    outputs[model.TACKLE] += match.noise * match.style[_TACKLING]
    outputs[model.DASH] += match.noise * 0.5 * match.style[_HASTE]
    for choice in range(model.CHOICES):
        outputs[choice] += match.noise * (0.5 + 0.5 * match.style[_WAVERING]) * uniform(match, -1.0, 1.0)
    choice = _highest(outputs, 0, model.CHOICES)
    if choice == model.TACKLE:
        return actions.TACKLE_COMMAND, _aim(match, player, meeting, outputs), 0.0
    if choice == model.TURN:
        angle = _aim(match, player, meeting, outputs)
        if abs(angle) > _SMALLEST_TURN:
            return actions.TURN_COMMAND, angle, 0.0
    if choice == model.STAY or outputs[model.STAY] > outputs[model.DASH]:
        return actions.NOOP_COMMAND, 0.0, 0.0
    way, power = (
        _highest(outputs, model.DASH_WAYS, model.BACKWARDS + 1),
        rules.MAX_POWER * maximum(0.0, outputs[model.DASH_POWER]),
    )
    return (actions.DASH_COMMAND, -power, 0.0) if way == model.BACKWARDS else (actions.DASH_COMMAND, power, 45.0 * way)


@inlined
def decide(
    matches: np.ndarray, players: np.ndarray, block: np.ndarray, first: int, weights: np.ndarray, commands: np.ndarray
) -> None:
    """Writes commands[player, match in the block] for the players from `first` on, all from the same state."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    values = stack_array((BLOCK, WIDTH), np.float32)
    situation.find_chances(matches, players, block, chances)
    for index in range(first, players.shape[1]):
        role = model.KEEPER if situation.is_keeper(players[0, index]) else model.DEFENDER
        role = model.ATTACKER if players[0, index].side == rules.OFFENSE else role
        situation.describe(matches, players, block, chances, index, values)
        model.run_network(weights[role], values, len(block))
        for row in range(len(block)):
            meeting = chances[index, situation.MEET_X, row], chances[index, situation.MEET_Y, row]
            command = _choose(matches[block[row]], players[block[row]], index, meeting, values[row])
            commands[index, row, 0], commands[index, row, 1], commands[index, row, 2] = command

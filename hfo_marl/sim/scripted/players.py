"""A scripted player's command: rules for catching and for an attacker's kick, the fitted model for the rest."""

import math

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, kernel, subroutine
from hfo_marl.sim.chance import uniform
from hfo_marl.sim.commands import bearing
from hfo_marl.sim.motion import squared_distance, wrapped
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.scripted.on_ball import choose_kick, kick_for
from hfo_marl.sim.state import Record

_CATCH_DISTANCE = 1.25
_SMALLEST_TURN = 5.0  # half the compass's step: a smaller one would be asked for again and again
# Which of a match's `style` draws shifts what; `situation` uses the first three.
_TACKLING, _HASTE, _WAVERING = range(3, 6)


@inlined
def _highest(scores: np.ndarray, start: int, count: int) -> int:
    best = 0
    for index in range(1, count):
        if scores[start + index] > scores[start + best]:
            best = index
    return best


@inlined
def _aim(match: Record, player: Record, chance: np.ndarray, outputs: np.ndarray) -> float:
    """Degrees from the body."""
    aim = _highest(outputs, model.AIMS, model.AIM_COUNT)
    if aim == model.AT_MEETING:
        return bearing(player, chance[situation.MEET_X], chance[situation.MEET_Y])
    if aim == model.AT_BALL:
        return bearing(player, match.x, match.y)
    return wrapped(aim * (360.0 / model.COMPASS_POINTS) - player.body)


@inlined
def _catches(match: Record, player: Record) -> bool:
    in_box = rules.BOX_X + 1 < match.x <= rules.PITCH_LENGTH and abs(match.y) < rules.BOX_HALF_WIDTH - 1
    return situation.is_keeper(player) and in_box and squared_distance(match, player) < _CATCH_DISTANCE**2


@inlined
def _choose(
    match: Record, players: np.ndarray, index: int, weights: np.ndarray, workspace: tuple
) -> tuple[int, float, float]:
    player, (chances, values, _, rows) = players[index], workspace
    if player.frozen:
        return actions.NOOP_COMMAND, 0.0, 0.0
    if _catches(match, player):
        return actions.CATCH_COMMAND, 0.0, 0.0
    if player.kickable and player.side == rules.OFFENSE:
        vx, vy = choose_kick(match, players, index)
        power, direction = kick_for(match, player, vx, vy)
        return actions.KICK_COMMAND, power, direction

    role = model.KEEPER if situation.is_keeper(player) else model.DEFENDER
    situation.describe(values[0], match, players, chances, index)
    model.run_network(weights[model.ATTACKER if player.side == rules.OFFENSE else role], values, rows)
    outputs = values[model.LAYERS]
    if player.kickable:
        heading, speed = (
            math.radians(player.body + _aim(match, player, chances[index], outputs)),
            outputs[model.KICK_SPEED],
        )
        power, direction = kick_for(match, player, speed * math.cos(heading), speed * math.sin(heading))
        return actions.KICK_COMMAND, power, direction

    outputs[model.TACKLE] += match.noise * match.style[_TACKLING]
    outputs[model.DASH] += match.noise * 0.5 * match.style[_HASTE]
    for choice in range(model.CHOICES):
        outputs[choice] += match.noise * (0.5 + 0.5 * match.style[_WAVERING]) * uniform(match, -1.0, 1.0)
    choice = _highest(outputs, 0, model.CHOICES)
    if choice == model.TACKLE:
        return actions.TACKLE_COMMAND, _aim(match, player, chances[index], outputs), 0.0
    if choice == model.TURN:
        angle = _aim(match, player, chances[index], outputs)
        if abs(angle) > _SMALLEST_TURN:
            return actions.TURN_COMMAND, angle, 0.0
    if choice == model.STAY or outputs[model.STAY] > outputs[model.DASH]:
        return actions.NOOP_COMMAND, 0.0, 0.0
    way, power = (
        _highest(outputs, model.DASH_WAYS, model.BACKWARDS + 1),
        rules.MAX_POWER * max(0.0, outputs[model.DASH_POWER]),
    )
    return (actions.DASH_COMMAND, -power, 0.0) if way == model.BACKWARDS else (actions.DASH_COMMAND, power, 45.0 * way)


@kernel
def new_workspace(players: int) -> tuple[np.ndarray, ...]:
    """Room for each player's chances, the network's layers, each player's command, and a layer's active rows."""
    values = np.empty((model.LAYERS + 1, model.WIDTH), dtype=np.float32)
    return np.empty((players, 3)), values, np.empty((players, 3)), np.empty(model.WIDTH, dtype=np.int64)


@subroutine
def decide(match: Record, players: np.ndarray, first: int, weights: np.ndarray, workspace: tuple) -> None:
    """Writes the commands of the players from `first` on, all from the same state."""
    chances, _, commands, _ = workspace
    situation.find_chances(match, players, chances)
    for index in range(first, len(players)):
        commands[index, 0], commands[index, 1], commands[index, 2] = _choose(match, players, index, weights, workspace)

"""TD3 with explicit formulas for its two gradients, for HFO and the compiled MLP. `agents/td3.py` is the explanation.

An update through autograd is some hundred small tensor operations, whose overhead is twice the arithmetic.
"""

from typing import Any

import numpy as np

from hfo_marl.agents.agent import Report
from hfo_marl.agents.inputs import KICKABLE, Encoder
from hfo_marl.agents.policy import SHORTEST_TURN, action_inputs
from hfo_marl.agents.td3 import LENGTH_WEIGHT, SCORE_TEMPERATURE, SCORE_WEIGHT, Td3
from hfo_marl.game.actions import KICK, TURN
from hfo_marl.jit import kernel
from hfo_marl.networks.compiled.passes import backward, forward, joined
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam


@kernel
def possible_kinds(inputs: np.ndarray, row: int, count: int) -> int:
    """How many of the first kinds `possible_mask` allows in a row."""
    return count if inputs[row, KICKABLE] > 0 else KICK


@kernel
def _critic_gradient(
    rows: np.ndarray, target: np.ndarray, importance: np.ndarray, critics: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, float, float, float, np.ndarray]:
    slopes, tape = forward(rows, critics, widths, 1)
    errors = np.empty(len(rows), dtype=np.float32)
    value_sum = target_sum = loss = 0.0
    for row in range(len(rows)):
        errors[row] = slopes[0, row, 0] - target[row]
        value_sum += slopes[0, row, 0]
        target_sum += target[row]
        for copy in range(len(critics)):
            error = slopes[copy, row, 0] - target[row]
            loss += importance[row] * error * error / slopes.size
            slopes[copy, row, 0] = 2 * importance[row] * error / slopes.size
    gradient = np.empty_like(critics)
    backward(slopes, rows, critics, widths, tape, gradient, np.empty((0, 0), dtype=np.float32))
    return gradient, value_sum / len(rows), target_sum / len(rows), loss, errors


@kernel
def _actor_gradient(
    inputs: np.ndarray,
    critic_inputs: np.ndarray,
    actor: np.ndarray,
    actor_widths: np.ndarray,
    critic: np.ndarray,
    critic_widths: np.ndarray,
    choices: int,
) -> np.ndarray:
    count, width = critic_inputs.shape
    outputs, actor_tape = forward(inputs, actor, actor_widths, 3 * choices)
    pairs = 0
    kinds, vectors = np.empty(choices * count, dtype=np.int64), np.empty((choices * count, 2), dtype=np.float32)
    repeated = np.empty((choices * count, width), dtype=np.float32)
    for row in range(count):
        for kind in range(possible_kinds(inputs, row, choices)):
            kinds[pairs] = kind
            vectors[pairs, 0], vectors[pairs, 1] = (
                outputs[0, row, choices + 2 * kind],
                outputs[0, row, choices + 2 * kind + 1],
            )
            for column in range(width):
                repeated[pairs, column] = critic_inputs[row, column]
            pairs += 1
    rows = joined(repeated[:pairs], action_inputs(kinds[:pairs], vectors[:pairs], choices))
    values, tape = forward(rows, critic, critic_widths, 1)
    uphill = np.zeros((pairs, 3 * choices), dtype=np.float32)
    backward(np.ones_like(values), rows, critic, critic_widths, tape, np.empty((0, 0), dtype=np.float32), uphill)

    slopes = np.zeros_like(outputs)
    wanted, given = np.empty(choices), np.empty(choices)
    pair = 0
    for row in range(count):
        possible = possible_kinds(inputs, row, choices)
        best_value, best_score = values[0, pair, 0], outputs[0, row, 0]
        for kind in range(possible):
            best_value, best_score = max(best_value, values[0, pair + kind, 0]), max(best_score, outputs[0, row, kind])
        wanted_sum = given_sum = 0.0
        for kind in range(possible):
            wanted[kind] = np.exp((values[0, pair + kind, 0] - best_value) / SCORE_TEMPERATURE)
            given[kind] = np.exp(outputs[0, row, kind] - best_score)
            wanted_sum, given_sum = wanted_sum + wanted[kind], given_sum + given[kind]
        for kind in range(possible):
            slopes[0, row, kind] = SCORE_WEIGHT * (given[kind] / given_sum - wanted[kind] / wanted_sum) / count
            place = choices + 2 * kind
            vector, slope = (
                complex(vectors[pair, 0], vectors[pair, 1]),
                -complex(uphill[pair, place], uphill[pair, place + 1]),
            )
            length, floor = np.sqrt(vector.real**2 + vector.imag**2), SHORTEST_TURN if kind == TURN else 1.0
            if length > floor:  # only the direction reaches the critic
                unit = vector * (1 / length)
                slope = unit * complex(2 * LENGTH_WEIGHT * (length - 1), (slope * unit.conjugate()).imag / length)
            else:
                slope *= 1 / floor
            slopes[0, row, place], slopes[0, row, place + 1] = slope.real / count, slope.imag / count
            pair += 1
    gradient = np.empty_like(actor)
    backward(slopes, inputs, actor, actor_widths, actor_tape, gradient, np.empty((0, 0), dtype=np.float32))
    return gradient


class CompiledTd3(Td3):
    """With any other game, network or optimizer it is `Td3`."""

    actor: Any
    critics: Any
    actor_optimizer: Any
    critic_optimizer: Any

    def train_critics(
        self, inputs: np.ndarray, taken: np.ndarray, target: np.ndarray, weights: np.ndarray, lr_scale: float
    ) -> Report:
        critics = self.critics
        if not _is_compiled(critics, self.critic_optimizer):
            return super().train_critics(inputs, taken, target, weights, lr_scale)
        gradient, *report = _critic_gradient(joined(inputs, taken), target, weights, critics.array, critics.widths)
        self.critic_optimizer.descend(gradient, lr_scale)
        return Report._make(report)

    def train_actor(self, inputs: np.ndarray, critic_inputs: np.ndarray, lr_scale: float) -> None:
        actor, critics = self.actor, self.critics
        compiled = _is_compiled(actor, self.actor_optimizer) and _is_compiled(critics, self.critic_optimizer)
        if not (compiled and isinstance(self.setup.encoder, Encoder)):
            return super().train_actor(inputs, critic_inputs, lr_scale)
        gradient = _actor_gradient(
            inputs, critic_inputs, actor.array, actor.widths, critics.array[:1], critics.widths, self.policy.kinds
        )
        return self.actor_optimizer.descend(gradient, lr_scale)


def _is_compiled(network: object, optimizer: object) -> bool:
    return isinstance(network, Mlp) and isinstance(optimizer, Adam) and network.runs_compiled

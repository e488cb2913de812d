"""TD3's small kernels. They are apart from its classes, so that a new option does not have them compiled again."""

import numpy as np

from hfo_marl.agents.acting.heads import SHORTEST_TURN
from hfo_marl.game.actions import KICK, TURN
from hfo_marl.game.compact_inputs import KICKABLE
from hfo_marl.jit import inlined, kernel, relaxed_kernel

SCORE_TEMPERATURE = 0.04  # a kind that is worse by this much is scored e times less likely
SCORE_WEIGHT = 0.1
LENGTH_WEIGHT = 0.02  # keeps vectors near their limits, beyond which the critic gives no gradient
_NOISE_CLIP = 2.5  # deviations


@relaxed_kernel
def jittered(vectors: np.ndarray, jitter: np.ndarray, noise: float) -> np.ndarray:
    for row in range(len(vectors)):
        for axis in range(vectors.shape[1]):
            vectors[row, axis] += noise * min(max(jitter[row, axis], -_NOISE_CLIP), _NOISE_CLIP)
    return vectors


@kernel
def critic_gradients(
    values: np.ndarray, target: np.ndarray, importance: np.ndarray
) -> tuple[float, float, float, np.ndarray]:
    """Replaces the values [copy, row, 1] by the loss's gradient, and returns what a `Report` holds."""
    errors = np.empty(len(target), dtype=np.float32)
    value_sum = target_sum = loss = 0.0
    for row in range(len(target)):
        errors[row] = values[0, row, 0] - target[row]
        value_sum += values[0, row, 0]
        target_sum += target[row]
        for copy in range(len(values)):
            error = values[copy, row, 0] - target[row]
            loss += importance[row] * error * error / values.size
            values[copy, row, 0] = 2 * importance[row] * error / values.size
    return value_sum / len(target), target_sum / len(target), loss, errors


@inlined
def _possible_kinds(inputs: np.ndarray, row: int, count: int) -> int:
    """How many of the first kinds `possible_mask` allows in a row."""
    return count if inputs[row, KICKABLE] > 0 else KICK


@kernel
def allowed_pairs(inputs: np.ndarray, outputs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a row and a kind that is allowed there: the row, the kind, and the actor's vector for it."""
    rows, kinds = np.empty(count * len(inputs), dtype=np.int64), np.empty(count * len(inputs), dtype=np.int64)
    vectors, pairs = np.empty((len(rows), 2), dtype=np.float32), 0
    for row in range(len(inputs)):
        for kind in range(_possible_kinds(inputs, row, count)):
            rows[pairs], kinds[pairs] = row, kind
            vectors[pairs, 0], vectors[pairs, 1] = outputs[row, count + 2 * kind], outputs[row, count + 2 * kind + 1]
            pairs += 1
    return rows[:pairs], kinds[:pairs], vectors[:pairs]


@kernel
def actor_gradients(
    inputs: np.ndarray, outputs: np.ndarray, values: np.ndarray, uphill: np.ndarray, out: np.ndarray
) -> None:
    """Writes the loss's gradient by the actor's outputs. For each of `allowed_pairs`, `values` has the critic's value
    and `uphill` its gradient by the action.
    """
    rows, count, pair = len(inputs), outputs.shape[1] // 3, 0
    wanted, given = np.empty(count), np.empty(count)
    for row in range(rows):
        possible = _possible_kinds(inputs, row, count)
        best_value, best_score = values[pair, 0], outputs[row, 0]
        for kind in range(possible):
            best_value, best_score = max(best_value, values[pair + kind, 0]), max(best_score, outputs[row, kind])
        wanted_sum = given_sum = 0.0
        for kind in range(possible):
            wanted[kind] = np.exp((values[pair + kind, 0] - best_value) / SCORE_TEMPERATURE)
            given[kind] = np.exp(outputs[row, kind] - best_score)
            wanted_sum, given_sum = wanted_sum + wanted[kind], given_sum + given[kind]
        for kind in range(possible):
            out[row, kind] = SCORE_WEIGHT * (given[kind] / given_sum - wanted[kind] / wanted_sum) / rows
            place = count + 2 * kind
            vector = complex(outputs[row, place], outputs[row, place + 1])
            slope = -complex(uphill[pair, place], uphill[pair, place + 1])
            length, floor = np.sqrt(vector.real**2 + vector.imag**2), SHORTEST_TURN if kind == TURN else 1.0
            if length > floor:  # only the direction reaches the critic
                unit = vector * (1 / length)
                slope = unit * complex(2 * LENGTH_WEIGHT * (length - 1), (slope * unit.conjugate()).imag / length)
            else:
                slope *= 1 / floor
            out[row, place], out[row, place + 1] = slope.real / rows, slope.imag / rows
            pair += 1

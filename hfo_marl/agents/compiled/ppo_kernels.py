"""Kernels for PPO's policy: a softmax over the kinds, and a Gaussian around each kind's vector.

`agents/rollout_ppo.py` has the same in PyTorch. A row of `outputs` is the actor's, and one of `spreads` has each
kind's log deviation before FIRST_LOG_STD is added.
"""

import math

import numpy as np

from hfo_marl.jit import relaxed_inlined, relaxed_kernel

FIRST_LOG_STD, LOG_STDS = -0.7, (-3.0, 0.5)
MOST_LOG_RATIO = 3.0
# The columns of a step's choices. The vector is followed by a 1 or a 0 for each kind: whether it was allowed.
KIND, LOG_PROBABILITY, VECTOR = range(3)
# What `clipped_objective` adds up.
CRITIC_LOSS, KL, CLIPPED, ENTROPY = range(4)


@relaxed_inlined
def _softmax(outputs: np.ndarray, choices: np.ndarray, row: int, probabilities: np.ndarray) -> np.float32:
    """Writes each kind's probability, and returns what turns an allowed kind's score into its log."""
    count = len(probabilities)
    first, best = choices.shape[1] - count, np.float32(-np.inf)
    for kind in range(count):
        if choices[row, first + kind]:
            best = max(best, outputs[row, kind])
    total = np.float32(0)
    for kind in range(count):
        probabilities[kind] = math.exp(outputs[row, kind] - best) if choices[row, first + kind] else 0
        total += probabilities[kind]
    for kind in range(count):
        probabilities[kind] /= total
    return best + math.log(total)


@relaxed_kernel
def sample(
    outputs: np.ndarray, spreads: np.ndarray, masks: np.ndarray, draws: np.ndarray, noise: np.ndarray, out: np.ndarray
) -> None:
    """Writes each row's choices. A row that allows no kind is an inactive seat's, and gets any."""
    count, width = masks.shape[1], noise.shape[1]
    probabilities = np.empty(count, dtype=np.float32)
    for row in range(len(out)):
        any_allowed = False
        for kind in range(count):
            any_allowed |= masks[row, kind]
        for kind in range(count):
            out[row, VECTOR + width + kind] = masks[row, kind] or not any_allowed
        normalizer, left, chosen = _softmax(outputs, out, row, probabilities), draws[row, 0], 0
        for kind in range(count):
            if probabilities[kind] > 0 and left >= 0:
                chosen = kind
            left -= probabilities[kind]
        log_std = np.float32(min(max(spreads[row, chosen] + FIRST_LOG_STD, LOG_STDS[0]), LOG_STDS[1]))
        log_probability, std = outputs[row, chosen] - normalizer - width * log_std, math.exp(log_std)
        for axis in range(width):
            out[row, VECTOR + axis] = outputs[row, count + width * chosen + axis] + std * noise[row, axis]
            log_probability -= noise[row, axis] * noise[row, axis] / 2
        out[row, KIND], out[row, LOG_PROBABILITY] = chosen, log_probability


@relaxed_kernel
def clipped_objective(
    outputs: np.ndarray,
    spreads: np.ndarray,
    choices: np.ndarray,
    advantages: np.ndarray,
    clip: float,
    entropy_weight: float,
    share: float,
    sums: np.ndarray,
) -> None:
    """Replaces `outputs` and `spreads` by the loss's gradient. `share` is one row's weight in the mean."""
    count = spreads.shape[1]
    width = outputs.shape[1] // count - 1
    probabilities, noise = np.empty(count, dtype=np.float32), np.empty(width, dtype=np.float32)
    for row in range(len(outputs)):
        chosen, normalizer = int(choices[row, KIND]), _softmax(outputs, choices, row, probabilities)
        unbounded = spreads[row, chosen] + FIRST_LOG_STD
        log_std = np.float32(min(max(unbounded, LOG_STDS[0]), LOG_STDS[1]))
        precision, squares, entropy = math.exp(-log_std), 0.0, 0.0
        for axis in range(width):
            noise[axis] = (choices[row, VECTOR + axis] - outputs[row, count + width * chosen + axis]) * precision
            squares += noise[axis] * noise[axis]
        for kind in range(count):
            entropy -= probabilities[kind] * (outputs[row, kind] - normalizer)
        log_ratio = outputs[row, chosen] - normalizer - width * log_std - squares / 2 - choices[row, LOG_PROBABILITY]
        ratio, advantage = math.exp(np.float32(min(log_ratio, MOST_LOG_RATIO))), advantages[row]
        is_held = log_ratio > MOST_LOG_RATIO or (ratio > 1 + clip if advantage > 0 else ratio < 1 - clip)
        slope = 0.0 if is_held else -share * ratio * advantage  # of the loss, by the log-probability

        for kind in range(count):
            by_entropy = share * entropy_weight * (outputs[row, kind] - normalizer + entropy)
            outputs[row, kind] = slope * (kind == chosen) + probabilities[kind] * (by_entropy - slope)
            spreads[row, kind] = 0
        for column in range(count, outputs.shape[1]):
            outputs[row, column] = 0
        for axis in range(width):
            outputs[row, count + width * chosen + axis] = slope * noise[axis] * precision
        if LOG_STDS[0] <= unbounded <= LOG_STDS[1]:
            spreads[row, chosen] = slope * (squares - width) - (count == 1) * share * entropy_weight * width
        sums[KL] += share * (ratio - 1 - min(log_ratio, MOST_LOG_RATIO))
        sums[CLIPPED] += share * (abs(ratio - 1) > clip)
        sums[ENTROPY] += share * entropy

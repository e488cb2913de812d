"""The part of an agent that is kept and evaluated: observations in, greedy moves out."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from torch import nn

from hfo_marl.agents.inputs import KICKABLE, Encoder, to_moves
from hfo_marl.errors import InputError
from hfo_marl.game import actions
from hfo_marl.jit import relaxed_kernel
from hfo_marl.networks.mlp import Mlp


@relaxed_kernel
def possible_kinds(inputs: np.ndarray, row: int, count: int) -> int:
    """Kicks are the last kinds. One at a ball that is out of reach does nothing, so it is no choice."""
    return count if inputs[row, KICKABLE] > 0 else actions.KICK


def possible_mask(inputs: np.ndarray, count: int) -> np.ndarray:
    """The same as a mask [row, kind]."""
    return (np.arange(count) < actions.KICK) | (inputs[:, [KICKABLE]] > 0)


@relaxed_kernel
def best_kinds(scores: np.ndarray, inputs: np.ndarray, count: int) -> np.ndarray:
    """The highest-scored possible kind of each row. The first `count` columns are the scores."""
    kinds = np.zeros(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        for kind in range(1, possible_kinds(inputs, row, count)):
            if scores[row, kind] > scores[row, kinds[row]]:
                kinds[row] = kind
    return kinds


@relaxed_kernel
def chosen_vectors(outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    vectors, count = np.empty((len(kinds), 2), dtype=np.float32), outputs.shape[1] // 3
    for row in range(len(kinds)):
        vectors[row, 0] = outputs[row, count + 2 * kinds[row]]
        vectors[row, 1] = outputs[row, count + 2 * kinds[row] + 1]
    return vectors


class Policy(nn.Module):
    """One agent's greedy policy. Subclasses differ in their `head`: how a network's outputs become a move."""

    head: ClassVar[str]

    def __init__(self, encoder: Encoder, hidden: Sequence[int], compiled: bool = True) -> None:
        super().__init__()
        self.encoder = encoder
        self.hidden = tuple(hidden)
        self.compiled = compiled

    def network(self, outputs: int, action_inputs: int = 0) -> Mlp:
        return Mlp(
            [self.encoder.size + action_inputs, *self.hidden, outputs], compiled=self.compiled, actions=action_inputs
        )

    def moves(self, observations: np.ndarray) -> np.ndarray:
        """Returns a row (kind, power, direction) for each row of observations."""
        raise NotImplementedError

    def act(self, observation: Any) -> tuple[Any, np.ndarray]:
        """Returns the environments' action `(kind, parameters)` for one observation, or arrays of them for a batch."""
        observations = np.array(observation, dtype=np.float32, ndmin=2)
        if observations.ndim != 2 or observations.shape[1] != self.encoder.feature_count or not len(observations):
            raise InputError(
                f"This policy plays {1 + self.encoder.teammates}v{self.encoder.opponents} and takes observations of "
                f"{self.encoder.feature_count} features, not of shape {np.shape(observation)}."
            )
        if not np.isfinite(observations).all():
            raise InputError("An observation is NaN or infinite.")
        chosen = [actions.action_from_move(move) for move in self.moves(observations)]
        if np.ndim(observation) == 1:
            return chosen[0]
        return np.array([kind for kind, _ in chosen]), np.stack([parameters for _, parameters in chosen])


class VectorPolicy(Policy):
    """The actor scores each kind of action and gives it a vector: power times direction.

    A vector has no seam at 180 degrees, and the effect of a dash or a kick is linear in it.
    """

    head = "vectors"
    kinds = actions.KINDS

    def __init__(self, encoder: Encoder, hidden: Sequence[int], compiled: bool = True) -> None:
        super().__init__(encoder, hidden, compiled)
        self.actor = self.network(3 * self.kinds)  # a score for each kind, then a vector for each

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        outputs = self.actor.evaluate(inputs)[0]
        kinds = best_kinds(outputs, inputs, self.kinds)
        return self.to_moves(kinds, chosen_vectors(outputs, kinds), frames, observations)

    def to_moves(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return to_moves(kinds, vectors, frames)

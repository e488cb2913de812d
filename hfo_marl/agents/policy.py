"""The part of an agent that is kept and evaluated: observations in, greedy moves out."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from torch import nn

from hfo_marl.agents.inputs import KICKABLE, Encoder, to_moves
from hfo_marl.agents.networks import Mlp
from hfo_marl.errors import InputError
from hfo_marl.game import actions
from hfo_marl.jit import relaxed_kernel

ACTOR_OUTPUTS = 3 * actions.KINDS  # a score for each kind, then a vector for each


@relaxed_kernel
def best_kinds(scores: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The highest-scored kind of each row, leaving out a kick at a ball that is out of reach."""
    kinds = np.empty(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        kind = actions.TURN if scores[row, actions.TURN] > scores[row, actions.DASH] else actions.DASH
        kicks = inputs[row, KICKABLE] > 0 and scores[row, actions.KICK] > scores[row, kind]
        kinds[row] = actions.KICK if kicks else kind
    return kinds


@relaxed_kernel
def chosen_vectors(outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    vectors = np.empty((len(kinds), 2), dtype=np.float32)
    for row in range(len(kinds)):
        vectors[row, 0] = outputs[row, actions.KINDS + 2 * kinds[row]]
        vectors[row, 1] = outputs[row, actions.KINDS + 2 * kinds[row] + 1]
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

    def __init__(self, encoder: Encoder, hidden: Sequence[int], compiled: bool = True) -> None:
        super().__init__(encoder, hidden, compiled)
        self.actor = self.network(ACTOR_OUTPUTS)

    def moves(self, observations: np.ndarray) -> np.ndarray:
        inputs, frames = self.encoder(observations)
        outputs = self.actor.evaluate(inputs)[0]
        kinds = best_kinds(outputs, inputs)
        return to_moves(kinds, chosen_vectors(outputs, kinds), frames)

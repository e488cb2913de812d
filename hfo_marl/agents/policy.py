"""The part of an agent that is kept and evaluated: observations in, greedy moves out."""

from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.acting.encoders import BaseEncoder, Encoded, placed_by_kind
from hfo_marl.agents.acting.heads import best_allowed, used_parameters, vectors_of
from hfo_marl.agents.acting.hfo_encoders import possible_mask
from hfo_marl.agents.acting.players import SeatPlayer
from hfo_marl.errors import InputError
from hfo_marl.game import actions
from hfo_marl.jit import relaxed_kernel
from hfo_marl.networks.architecture import Torso, new_network, new_recurrent_network
from hfo_marl.networks.network import Network
from hfo_marl.networks.recurrent import RecurrentNetwork

SHORTEST_TURN = 1e-3


def random_kinds(masks: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One of each row's allowed kinds, from uniform draws [row] between 0 and 1."""
    so_far = masks.cumsum(axis=1)
    return (so_far > draws[:, None] * so_far[:, -1:]).argmax(axis=1)


def best_kinds(scores: np.ndarray, inputs: np.ndarray, count: int) -> np.ndarray:
    """`best_allowed` for HFO's inputs. Users' copies of the first paddpg.py call it."""
    return best_allowed(scores, possible_mask(inputs, count))


class Policy(SeatPlayer, nn.Module):
    """One seat's greedy policy: an encoder, networks, and a `head`, which says how their outputs become a move.

    Its networks are MLPs of the `hidden` sizes, or heads on a `torso` if there is one. One with memory has a
    `memory_size`, and plays by `moves_by_memory`.
    """

    head: ClassVar[str]

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.hidden = tuple(hidden)
        self.compiled = compiled
        self.torso = torso
        self.memory_size = torso.recurrence.memory_size if torso and torso.recurrence else 0
        self.sees_reward = bool(torso and torso.recurrence and torso.recurrence.sees_reward)

    @property
    def recurrent_actor(self) -> RecurrentNetwork:
        assert isinstance(self.actor, RecurrentNetwork)
        return self.actor

    def network(self, outputs: int, action_inputs: int = 0) -> Network:
        if self.torso and self.torso.recurrence:
            return new_recurrent_network(self.torso, self.encoder.size, outputs)
        return new_network(self.torso, self.hidden, self.compiled, self.encoder.size, outputs, action_inputs)

    def moves(self, observations: np.ndarray) -> np.ndarray:
        """From observations [row, feature] to moves [row, move_size]. In HFO a move is (kind, power, direction)."""
        if self.memory_size:
            raise InputError("This policy has memory, and cannot play single steps. Use its `reset` and `act`.")
        encoded = self.encoder(observations)
        return self._greedy_moves(cast(Network, self.actor).evaluate(encoded.inputs)[0], encoded, observations)

    def moves_by_memory(self, observations: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """As `moves`, for any policy. It changes `memory` [row, memory_size or more] in place."""
        if not self.memory_size:
            return self.moves(observations)
        encoded = self.encoder(observations)
        moves = self._greedy_moves(self.recurrent_actor.advance(encoded.inputs, memory), encoded, observations)
        self.remember(moves, memory)
        return moves

    def remember(self, moves: np.ndarray, memory: np.ndarray) -> None:
        """Notes the moves that are played, which the next step sees."""
        memory[:, self.recurrent_actor.recurrence.last_move] = self.encoder.move_inputs(moves)

    def _greedy_moves(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@relaxed_kernel
def action_inputs(kinds: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """Vectors are cut to full power. A turn has no power, so its vector is stretched to the same length."""
    inputs = np.zeros((len(kinds), 3 * count), dtype=np.float32)
    for row in range(len(kinds)):
        kind, x, y = kinds[row], vectors[row, 0], vectors[row, 1]
        length = max(np.sqrt(x * x + y * y), SHORTEST_TURN if kind == actions.TURN else 1.0)
        inputs[row, kind] = 1.0
        inputs[row, count + 2 * kind], inputs[row, count + 2 * kind + 1] = x / length, y / length
    return inputs


class VectorPolicy(Policy):
    """The actor scores each kind of action and gives it a vector: power times direction.

    A vector has no seam at 180 degrees, and the effect of a dash or a kick is linear in it.
    """

    head = "vectors"
    kinds = actions.KINDS

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__(encoder, hidden, compiled, torso)
        self.width = encoder.actions.width  # of a vector
        self.actor = self.network(self.outputs)

    @property
    def outputs(self) -> int:
        """The actor's: a score for each kind, then a vector for each."""
        return self.kinds * (1 + self.width)

    def _greedy_moves(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray) -> np.ndarray:
        kinds = best_allowed(outputs, self.masks(encoded.inputs))
        return self.to_moves(kinds, self.vectors_of(outputs, kinds), encoded.frames, observations)

    def vectors_of(self, outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """[row, width]: the vector of one kind in each row of the actor's outputs."""
        return vectors_of(outputs, kinds, self.kinds, self.width)

    def to_moves(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return self.encoder.to_moves(kinds, vectors, frames)

    def random_vectors(self, draws: np.ndarray) -> np.ndarray:
        """From uniform draws [row, width] between 0 and 1."""
        angles = 2 * np.pi * draws[:, 0]
        return draws[:, 1:] * np.stack([np.cos(angles), np.sin(angles)], axis=1)

    def action_inputs(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """A critic's view [row, outputs] of actions: the kind, one-hot, and its limited vector in that kind's place."""
        return action_inputs(kinds, vectors, self.kinds)

    def limited(self, kinds: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Returns vectors [row, width] as `action_inputs` limits them, and by how much they were off their limits."""
        lengths = vectors.norm(dim=1).clamp(min=torch.where(kinds == actions.TURN, SHORTEST_TURN, 1.0))
        return vectors / lengths[:, None], lengths - 1


class BoxPolicy(VectorPolicy):
    """For any game: a kind's vector has its parameters, each scaled to run from -1 to 1."""

    head = "boxes"

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        self.kinds = len(encoder.actions.kinds)
        super().__init__(encoder, hidden, compiled, torso)
        self._used = used_parameters(encoder)

    def random_vectors(self, draws: np.ndarray) -> np.ndarray:
        return 2 * draws - 1

    def action_inputs(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return placed_by_kind(kinds, vectors.clip(-1, 1) * self._used[kinds], self.kinds)

    def limited(self, kinds: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        within = vectors.clamp(-1, 1)
        return within * self.actor.tensor(self._used)[kinds], vectors - within


class ValuePolicy(Policy):
    """For kinds without parameters. Its network scores each kind, and then values the state, for a dueling head."""

    head = "values"

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        super().__init__(encoder, hidden, compiled, torso)
        self.kinds = len(encoder.actions.kinds)
        self.actor = self.network(self.kinds + 1)

    def _greedy_moves(self, outputs: np.ndarray, encoded: Encoded, observations: np.ndarray) -> np.ndarray:
        return best_allowed(outputs, self.masks(encoded.inputs))[:, None].astype(np.float32)

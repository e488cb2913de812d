"""The part of an agent that is saved and evaluated: a head with its networks."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.heads import SHORTEST_TURN, BoxHead, BranchHead, Head, ValueHead, VectorHead
from hfo_marl.agents.acting.players import SeatPlayer
from hfo_marl.errors import InputError
from hfo_marl.game.actions import TURN
from hfo_marl.networks.network import Network
from hfo_marl.networks.recurrent import RecurrentNetwork
from hfo_marl.networks.torso import Torso, new_network
from hfo_marl.parts import name_of

HeadDescription = str | dict[str, Any]  # in a policy's file: a built-in head's name, or a user's head with its "base"


class Policy(SeatPlayer, nn.Module):
    """One seat's greedy policy: an encoder, an `actor`, and the head that it also inherits from.

    Its networks are MLPs of the `hidden` sizes, or output layers on a `torso` if there is one.

    Attributes:
        actor: The `Network` from the encoder's inputs to the head's `outputs`.
    """

    own_head: ClassVar[dict[str, Any] | None] = None  # of a user's head: its "class" by name, and its "arguments"

    def __init__(
        self, encoder: BaseEncoder, hidden: Sequence[int], compiled: bool = True, torso: Torso | None = None
    ) -> None:
        nn.Module.__init__(self)
        super().__init__(encoder)
        self.hidden, self.compiled, self.torso = tuple(hidden), compiled, torso
        if recurrence := torso and torso.recurrence:
            self.memory_size, self.sees_reward = recurrence.memory_size, recurrence.sees_reward
            self.last_move = recurrence.last_move
        self.actor = self.network(self.outputs)
        if self.has_critic:
            self.critic = self.network(self.kinds, action_inputs=self.outputs)

    @property
    def description(self) -> HeadDescription:
        return self.own_head | {"base": self.head_name} if self.own_head else self.head_name

    def scores_and_vectors(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """From a tensor of inputs to tensors [row, kind] and [row, kind, width], with their gradients."""
        outputs = self.actor(inputs)[0]
        return self.scores(outputs), self.vectors(outputs)

    @property
    def recurrent_actor(self) -> RecurrentNetwork:
        assert isinstance(self.actor, RecurrentNetwork)
        return self.actor

    def network(self, outputs: int, action_inputs: int = 0) -> Network:
        if self.torso and self.torso.recurrence:
            return RecurrentNetwork(self.torso, self.encoder.size, outputs)
        return new_network(self.torso, self.hidden, self.compiled, self.encoder.size, outputs, action_inputs)

    def actor_outputs(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return self.recurrent_actor.advance(inputs, memory) if self.memory_size else self.actor.evaluate(inputs)[0]

    def critic_values(self, inputs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return self.critic.evaluate(inputs, parameters)[0]


class VectorPolicy(Policy, VectorHead):
    """For HFO's attackers with low-level features and actions."""

    def limited(self, kinds: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Returns vectors [row, width] as `action_inputs` limits them, and by how much they were off their limits."""
        lengths = vectors.norm(dim=1).clamp(min=torch.where(kinds == TURN, SHORTEST_TURN, 1.0))
        return vectors / lengths[:, None], lengths - 1


class BoxPolicy(VectorPolicy, BoxHead):
    """For any game."""

    def limited(self, kinds: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        within = vectors.clamp(-1, 1)
        return within * self.actor.tensor(self.used)[kinds], vectors - within


class ValuePolicy(Policy, ValueHead):
    """For actions without parameters. Its actor has a score for each kind, and then one more output for a value."""


class BranchPolicy(ValuePolicy, BranchHead):
    """For a MultiDiscrete with a head for each dimension."""


def with_own_head(base: type[Policy], head: type[Head], arguments: Mapping[str, Any]) -> type[Policy]:
    """Puts a user's head before the built-in one of a policy. The `arguments` become its attributes."""
    for name in arguments:
        if not hasattr(head, name) or hasattr(base, name):
            raise InputError(f"{name_of(head)} takes only arguments that its class gives a default, and not '{name}'.")
    members = {**arguments, "own_head": {"class": name_of(head), "arguments": dict(arguments)}}
    return type(f"{head.__name__}Policy", (type("OwnPolicy", (Policy, head), {}), base), members)

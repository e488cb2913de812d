"""Makes the networks of one run or policy: MLPs, or heads on a torch module."""

import dataclasses
from collections.abc import Callable, Sequence

from torch import nn

from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.networks.plain import HeadedNetwork
from hfo_marl.networks.recurrent import Recurrence, RecurrentNetwork


@dataclasses.dataclass(frozen=True)
class Torso:
    """A module from inputs [batch, *input_shape] to features [batch, n]."""

    name: str  # as --network has it
    input_shape: tuple[int, ...]
    build: Callable[[], nn.Module]
    recurrence: Recurrence | None = None  # if a policy has a GRU on top of it. A critic has none


def new_network(
    torso: Torso | None,
    hidden: Sequence[int],
    compiled: bool,
    inputs: int,
    outputs: int,
    actions: int = 0,
    copies: int = 1,
) -> Network:
    """Without a torso it is an MLP with the `hidden` sizes. `inputs` does not count the `actions`."""
    if torso is None:
        return Mlp([inputs + actions, *hidden, outputs], copies, compiled, actions)
    return HeadedNetwork(torso.build, torso.input_shape, inputs, outputs, copies, actions)


def new_recurrent_network(torso: Torso, inputs: int, outputs: int, place: int = 0) -> RecurrentNetwork:
    """A GRU on the torso. `place` says which of the states in a memory row is this network's."""
    assert torso.recurrence is not None
    return RecurrentNetwork(torso.build, torso.input_shape, inputs, outputs, torso.recurrence, place)

"""Networks on a plain torch module. That is the *torso*: it gives features, and output layers follow it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.memories import LAST_REWARD
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.seeds import seeded

_MIXING_WIDTHS = (128, 512)  # a hidden layer after the torso is as wide as the features, within these bounds


class Recurrence(NamedTuple):
    """The shape of a memory row: the last reward, the last move as inputs, and then each network's *state*."""

    state_size: int
    move_size: int
    sees_reward: bool
    arms: int = 1  # the output layer has so many sets of outputs. A policy plays by the first

    @property
    def last_move(self) -> slice:
        return slice(LAST_REWARD + 1, LAST_REWARD + 1 + self.move_size)

    def state(self, place: int = 0) -> slice:
        start = self.last_move.stop + place * self.state_size
        return slice(start, start + self.state_size)

    @property
    def memory_size(self) -> int:
        """The width of a memory row that has one network's state."""
        return self.state().stop


@dataclasses.dataclass(frozen=True)
class Torso:
    """A module from inputs [batch, *input_shape] to features [batch, n]."""

    name: str  # as --network has it
    input_shape: tuple[int, ...]
    build: Callable[[], nn.Module]
    recurrence: Recurrence | None = None  # if a policy has a GRU on top of it. A critic has none


class TorsoNetwork(Network):
    """What the networks on a torso share.

    Each is in training mode only where its gradient is taken, which matters to dropout and batch norm.
    """

    heads: nn.ModuleList  # each copy's output layers, which end in a linear one. Stored weights go by this name

    def __init__(self, torso: Torso, *further: Any) -> None:
        """Takes all that the subclass was built with. The torso sees the first inputs of a row."""
        super().__init__()
        self._arguments: tuple[Any, ...] = (torso, *further)
        self._input_shape, self._torso_inputs = torso.input_shape, math.prod(torso.input_shape)
        self._is_built_in = ":" not in torso.name

    def initialized(self, generator: np.random.Generator, output_scale: float = 1.0) -> Self:
        """The torso keeps the weights that its class gave it."""
        for layers in self.heads:
            *_, matrix, bias = layers.parameters()
            bound = output_scale / math.sqrt(matrix.shape[1])
            for weights in (matrix, bias):
                weights.detach().copy_(torch.from_numpy(generator.uniform(-bound, bound, weights.shape)))
        return self

    def shift_outputs(self, offsets: np.ndarray) -> None:
        for layers in self.heads:
            *_, bias = layers.parameters()
            bias.detach().add_(self.tensor(offsets))

    def frozen_copy(self) -> Self:
        with seeded([0]):  # built anew, as not every module can be deep-copied
            twin = type(self)(*self._arguments)
        twin.load_state_dict(self.state_dict())
        twin.in_bfloat16 = self.in_bfloat16
        return twin.to(next(self.parameters()).device).requires_grad_(False)

    def _features(self, torso: nn.Module, inputs: Tensor) -> Tensor:
        """From inputs [..., input] to the torso's features [row, n]. It gets a copy, as it may work in place."""
        shaped = inputs[..., : self._torso_inputs].reshape(-1, *self._input_shape).clone()
        if not (self.in_bfloat16 and self._is_built_in):  # a user's module may not be made for another precision
            return torso(shaped)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return torso(shaped).float()

    def _set_mode(self, training: bool) -> None:
        if training != self.training:
            self.train(training)


class FeedforwardNetwork(TorsoNetwork):
    """A torso and a linear output layer. Further inputs and the action join the features, in a hidden layer."""

    def __init__(self, torso: Torso, inputs: int, outputs: int, copies: int = 1, actions: int = 0) -> None:
        super().__init__(torso, inputs, outputs, copies, actions)
        self.actions = actions
        self.torsos = nn.ModuleList(torso.build() for _ in range(copies))
        self.eval()
        with torch.no_grad():  # on each, as a lazy module makes its weights at its first call
            features = max(module(torch.zeros(2, *torso.input_shape)).shape[1] for module in self.torsos)
        joining = inputs - self._torso_inputs + actions
        self.heads = nn.ModuleList(_output_layers(features, joining, outputs) for _ in range(copies))

    def forward(self, inputs: Tensor, actions: Tensor | None = None) -> Tensor:
        self._set_mode(training=torch.is_grad_enabled())
        parts = zip(self.torsos, self.heads, strict=True)
        return torch.stack([layers(self._joined(torso, inputs.detach(), actions)) for torso, layers in parts])

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        self._set_mode(training=False)
        with torch.no_grad():
            features = self._joined(self.torsos[0], inputs, None)
        return self.heads[0](torch.cat([features, actions], dim=1))

    def _joined(self, torso: nn.Module, inputs: Tensor, actions: Tensor | None) -> Tensor:
        features = self._features(torso, inputs)
        joining = [inputs[:, self._torso_inputs :]] if inputs.shape[1] > self._torso_inputs else []
        joining += [] if actions is None else [actions]
        return torch.cat([features, *joining], dim=1) if joining else features


def _output_layers(features: int, joining: int, outputs: int) -> nn.Sequential:
    if not joining:
        return nn.Sequential(nn.Linear(features, outputs))
    width = int(np.clip(features, *_MIXING_WIDTHS))
    return nn.Sequential(nn.Linear(features + joining, width), nn.LeakyReLU(), nn.Linear(width, outputs))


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
    return FeedforwardNetwork(torso, inputs, outputs, copies, actions)

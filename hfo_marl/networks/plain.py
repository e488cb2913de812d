"""A plain torch module as a `Network`. The module is the *torso*: it gives features, and a *head* gives the outputs."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.networks.network import Arrays, Network
from hfo_marl.seeds import seeded

_HEAD_WIDTHS = (128, 512)  # a head's hidden layer is as wide as the features, within these bounds


class PlainNetwork(Network):
    """What the networks on a torso share.

    Each is in training mode only where its gradient is taken, which matters to dropout and batch norm.
    """

    heads: nn.ModuleList  # each ends in a linear layer

    def __init__(self, new_torso: Callable[[], nn.Module], input_shape: tuple[int, ...], *further: Any) -> None:
        """Takes all that the subclass was built with. A torso sees the first inputs of a row, in `input_shape`."""
        super().__init__()
        self._arguments: tuple[Any, ...] = (new_torso, input_shape, *further)
        self._input_shape, self._torso_inputs = input_shape, math.prod(input_shape)

    def initialized(self, generator: np.random.Generator, output_scale: float = 1.0) -> Self:
        """The torso keeps the weights that its class gave it."""
        for head in self.heads:
            *_, matrix, bias = head.parameters()
            bound = output_scale / math.sqrt(matrix.shape[1])
            for weights in (matrix, bias):
                weights.detach().copy_(torch.from_numpy(generator.uniform(-bound, bound, weights.shape)))
        return self

    def shift_outputs(self, offsets: np.ndarray) -> None:
        for head in self.heads:
            *_, bias = head.parameters()
            bias.detach().add_(self.tensor(offsets))

    def frozen_copy(self) -> Self:
        with seeded([0]):  # built anew, as not every module can be deep-copied
            twin = type(self)(*self._arguments)
        twin.load_state_dict(self.state_dict())
        return twin.to(next(self.parameters()).device).requires_grad_(False)

    def soft_update(self, source: Self, rate: float) -> None:
        """Buffers, such as batch norm's statistics, are averages already. They are copied."""
        with torch.no_grad():
            for weights, source_weights in zip(self.parameters(), source.parameters(), strict=True):
                weights.lerp_(source_weights, rate)
            for buffer, source_buffer in zip(self.buffers(), source.buffers(), strict=True):
                buffer.copy_(source_buffer)

    def to_arrays(self) -> Arrays:
        return {name: tensor.numpy(force=True).copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.from_numpy(arrays[name]))

    def _features(self, torso: nn.Module, inputs: Tensor) -> Tensor:
        """From inputs [..., input] to the torso's features [row, n]. It gets a copy, as it may work in place."""
        return torso(inputs[..., : self._torso_inputs].reshape(-1, *self._input_shape).clone())

    def _set_mode(self, training: bool) -> None:
        if training != self.training:
            self.train(training)


class HeadedNetwork(PlainNetwork):
    """The torso sees the first inputs of a row, in `input_shape`. Further inputs and the action join its features.

    A head is one linear layer. If anything has joined the features, it first mixes them in a hidden layer.
    """

    def __init__(
        self,
        new_torso: Callable[[], nn.Module],
        input_shape: tuple[int, ...],
        inputs: int,
        outputs: int,
        copies: int = 1,
        actions: int = 0,
    ) -> None:
        super().__init__(new_torso, input_shape, inputs, outputs, copies, actions)
        self.actions = actions
        self.torsos = nn.ModuleList(new_torso() for _ in range(copies))
        self.eval()
        with torch.no_grad():  # on each, as a lazy module makes its weights at its first call
            features = max(torso(torch.zeros(2, *input_shape)).shape[1] for torso in self.torsos)
        joining = inputs - self._torso_inputs + actions
        self.heads = nn.ModuleList(_head(features, joining, outputs) for _ in range(copies))

    def forward(self, inputs: Tensor, actions: Tensor | None = None) -> Tensor:
        self._set_mode(training=torch.is_grad_enabled())
        parts = zip(self.torsos, self.heads, strict=True)
        return torch.stack([head(self._head_inputs(torso, inputs.detach(), actions)) for torso, head in parts])

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        self._set_mode(training=False)
        with torch.no_grad():
            features = self._head_inputs(self.torsos[0], inputs, None)
        return self.heads[0](torch.cat([features, actions], dim=1))

    def _head_inputs(self, torso: nn.Module, inputs: Tensor, actions: Tensor | None) -> Tensor:
        features = self._features(torso, inputs)
        joining = [inputs[:, self._torso_inputs :]] if inputs.shape[1] > self._torso_inputs else []
        joining += [] if actions is None else [actions]
        return torch.cat([features, *joining], dim=1) if joining else features


def _head(features: int, joining: int, outputs: int) -> nn.Sequential:
    if not joining:
        return nn.Sequential(nn.Linear(features, outputs))
    width = int(np.clip(features, *_HEAD_WIDTHS))
    return nn.Sequential(nn.Linear(features + joining, width), nn.LeakyReLU(), nn.Linear(width, outputs))

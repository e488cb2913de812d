"""The default network, and the fast one: a multi-layer perceptron on compiled kernels."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.networks.compiled import passes, steps
from hfo_marl.networks.compiled.autograd import Differentiable, RecordedPass, as_array, as_inputs
from hfo_marl.networks.compiled.bfloat16 import BFLOAT16
from hfo_marl.networks.compiled.matmul import LANES
from hfo_marl.networks.network import Network


class Mlp(Network):
    """Linear layers with leaky ReLUs between them, in one or more copies that see the same input.

    All weights lie in one tensor, so that an optimizer step, a target update or a message is one operation. Widths
    are padded to whole vectors; the padding is zero and gets no gradient.
    """

    def __init__(self, sizes: Sequence[int], copies: int = 1, compiled: bool = True, actions: int = 0) -> None:
        """`sizes` run from the input to the output. The last `actions` of the inputs describe an action."""
        super().__init__()
        self.sizes = tuple(sizes)
        self.actions = actions
        self.compiled = compiled
        self.widths = np.array([sizes[0], *(math.ceil(size / LANES) * LANES for size in sizes[1:])])
        count = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(self.widths))
        self.weights = nn.Parameter(torch.zeros(copies, int(count)))

    def initialized(self, generator: np.random.Generator, output_scale: float = 1.0) -> Self:
        layers = self.layers(self.weights.detach())
        for index, (matrix, bias) in enumerate(layers):
            bound = (output_scale if index == len(layers) - 1 else 1.0) / math.sqrt(matrix.shape[1])
            matrix.copy_(torch.from_numpy(generator.uniform(-bound, bound, matrix.shape) * math.sqrt(3)))
            bias.copy_(torch.from_numpy(generator.uniform(-bound, bound, bias.shape)))
        return self

    def shift_outputs(self, offsets: np.ndarray) -> None:
        self.layers(self.weights.detach())[-1][1].add_(self.tensor(offsets))

    def layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of flat weights, without the padding: a matrix [copy, inputs, outputs] and a bias for each layer."""
        layers, start = [], 0
        for index, (rows, width) in enumerate(itertools.pairwise(self.widths.tolist())):
            block = weights[:, start : start + (rows + 1) * width].view(len(weights), rows + 1, width)
            inputs, outputs = self.sizes[index : index + 2]
            layers.append((block[:, :inputs, :outputs], block[:, rows, :outputs]))
            start += (rows + 1) * width
        return layers

    def forward(self, inputs: Tensor, actions: Tensor | None = None, weights: Tensor | None = None) -> Tensor:
        """As `Network.forward`. `weights`, if given, are used in place of the network's."""
        weights = self.weights if weights is None else weights
        if self.runs_compiled:
            rows = as_array(inputs) if actions is None else passes.joined(as_array(inputs), as_array(actions))
            arguments = self.prepared(rows), as_array(weights), self.widths, self.sizes[-1]
            if not torch.is_grad_enabled():
                return torch.from_numpy(passes.evaluate(*arguments))
            return Differentiable.apply(weights, actions, RecordedPass(*arguments))

        values = inputs.detach() if actions is None else torch.cat([inputs.detach(), actions], dim=1)
        *hidden, (last_matrix, last_bias) = self.layers(weights)
        values = values.expand(len(weights), -1, -1)
        with torch.autocast(values.device.type, torch.bfloat16, enabled=self.in_bfloat16):
            for matrix, bias in hidden:
                values = functional.leaky_relu(torch.baddbmm(bias[:, None], values, matrix), passes.LEAK)
        return torch.baddbmm(last_bias[:, None], values.float(), last_matrix)  # torch would round the outputs too

    def evaluate(self, inputs: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        if self.runs_compiled:
            rows = inputs if actions is None else passes.joined(inputs, actions)
            return passes.evaluate(self.prepared(rows), self.array, self.widths, self.sizes[-1])
        return super().evaluate(inputs, actions)

    def recorded_pass(self, inputs: np.ndarray, copies: int | None = None) -> RecordedPass:
        """A forward pass of the first `copies`, or of all. The network must be one that `runs_compiled`."""
        return RecordedPass(self.prepared(inputs), self.array[:copies], self.widths, self.sizes[-1])

    def prepared(self, inputs: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """All rows of the inputs or some, in its precision. Networks with the same inputs can share this work."""
        is_rounded = self.in_bfloat16 and inputs.dtype == BFLOAT16
        if inputs.shape[1] != self.sizes[0] + self.sizes[0] % 2 * is_rounded:
            raise ValueError("The network was built for another number of inputs.")
        return inputs if is_rounded else as_inputs(inputs, self.in_bfloat16, rows)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array) if self.runs_compiled else super().tensor(array)

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        return self.forward(inputs, actions, self.weights.detach()[:1])[0]

    def frozen_copy(self) -> Any:
        twin = Mlp(self.sizes, len(self.weights), self.compiled, self.actions).requires_grad_(False)
        twin.weights.copy_(self.weights.detach())
        twin.in_bfloat16 = self.in_bfloat16
        return twin

    def soft_update(self, source: Self, rate: float) -> None:
        if self.runs_compiled:
            steps.soft_update(self.array, source.array, rate)
        else:
            super().soft_update(source, rate)

    def _by_name(self) -> dict[str, Tensor]:
        named: dict[str, Tensor] = {}
        for index, (matrix, bias) in enumerate(self.layers(self.weights.detach())):
            named |= {f"{index}/matrix": matrix, f"{index}/bias": bias}
        return named

    # Neither is cached: a copy of the network, a move to a device or newly assigned weights would leave it stale.
    @property
    def runs_compiled(self) -> bool:
        return self.compiled and self._weights.is_cpu

    @property
    def array(self) -> np.ndarray:
        """The live weights, for compiled kernels."""
        return self._weights.data.numpy()

    @property
    def _weights(self) -> Any:
        """`self.weights` without the detour through `Module.__getattr__`, which an update would take forty times."""
        return self._parameters["weights"]

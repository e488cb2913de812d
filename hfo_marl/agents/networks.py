"""The one kind of network that every algorithm here uses, and its optimizer."""

import copy
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.agents.compiled import passes
from hfo_marl.agents.compiled.matmul import LANES


class Mlp(nn.Module):
    """Linear layers with leaky ReLUs between them, in one or more copies that see the same input.

    All weights lie in one tensor, so that an optimizer step, a target update or a message is one operation. Widths
    are padded to whole vectors; the padding is zero and gets no gradient.
    """

    def __init__(self, sizes: Sequence[int], copies: int = 1, compiled: bool = True) -> None:
        super().__init__()
        self.sizes = tuple(sizes)
        self.compiled = compiled
        self._widths = np.array([sizes[0], *(math.ceil(size / LANES) * LANES for size in sizes[1:])])
        count = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(self._widths))
        self.weights = nn.Parameter(torch.zeros(copies, int(count)))

    def initialized(self, generator: np.random.Generator, output_scale: float = 1.0) -> "Mlp":
        layers = self.layers(self.weights.detach())
        for index, (matrix, bias) in enumerate(layers):
            bound = (output_scale if index == len(layers) - 1 else 1.0) / math.sqrt(matrix.shape[1])
            matrix.copy_(torch.from_numpy(generator.uniform(-bound, bound, matrix.shape) * math.sqrt(3)))
            bias.copy_(torch.from_numpy(generator.uniform(-bound, bound, bias.shape)))
        return self

    def layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of flat weights, without the padding: a matrix [copy, inputs, outputs] and a bias for each layer."""
        layers, start = [], 0
        for index, (rows, width) in enumerate(itertools.pairwise(self._widths.tolist())):
            block = weights[:, start : start + (rows + 1) * width].view(len(weights), rows + 1, width)
            inputs, outputs = self.sizes[index : index + 2]
            layers.append((block[:, :inputs, :outputs], block[:, rows, :outputs]))
            start += (rows + 1) * width
        return layers

    def forward(self, inputs: Tensor, actions: Tensor | None = None, weights: Tensor | None = None) -> Tensor:
        """Returns [copy, row, output] for the inputs followed by the actions.

        Gradients reach the weights and the actions, not the inputs. `weights` stands in for the network's own.
        """
        weights = self.weights if weights is None else weights
        if inputs.shape[1] + (0 if actions is None else actions.shape[1]) != self.sizes[0]:
            raise ValueError(f"This network takes {self.sizes[0]} inputs and actions in all.")
        if self.compiled and inputs.is_cpu:
            rows = passes.as_array(inputs)
            if actions is not None:
                rows = passes.joined(rows, passes.as_array(actions))
            if not torch.is_grad_enabled():
                return torch.from_numpy(passes.forward(rows, passes.as_array(weights), self._widths, self.sizes[-1])[0])
            return passes.Differentiable.apply(weights, actions, rows, self._widths, self.sizes[-1])

        values = inputs.detach() if actions is None else torch.cat([inputs.detach(), actions], dim=1)
        for index, (matrix, bias) in enumerate(self.layers(weights)):
            values = (functional.leaky_relu(values, passes.LEAK) if index else values) @ matrix + bias[:, None]
        return values

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """The first copy's result, as a function of the actions alone."""
        return self.forward(inputs, actions, self.weights.detach()[:1])[0]

    def frozen_copy(self) -> "Mlp":
        return copy.deepcopy(self).requires_grad_(False)

    def follow(self, leader: "Mlp", rate: float) -> None:
        self.weights.detach().lerp_(leader.weights.detach(), rate)


class Adam(nn.Module):
    """Adam with clipping for one `Mlp`.

    As a module, its state is saved with its owner's. (torch.optim also takes over a second to import.)
    `average` replaces a gradient by its mean over the ranks that share these weights.
    """

    mean: Tensor
    mean_square: Tensor
    steps: Tensor
    DECAYS = (0.9, 0.999)

    def __init__(self, network: Mlp, learning_rate: float, max_norm: float, average: Callable[[Tensor], None]) -> None:
        super().__init__()
        self._weights = lambda: network.weights  # not an attribute, which would save the weights twice
        self._average = average
        self._max_norm = max_norm
        self._learning_rate = learning_rate
        self.register_buffer("mean", torch.zeros_like(network.weights))
        self.register_buffer("mean_square", torch.zeros_like(network.weights))
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))

    def minimize(self, loss: Tensor, pace: float = 1.0) -> None:
        """Takes one step, at `pace` times the learning rate."""
        weights = self._weights()
        (gradient,) = torch.autograd.grad(loss, weights)
        self._average(gradient)
        norm = math.sqrt(torch.dot(gradient.view(-1), gradient.view(-1)))
        if not math.isfinite(norm):
            raise FloatingPointError("a loss or its gradient is NaN or infinite")
        if norm > self._max_norm:
            gradient *= self._max_norm / norm
        first, second = self.DECAYS
        steps = int(self.steps.add_(1))
        self.mean.lerp_(gradient, 1 - first)
        self.mean_square.lerp_(gradient.square_(), 1 - second)
        correction = math.sqrt(1 - second**steps)
        spread = torch.sqrt(self.mean_square, out=gradient).add_(1e-8 * correction)
        weights.detach().addcdiv_(self.mean, spread, value=-self._learning_rate * pace * correction / (1 - first**steps))

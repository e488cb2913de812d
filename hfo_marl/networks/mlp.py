"""The one kind of network that every algorithm here uses, and its optimizer."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.networks.compiled import passes, steps
from hfo_marl.networks.compiled.matmul import LANES

Average = Callable[[Tensor], None]


class Mlp(nn.Module):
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
        for index, (rows, width) in enumerate(itertools.pairwise(self.widths.tolist())):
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
        if self.runs_compiled:
            rows = passes.as_array(inputs)
            if actions is not None:
                rows = passes.joined(rows, passes.as_array(actions))
            return passes.Differentiable.apply(weights, actions, rows, self.widths, self.sizes[-1])

        values = inputs.detach() if actions is None else torch.cat([inputs.detach(), actions], dim=1)
        for index, (matrix, bias) in enumerate(self.layers(weights)):
            values = (functional.leaky_relu(values, passes.LEAK) if index else values) @ matrix + bias[:, None]
        return values

    def evaluate(self, inputs: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """As `forward`, from float32 arrays to an array and without a gradient."""
        if self.runs_compiled:
            rows = inputs if actions is None else passes.joined(inputs, actions)
            return passes.forward(rows, self.array, self.widths, self.sizes[-1])[0]
        with torch.no_grad():
            return self(self.tensor(inputs), None if actions is None else self.tensor(actions)).numpy(force=True)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on this network's device."""
        return torch.from_numpy(array) if self.runs_compiled else torch.from_numpy(array).to(self.weights.device)

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """The first copy's result, as a function of the actions alone."""
        return self.forward(inputs, actions, self.weights.detach()[:1])[0]

    def frozen_copy(self) -> "Mlp":
        twin = Mlp(self.sizes, len(self.weights), self.compiled, self.actions).requires_grad_(False)
        twin.weights.copy_(self.weights.detach())
        return twin

    def follow(self, leader: "Mlp", rate: float) -> None:
        if self.runs_compiled:
            steps.follow(self.array, leader.array, rate)
        else:
            self.weights.detach().lerp_(leader.weights.detach(), rate)

    # Neither is cached: a copy of the network, a move to a device or newly assigned weights would leave it stale.
    @property
    def runs_compiled(self) -> bool:
        return self.compiled and self.weights.is_cpu

    @property
    def array(self) -> np.ndarray:
        """The live weights, for compiled kernels."""
        return self.weights.data.numpy()


class Adam(nn.Module):
    """Adam with clipping for one `Mlp`.

    As a module, its state is saved with its owner's. (torch.optim also takes over a second to import.)
    `average` replaces a gradient by its mean over the ranks that share these weights.
    """

    moments: Tensor  # running means of the gradient and of its square
    steps: Tensor

    def __init__(self, network: Mlp, learning_rate: float, max_norm: float, average: Average | None = None) -> None:
        super().__init__()
        self._owned = (network,)  # in a tuple, or torch would save its weights twice
        self._average = average
        self._max_norm = max_norm
        self._learning_rate = learning_rate
        self.register_buffer("moments", torch.zeros(2, *network.weights.shape))
        self.register_buffer("steps", torch.zeros(1, dtype=torch.int64))

    @property
    def _network(self) -> Mlp:
        return self._owned[0]

    @property
    def step_count(self) -> int:
        return int(self.steps)

    def minimize(self, loss: Tensor, pace: float = 1.0) -> None:
        """Takes one step, at `pace` times the learning rate."""
        self.step(torch.autograd.grad(loss, self._network.weights)[0], pace)

    def step(self, gradient: Tensor, pace: float) -> None:
        network = self._network
        if network.runs_compiled:
            self.descend(gradient.numpy(), pace)
            return
        if self._average:
            self._average(gradient)
        norm = _checked(float(gradient.norm()))
        gradient *= self._max_norm / max(norm, self._max_norm)
        count, (mean, mean_square) = int(self.steps.add_(1)), self.moments
        mean.lerp_(gradient, 1 - steps.MEAN_DECAY)
        mean_square.lerp_(gradient.square(), 1 - steps.SQUARE_DECAY)
        spread = (mean_square / (1 - steps.SQUARE_DECAY**count)).sqrt() + steps.EPSILON
        network.weights.detach().addcdiv_(
            mean, spread, value=-self._learning_rate * pace / (1 - steps.MEAN_DECAY**count)
        )

    def descend(self, gradient: np.ndarray, pace: float) -> None:
        """The same step from an array, for a compiled network."""
        if self._average:
            self._average(torch.from_numpy(gradient))
        state = self.moments.numpy(), self.steps.numpy()
        _checked(steps.adam(self._network.array, gradient, *state, self._learning_rate * pace, self._max_norm))


def _checked(norm: float) -> float:
    if not math.isfinite(norm):
        raise FloatingPointError("a loss or its gradient is NaN or infinite")
    return norm

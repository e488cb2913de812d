"""What algorithms ask of a network, whether it is the compiled MLP or a user's torch module."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

Arrays = dict[str, np.ndarray]


class Network(nn.Module):
    """One or more copies of a function from input rows, and perhaps an action for each, to output rows.

    The copies see the same inputs and have weights of their own, as TD3's two critics do. An algorithm gets one from
    `setup.network(...)`, calls `initialized` on it, and trains it with `setup.optimizer(...)`. It then works on any
    device and with any `--network`. Inputs, outputs and weights are float32.
    """

    actions: int  # the width of an action, or 0
    in_bfloat16 = False  # whether the factors of its products are rounded to that, as --precision says

    def forward(self, inputs: Tensor, actions: Tensor | None = None) -> Tensor:
        """Returns the outputs [copy, row, output]. Gradients reach the weights and the actions, not the inputs.

        Args:
            inputs: [row, input], on the network's device, where `tensor` puts an array.
            actions: [row, action] if the network has `actions`, and else None.
        """
        raise NotImplementedError

    def evaluate(self, inputs: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """`forward` on NumPy arrays, for acting and for targets. It takes no gradient and changes nothing."""
        with torch.no_grad():
            return self(self.tensor(inputs), None if actions is None else self.tensor(actions)).numpy(force=True)

    def frozen_first(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """Returns the first copy's outputs [row, output], with a gradient that is for the actions alone.

        An actor's loss passes through its critic in this way. The arguments are those of `forward`.
        """
        raise NotImplementedError

    def initialized(self, generator: np.random.Generator, output_scale: float = 1.0) -> Self:
        """Draws the initial weights in place, and returns the network.

        Args:
            generator: The source of the draws, usually `setup.initial`.
            output_scale: A factor on the last layer's weights. A small one starts the outputs near zero.
        """
        raise NotImplementedError

    def shift_outputs(self, offsets: np.ndarray) -> None:
        """Adds `offsets` [output] to the outputs of every copy, through the last layer's bias."""
        raise NotImplementedError

    def frozen_copy(self) -> Self:
        """Returns a target network: a copy with the same weights, which takes no gradient."""
        raise NotImplementedError

    def soft_update(self, source: Self, rate: float) -> None:
        """Moves a target network towards the one it was copied from: weights += rate x (source's - weights).

        Args:
            source: The network that is trained.
            rate: From 0 to 1, often called tau. With 1 the weights are copied.
        """
        with torch.no_grad():
            for weights, source_weights in zip(self.parameters(), source.parameters(), strict=True):
                weights.lerp_(source_weights, rate)
            # Buffers, such as batch norm's statistics, are averages already.
            for buffer, source_buffer in zip(self.buffers(), source.buffers(), strict=True):
                buffer.copy_(source_buffer)

    def to_arrays(self) -> Arrays:
        """Returns a copy of all weights by name, as a policy file holds them."""
        return {name: weights.numpy(force=True).copy() for name, weights in self._by_name().items()}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Overwrites the weights from arrays with the names and shapes that `to_arrays` gives."""
        for name, weights in self._by_name().items():
            weights.copy_(torch.from_numpy(arrays[name]))

    def tensor(self, array: np.ndarray) -> Tensor:
        """Returns an array as a tensor on this network's device. On the CPU the two share their data."""
        return torch.from_numpy(array).to(next(self.parameters()).device)

    def _by_name(self) -> dict[str, Tensor]:
        """The live weights, under their names in a policy file."""
        return self.state_dict()

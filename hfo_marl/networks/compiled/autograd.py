"""Gradients through the compiled passes: as one node of torch's graph, or by hand on arrays."""

from typing import Any

import numpy as np
import torch

from hfo_marl.networks.compiled import passes

_UNWANTED = np.empty((0, 0), dtype=np.float32)


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class Differentiable(torch.autograd.Function):
    """The two passes as one node of torch's graph. The gradient reaches the weights and the `actions`."""

    @staticmethod
    def forward(
        ctx: Any,
        weights: torch.Tensor,
        actions: torch.Tensor | None,
        inputs: np.ndarray,
        widths: np.ndarray,
        outputs: int,
    ) -> torch.Tensor:
        result, tape = passes.forward(inputs, as_array(weights), widths, outputs)
        ctx.passed = (inputs, as_array(weights), widths, tape)
        ctx.action_count = actions.shape[1] if actions is not None and actions.requires_grad else 0
        return torch.from_numpy(result)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, weights, widths, tape = ctx.passed
        for_weights, for_actions = ctx.needs_input_grad[:2]
        weight_gradient = torch.empty(weights.shape if for_weights else (0, 0))
        action_gradient = torch.zeros(len(inputs), ctx.action_count)
        passes.backward(
            as_array(gradients[0]), inputs, weights, widths, tape, weight_gradient.numpy(), action_gradient.numpy()
        )
        return weight_gradient if for_weights else None, action_gradient if for_actions else None, None, None, None


class RecordedPass:
    """A forward pass that keeps what its backward pass needs, for algorithms that work out their own gradients.

    `outputs` is [copy, row, output]. The methods take the loss's gradient with respect to those.
    """

    def __init__(self, inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int) -> None:
        self.outputs, tape = passes.forward(inputs, weights, widths, outputs)
        self._record = inputs, weights, widths, tape

    def weight_gradient(self, gradients: np.ndarray) -> np.ndarray:
        gradient = np.empty_like(self._record[1])
        passes.backward(gradients, *self._record, gradient, _UNWANTED)
        return gradient

    def input_gradient(self, gradients: np.ndarray, columns: int) -> np.ndarray:
        """The gradient [row, column] of the inputs' last `columns`, summed over the copies."""
        gradient = np.zeros((gradients.shape[1], columns), dtype=np.float32)
        passes.backward(gradients, *self._record, _UNWANTED, gradient)
        return gradient

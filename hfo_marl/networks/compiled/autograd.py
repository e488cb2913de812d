"""Gradients through the compiled passes: as one node of torch's graph, or by hand on arrays."""

from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from hfo_marl.networks.compiled import bfloat16, passes

_UNWANTED = np.empty((0, 0), dtype=np.float32)


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def as_inputs(matrix: np.ndarray, in_bfloat16: bool, rows: np.ndarray | None = None) -> np.ndarray:
    """All rows of a matrix, or some, as the passes take them."""
    matrix = np.ascontiguousarray(matrix, np.float32)
    if in_bfloat16:
        return bfloat16.rounded(matrix, np.arange(len(matrix)) if rows is None else rows)
    return matrix if rows is None else matrix.take(rows, axis=0)


class RecordedPass:
    """A forward pass that keeps what its backward pass needs, for algorithms that work out their own gradients.

    `outputs` is [copy, row, output]. The methods take the loss's gradient with respect to those.
    """

    def __init__(self, inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int) -> None:
        self.outputs, tape = passes.forward(inputs, weights, widths, outputs)
        self._record = inputs, weights, widths, tape

    def gradients(self, gradients: np.ndarray, of_weights: bool, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The weights' gradient, if asked for, and that [row, column] of the inputs' last `columns` in all copies."""
        by_weight = np.empty_like(self._record[1]) if of_weights else _UNWANTED
        by_input = np.zeros((gradients.shape[1], columns), dtype=np.float32)
        passes.backward(gradients, *self._record, by_weight, by_input)
        return by_weight, by_input

    def weight_gradient(self, gradients: np.ndarray) -> np.ndarray:
        return self.gradients(gradients, of_weights=True, columns=0)[0]

    def input_gradient(self, gradients: np.ndarray, columns: int) -> np.ndarray:
        return self.gradients(gradients, of_weights=False, columns=columns)[1]


class Differentiable(torch.autograd.Function):
    """A recorded pass as one node of torch's graph, between the `weights` and `actions` that it had and its outputs."""

    @staticmethod
    def forward(ctx: Any, weights: torch.Tensor, actions: torch.Tensor | None, recorded: RecordedPass) -> torch.Tensor:
        ctx.recorded = recorded
        ctx.action_count = actions.shape[1] if actions is not None and actions.requires_grad else 0
        return torch.from_numpy(recorded.outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        wanted = ctx.needs_input_grad[:2]
        found = ctx.recorded.gradients(as_array(gradients[0]), wanted[0], ctx.action_count)
        return *(
            torch.from_numpy(one) if is_wanted else None for one, is_wanted in zip(found, wanted, strict=True)
        ), None

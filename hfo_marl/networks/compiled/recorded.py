"""A forward pass that keeps what its backward pass needs, for algorithms that work out their own gradients."""

import numpy as np

from hfo_marl.networks.compiled import passes

_UNWANTED = np.empty((0, 0), dtype=np.float32)


class RecordedPass:
    """`outputs` is [copy, row, output]. Its methods take the loss's gradient with respect to those."""

    def __init__(self, inputs: np.ndarray, weights: np.ndarray, widths: np.ndarray, outputs: int) -> None:
        self.outputs, tape = passes.forward(inputs, weights, widths, outputs)
        self._record = inputs, weights, widths, tape

    def weight_gradient(self, gradients: np.ndarray) -> np.ndarray:
        gradient = np.empty_like(self._record[1])
        passes.backward(gradients, *self._record, gradient, _UNWANTED)
        return gradient

    def input_gradient(self, gradients: np.ndarray, columns: int) -> np.ndarray:
        """[row, column], of the last columns."""
        gradient = np.zeros((gradients.shape[1], columns), dtype=np.float32)
        passes.backward(gradients, *self._record, _UNWANTED, gradient)
        return gradient

"""A network with memory: a torso, a GRU (Cho et al. 2014) on its features, and an output layer on both.

The GRU also gets the last action, and with --reward-input the last reward. An MLP under it has layer normalization.
HFO's inputs are then not mirrored: they would change sign when the ball crosses y = 0, and what the GRU remembers would
not.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.memories import LAST_REWARD
from hfo_marl.networks.torso import Torso, TorsoNetwork

# The update gates' first biases, from the first unit to the last. A unit keeps 12% to 98% of its state a step, so that
# some follow quick changes and others reach back some fifty steps.
_GATE_BIASES = (-2.0, 4.0)


class RecurrentNetwork(TorsoNetwork):
    """A GRU on a torso, whose features any further inputs join. `place` says which of a memory's states is its own."""

    actions = 0

    def __init__(self, torso: Torso, inputs: int, outputs: int, place: int = 0) -> None:
        super().__init__(torso, inputs, outputs, place)
        recurrence = torso.recurrence
        assert recurrence is not None
        self.recurrence, self.state_columns = recurrence, recurrence.state(place)
        self._fed_back = slice(LAST_REWARD + (not recurrence.sees_reward), recurrence.last_move.stop)
        self.torso = torso.build()
        self.eval()
        with torch.no_grad():
            features = self.torso(torch.zeros(2, *torso.input_shape)).shape[1] + inputs - self._torso_inputs
        size = recurrence.state_size
        self.gru = nn.GRU(features + self._fed_back.stop - self._fed_back.start, size).eval()
        self.gru.get_parameter("bias_hh_l0").detach()[size : 2 * size] = torch.linspace(*_GATE_BIASES, size)
        self.heads = nn.ModuleList([nn.Linear(features + size, recurrence.arms * outputs)])

    def unroll(
        self, inputs: Tensor, memories: Tensor, first: Tensor | None = None, restarts: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor]:
        """From inputs [step, row, input] to outputs [step, row, output] and the states after each step.

        `memories` [step, row, column] are those that the steps were played with. Their states are used only to begin
        with, unless `first` [row, unit] is given, and where `restarts` [step, row] is true.
        """
        self._set_mode(training=torch.is_grad_enabled())
        features = self._features(self.torso, inputs).unflatten(0, inputs.shape[:2])
        features = torch.cat([features, inputs[..., self._torso_inputs :]], dim=2)
        fed_back = memories[..., self._fed_back]
        seen = torch.cat([features, fed_back.sign() * fed_back.abs().log1p()], dim=2)  # a reward may be large

        stored = memories[..., self.state_columns]
        state, stretches = stored[0] if first is None else first, []
        cuts = [] if restarts is None else np.flatnonzero(restarts.any(axis=1)).tolist()
        bounds = sorted({0, *cuts, len(seen)})
        restarting = self.tensor(restarts)[..., None] if restarts is not None and cuts else None
        for start, stretch in zip(bounds, seen.split(np.diff(bounds).tolist()), strict=False):
            if restarting is not None:
                state = torch.where(restarting[start], stored[start], state)
            stretches.append(self.gru(stretch, state[None].contiguous())[0])
            state = stretches[-1][-1]
        states = torch.cat(stretches)
        return self.heads[0](torch.cat([features, states], dim=2)), states

    @torch.no_grad()
    def advance(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """One step in play, from inputs [row, input] to outputs [row, output]. It renews its state in `memory`."""
        outputs, states = self.unroll(self.tensor(inputs)[None], self.tensor(np.ascontiguousarray(memory))[None])
        memory[:, self.state_columns] = states[0].numpy(force=True)
        return outputs[0].numpy(force=True)


def dense_layers(inputs: int, hidden: Sequence[int]) -> nn.Module:
    """The MLP as a torso. Normalized, so that small inputs, such as a one-hot, are not drowned by the GRU's state."""
    layers = nn.Sequential()
    for sizes in itertools.pairwise([inputs, *hidden]):
        linear = nn.Linear(*sizes)
        nn.init.kaiming_uniform_(linear.weight)
        layers.extend([linear, nn.LayerNorm(sizes[1]), nn.LeakyReLU()])
    return layers

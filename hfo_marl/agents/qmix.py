"""QMIX (Rashid et al. 2018, "QMIX: Monotonic Value Function Factorisation for Deep Multi-Agent Reinforcement
Learning").

It is VDN with a learned mixer in place of the sum. The mixer's weights come from the state and are never negative. The
team's value so rises with each seat's, and the seats' greedy actions are together the team's. The state is a game's
`state()`, or else all seats' inputs side by side.

One hypernetwork with a hidden layer of 64 gives the weights of a mixer with 32 units. The mixer takes means where the
paper has sums, which keeps the values from diverging in games such as `simple_spread`.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional

from hfo_marl.agents.agent import Setup
from hfo_marl.agents.vdn import RecurrentVdn, Vdn
from hfo_marl.algorithms.q_learning import QmixAlgorithm
from hfo_marl.networks.mlp import Mlp

_MIXING_WIDTH = 32
_HYPERNETWORK_WIDTH = 64


class Qmix(QmixAlgorithm, Vdn):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        seats, options = setup.team_size, setup.options
        self._sizes = [seats * _MIXING_WIDTH, _MIXING_WIDTH, _MIXING_WIDTH, 1]  # each layer's weights and biases
        sizes = [setup.state_size or seats * setup.encoder.size, _HYPERNETWORK_WIDTH, sum(self._sizes)]
        self.hypernetwork = Mlp(sizes, compiled=options.compiled).initialized(setup.initial, output_scale=0.5)
        self.target_hypernetwork = self.hypernetwork.frozen_copy()
        self.optimizers.append(setup.optimizer(self.hypernetwork, options.critic_lr))

    def mix(self, values: Tensor, seen: np.ndarray, for_target: bool) -> Tensor:
        setup, hypernetwork = self.setup, self.target_hypernetwork if for_target else self.hypernetwork
        inputs = setup.state_inputs(seen[:: setup.team_size]) if setup.state_size else setup.encoder(seen).inputs
        states = hypernetwork.tensor(inputs).reshape(len(values), -1)
        first_weights, first_biases, second_weights, second_bias = hypernetwork(states)[0].split(self._sizes, dim=1)
        first_weights = first_weights.abs().unflatten(1, (-1, _MIXING_WIDTH))
        # Means, where the paper has sums. A mixer that magnifies the seats' values also magnifies their overestimation.
        hidden = functional.elu((values[:, :, None] * first_weights).mean(dim=1) + first_biases)
        return (hidden * second_weights.abs()).mean(dim=1) + second_bias[:, 0]

    def update_targets(self) -> None:
        super().update_targets()
        self.target_hypernetwork.soft_update(self.hypernetwork, self.setup.options.tau)


class RecurrentQmix(RecurrentVdn, Qmix):  # type: ignore[misc]
    """With memory, as in the paper."""

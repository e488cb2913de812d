"""TD3 with explicit formulas for its two gradients, for the compiled MLP. `agents/td3.py` is the explanation.

An update through autograd is some hundred small tensor operations, whose overhead is twice the arithmetic.
"""

from typing import Any

import numpy as np

from hfo_marl.agents.acting.heads import action_inputs
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.agent import Report
from hfo_marl.agents.compiled.td3_kernels import actor_gradients, allowed_pairs, critic_gradients
from hfo_marl.agents.td3 import Td3
from hfo_marl.networks.compiled.passes import joined
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam


class CompiledTd3(Td3):
    """A faster `Td3`. It falls back on autograd with other networks or optimizers, and for the actor outside HFO."""

    actor: Any
    critics: Any
    actor_optimizer: Any
    critic_optimizer: Any

    def train_critics(
        self, inputs: np.ndarray, taken: np.ndarray, target: np.ndarray, weights: np.ndarray, lr_scale: float
    ) -> Report:
        critics = self.critics
        if not _is_compiled(critics, self.critic_optimizer):
            return super().train_critics(inputs, taken, target, weights, lr_scale)
        valued = critics.recorded_pass(joined(inputs, taken))
        report = Report(*critic_gradients(valued.outputs, target, weights))
        self.critic_optimizer.descend(valued.weight_gradient(valued.outputs), lr_scale)
        return report

    def train_actor(self, inputs: np.ndarray, critic_inputs: np.ndarray, lr_scale: float) -> None:
        actor, critics = self.actor, self.critics
        compiled = _is_compiled(actor, self.actor_optimizer) and _is_compiled(critics, self.critic_optimizer)
        if not (compiled and isinstance(self.setup.encoder, Encoder)):
            return super().train_actor(inputs, critic_inputs, lr_scale)
        count, chosen = self.policy.kinds, actor.recorded_pass(inputs)
        if self.actor_noise:
            chosen.outputs[0, :, count:] += self._actor_jitter(len(inputs))
        rows, kinds, vectors = allowed_pairs(inputs, chosen.outputs[0], count)
        paired = joined(critic_inputs.take(rows, axis=0), action_inputs(kinds, vectors, count))
        valued, gradients = critics.recorded_pass(paired, copies=1), np.zeros_like(chosen.outputs)
        uphill = valued.input_gradient(np.ones_like(valued.outputs), self.policy.outputs)
        actor_gradients(inputs, chosen.outputs[0], valued.outputs[0], uphill, gradients[0])
        return self.actor_optimizer.descend(chosen.weight_gradient(gradients), lr_scale)


def _is_compiled(network: object, optimizer: object) -> bool:
    return isinstance(network, Mlp) and isinstance(optimizer, Adam) and network.runs_compiled

"""PPO on rollouts with explicit formulas for its gradient, for the compiled MLP. `agents/rollout_ppo.py` explains it.

Beside saving autograd's small operations, it goes through a minibatch in blocks whose activations stay in the cache.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.compiled import ppo_kernels
from hfo_marl.agents.happo import Happo
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.networks.compiled.passes import BLOCK_ROWS
from hfo_marl.networks.optimizers import Adam, descend_together
from hfo_marl.replay.rollouts import RolloutBatch


def _in_blocks(indices: Tensor) -> list[np.ndarray]:
    """Of one size, as a small last one would cost nearly as much as a whole one."""
    return np.array_split(indices.numpy(), max(1, round(len(indices) / BLOCK_ROWS)))


class CompiledRolloutPpo(RolloutPpo):
    """A faster `RolloutPpo`. It falls back on autograd with any other network, head, optimizer or device."""

    critic: Any

    @property
    def _is_compiled(self) -> bool:
        is_branched = self.setup.encoder.actions.branches
        return isinstance(self.critic_optimizer, Adam) and self.spread.runs_compiled and not is_branched

    def choose(self, inputs: np.ndarray, masks: np.ndarray, draws: np.ndarray, noise: np.ndarray) -> np.ndarray:
        if not self._is_compiled:
            return super().choose(inputs, masks, draws, noise)
        stored_inputs, choices = (place.numpy() for place in self.rollouts.next_step())
        stored_inputs[:] = inputs
        prepared = self.spread.prepared(inputs)
        outputs, spreads = self.policy.actor.evaluate(prepared)[0], self.spread.evaluate(prepared)[0]
        ppo_kernels.sample(outputs, spreads, masks, draws, noise, choices)
        return choices

    def values(self, critic_inputs: Tensor, rows: Tensor | None = None) -> Tensor:
        if rows is None or not self._is_compiled:
            return super().values(critic_inputs, rows)
        critic, inputs = self.critic, critic_inputs.numpy()
        parts = [critic.evaluate(critic.prepared(inputs, block))[0, :, 0] for block in _in_blocks(rows)]
        return torch.from_numpy(np.concatenate(parts))

    def train_on(
        self,
        batch: RolloutBatch,
        indices: Tensor,
        critic_indices: Tensor,
        advantages: Tensor,
        targets: Tensor,
        lr_scale: float,
    ) -> Tensor:
        if not self._is_compiled or self.clone_penalty:
            return super().train_on(batch, indices, critic_indices, advantages, targets, lr_scale)
        share = 1 / len(indices)
        optimizers: list[Any] = [self.actor_optimizer, self.spread_optimizer, self.critic_optimizer]
        networks: list[Any] = [self.policy.actor, self.spread, self.critic]
        gradients = [np.zeros_like(network.array) for network in networks]
        all_inputs, all_critic_inputs, all_choices = (
            stored.flatten(0, 1).numpy() for stored in (batch.inputs, batch.critic_inputs, batch.choices)
        )
        all_advantages, all_targets = advantages.numpy(), targets.numpy()
        is_same = batch.critic_inputs is batch.inputs and critic_indices is indices
        sums = np.zeros(4)
        for block, critic_block in zip(_in_blocks(indices), _in_blocks(critic_indices), strict=True):
            inputs = self.spread.prepared(all_inputs, block)
            critic_inputs = inputs if is_same else self.critic.prepared(all_critic_inputs, critic_block)
            passes = [
                network.recorded_pass(rows)
                for network, rows in zip(networks, (inputs, inputs, critic_inputs), strict=True)
            ]
            # Each pass's outputs are replaced by the loss's gradient.
            outputs, spreads, values = (recorded.outputs[0] for recorded in passes)
            played = all_choices.take(block, axis=0), all_advantages[block]
            ppo_kernels.clipped_objective(outputs, spreads, *played, self.clip, self.entropy_weight, share, sums)
            values[:, 0] -= all_targets[critic_block]
            sums[ppo_kernels.CRITIC_LOSS] += share * np.square(values).sum()
            values *= 2 * share
            for gradient, recorded in zip(gradients, passes, strict=True):
                gradient += recorded.weight_gradient(recorded.outputs)
        descend_together(optimizers, gradients, lr_scale)
        return torch.from_numpy(sums).float()


class CompiledHappo(Happo, CompiledRolloutPpo):
    """What `--algorithm happo` runs."""

"""PPO (Schulman et al. 2017) on rollouts. With a centralized critic it is MAPPO (Yu et al. 2022), and else IPPO.

All of it runs on the networks' device. A step takes one upload and one download, and an update one download.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.actor_critic import ActorCritic, Minibatch
from hfo_marl.agents.agent import Report, Setup
from hfo_marl.agents.aimed import PASS, SHOT, AimedPolicy
from hfo_marl.agents.compiled.ppo_kernels import KIND, LOG_PROBABILITY, VECTOR
from hfo_marl.agents.targets import decayed_sums
from hfo_marl.config.algorithms import PPO_VALUES
from hfo_marl.game.actions import MOVE_SIZE
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.rollouts import RolloutBatch, RolloutStore
from hfo_marl.specs import ActionSpec

_FIRST_RELUCTANCE = 2.0  # at first a shot or a pass is e^2 = 7 times less likely than any other kind


class RolloutPpo(ActorCritic):
    """A step's choices are its kind, its log-probability, its vector, and which kinds were allowed."""

    action_size = MOVE_SIZE
    learns_from_rollouts = True
    logged_values = PPO_VALUES

    def __init__(self, setup: Setup) -> None:
        assert setup.rollout_plan is not None
        memory_size = setup.recurrence.memory_size if setup.recurrence else 0  # see recurrent_ppo.py
        super().__init__(setup, setup.rollout_plan.context_size + memory_size)
        if isinstance(self.policy, AimedPolicy):
            # A team that finds long shots first may keep to them for millions of steps, and never learn to dribble.
            is_held_back = np.isin(np.arange(self.policy.outputs), (SHOT, PASS))
            self.policy.actor.shift_outputs(np.float32(-_FIRST_RELUCTANCE) * is_held_back)
        self.rollouts = RolloutStore(
            setup.rollout_plan, VECTOR + self.policy.width + self.policy.kinds + 2 * memory_size
        )

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        return actions.move_size

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        return self._draw_moves(observations, self.choose)

    def _draw_moves(self, observations: np.ndarray, choose: Callable[..., np.ndarray]) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        # Drawn on the host, so that they are saved in checkpoints and are the same on any device.
        draws = self.setup.random.random((len(inputs), 1), dtype=np.float32)
        noise = self.setup.random.standard_normal((len(inputs), self.policy.width), dtype=np.float32)
        choices = choose(inputs, self.policy.masks(inputs), draws, noise)
        vectors = choices[:, VECTOR : VECTOR + self.policy.width].copy()
        return self.policy.to_moves(choices[:, KIND].astype(np.int64), vectors, frames, observations)

    def choose(self, inputs: np.ndarray, masks: np.ndarray, draws: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Records a step, and returns its choices. `draws` [row, 1] are uniform, and `noise` [row, width] normal."""
        return self._sample(inputs, masks, draws, noise, lambda seen: self.policy.actor(seen)[0])

    @torch.no_grad()
    def _sample(
        self,
        inputs: np.ndarray,
        masks: np.ndarray,
        draws: np.ndarray,
        noise: np.ndarray,
        actor: Callable[[Tensor], Tensor],
    ) -> np.ndarray:
        parts = (inputs, masks, draws, noise)
        uploaded = self.critic.tensor(np.concatenate(parts, axis=1, dtype=np.float32))
        seen, allowed, thresholds, deviations = uploaded.split([part.shape[1] for part in parts], dim=1)
        outputs = actor(seen)
        log_kinds = self._log_kinds(outputs, allowed)
        so_far = log_kinds.exp().cumsum(dim=1)
        kinds = (so_far <= thresholds * so_far[:, -1:]).sum(dim=1, keepdim=True).clamp(max=self.policy.kinds - 1)
        means, log_stds = self._gaussian(seen, outputs, kinds)
        log_probabilities = self._log_probabilities(log_kinds, kinds, log_stds, deviations)
        stored_inputs, choices = self.rollouts.next_step()
        stored_inputs[:] = seen
        chosen = torch.cat([kinds, log_probabilities[:, None], means + log_stds.exp() * deviations, allowed], dim=1)
        choices[:, : chosen.shape[1]] = chosen
        return chosen.numpy(force=True)

    def update(self, batch: RolloutBatch, pace: float) -> Report:  # type: ignore[override]
        values, advantages = self.advantages(batch)
        targets = values + advantages
        # Ranks that share weights must take the same number of gradient steps, even if no step of theirs is valid.
        valid = self.critic.tensor(batch.valid_indices if len(batch.valid_indices) else np.zeros(1, dtype=np.int64))
        valid_values, valid_targets = values[valid], targets[valid]
        variance, mean = torch.var_mean(advantages[valid], correction=0)
        advantages = (advantages - mean) / (variance.sqrt() + 1e-8)

        minibatches = self.minibatches(valid, advantages)
        pairs = zip(minibatches, self._for_the_critic(valid, minibatches), strict=True)
        metrics = torch.stack([self.train_on(batch, *pair, advantages, targets, pace) for pair in pairs])
        explained_variance = 1 - variance / valid_targets.var(correction=0).clamp(min=1e-12)
        overall = torch.stack([explained_variance, valid_values.mean(), valid_targets.mean()])
        critic_loss, *logged, mean_value, mean_target = torch.cat([metrics.mean(dim=0), overall]).tolist()
        self.log(**dict(zip(PPO_VALUES, logged, strict=True)))
        return Report(mean_value, mean_target, critic_loss, np.zeros(0))

    def minibatches(self, indices: Tensor, advantages: Tensor) -> list[Tensor]:
        """The actor's indices in each gradient step, through all epochs."""
        options, random, indices = self.setup.options, self.setup.random, self._largest(indices, advantages)
        count = len(indices)
        orders = [np.resize(random.permutation(count), max(count, options.minibatches)) for _ in range(options.epochs)]
        epochs = indices[self.critic.tensor(np.stack(orders))]
        return [minibatch for epoch in epochs for minibatch in epoch.tensor_split(options.minibatches)]

    def _for_the_critic(self, indices: Tensor, minibatches: list[Tensor]) -> list[Tensor]:
        """As many steps as the actor has, but drawn uniformly. Surprising steps alone would bias the values."""
        if self.setup.options.advantage_share == 1:
            return minibatches
        sizes = [len(minibatch) for minibatch in minibatches]
        order = np.resize(self.setup.random.permutation(len(indices)), sum(sizes))
        return list(indices[self.critic.tensor(order)].split(sizes))

    def _largest(self, indices: Tensor, advantages: Tensor) -> Tensor:
        """The indices with the largest absolute advantages, as many as --advantage-share keeps."""
        count = math.ceil(self.setup.options.advantage_share * len(indices))
        return indices[advantages[indices].abs().topk(count, sorted=False).indices] if count < len(indices) else indices

    @torch.no_grad()
    def advantages(self, batch: RolloutBatch) -> tuple[Tensor, Tensor]:
        """Returns the values and the generalized advantages (Schulman et al. 2016), each [index]."""
        options = self.setup.options
        critic_inputs, values = batch.critic_inputs.flatten(0, 1), torch.zeros_like(batch.rewards)
        if len(batch.valid_indices) == len(critic_inputs):
            values = self.values(critic_inputs).view_as(values)
        elif len(batch.valid_indices):  # as in self-play: only valid steps and their successors need values
            needed = (batch.is_valid + batch.goes_on.roll(1, dims=0)).flatten().nonzero()[:, 0]
            values.view(-1)[needed] = self.values(critic_inputs.index_select(0, needed))
        next_values = values.roll(-1, dims=0) * batch.goes_on
        if len(batch.cut_inputs):
            next_values.view(-1)[batch.cut_indices] = self.values(batch.cut_inputs)
        errors = (batch.rewards + options.discount * next_values - values) * batch.is_valid
        advantages = decayed_sums(errors, options.discount * options.gae_lambda * batch.goes_on)
        return values.flatten(), advantages.flatten()

    def values(self, critic_inputs: Tensor) -> Tensor:
        """[row]. It goes in parts, so that it takes no more memory than a minibatch."""
        plan = self.rollouts.plan
        parts = critic_inputs.split(max(plan.rows, plan.steps * plan.rows // self.setup.options.minibatches))
        return torch.cat([self.critic(part)[0, :, 0] for part in parts])

    def policy_loss(self, played: Minibatch, advantages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The place for a subclass to change the objective."""
        return self._clipped_loss(played, advantages)

    def train_on(
        self,
        batch: RolloutBatch,
        indices: Tensor,
        critic_indices: Tensor,
        advantages: Tensor,
        targets: Tensor,
        lr_scale: float,
    ) -> Tensor:
        """Takes one gradient step. Returns the critic's loss, the KL divergence, the clip fraction and the entropy."""
        played = self._played(batch, indices)
        policy_loss, ratios, entropy = self.policy_loss(played, advantages[indices])
        is_same = batch.critic_inputs is batch.inputs and critic_indices is indices  # images take long to gather
        values = self.critic(played.inputs if is_same else batch.critic_inputs.flatten(0, 1)[critic_indices])[0, :, 0]
        critic_loss = (values - targets[critic_indices]).square().mean()
        optimizers = [self.actor_optimizer, self.spread_optimizer, self.critic_optimizer]
        minimize_together(optimizers, policy_loss + critic_loss, lr_scale)
        with torch.no_grad():
            kl = (ratios - 1 - ratios.clamp(min=1e-30).log()).mean()
            clip_fraction = ((ratios - 1).abs() > self.setup.options.clip).float().mean()
            return torch.stack([critic_loss, kl, clip_fraction, entropy])

    def _played(self, batch: RolloutBatch, indices: Tensor) -> Minibatch:
        choices, stop = batch.choices.flatten(0, 1)[indices], VECTOR + self.policy.width
        return Minibatch(
            batch.inputs.flatten(0, 1)[indices],
            allowed=choices[:, stop : stop + self.policy.kinds],
            kinds=choices[:, KIND, None].long(),
            vectors=choices[:, VECTOR:stop],
            log_probabilities=choices[:, LOG_PROBABILITY],
        )

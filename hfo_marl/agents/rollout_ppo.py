"""PPO (Schulman et al. 2017, "Proximal Policy Optimization Algorithms") with generalized advantages.

The policy is categorical over the kinds, and Gaussian over each kind's vector. With a centralized critic it is MAPPO
(Yu et al. 2022, "The Surprising Effectiveness of PPO in Cooperative Multi-Agent Games"), and else IPPO.

- The Gaussian's log standard deviation is a linear function of the inputs. Values are neither clipped nor normalized.
- A rollout has --steps-per-update / --num-envs steps of every match, rounded up. Where its end or a time-out cuts an
  episode, the return bootstraps from the critic.
- A centralized critic also sees the true state: the simulator's ball and players, or a game's `state()`. Where there is
  none, as on a server, it sees each teammate's inputs about itself and the ball.
- With an --advantage-share under 1, the actor learns from the steps with the largest advantages in size, which at 0.5
  saves a third of the time. The critic's are drawn uniformly, as surprising steps alone would bias it.
- A rollout's first two steps are played by the policy from before the latest update, so that ranks can exchange actions
  while they learn. Each step stores its probability in play, so the ratios stay right.

All of it runs on the networks' device. A step takes one upload and one download, and an update one download.
`--algorithm ppo` runs `compiled/ppo.py`, which replaces `choose` and `train_on` by faster equivalents.
"""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from hfo_marl.agents.acting.heads import AimedHead, BranchHead
from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.compiled.ppo_kernels import FIRST_LOG_STD, KIND, LOG_PROBABILITY, LOG_STDS, MOST_LOG_RATIO, VECTOR
from hfo_marl.agents.distributions import Branches, KindAndGaussian, KindAndOwn
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.agents.targets import decayed_sums
from hfo_marl.algorithms.ppo import PpoAlgorithm
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.rollouts import RolloutBatch, RolloutStore


class Minibatch(NamedTuple):
    """Steps as they were chosen, a row each."""

    inputs: Tensor  # [row, input]
    allowed: Tensor  # [row, kind]: 1 or 0
    kinds: Tensor  # [row, 1]
    vectors: Tensor  # [row, width]
    log_probabilities: Tensor  # [row], without the Gaussian's constant: take ratios from `super().policy_loss`
    outputs: Tensor | None = None  # [row, output]: a recurrent actor's, which the inputs alone do not determine


class RolloutPpo(PpoAlgorithm, Agent):
    """`--algorithm ppo` in plain PyTorch, and the base of any on-policy algorithm.

    `act` records each step's *choices*: its kind, its log-probability, its vector, and the allowed kinds.
    """

    logged_values: ClassVar[Sequence[str]] = ("approx_kl", "clip_fraction", "kind_entropy", "explained_variance")
    policy: VectorPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.rollout_plan is not None
        memory_size = setup.recurrence.memory_size if setup.recurrence else 0  # see recurrent_ppo.py
        options = setup.options
        self.policy = self.new_policy()
        self.policy.actor.initialized(setup.initial, output_scale=0.1)
        # The log of each kind's standard deviation. Stored runs know it by this name.
        self.spread = Mlp([setup.encoder.size, self.policy.kinds], compiled=options.compiled)
        self.critic = setup.network(1, context=setup.rollout_plan.context_size + memory_size)
        self.critic.initialized(setup.initial, output_scale=0.1)
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        # Adam moves each weight by about its rate, and an image's thousands of pixels would all push the same way.
        spread_lr = options.actor_lr / (setup.encoder.size**0.5 if setup.encoder.sees_images else 1)
        self.spread_optimizer = setup.optimizer(self.spread, spread_lr)
        self.critic_optimizer = setup.optimizer(self.critic, options.critic_lr)
        if isinstance(self.policy, AimedHead):
            self.policy.actor.shift_outputs(self.policy.first_outputs())
        if self.clone_weight:  # --init-from loads its weights into every network that is named "actor"
            self.clone = torch.nn.ModuleDict({"actor": self.policy.actor.frozen_copy()})
        choice_size = VECTOR + self.policy.width + self.policy.kinds + 2 * memory_size
        self.rollouts = RolloutStore(setup.rollout_plan, choice_size)

    def new_policy(self) -> VectorPolicy:
        """A subclass with a head of its own returns `self.setup.policy(YourHead)`.

        A kind is drawn from a softmax of the head's `scores`, and its vector from a Gaussian around its `vectors`.
        """
        return self.setup.vector_policy()

    def vector_distribution(self, outputs: Tensor, kinds: Tensor) -> Distribution:
        """If overridden, the vectors [row, width] of `kinds` [row] are drawn from this, and not from a Gaussian."""
        raise NotImplementedError

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        """It explores by sampling its policy, so epsilon is 0 and `at_random` is never true."""
        return self._draw_moves(observations, self.choose)

    def _draw_moves(self, observations: np.ndarray, choose: Callable[..., np.ndarray]) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        # Drawn on the host, so that they are saved in checkpoints and are the same on any device.
        draws = self.setup.random.random((len(inputs), 1), dtype=np.float32)
        noise = self.setup.random.standard_normal((len(inputs), self.policy.width), dtype=np.float32)
        choices = choose(inputs, self.policy.masks(inputs), draws, noise)
        vectors = choices[:, VECTOR : VECTOR + self.policy.width].copy()
        return self.policy.moves_of(choices[:, KIND].astype(np.int64), vectors, frames, observations)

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
        kinds, vectors, log_probabilities = self._distribution(seen, actor(seen), allowed).sample(
            thresholds, deviations
        )
        stored_inputs, choices = self.rollouts.next_step()
        stored_inputs[:] = seen
        chosen = torch.cat([kinds, log_probabilities[:, None], vectors, allowed], dim=1)
        choices[:, : chosen.shape[1]] = chosen
        return chosen.numpy(force=True)

    def update(self, batch: RolloutBatch, pace: float) -> Report:  # type: ignore[override]
        """Learns from a whole rollout."""
        values, advantages = self.advantages(batch)
        targets = values + advantages
        # Ranks that share weights must take the same number of gradient steps, even if no step of theirs is valid.
        valid = self.critic.tensor(batch.valid_indices if len(batch.valid_indices) else np.zeros(1, dtype=np.int64))
        valid_values, valid_targets = values[valid], targets[valid]
        variance, mean = torch.var_mean(advantages[valid], correction=0)
        advantages = (advantages - mean) / (variance.sqrt() + 1e-8)
        if batch.weights is not None:
            advantages = advantages * batch.weights

        minibatches = self.draw_minibatches(valid, advantages)
        pairs = zip(minibatches, self._for_the_critic(valid, minibatches), strict=True)
        metrics = torch.stack([self.train_on(batch, *pair, advantages, targets, pace) for pair in pairs])
        explained_variance = 1 - variance / valid_targets.var(correction=0).clamp(min=1e-12)
        overall = torch.stack([explained_variance, valid_values.mean(), valid_targets.mean()])
        critic_loss, kl, clipped, entropy, explained, mean_value, mean_target = torch.cat(
            [metrics.mean(dim=0), overall]
        ).tolist()
        self.log(approx_kl=kl, clip_fraction=clipped, kind_entropy=entropy, explained_variance=explained)
        return Report(mean_value, mean_target, critic_loss, np.zeros(0))

    def draw_minibatches(self, indices: Tensor, advantages: Tensor) -> list[Tensor]:
        """The actor's indices in each gradient step, through all epochs."""
        random, indices = self.setup.random, self._largest(indices, advantages)
        count = len(indices)
        orders = [np.resize(random.permutation(count), max(count, self.minibatches)) for _ in range(self.epochs)]
        epochs = indices[self.critic.tensor(np.stack(orders))]
        return [minibatch for epoch in epochs for minibatch in epoch.tensor_split(self.minibatches)]

    def _for_the_critic(self, indices: Tensor, minibatches: list[Tensor]) -> list[Tensor]:
        """As many steps as the actor has, but drawn uniformly. Surprising steps alone would bias the values."""
        if self.advantage_share == 1:
            return minibatches
        sizes = [len(minibatch) for minibatch in minibatches]
        order = np.resize(self.setup.random.permutation(len(indices)), sum(sizes))
        return list(indices[self.critic.tensor(order)].split(sizes))

    def _largest(self, indices: Tensor, advantages: Tensor) -> Tensor:
        """The indices with the largest absolute advantages, as many as --advantage-share keeps."""
        count = math.ceil(self.advantage_share * len(indices))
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
            values.view(-1)[needed] = self.values(critic_inputs, needed)
        next_values = values.roll(-1, dims=0) * batch.goes_on
        if len(batch.cut_inputs):
            next_values.view(-1)[batch.cut_indices] = self.values(batch.cut_inputs)
        errors = (batch.rewards + options.discount * next_values - values) * batch.is_valid
        advantages = decayed_sums(errors, options.discount * self.gae_lambda * batch.goes_on)
        return values.flatten(), advantages.flatten()

    def values(self, critic_inputs: Tensor, rows: Tensor | None = None) -> Tensor:
        """[row], of all rows or of some. It goes in parts, so that it takes no more memory than a minibatch."""
        plan = self.rollouts.plan
        size = max(plan.rows, plan.steps * plan.rows // self.minibatches)
        if rows is None:
            return torch.cat([self.critic(part)[0, :, 0] for part in critic_inputs.split(size)])
        return torch.cat([self.critic(critic_inputs.index_select(0, part))[0, :, 0] for part in rows.split(size)])

    def policy_loss(self, played: Minibatch, advantages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The clipped objective for a minibatch and its standardized advantages [row].

        Returns the loss, each row's ratio of its probability now to that in play, and the kinds' mean entropy.
        """
        outputs = self.policy.actor(played.inputs)[0] if played.outputs is None else played.outputs
        distribution = self._distribution(played.inputs, outputs, played.allowed)
        log_ratios = distribution.log_probabilities(played.kinds, played.vectors) - played.log_probabilities
        ratios = log_ratios.clamp(max=MOST_LOG_RATIO).exp()
        gains = torch.minimum(ratios * advantages, ratios.clamp(1 - self.clip, 1 + self.clip) * advantages)
        loss = -gains.mean() - self.entropy_weight * distribution.openness()
        if weight := self.clone_penalty:
            with torch.no_grad():
                clone = self._distribution(played.inputs, self.clone["actor"](played.inputs)[0], played.allowed)
            loss = loss + weight * distribution.divergence_from(clone)
        return loss, ratios, distribution.entropy()

    @property
    def clone_penalty(self) -> float:
        """The weight of the divergence from the first policy. It falls to 0 over --clone-steps."""
        if not self.clone_weight:
            return 0.0
        updates = self.critic_optimizer.step_count // (self.epochs * self.minibatches)
        return self.clone_weight * max(0.0, 1 - updates * self.setup.options.steps_per_update / self.clone_steps)

    @torch.no_grad()
    def ratios(self, batch: RolloutBatch) -> Tensor:
        """[index]: each step's probability now, over that in play. It is 1 where a step is not valid."""
        ratios = torch.ones_like(batch.rewards).flatten()
        for indices in np.array_split(batch.valid_indices, self.minibatches):
            if len(part := self.critic.tensor(indices)):
                ratios[part] = self.policy_loss(self._played(batch, part), ratios[part])[1]
        return ratios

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
            clip_fraction = ((ratios - 1).abs() > self.clip).float().mean()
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

    def _distribution(self, inputs: Tensor, outputs: Tensor, allowed: Tensor) -> KindAndGaussian:
        if type(self).vector_distribution is not RolloutPpo.vector_distribution:
            return KindAndOwn(self.policy, outputs, allowed, self.vector_distribution)
        if isinstance(self.policy, BranchHead):
            return Branches(self.policy, outputs, allowed)
        return KindAndGaussian(self.policy, outputs, allowed, (self.spread(inputs)[0] + FIRST_LOG_STD).clamp(*LOG_STDS))

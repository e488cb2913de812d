"""PPO (Schulman et al. 2017) with a categorical head for the kind and a Gaussian head for each kind's vector.

It learns from whole episodes, so some steps come from a policy older than the last. Each step keeps the probability
that it was played with, and the ratio is taken against that.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.game.actions import MOVE_SIZE
from hfo_marl.jit import kernel
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.specs import ActionSpec

_FIRST_LOG_STD, _LOG_STDS = -0.7, (-3.0, 0.5)
_MASKED = 1e4  # taken off the score of a kind that is not allowed


@kernel
def generalized_advantages(errors: np.ndarray, steps_left: np.ndarray, decay: float) -> np.ndarray:
    advantages = errors.copy()
    for row in range(len(errors) - 2, -1, -1):
        if steps_left[row] > 1:
            advantages[row] += decay * advantages[row + 1]
    return advantages


class Ppo(Agent):
    action_size = MOVE_SIZE + 4  # the move, its vector, its kind among the policy's, and its log-probability
    on_policy = True
    can_centralize = can_aim = True
    policy: VectorPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self.policy = setup.vector_policy()
        self.policy.actor.initialized(setup.initial, output_scale=0.1)
        # The log of each kind's standard deviation. Stored runs know it by this name.
        self.spread = Mlp([setup.encoder.size, self.policy.kinds], compiled=options.compiled)
        self.critic = setup.network(1, context=setup.context_size(0))
        self.critic.initialized(setup.initial, output_scale=0.1)
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        self.spread_optimizer = setup.optimizer(self.spread, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critic, options.critic_lr)

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        return actions.move_size + actions.width + 2

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        random, rows = self.setup.random, np.arange(len(inputs))
        outputs = self.policy.actor.evaluate(inputs)[0]
        scores = outputs[:, : self.policy.kinds] - self._penalties(inputs)
        kinds = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        log_stds = (self.spread.evaluate(inputs)[0, rows, kinds] + _FIRST_LOG_STD).clip(*_LOG_STDS)
        noise = random.standard_normal((len(inputs), self.policy.width), dtype=np.float32)
        vectors = self.policy.vectors_of(outputs, kinds) + np.exp(log_stds)[:, None] * noise
        log_probabilities = scores[rows, kinds] - np.logaddexp.reduce(scores, axis=1)
        log_probabilities -= (noise**2).sum(axis=1) / 2 + self.policy.width * log_stds
        moves = self.policy.to_moves(kinds, vectors, frames, observations)
        return np.concatenate([moves, vectors, kinds[:, None], log_probabilities[:, None]], axis=1, dtype=np.float32)

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        return self.critic.evaluate(self.with_context(self.setup.encoder(observations).inputs, teammates))[0, :, 0]

    def update(self, batch: Batch, pace: float) -> Report:
        options, tensor = self.setup.options, self.critic.tensor
        inputs = self.setup.encoder(batch.observations).inputs
        critic_inputs = self.with_context(inputs, batch.teammates)
        values = self.critic.evaluate(critic_inputs)[0, :, 0]
        errors = batch.rewards + batch.discounts * self.value(batch.next_observations, batch.next_teammates) - values
        advantages = generalized_advantages(errors, batch.steps_left, options.discount * options.gae_lambda)
        targets = values + advantages
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        losses = []
        for _ in range(options.epochs):
            # A fixed number of minibatches, as ranks that share weights must take the same number of steps.
            order = np.resize(self.setup.random.permutation(len(inputs)), max(len(inputs), options.minibatches))
            for rows in np.array_split(order, options.minibatches):
                self._improve_policy(inputs[rows], batch.actions[rows], tensor(advantages[rows]), pace)
                predicted = self.critic(tensor(critic_inputs[rows]))[0, :, 0]
                losses.append(
                    self.fit_critic(
                        self.critic_optimizer, predicted, targets[rows], batch.weights[rows], pace
                    ).critic_loss
                )
        return Report(float(values.mean()), float(targets.mean()), float(np.mean(losses)), errors)

    def _improve_policy(self, inputs: np.ndarray, actions: np.ndarray, advantages: Tensor, lr_scale: float) -> None:
        options, tensor = self.setup.options, self.critic.tensor
        count, width, start = self.policy.kinds, self.policy.width, self.setup.encoder.actions.move_size
        vectors, played_log_probabilities = actions[:, start : start + width], actions[:, start + width + 1]
        kinds = tensor(actions[:, [start + width]].astype(np.int64))
        outputs = self.policy.actor(tensor(inputs))[0]
        log_kinds = (outputs[:, :count] - tensor(self._penalties(inputs))).log_softmax(dim=1)
        means = outputs.gather(1, count + width * kinds + tensor(np.arange(width)))
        log_stds = (self.spread(tensor(inputs))[0].gather(1, kinds) + _FIRST_LOG_STD).clamp(*_LOG_STDS)
        noise = (tensor(vectors) - means) * (-log_stds).exp()
        log_probabilities = (log_kinds.gather(1, kinds) - width * log_stds)[:, 0] - noise.square().sum(dim=1) / 2

        ratios = (log_probabilities - tensor(played_log_probabilities)).clamp(max=3).exp()
        gains = torch.minimum(ratios * advantages, ratios.clamp(1 - options.clip, 1 + options.clip) * advantages)
        entropy = -(log_kinds.exp() * log_kinds).sum(dim=1).mean()
        loss = -gains.mean() - options.entropy_weight * entropy
        minimize_together([self.actor_optimizer, self.spread_optimizer], loss, lr_scale)

    def _penalties(self, inputs: np.ndarray) -> np.ndarray:
        return np.float32(_MASKED) * ~self.policy.masks(inputs)

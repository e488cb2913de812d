"""PPO (Schulman et al. 2017) with a categorical head for the kind and a Gaussian head for each kind's vector.

It learns from whole episodes, so some steps come from a policy older than the last. Each step keeps the probability
that it was played with, and the ratio is taken against that.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.aimed import BY_KICKS
from hfo_marl.agents.policy import VectorPolicy, chosen_vectors, possible_mask
from hfo_marl.game.actions import MOVE_SIZE
from hfo_marl.jit import kernel
from hfo_marl.networks.mlp import Mlp
from hfo_marl.replay.batch import Batch, Teammates

_VECTOR, _KIND, _LOG_PROBABILITY = slice(MOVE_SIZE, MOVE_SIZE + 2), MOVE_SIZE + 2, MOVE_SIZE + 3
_FIRST_LOG_SPREAD, _LOG_SPREADS = -0.7, (-3.0, 0.5)
_IMPOSSIBLE = 1e4  # taken off the score of a kick out of reach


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
        options, size = setup.options, setup.encoder.size
        self.policy = BY_KICKS[options.kicks](setup.encoder, options.hidden, options.compiled)
        self.policy.actor.initialized(setup.initial, output_scale=0.1)
        self.spread = Mlp([size, self.policy.kinds], compiled=options.compiled)
        self.critic = Mlp([size + setup.context_size(0), *options.hidden, 1], compiled=options.compiled)
        self.critic.initialized(setup.initial, output_scale=0.1)
        self.actor_optimizer = setup.optimizer(self.policy.actor, options.actor_lr)
        self.spread_optimizer = setup.optimizer(self.spread, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critic, options.critic_lr)

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        random, rows = self.setup.random, np.arange(len(inputs))
        outputs = self.policy.actor.evaluate(inputs)[0]
        scores = outputs[:, : self.policy.kinds] - self._penalties(inputs)
        kinds = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        log_spreads = (self.spread.evaluate(inputs)[0, rows, kinds] + _FIRST_LOG_SPREAD).clip(*_LOG_SPREADS)
        noise = random.standard_normal((len(inputs), 2), dtype=np.float32)
        vectors = chosen_vectors(outputs, kinds) + np.exp(log_spreads)[:, None] * noise
        log_probabilities = scores[rows, kinds] - np.logaddexp.reduce(scores, axis=1)
        log_probabilities -= (noise**2).sum(axis=1) / 2 + 2 * log_spreads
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
                    self.regress(self.critic_optimizer, predicted, targets[rows], batch.weights[rows], pace).critic_loss
                )
        return Report(float(values.mean()), float(targets.mean()), float(np.mean(losses)), errors)

    def _improve_policy(self, inputs: np.ndarray, actions: np.ndarray, advantages: Tensor, pace: float) -> None:
        options, tensor = self.setup.options, self.critic.tensor
        kinds, count = tensor(actions[:, [_KIND]].astype(np.int64)), self.policy.kinds
        outputs = self.policy.actor(tensor(inputs))[0]
        log_kinds = (outputs[:, :count] - tensor(self._penalties(inputs))).log_softmax(dim=1)
        means = outputs.gather(1, torch.cat([count + 2 * kinds, count + 2 * kinds + 1], dim=1))
        log_spreads = (self.spread(tensor(inputs))[0].gather(1, kinds) + _FIRST_LOG_SPREAD).clamp(*_LOG_SPREADS)
        noise = (tensor(actions[:, _VECTOR]) - means) * (-log_spreads).exp()
        log_probabilities = (log_kinds.gather(1, kinds) - 2 * log_spreads)[:, 0] - noise.square().sum(dim=1) / 2

        ratios = (log_probabilities - tensor(actions[:, _LOG_PROBABILITY])).clamp(max=3).exp()
        gains = torch.minimum(ratios * advantages, ratios.clamp(1 - options.clip, 1 + options.clip) * advantages)
        entropy = -(log_kinds.exp() * log_kinds).sum(dim=1).mean()
        loss = -gains.mean() - options.entropy_weight * entropy
        gradients = torch.autograd.grad(loss, [self.policy.actor.weights, self.spread.weights])
        for optimizer, gradient in zip((self.actor_optimizer, self.spread_optimizer), gradients, strict=True):
            optimizer.step(gradient, pace)

    def _penalties(self, inputs: np.ndarray) -> np.ndarray:
        return np.float32(_IMPOSSIBLE) * ~possible_mask(inputs, self.policy.kinds)

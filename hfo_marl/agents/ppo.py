"""PPO on whole episodes (--whole-episodes). `rollout_ppo.py` has the faster default.

Some of an episode's steps come from a policy older than the last. Each step keeps the probability that it was played
with, and the ratio is taken against that.
"""

import numpy as np
from torch import Tensor

from hfo_marl.agents.actor_critic import MASKED, ActorCritic, Minibatch
from hfo_marl.agents.agent import Report, Setup
from hfo_marl.agents.compiled.ppo_kernels import FIRST_LOG_STD, LOG_STDS
from hfo_marl.game.actions import MOVE_SIZE
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.replay.episodes import generalized_advantages
from hfo_marl.specs import ActionSpec


class Ppo(ActorCritic):
    action_size = MOVE_SIZE + 4  # the move, its vector, its kind among the policy's, and its log-probability

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, setup.context_size(0))

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        return actions.move_size + actions.width + 2

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        random, rows = self.setup.random, np.arange(len(inputs))
        outputs = self.policy.actor.evaluate(inputs)[0]
        scores = outputs[:, : self.policy.kinds] - np.float32(MASKED) * ~self.policy.masks(inputs)
        kinds = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        log_stds = (self.spread.evaluate(inputs)[0, rows, kinds] + FIRST_LOG_STD).clip(*LOG_STDS)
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
                report = self.fit_critic(self.critic_optimizer, predicted, targets[rows], batch.weights[rows], pace)
                losses.append(report.critic_loss)
        return Report(float(values.mean()), float(targets.mean()), float(np.mean(losses)), errors)

    def _improve_policy(self, inputs: np.ndarray, actions: np.ndarray, advantages: Tensor, lr_scale: float) -> None:
        tensor, start = self.critic.tensor, self.setup.encoder.actions.move_size
        stop = start + self.policy.width
        played = Minibatch(
            tensor(inputs),
            allowed=tensor(self.policy.masks(inputs).astype(np.float32)),
            kinds=tensor(actions[:, [stop]].astype(np.int64)),
            vectors=tensor(actions[:, start:stop]),
            log_probabilities=tensor(actions[:, stop + 1]),
        )
        loss, _, _ = self._clipped_loss(played, advantages)
        minimize_together([self.actor_optimizer, self.spread_optimizer], loss, lr_scale)

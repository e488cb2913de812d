"""TD3 for parameterized actions (Fujimoto et al. 2018, "Addressing Function Approximation Error in Actor-Critic
Methods").

It has twin critics, delayed actor updates and target smoothing. The critics score a kind of action from that kind's
vector alone. The actor climbs the critic with each kind's vector, and learns to score the kinds as the critic does, so
that acting needs no critic. The target actor is the one that is evaluated.

`--algorithm td3` runs `compiled/td3.py`, which replaces `train_critics` and `train_actor` by faster equivalents.
"""

import numpy as np
import torch
from torch.nn import functional

from hfo_marl.agents.acting.heads import best_allowed, random_kinds
from hfo_marl.agents.agent import Report, Setup, VectorAgent
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.compiled.td3_kernels import LENGTH_WEIGHT, SCORE_TEMPERATURE, SCORE_WEIGHT, jittered
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.algorithms.td3 import Td3Algorithm
from hfo_marl.game.aimed_kicks import TOUCH
from hfo_marl.networks.network import Network
from hfo_marl.replay.batch import Batch, Teammates


class Td3(Td3Algorithm, VectorAgent):
    """Twin critics and an actor, each with a target network. `actor` learns and explores; `policy.actor` is its target.

    The target is an average of recent actors and steadier than the last, so it is the one that is evaluated and saved.
    --policy-average averages it further, in `AgentBundle`.
    """

    policy: VectorPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self.policy = setup.vector_policy()
        self.actor = self.policy.actor.initialized(setup.initial)
        self.policy.actor = self.actor.frozen_copy()
        action_width = self.policy.outputs
        self.critics = setup.network(1, action_width, setup.context_size(action_width), copies=2)
        self.critics.initialized(setup.initial, output_scale=0.1)
        self.target_critics = self.critics.frozen_copy()
        self.actor_optimizer = setup.optimizer(self.actor, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critics, options.critic_lr)

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        policy = self.policy
        inputs, frames = self.setup.encoder(observations)
        kinds, vectors = self._choose(self.actor, inputs, self.action_noise, self.hold_back)
        rows = np.flatnonzero(at_random)
        draws = self.setup.random.random((len(rows), 1 + policy.width))
        kinds[rows] = random_kinds(policy.masks(inputs[rows]), draws[:, 0])
        vectors[rows] = policy.random_vectors(draws[:, 1:])
        return self.action_rows(kinds, vectors, frames, observations)

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        policy, inputs = self.policy, self.setup.encoder(observations).inputs
        smoothed = policy.action_inputs(*self._choose(policy.actor, inputs, self.target_noise))
        first, second = self.target_critics.evaluate(self.with_context(inputs, teammates, self._played), smoothed)
        return np.minimum(first[:, 0], second[:, 0])

    def action_value(self, batch: Batch) -> np.ndarray:
        inputs = self.with_context(self.setup.encoder(batch.observations).inputs, batch.teammates, self._played)
        return self.critics.evaluate(inputs, self._played(batch.actions))[0, :, 0]

    def update(self, batch: Batch, pace: float) -> Report:
        inputs = self.setup.encoder(batch.observations).inputs
        critic_inputs = self.with_context(inputs, batch.teammates, self._played)
        target = self.mixed_target(batch, self.value(batch.next_observations, batch.next_teammates))
        report = self.train_critics(critic_inputs, self._played(batch.actions), target, batch.weights, pace)
        if self.critic_optimizer.step_count % self.policy_delay == 0:
            self.train_actor(inputs, critic_inputs, pace)
            self.policy.actor.soft_update(self.actor, self.setup.options.tau)
            self.target_critics.soft_update(self.critics, self.setup.options.tau)
        return report

    def train_critics(
        self, inputs: np.ndarray, taken: np.ndarray, target: np.ndarray, weights: np.ndarray, lr_scale: float
    ) -> Report:
        values = self.critics(self.critics.tensor(inputs), self.critics.tensor(taken))[:, :, 0]
        return self.fit_critic(self.critic_optimizer, values, target, weights, lr_scale)

    def train_actor(self, inputs: np.ndarray, critic_inputs: np.ndarray, lr_scale: float) -> None:
        tensor, count = self.actor.tensor, self.policy.kinds
        outputs = self.actor(tensor(inputs))[0]
        scores, vectors = outputs[:, :count], outputs[:, count:]
        if self.actor_noise:
            vectors = vectors + tensor(self._actor_jitter(len(inputs)))
        vectors = vectors.unflatten(1, (count, self.policy.width))

        # Each pair of a row and a kind that is allowed there becomes one row for the critic.
        allowed = tensor(self.policy.masks(inputs))
        rows, kinds = allowed.nonzero().T
        vectors, excess = self.policy.limited(kinds, vectors[rows, kinds])
        one_hot = functional.one_hot(kinds, count).float()
        placed = (one_hot[:, :, None] * vectors[:, None]).flatten(1)
        values = self.critics.frozen_first(tensor(critic_inputs)[rows], torch.cat([one_hot, placed], dim=1))[:, 0]

        ranking = torch.full_like(scores, -torch.inf).index_put((rows, kinds), values.detach() / SCORE_TEMPERATURE)
        score_loss = -(ranking.softmax(dim=1) * scores.masked_fill(~allowed, -1e9).log_softmax(dim=1)).sum()
        loss = SCORE_WEIGHT * score_loss + LENGTH_WEIGHT * excess.square().sum() - values.sum()
        self.actor_optimizer.minimize(loss / len(inputs), lr_scale)

    def _actor_jitter(self, rows: int) -> np.ndarray:
        """For each kind's vector. The actor then seeks actions that stay good when they are played inexactly."""
        jitter = self.setup.random.standard_normal((rows, self.policy.kinds * self.policy.width), dtype=np.float32)
        return jittered(np.zeros_like(jitter), jitter, self.actor_noise)

    def _played(self, rows: np.ndarray) -> np.ndarray:
        """From stored action rows to the critics' action inputs."""
        return self.policy.action_inputs(*self.choices_in(rows))

    def _choose(
        self, actor: Network, inputs: np.ndarray, noise: float, hold_back: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        policy, outputs = self.policy, actor.evaluate(inputs)[0]
        kinds = best_allowed(outputs, policy.masks(inputs))
        if hold_back and isinstance(policy, AimedPolicy):
            # A policy that always shoots never learns to follow a touch, so a touch never looks worth it.
            kinds[(kinds > TOUCH) & (self.setup.random.random(len(kinds)) < hold_back)] = TOUCH
        jitter = self.setup.random.standard_normal((len(inputs), policy.width), dtype=np.float32)
        return kinds, jittered(policy.vectors_of(outputs, kinds), jitter, noise)

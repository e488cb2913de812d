"""TD3 (Fujimoto et al. 2018) for parameterized actions.

The twin critics score a kind of action from that kind's vector alone. The actor climbs the critic with each kind's
vector, and learns to score the kinds as the critic does, so that acting needs no critic.
"""

import numpy as np
import torch
from torch.nn import functional

from hfo_marl.agents.agent import Agent, Report, Setup
from hfo_marl.agents.aimed import BY_KICKS, TOUCH
from hfo_marl.agents.policy import VectorPolicy, best_kinds, chosen_vectors, possible_kinds, possible_mask
from hfo_marl.game.actions import MOVE_SIZE, TURN
from hfo_marl.jit import relaxed_kernel
from hfo_marl.networks.mlp import Mlp
from hfo_marl.replay.batch import Batch, Teammates

SCORE_TEMPERATURE = 0.04  # a kind that is worse by this much is scored e times less likely
SCORE_WEIGHT = 0.1
LENGTH_WEIGHT = 0.02  # keeps vectors near the unit circle, beyond which the critic gives no gradient
SHORTEST_TURN = 1e-3
_NOISE_CLIP = 2.5  # deviations
_VECTOR, _KIND = slice(MOVE_SIZE, MOVE_SIZE + 2), MOVE_SIZE + 2


@relaxed_kernel
def action_inputs(kinds: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """The critics' view of an action: its kind, one-hot, and its vector in that kind's place.

    Vectors are cut to full power. A turn has no power, so its vector is stretched to the same length.
    """
    inputs = np.zeros((len(kinds), 3 * count), dtype=np.float32)
    for row in range(len(kinds)):
        kind, x, y = kinds[row], vectors[row, 0], vectors[row, 1]
        length = max(np.sqrt(x * x + y * y), SHORTEST_TURN if kind == TURN else 1.0)
        inputs[row, kind] = 1.0
        inputs[row, count + 2 * kind], inputs[row, count + 2 * kind + 1] = x / length, y / length
    return inputs


@relaxed_kernel
def _jittered(vectors: np.ndarray, jitter: np.ndarray, noise: float) -> np.ndarray:
    for row in range(len(vectors)):
        for axis in range(2):
            vectors[row, axis] += noise * min(max(jitter[row, axis], -_NOISE_CLIP), _NOISE_CLIP)
    return vectors


@relaxed_kernel
def _randomize(
    kinds: np.ndarray, vectors: np.ndarray, rows: np.ndarray, inputs: np.ndarray, count: int, draws: np.ndarray
) -> None:
    for index, row in enumerate(rows):
        kinds[row] = int(draws[index, 0] * possible_kinds(inputs, row, count))
        angle = 2 * np.pi * draws[index, 1]
        vectors[row, 0], vectors[row, 1] = draws[index, 2] * np.cos(angle), draws[index, 2] * np.sin(angle)


class Td3(Agent):
    action_size = MOVE_SIZE + 3  # the move, its vector, and its kind among the policy's
    can_centralize = can_aim = True
    policy: VectorPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        # The target actor is an average of recent actors and steadier than the last, so it is the one that is kept.
        self.policy = BY_KICKS[options.kicks](setup.encoder, options.hidden, options.compiled)
        self.actor = self.policy.actor.initialized(setup.initial)
        self.policy.actor = self.actor.frozen_copy()
        action_width = self.actor.sizes[-1]
        sizes = [setup.encoder.size + setup.context_size(action_width) + action_width, *options.hidden, 1]
        self.critics = Mlp(sizes, copies=2, compiled=options.compiled, actions=action_width)
        self.critics.initialized(setup.initial, output_scale=0.1)
        self.target_critics = self.critics.frozen_copy()
        self.actor_optimizer = setup.optimizer(self.actor, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critics, options.critic_lr)

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        options = self.setup.options
        inputs, frames = self.setup.encoder(observations)
        kinds, vectors = self._choose(self.actor, inputs, options.action_noise, options.hold_back)
        rows = np.flatnonzero(at_random)
        _randomize(kinds, vectors, rows, inputs, self.policy.kinds, self.setup.random.random((len(rows), 3)))
        moves = self.policy.to_moves(kinds, vectors, frames, observations)
        return np.concatenate([moves, vectors, kinds[:, None]], axis=1, dtype=np.float32)

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        inputs = self.setup.encoder(observations).inputs
        smoothed = action_inputs(
            *self._choose(self.policy.actor, inputs, self.setup.options.target_noise), self.policy.kinds
        )
        first, second = self.target_critics.evaluate(self.with_context(inputs, teammates, self._played), smoothed)[
            :, :, 0
        ]
        return np.minimum(first, second)

    def action_value(self, batch: Batch) -> np.ndarray:
        inputs = self.with_context(self.setup.encoder(batch.observations).inputs, batch.teammates, self._played)
        return self.critics.evaluate(inputs, self._played(batch.actions))[0, :, 0]

    def update(self, batch: Batch, pace: float) -> Report:
        options = self.setup.options
        inputs = self.setup.encoder(batch.observations).inputs
        critic_inputs = self.with_context(inputs, batch.teammates, self._played)
        target = self.mixed_target(batch, self.value(batch.next_observations, batch.next_teammates))
        report = self.train_critics(critic_inputs, self._played(batch.actions), target, batch.weights, pace)
        if self.critic_optimizer.step_count % options.policy_delay == 0:
            self.train_actor(inputs, critic_inputs, pace)
            self.policy.actor.follow(self.actor, options.tau)
            self.target_critics.follow(self.critics, options.tau)
        return report

    def train_critics(
        self, inputs: np.ndarray, taken: np.ndarray, target: np.ndarray, weights: np.ndarray, pace: float
    ) -> Report:
        values = self.critics(self.critics.tensor(inputs), self.critics.tensor(taken))[:, :, 0]
        return self.regress(self.critic_optimizer, values, target, weights, pace)

    def train_actor(self, inputs: np.ndarray, critic_inputs: np.ndarray, pace: float) -> None:
        tensor, count = self.actor.tensor, self.policy.kinds
        outputs = self.actor(tensor(inputs))[0]
        scores, vectors = outputs[:, :count], outputs[:, count:].unflatten(1, (count, 2))

        # Each pair of a row and a kind that is possible there becomes one row for the critic.
        possible = tensor(possible_mask(inputs, count))
        rows, kinds = possible.nonzero().T
        vectors = vectors[rows, kinds]
        lengths = vectors.norm(dim=1).clamp(min=torch.where(kinds == TURN, SHORTEST_TURN, 1.0))
        one_hot = functional.one_hot(kinds, count).float()
        placed = (one_hot[:, :, None] * (vectors / lengths[:, None])[:, None]).flatten(1)
        values = self.critics.frozen_first(tensor(critic_inputs)[rows], torch.cat([one_hot, placed], dim=1))[:, 0]

        ranking = torch.full_like(scores, -torch.inf).index_put((rows, kinds), values.detach() / SCORE_TEMPERATURE)
        score_loss = -(ranking.softmax(dim=1) * scores.masked_fill(~possible, -1e9).log_softmax(dim=1)).sum()
        loss = SCORE_WEIGHT * score_loss + LENGTH_WEIGHT * (lengths - 1).square().sum() - values.sum()
        self.actor_optimizer.minimize(loss / len(inputs), pace)

    def _played(self, rows: np.ndarray) -> np.ndarray:
        return action_inputs(rows[:, _KIND].astype(np.int64), rows[:, _VECTOR].copy(), self.policy.kinds)

    def _choose(
        self, actor: Mlp, inputs: np.ndarray, noise: float, hold_back: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        outputs = actor.evaluate(inputs)[0]
        kinds = best_kinds(outputs, inputs, self.policy.kinds)
        if hold_back and self.policy.kinds > TOUCH + 1:
            # A policy that always shoots never learns to follow a touch, so a touch never looks worth it.
            kinds[(kinds > TOUCH) & (self.setup.random.random(len(kinds)) < hold_back)] = TOUCH
        jitter = self.setup.random.standard_normal((len(inputs), 2), dtype=np.float32)
        return kinds, _jittered(chosen_vectors(outputs, kinds), jitter, noise)

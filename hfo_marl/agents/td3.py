"""TD3 (Fujimoto et al. 2018) for parameterized actions.

The twin critics score a kind of action from that kind's vector alone. The actor climbs the critic with each kind's
vector, and learns to score the kinds as the critic does, so that acting needs no critic.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Agent, Report, Setup, random_actions
from hfo_marl.agents.inputs import KICKABLE, to_moves
from hfo_marl.agents.networks import Mlp
from hfo_marl.agents.policy import ACTOR_OUTPUTS, VectorPolicy, best_kinds, chosen_vectors, evaluate, on_device
from hfo_marl.game.actions import KICK, KINDS, MOVE_SIZE, TURN
from hfo_marl.jit import relaxed_kernel
from hfo_marl.replay.batch import Batch
import os
SCORE_TEMPERATURE = float(os.environ.get("T",0.02))  # a kind that is worse by this much is scored e times less likely
SCORE_WEIGHT = float(os.environ.get("SW",0.03))
LENGTH_WEIGHT = float(os.environ.get("LW",0.005))  # keeps vectors near the unit circle, beyond which the critic gives no gradient
_SHORTEST_TURN = 1e-3


@relaxed_kernel
def action_inputs(kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The critics' view of an action: its kind, one-hot, and its vector in that kind's place.

    Vectors are cut to full power. A turn has no power, so its vector is stretched to the same length.
    """
    inputs = np.zeros((len(kinds), ACTOR_OUTPUTS), dtype=np.float32)
    for row in range(len(kinds)):
        kind, x, y = kinds[row], vectors[row, 0], vectors[row, 1]
        length = max(np.sqrt(x * x + y * y), _SHORTEST_TURN if kind == TURN else 1.0)
        inputs[row, kind] = 1.0
        inputs[row, KINDS + 2 * kind], inputs[row, KINDS + 2 * kind + 1] = x / length, y / length
    return inputs


class Td3(Agent):
    action_size = MOVE_SIZE + 2  # the move, then its vector
    policy: VectorPolicy

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        # The target actor is an average of recent actors and steadier than the last, so it is the one that is kept.
        self.policy = VectorPolicy(setup.encoder, options.hidden, options.compiled)
        self.actor = self.policy.actor.initialized(setup.initial)
        self.policy.actor = self.actor.frozen_copy()
        sizes = [setup.encoder.size + ACTOR_OUTPUTS, *options.hidden, 1]
        self.critics = Mlp(sizes, copies=2, compiled=options.compiled).initialized(setup.initial, output_scale=0.1)
        self.target_critics = self.critics.frozen_copy()
        self.actor_optimizer = setup.optimizer(self.actor, options.actor_lr)
        self.critic_optimizer = setup.optimizer(self.critics, options.critic_lr)

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        inputs, frames = self.setup.encoder(observations)
        kinds, vectors = self._choose(self.actor, inputs, self.setup.options.action_noise)
        kinds[at_random], vectors[at_random] = random_actions(inputs[at_random], self.setup.random)
        return np.concatenate([to_moves(kinds, vectors, frames), vectors], axis=1)

    def value(self, observations: np.ndarray) -> np.ndarray:
        inputs = self.setup.encoder(observations).inputs
        smoothed = action_inputs(*self._choose(self.policy.actor, inputs, self.setup.options.target_noise))
        first, second = evaluate(self.target_critics, inputs, smoothed)[:, :, 0]
        return np.minimum(first, second)

    def update(self, batch: Batch, pace: float) -> Report:
        options = self.setup.options
        inputs = self.setup.encoder(batch.observations).inputs
        target = self.mixed_target(batch, self.value(batch.next_observations))

        taken = action_inputs(batch.actions[:, 0].astype(np.int64), batch.actions[:, MOVE_SIZE:])
        values = self.critics(self._tensor(inputs), self._tensor(taken))[:, :, 0]
        errors = values - self._tensor(target)
        critic_loss = (errors.square() * self._tensor(batch.weights)).mean()
        self.critic_optimizer.minimize(critic_loss, pace)

        if int(self.critic_optimizer.steps) % options.policy_delay == 0:
            self.actor_optimizer.minimize(self._actor_loss(inputs), pace)
            self.policy.actor.follow(self.actor, options.tau)
            self.target_critics.follow(self.critics, options.tau)
        current_q = values.numpy(force=True)[0].mean()
        return Report(current_q, target.mean(), critic_loss.item(), errors.numpy(force=True)[0])

    def _actor_loss(self, inputs: np.ndarray) -> Tensor:
        count = len(inputs)
        outputs = self.actor(self._tensor(inputs))[0]
        scores, vectors = outputs[:, :KINDS], outputs[:, KINDS:].reshape(count * KINDS, 2)

        # Each pair of a row and a kind that is possible there becomes one row for the critic.
        possible = np.ones((count, KINDS), dtype=bool)
        possible[:, KICK] = inputs[:, KICKABLE] > 0
        rows, kinds = possible.nonzero()
        vectors = vectors.index_select(0, self._tensor(rows * KINDS + kinds))
        lengths = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
        cut_lengths = lengths.clamp(min=self._tensor(np.where(kinds == TURN, _SHORTEST_TURN, 1).astype("f4")[:, None]))
        one_hot = self._tensor(np.eye(KINDS, dtype=np.float32)[kinds])
        placed = (one_hot[:, :, None] * (vectors / cut_lengths)[:, None]).flatten(1)
        values = self.critics.frozen_first(self._tensor(inputs[rows]), torch.cat([one_hot, placed], dim=1))

        ranked = np.full((count, KINDS), -np.inf, dtype=np.float32)
        ranked[possible] = values.numpy(force=True)[:, 0] / SCORE_TEMPERATURE
        scores = scores - self._tensor(np.where(possible, 0, 1e4).astype("f4"))
        score_loss = -(self._tensor(ranked).softmax(dim=1) * scores.log_softmax(dim=1)).sum()
        length_loss = (cut_lengths - 1).square().sum()
        return (SCORE_WEIGHT * score_loss + LENGTH_WEIGHT * length_loss - values.sum()) / count

    def _choose(self, actor: Mlp, inputs: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
        outputs = evaluate(actor, inputs)[0]
        kinds = best_kinds(outputs, inputs)
        jitter = self.setup.random.standard_normal((len(inputs), 2), dtype=np.float32).clip(-2.5, 2.5)
        return kinds, chosen_vectors(outputs, kinds) + noise * jitter

    def _tensor(self, array: np.ndarray) -> Tensor:
        return on_device(array, self.actor)

"""PPO with memory. The actor has the GRU, and learns from sequences that begin from the state that they had in play.

A rollout is cut into sequences of --sequence-length steps, and a minibatch has whole ones. The critic has no GRU of its
own: it sees the actor's memory beside its inputs.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import RecurrentAgent, Report
from hfo_marl.agents.rollout_ppo import Minibatch, RolloutPpo
from hfo_marl.memories import LAST_REWARD
from hfo_marl.replay.rollouts import RolloutBatch


class RecurrentPpo(RolloutPpo, RecurrentAgent):
    """A step's choices end with the memory before it, and then that after it."""

    uncalled_methods = ("act", "choose")

    def act_by_memory(self, observations: np.ndarray, at_random: np.ndarray, memory: np.ndarray) -> np.ndarray:
        actor, before = self.policy.recurrent_actor, memory.copy()

        def choose(inputs: np.ndarray, masks: np.ndarray, draws: np.ndarray, noise: np.ndarray) -> np.ndarray:
            return self._sample(inputs, masks, draws, noise, lambda _: actor.tensor(actor.advance(inputs, memory)))

        moves = self._draw_moves(observations, choose)
        self.policy.remember(moves, memory)
        self.rollouts.last_choices[:, -2 * self.memory_size :] = actor.tensor(np.concatenate([before, memory], axis=1))
        return moves

    def update(self, batch: RolloutBatch, pace: float) -> Report:  # type: ignore[override]
        memories = self._memories(batch).clone()
        memories[..., LAST_REWARD] = 0  # a step's reward is not known yet when the memory after it is stored
        before, after = memories.unbind(2)
        batch = batch._replace(
            critic_inputs=torch.cat([batch.critic_inputs, before], dim=2),
            cut_inputs=torch.cat([batch.cut_inputs, after.flatten(0, 1)[batch.cut_indices]], dim=1),
        )
        return super().update(batch, pace)

    def draw_minibatches(self, indices: Tensor, advantages: Tensor) -> list[Tensor]:
        """Shuffles whole sequences rather than single steps."""
        steps = self._largest(indices, advantages).numpy(force=True)
        starts, sequence_of = np.unique(self._starts(steps), return_inverse=True)
        count = max(len(starts), self.minibatches)
        orders = [np.resize(self.setup.random.permutation(len(starts)), count) for _ in range(self.epochs)]
        parts = [part for order in orders for part in np.array_split(order, self.minibatches)]
        return [self.critic.tensor(steps[np.isin(sequence_of, part)]) for part in parts]

    def _played(self, batch: RolloutBatch, indices: Tensor) -> Minibatch:
        plan, actor, steps = self.rollouts.plan, self.policy.recurrent_actor, indices.numpy(force=True)
        starts, sequence_of = np.unique(self._starts(steps), return_inverse=True)
        ages = (steps - starts[sequence_of]) // plan.rows
        # [step, sequence]. Past the rollout's end it wraps around, to steps whose outputs are not used.
        grid = (starts + plan.rows * np.arange(ages.max() + 1)[:, None]) % (plan.steps * plan.rows)
        restarts = np.zeros(grid.shape, dtype=bool)
        restarts[1:] = self.rollouts.feedback.goes_on.ravel()[grid[:-1]] == 0
        places = actor.tensor(grid)
        inputs, memories = batch.inputs.flatten(0, 1)[places], self._memories(batch)[:, :, 0].flatten(0, 1)[places]
        outputs, _ = actor.unroll(inputs, memories, restarts=restarts)
        return super()._played(batch, indices)._replace(outputs=outputs[actor.tensor(ages), actor.tensor(sequence_of)])

    def _starts(self, indices: np.ndarray) -> np.ndarray:
        """The index of the first step of each one's sequence."""
        rows = self.rollouts.plan.rows
        return indices - indices // rows % self.setup.memory.sequence_length * rows

    def _memories(self, batch: RolloutBatch) -> Tensor:
        """[step, row, before or after, column]"""
        return batch.choices[..., -2 * self.memory_size :].unflatten(2, (2, -1))

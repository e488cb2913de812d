"""VDN (Sunehag et al. 2018, "Value-Decomposition Networks For Cooperative Multi-Agent Learning").

It is DQN in which the seats' values add up to the team's, which learns from the team's reward. Sums are divided by the
number of seats, so that a reward which all seats get has the same scale as in DQN. A seat that is out of the game
counts as 0. The seats share one network, and --batch-size counts the team's steps.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.dqn import Dqn
from hfo_marl.agents.r2d2 import Fit, Replayed, SequenceQLearning
from hfo_marl.algorithms.q_learning import VdnAlgorithm
from hfo_marl.replay.batch import Batch


class Vdn(VdnAlgorithm, Dqn):
    """A batch has whole steps, with a row for each seat. All rows of a step get the team's estimate and target.

    For another mixer, override `mix`, and append its optimizer to `self.optimizers`. If it has a target network, move
    that in `update_targets`, after calling the parent's.
    """

    def mix(self, values: Tensor, seen: np.ndarray, for_target: bool) -> Tensor:
        """From the seats' values [step, seat], which are 0 for inactive ones, to the team's [step].

        `seen` has a row for each seat at each step: the true state if the batch has one, or else its observation.
        """
        return values.mean(dim=1)

    def estimates(self, batch: Batch) -> Tensor:
        assert batch.active is not None
        seats = self.setup.team_size
        values = super().estimates(batch) * self.policy.actor.tensor(batch.active)
        seen = batch.observations if batch.states is None else batch.states
        return self.mix(values.view(-1, seats), seen, for_target=False).repeat_interleave(seats)

    @torch.no_grad()
    def targets(self, batch: Batch) -> np.ndarray:
        seats = self.setup.team_size
        goes_on = batch.discounts > 0
        values = self.policy.actor.tensor(self.value(batch.next_observations) * goes_on).view(-1, seats)
        seen = batch.next_observations if batch.next_states is None else batch.next_states
        next_values = self.mix(values, seen, for_target=True).numpy(force=True)
        rewards = batch.rewards.reshape(-1, seats).mean(axis=1)
        discounts = batch.discounts.reshape(-1, seats).max(axis=1)
        return (rewards + discounts * next_values).repeat(seats)


class RecurrentVdn(SequenceQLearning, Vdn):  # type: ignore[misc]  # its batches are sequences
    """With memory, as in the paper: R2D2's sequences, with the seats' values mixed into the team's."""

    can_branch = False
    uncalled_methods = ("act", "value", "estimates", "targets")

    def fit(self, replayed: Replayed) -> Fit:
        batch, tensor, seats = replayed.batch, self.policy.actor.tensor, self.setup.team_size
        by_seat = (len(batch.active), -1, seats)
        seen = batch.steps.states if batch.steps.states.size else batch.steps.observations

        def mixed(values: Tensor, seen: np.ndarray, for_target: bool) -> Tensor:
            return self.mix(values.view(-1, seats), seen.reshape(-1, seen.shape[2]), for_target).view(by_seat[:2])

        played, next_values = self.played_and_next_values(replayed)
        estimates = mixed(played * tensor(batch.active), seen[:-1], for_target=False)
        with torch.no_grad():
            next_values = mixed(next_values * tensor(batch.goes_on), seen[1:], for_target=True)
        rewards = (batch.rewards + batch.intrinsic_rewards).reshape(by_seat).mean(axis=2)
        goes_on, counted = (flags.reshape(by_seat).max(axis=2) for flags in (batch.goes_on, batch.active))
        counted[1:] &= ~batch.is_last.reshape(by_seat).max(axis=2)[:-1]  # n steps end where a seat is cut short
        return Fit(estimates[..., None], self.n_step(rewards, goes_on, next_values, counted)[..., None])

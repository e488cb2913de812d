"""VDN and QMIX with memory, as in their papers: R2D2's sequences, with the seats' values mixed into the team's."""

import torch
from torch import Tensor

from hfo_marl.agents.qmix import MonotonicMixing
from hfo_marl.agents.r2d2 import Fit, R2d2, Replayed
from hfo_marl.replay.sequences import TeamSequences
from hfo_marl.replay.stores import Store


class RecurrentVdn(R2d2):
    @classmethod
    def store_class(cls) -> type[Store]:
        return TeamSequences

    def mix_encoded(self, values: Tensor, inputs: Tensor, for_target: bool) -> Tensor:
        """As `Vdn.mix`, with the inputs that are made of what is seen."""
        return values.mean(dim=1)

    def fit(self, replayed: Replayed) -> Fit:
        batch, tensor, seats = replayed.batch, self.policy.actor.tensor, self.setup.team_size
        by_seat, inputs = (len(batch.active), -1, seats), replayed.steps.inputs
        if batch.steps.states.size:
            inputs = tensor(self.setup.state_inputs(batch.steps.states[:, ::seats]))

        def mixed(values: Tensor, inputs: Tensor, for_target: bool) -> Tensor:
            return self.mix_encoded(values.view(-1, seats), inputs, for_target).view(by_seat[:2])

        played, next_values = self.played_and_next_values(replayed)
        estimates = mixed(played * tensor(batch.active), inputs[:-1], for_target=False)
        with torch.no_grad():
            next_values = mixed(next_values * tensor(batch.goes_on), inputs[1:], for_target=True)
        rewards = (batch.rewards + batch.intrinsic_rewards).reshape(by_seat).mean(axis=2)
        goes_on, counted = (flags.reshape(by_seat).max(axis=2) for flags in (batch.goes_on, batch.active))
        counted[1:] &= ~batch.is_last.reshape(by_seat).max(axis=2)[:-1]  # n steps end where a seat is cut short
        return Fit(estimates[..., None], self.n_step(rewards, goes_on, next_values, counted)[..., None])


class RecurrentQmix(MonotonicMixing, RecurrentVdn):
    pass

"""R2D2 (Kapturowski et al. 2019, "Recurrent Experience Replay in Distributed Reinforcement Learning").

It is DQN with memory, which learns from replayed sequences. A sequence begins from the state that was stored in play. A
burn-in without a gradient first brings that up to date. Networks learn h(Q), where h(x) = sign(x) (sqrt(|x| + 1) - 1) +
0.001 x. A window's priority is 0.9 of its largest TD error and 0.1 of the mean.

What is said of the original rests on published summaries, and on the code of Acme and SEED RL. As in Acme, returns have
5 steps, the discount is 0.997, and the exponents of priorities and importance weights are 0.9 and 0.6.

Differences from the original:
    The recurrent layer: A GRU of 64, or 128 for images (there an LSTM of 512). The output layer also sees the layers
        before it.
    For images: A smaller CNN, on a single frame. The usual Atari wrappers are not added.
    A batch: 32 windows, or 8 for images (there 64).
    The target network: Gets soft updates (there a copy every 2,500 updates).
    Under Ape-X: The learner plays too, with a falling epsilon.
    The last reward: Is an input as sign(r) log(1 + |r|), and never in HFO, whose server sends players no rewards.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.acting.heads import best_allowed, random_kinds
from hfo_marl.agents.agent import RecurrentAgent, Report
from hfo_marl.agents.dqn import QLearning
from hfo_marl.agents.targets import n_step_targets, rescaled, unrescaled
from hfo_marl.algorithms.q_learning import R2d2Algorithm
from hfo_marl.memories import LAST_REWARD
from hfo_marl.replay.sequences import SequenceBatch, Stretch

_LARGEST_ERRORS_SHARE = 0.9  # of a window's priority. The rest is its mean error


class EncodedStretch(NamedTuple):
    """A `Stretch` on the networks' device."""

    inputs: Tensor  # [step, sequence, input]
    memories: Tensor  # [step, sequence, column]
    joins: np.ndarray


class Replayed(NamedTuple):
    """A batch as the networks take it. As there, `steps` and `masks` have a row for what the last step leads to."""

    batch: SequenceBatch
    burn_in: EncodedStretch
    steps: EncodedStretch
    masks: Tensor  # [step, sequence, kind]
    kinds: Tensor  # [step, sequence]: those that were played


class Fit(NamedTuple):
    """Each is [step, window, value]. R2D2 has one value a step, and Agent57 one for each arm and network."""

    estimates: Tensor
    targets: Tensor


class SequenceQLearning(QLearning, RecurrentAgent):
    """R2D2's learning, which VDN and QMIX also have with memory.

    An action row is the kind, and then the memory that it was chosen with.
    """

    def act_by_memory(self, observations: np.ndarray, at_random: np.ndarray, memory: np.ndarray) -> np.ndarray:
        inputs, before = self.setup.encoder(observations).inputs, memory.copy()
        masks = self.policy.masks(inputs)
        kinds = best_allowed(self.scores(inputs, memory), masks)
        kinds[at_random] = random_kinds(masks[at_random], self.setup.random.random(at_random.sum()))
        moves = kinds[:, None].astype(np.float32)
        self.policy.remember(moves, memory)
        return np.concatenate([moves, before], axis=1)

    def scores(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """[row, kind or more], to act greedily by. It advances the memory."""
        return self.policy.recurrent_actor.advance(inputs, memory)

    def update(self, batch: SequenceBatch, pace: float) -> Report:  # type: ignore[override]
        (estimates, targets), tensor = self.fit(self.replayed(batch)), self.policy.actor.tensor
        counted = tensor(_counted(batch).astype(np.float32))
        errors = estimates - targets
        loss = (tensor(batch.weights) * counted * errors.square().mean(dim=2)).sum() / counted.sum()
        self.gradient_step(loss, pace)
        with torch.no_grad():
            first_values = self.plain(torch.stack([estimates[..., 0], targets[..., 0]]))
            mean_estimate, mean_target = ((first_values * counted).sum(dim=(1, 2)) / counted.sum()).tolist()
        return Report(mean_estimate, mean_target, loss.item(), _priorities(errors, batch))

    @torch.no_grad()
    def errors(self, batch: SequenceBatch) -> np.ndarray:  # type: ignore[override]
        estimates, targets = self.fit(self.replayed(batch))
        return _priorities(estimates - targets, batch)

    def fit(self, replayed: Replayed) -> Fit:
        batch = replayed.batch
        played, next_values = self.played_and_next_values(replayed)
        rewards, goes_on = batch.rewards + batch.intrinsic_rewards, batch.goes_on
        return Fit(played[..., None], self.n_step(rewards, goes_on, next_values, batch.active)[..., None])

    def played_and_next_values(self, replayed: Replayed) -> tuple[Tensor, Tensor]:
        """Each [step, sequence]: Q of what was played, and the target network's Q of the best action after it."""
        online = self.unrolled(self.policy.actor, replayed)[:, :, 0]
        with torch.no_grad():
            target = self.unrolled(self.target_actor, replayed)[:, :, 0]
            best = (online if self.double_q else target).masked_fill(~replayed.masks, -torch.inf)
            next_values = target.gather(2, best.argmax(dim=2, keepdim=True))[1:, :, 0]
        return online[:-1].gather(2, replayed.kinds[..., None])[..., 0], next_values

    def n_step(self, rewards: np.ndarray, goes_on: np.ndarray, next_values: Tensor, counted: np.ndarray) -> Tensor:
        """The targets, from arrays [step, window]. `next_values` and the result are on the networks' scale."""
        options, tensor = self.setup.options, self.policy.actor.tensor
        discounts = tensor(np.float32(options.discount) * goes_on)
        has_next = tensor(shifted_back(counted))
        return self.scaled(
            n_step_targets(tensor(rewards), discounts, self.plain(next_values), has_next, options.n_step)
        )

    def unrolled(self, network: Any, replayed: Replayed) -> Tensor:
        """Q [step, sequence, arm, kind], from a network that has first gone through the burn-in."""
        first, lengths = None, replayed.batch.burn_in_lengths
        if lengths.any():
            inputs, memories, joins = replayed.burn_in
            with torch.no_grad():
                _, states = network.unroll(inputs, memories, restarts=joins)
            states = torch.cat([memories[:1, :, network.state_columns], states])
            first = states[network.tensor(lengths), network.tensor(np.arange(len(lengths)))]
        inputs, memories, joins = replayed.steps
        outputs, _ = network.unroll(inputs, memories, first, joins)
        return self.q_values(outputs.unflatten(2, (-1, self.policy.kinds + 1)))

    def replayed(self, batch: SequenceBatch) -> Replayed:
        tensor, actions = self.policy.actor.tensor, batch.steps.actions.copy()
        # No action was chosen after an episode's last step, so no memory was stored there.
        steps, sequences = np.nonzero(batch.is_last)
        after_the_end = np.zeros((len(steps), self.memory_size), dtype=np.float32)
        after_the_end[:, LAST_REWARD] = batch.rewards[steps, sequences]
        self.policy.remember(actions[steps, sequences, :1], after_the_end)
        actions[steps + 1, sequences, -self.memory_size :] = after_the_end

        burn_in, _ = self._encoded(batch.burn_in)
        encoded, masks = self._encoded(batch.steps._replace(actions=actions))
        return Replayed(batch, burn_in, encoded, tensor(masks), tensor(actions[:-1, :, 0].astype(np.int64)))

    def scaled(self, values: Tensor) -> Tensor:
        """From returns to what the networks learn."""
        return rescaled(values) if self.setup.memory.value_rescaling else values

    def plain(self, values: Tensor) -> Tensor:
        """The inverse of `scaled`."""
        return unrescaled(values) if self.setup.memory.value_rescaling else values

    def _encoded(self, stretch: Stretch) -> tuple[EncodedStretch, np.ndarray]:
        tensor, (*shape, features) = self.policy.actor.tensor, stretch.observations.shape
        inputs = self.setup.encoder(stretch.observations.reshape(-1, features)).inputs
        memories = np.ascontiguousarray(stretch.actions[..., -self.memory_size :])
        encoded = EncodedStretch(tensor(inputs.reshape(*shape, -1)), tensor(memories), stretch.joins)
        return encoded, self.policy.masks(inputs).reshape(*shape, -1)


class R2d2(R2d2Algorithm, SequenceQLearning):
    """Each seat learns from its own rewards."""


def shifted_back(flags: np.ndarray) -> np.ndarray:
    """Each step gets the next one's flag, and the last gets false."""
    return np.concatenate([flags[1:], np.zeros_like(flags[:1])])


def _counted(batch: SequenceBatch) -> np.ndarray:
    """[step, window]: the steps to learn from."""
    return batch.active.reshape(len(batch.active), len(batch.places), -1).max(axis=2)


def _priorities(errors: Tensor, batch: SequenceBatch) -> np.ndarray:
    counted = _counted(batch)
    sizes = errors.detach().abs().mean(dim=2).numpy(force=True) * counted
    means = sizes.sum(axis=0) / counted.sum(axis=0)
    return _LARGEST_ERRORS_SHARE * sizes.max(axis=0) + (1 - _LARGEST_ERRORS_SHARE) * means

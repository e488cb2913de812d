"""What the training loop asks of an algorithm."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.inputs import Encoder
from hfo_marl.agents.policy import Policy
from hfo_marl.config import LearningOptions
from hfo_marl.networks.mlp import Adam, Average, Mlp
from hfo_marl.replay.batch import Batch, Teammates


@dataclasses.dataclass(frozen=True)
class Setup:
    options: LearningOptions
    encoder: Encoder
    initial: np.random.Generator  # for first weights; the same on ranks that share weights
    random: np.random.Generator  # for everything else; saved in checkpoints
    average: Average | None = None  # replaces a tensor by its mean over the ranks that share weights
    critic_teammates: int = 0  # how many teammates a centralized critic sees

    def context_size(self, action_inputs: int) -> int:
        return self.critic_teammates * (self.encoder.own_size + action_inputs)

    def optimizer(self, network: Mlp, learning_rate: float) -> Adam:
        return Adam(network, learning_rate, self.options.max_grad_norm, self.average)


class Report(NamedTuple):
    """The means of one update, and each transition's error for priorities."""

    current_q: float
    mixed_q: float
    critic_loss: float
    errors: np.ndarray


class Agent(nn.Module):
    """An algorithm. All its state must be in parameters, buffers and `setup.random`: checkpoints save just those."""

    # An action row is a move, then whatever the algorithm wants back in `Batch.actions`.
    action_size: ClassVar[int]
    # Off-policy algorithms get random batches. On-policy ones get all new episodes, in order, once.
    on_policy: ClassVar[bool] = False
    can_centralize: ClassVar[bool] = False  # whether it honours --central-critic
    can_aim: ClassVar[bool] = False  # whether it honours --kicks aimed
    policy: Policy

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        """Returns action rows to explore with; uniformly random ones where the mask `at_random` says so."""
        raise NotImplementedError

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        """Estimates the return from each observation. It completes the return of an episode that timed out."""
        raise NotImplementedError

    def update(self, batch: Batch, pace: float) -> Report:
        """Learns from a batch, at `pace` times the learning rates."""
        raise NotImplementedError

    def action_value(self, batch: Batch) -> np.ndarray:
        """Estimates each transition's return. Without a critic of actions, the observation's value will do."""
        return self.value(batch.observations, batch.teammates)

    def errors(self, batch: Batch) -> np.ndarray:
        """What Ape-X's actors give as first priorities."""
        return self.action_value(batch) - self.mixed_target(
            batch, self.value(batch.next_observations, batch.next_teammates)
        )

    def with_context(
        self,
        inputs: np.ndarray,
        teammates: Teammates | None,
        describe: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Adds what a centralized critic sees of each teammate: its own inputs, and its action by `describe`."""
        if teammates is None:
            return inputs
        encoder = self.setup.encoder
        context = encoder(teammates.observations.reshape(-1, encoder.feature_count)).inputs[:, : encoder.own_size]
        if describe is not None:
            context = np.concatenate([context, describe(teammates.actions.reshape(len(context), -1))], axis=1)
        return np.concatenate([inputs, context.reshape(len(inputs), -1)], axis=1)

    def regress(self, optimizer: Adam, values: Tensor, target: np.ndarray, weights: np.ndarray, pace: float) -> Report:
        """Moves a critic's values, [row] or [copy, row], towards their target."""
        errors = values - torch.as_tensor(target, device=values.device)
        loss = (torch.as_tensor(weights, device=values.device) * errors.square()).mean()
        optimizer.minimize(loss, pace)
        first_errors = errors.numpy(force=True).reshape(-1, len(target))[0]
        return Report(float((first_errors + target).mean()), float(target.mean()), loss.item(), first_errors)

    def mixed_target(self, batch: Batch, next_values: np.ndarray) -> np.ndarray:
        """beta x the Monte-Carlo return + (1 - beta) x the bootstrapped target."""
        beta = self.setup.options.beta
        return beta * batch.returns + (1 - beta) * (batch.rewards + batch.discounts * next_values)

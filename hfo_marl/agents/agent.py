"""What the training loop asks of an algorithm."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from hfo_marl.agents.inputs import KICKABLE, Encoder
from hfo_marl.agents.networks import Adam, Mlp
from hfo_marl.agents.policy import Policy
from hfo_marl.config import LearningOptions
from hfo_marl.game import actions
from hfo_marl.replay.batch import Batch


def _alone(gradient: Tensor) -> None:
    """Leaves the gradient of weights that no other rank shares."""


@dataclasses.dataclass(frozen=True)
class Setup:
    options: LearningOptions
    encoder: Encoder
    initial: np.random.Generator  # for first weights; the same on ranks that share weights
    random: np.random.Generator  # for everything else; saved in checkpoints
    average: Callable[[Tensor], None] = _alone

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
    policy: Policy

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        """Returns action rows to explore with; uniformly random ones where the mask `at_random` says so."""
        raise NotImplementedError

    def value(self, observations: np.ndarray) -> np.ndarray:
        """Estimates the return from each observation. It completes the return of an episode that timed out."""
        raise NotImplementedError

    def update(self, batch: Batch, pace: float) -> Report:
        """Learns from a batch, at `pace` times the learning rates."""
        raise NotImplementedError

    def mixed_target(self, batch: Batch, next_values: np.ndarray) -> np.ndarray:
        """beta x the Monte-Carlo return + (1 - beta) x the bootstrapped target."""
        beta = self.setup.options.beta
        return beta * batch.returns + (1 - beta) * (batch.rewards + batch.discounts * next_values)


def random_actions(inputs: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns a kind among those that can have an effect, and a vector of uniform power and direction."""
    draws = random.random((3, len(inputs)), dtype=np.float32)
    kinds = (draws[0] * np.where(inputs[:, KICKABLE] > 0, actions.KINDS, actions.KINDS - 1)).astype(np.int64)
    angles = 2 * np.pi * draws[1]
    return kinds, np.stack([draws[2] * np.cos(angles), draws[2] * np.sin(angles)], axis=1)

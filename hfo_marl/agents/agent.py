"""What the training loop asks of an algorithm."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.acting.standardizing import Standardizer
from hfo_marl.agents.aimed import BY_KICKS
from hfo_marl.agents.choices import torch_optimizer
from hfo_marl.agents.policy import BoxPolicy, Policy, VectorPolicy
from hfo_marl.config import LearningOptions
from hfo_marl.config.memory_options import MemoryOptions
from hfo_marl.networks.architecture import Torso, new_network
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.networks.optimizers import Adam, Average, Optimizer, TorchOptimizer
from hfo_marl.networks.recurrent import Recurrence
from hfo_marl.parts import Part
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.replay.rollouts import RolloutPlan, RolloutStore
from hfo_marl.replay.stores import FreshEpisodes, Store, Transitions
from hfo_marl.specs import ActionSpec

SomePolicy = TypeVar("SomePolicy", bound=Policy)


@dataclasses.dataclass(frozen=True)
class Setup:
    """What an algorithm or an intrinsic reward is built from. Its methods honour --network and --optimizer."""

    options: LearningOptions
    encoder: BaseEncoder
    initial: np.random.Generator  # for first weights; the same on ranks that share weights
    random: np.random.Generator  # for everything else; saved in checkpoints
    average: Average | None = None  # replaces a tensor by its mean over the ranks that share weights
    critic_teammates: int = 0  # how many teammates a centralized critic sees
    torso: Torso | None = None  # what --network names, unless that is the MLP
    rollout_plan: RolloutPlan | None = None  # for an algorithm that learns from rollouts
    team_size: int = 1  # the seats of its group
    memory: MemoryOptions = dataclasses.field(default_factory=MemoryOptions)
    state_size: int = 0  # of the game's true state, if it shows one
    state_standardizer: Standardizer | None = None

    def state_inputs(self, states: np.ndarray) -> np.ndarray:
        """True states [..., number] as a network's inputs."""
        return self.state_standardizer(states) if self.state_standardizer else np.ascontiguousarray(states)

    @property
    def recurrence(self) -> Recurrence | None:
        return self.torso.recurrence if self.torso else None

    def context_size(self, action_inputs: int) -> int:
        return self.critic_teammates * (self.encoder.own_size + action_inputs)

    def network(self, outputs: int, actions: int = 0, context: int = 0, copies: int = 1) -> Network:
        """A network from the encoder's inputs, `context` further ones and `actions` to `outputs`.

        Call its `initialized(setup.initial)` to draw its first weights.
        """
        options, inputs = self.options, self.encoder.size + context
        return new_network(self.torso, options.hidden, options.compiled, inputs, outputs, actions, copies)

    def policy(self, kind: type[SomePolicy]) -> SomePolicy:
        return kind(self.encoder, self.options.hidden, self.options.compiled, self.torso)

    def vector_policy(self) -> VectorPolicy:
        """A new policy of the class that suits the game and --kicks."""
        return self.policy(BY_KICKS[self.options.kicks] if isinstance(self.encoder, Encoder) else BoxPolicy)

    def optimizer(self, network: nn.Module, learning_rate: float) -> Optimizer:
        """For any torch module. It clips gradients, and averages them over the ranks that share weights."""
        options = self.options
        if isinstance(network, Mlp) and (options.optimizer, options.optimizer_args) == ("adam", "{}"):
            return Adam(network, learning_rate, options.max_grad_norm, self.average)
        return TorchOptimizer(network, learning_rate, options.max_grad_norm, self.average, torch_optimizer(options))


class Report(NamedTuple):
    """The means of one update, and each transition's error [row] for priorities."""

    current_q: float
    mixed_q: float
    critic_loss: float
    errors: np.ndarray


class Agent(Part, nn.Module):
    """An algorithm. Observations are float32 rows [row, feature], of one seat or of several that share weights.

    Checkpoints save its parameters, buffers and torch optimizers, `setup.random` and the global random generators.
    It must keep no other state.
    """

    # The width of an action row in HFO: a move, then whatever the algorithm wants back in `Batch.actions`.
    action_size: ClassVar[int]
    # Off-policy algorithms get random batches. On-policy ones get all new episodes, in order, once.
    on_policy: ClassVar[bool] = False
    # If so it is on-policy, records each step in `rollouts` as it acts, and gets a `RolloutBatch` to update from.
    learns_from_rollouts: ClassVar[bool] = False
    can_centralize: ClassVar[bool] = False  # whether it honours --central-critic
    mixes_by_state: ClassVar[bool] = False  # whether its batches have the true state of a game of --env that has one
    can_aim: ClassVar[bool] = False  # whether it honours --kicks aimed
    option_defaults: ClassVar[Mapping[str, Any]] = {}  # for built-in options, such as {"discount": 0.9}
    policy: Policy
    rollouts: RolloutStore

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int | None:
        """The width of an action row in a game other than HFO. None says that it plays no other."""
        return None

    @classmethod
    def store_class(cls) -> type[Store]:
        """What keeps its experience, and makes its batches."""
        return FreshEpisodes if cls.on_policy else Transitions

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        """Returns action rows [row, action_size] to explore with; uniformly random ones where `at_random` is true."""
        raise NotImplementedError

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        """Estimates the return [row] from each observation. It completes the return of an episode that timed out."""
        raise NotImplementedError

    def update(self, batch: Batch, pace: float) -> Report:
        """Learns from a batch, at `pace` times the learning rates."""
        raise NotImplementedError

    def action_value(self, batch: Batch) -> np.ndarray:
        """Estimates each transition's return. Without a critic of actions, the observation's value will do."""
        return self.value(batch.observations, batch.teammates)

    def errors(self, batch: Batch) -> np.ndarray:
        """Each transition's TD error. Ape-X's actors send them as first priorities."""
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

    def fit_critic(
        self, optimizer: Optimizer, values: Tensor, target: np.ndarray, weights: np.ndarray, lr_scale: float
    ) -> Report:
        """Moves a critic's values, [row] or [copy, row], towards their target."""
        errors = values - torch.as_tensor(target, device=values.device)
        loss = (torch.as_tensor(weights, device=values.device) * errors.square()).mean()
        optimizer.minimize(loss, lr_scale)
        first_errors = errors.numpy(force=True).reshape(-1, len(target))[0]
        return Report(float((first_errors + target).mean()), float(target.mean()), loss.item(), first_errors)

    regress = fit_critic  # its earlier name, which users' copies of paddpg.py still call

    def mixed_target(self, batch: Batch, next_values: np.ndarray) -> np.ndarray:
        """beta x the Monte-Carlo return + (1 - beta) x the bootstrapped target."""
        beta = self.setup.options.beta
        return beta * batch.returns + (1 - beta) * (batch.rewards + batch.discounts * next_values)

"""What the training loop asks of an algorithm."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.heads import Choices, Head
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.acting.standardizing import Standardizer
from hfo_marl.agents.aimed import AimedPolicy, PlannedPolicy
from hfo_marl.agents.choices import torch_optimizer
from hfo_marl.agents.policy import BoxPolicy, BranchPolicy, Policy, ValuePolicy, VectorPolicy, with_own_head
from hfo_marl.algorithms.algorithm import Algorithm, Settings
from hfo_marl.checkpointing import State
from hfo_marl.config import LearningOptions
from hfo_marl.config.learning_options import MemoryOptions
from hfo_marl.errors import InputError
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.networks.optimizers import Adam, Average, Optimizer, TorchOptimizer
from hfo_marl.networks.torso import Recurrence, Torso, new_network
from hfo_marl.parts import hyperparameters_of, name_of
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.replay.rollouts import RolloutPlan, RolloutStore
from hfo_marl.specs import ActionSpec


def _as_stored(head: type[Head], arguments: dict[str, Any]) -> dict[str, Any]:
    """As they will come back from a file."""
    try:
        return json.loads(json.dumps(arguments))
    except TypeError as error:
        raise InputError(
            f"A policy with {name_of(head)} cannot be saved, as its arguments are not JSON: {error}."
        ) from None


@dataclasses.dataclass(frozen=True)
class Setup:
    """What an algorithm or an intrinsic reward is built from. Its methods honour --network and --optimizer."""

    options: LearningOptions  # the learning options by name, such as `actor_lr`, `critic_lr`, `tau` and `discount`
    encoder: BaseEncoder  # from observations to the networks' inputs
    initial: np.random.Generator  # for first weights; the same on ranks that share weights
    random: np.random.Generator  # for everything else; saved in checkpoints
    average: Average | None = None  # replaces a tensor by its mean over the ranks that share weights
    critic_teammates: int = 0  # how many teammates a centralized critic sees
    torso: Torso | None = None  # what --network names, unless that is the MLP
    rollout_plan: RolloutPlan | None = None  # for an algorithm that learns from rollouts
    team_size: int = 1  # the seats of its group
    memory: MemoryOptions = dataclasses.field(default_factory=MemoryOptions)
    state_size: int = 0  # the width of `Batch.states`, or 0 if there are none
    state_standardizer: Standardizer | None = None

    def state_inputs(self, states: np.ndarray) -> np.ndarray:
        """True states [..., number] as a network's inputs."""
        return self.state_standardizer(states) if self.state_standardizer else np.ascontiguousarray(states)

    @property
    def recurrence(self) -> Recurrence | None:
        return self.torso.recurrence if self.torso else None

    def context_size(self, action_inputs: int) -> int:
        """How many inputs `Agent.with_context` adds, if it describes each teammate's action by so many."""
        return self.critic_teammates * (self.encoder.own_size + action_inputs)

    def network(self, outputs: int, actions: int = 0, context: int = 0, copies: int = 1) -> Network:
        """A network from inputs [row, encoder.size + context] and actions [row, actions] to [copies, row, outputs].

        It has the torso that --network names. Actions and context join the torso's features, and then go through a
        hidden layer. Call its `initialized(setup.initial)` to draw its first weights. Only these networks and a
        policy's go into a policy file, so --init-from loads no others.

        Args:
            outputs: How many it has.
            actions: The width of a second argument, which gets a gradient: a critic's action.
            context: How many further inputs you concatenate onto the encoder's.
            copies: 2 makes twin critics.
        """
        options, inputs = self.options, self.encoder.size + context
        return new_network(self.torso, options.hidden, options.compiled, inputs, outputs, actions, copies)

    def policy(self, kind: type[Head], **arguments: Any) -> Any:
        """A new `Policy`. Its actor's first weights are still to be drawn.

        Args:
            kind: A `Head` of your own, or a built-in class under `hfo_marl.agents`: `policy.VectorPolicy`,
                `policy.ValuePolicy`, `aimed.AimedPolicy`, `bounded.ScoredParametersPolicy` or
                `bounded.MultiPassPolicy`.
            arguments: Become attributes of your head, whose class must give each a default. JSON must be able to hold
                them.
        """
        if kind is Head:  # its defaults are the built-in head's
            kind = self._policy_for_the_game()
        elif not issubclass(kind, Policy):
            kind = with_own_head(self._policy_for_the_game(), kind, _as_stored(kind, arguments))
        elif kind is ValuePolicy and self.encoder.actions.branches:
            kind = BranchPolicy
        return kind(self.encoder, self.options.hidden, self.options.compiled, self.torso)

    def vector_policy(self) -> VectorPolicy:
        """A new policy with the default `Head`: a score and a vector for each kind. It honours --kicks."""
        return self.policy(self._policy_for_the_game())

    def _policy_for_the_game(self) -> type[Policy]:
        if not isinstance(self.encoder.alone, Encoder):
            return BranchPolicy if self.encoder.actions.branches else BoxPolicy
        return {"plain": VectorPolicy, "aimed": AimedPolicy, "planned": PlannedPolicy}[self.options.kicks]

    def optimizer(self, network: nn.Module, learning_rate: float) -> Optimizer:
        """For any torch module, or a `ModuleList` of those that one loss trains.

        It clips gradients, and averages them over the ranks that share weights.
        """
        options = self.options
        if isinstance(network, Mlp) and (options.optimizer, options.optimizer_args) == ("adam", "{}"):
            return Adam(network, learning_rate, options.max_grad_norm, self.average)
        return TorchOptimizer(network, learning_rate, options.max_grad_norm, self.average, torch_optimizer(options))


class Report(NamedTuple):
    """What `update` returns: its means for the logs, and each transition's error for --prioritized."""

    current_q: float  # the mean of the critic's estimates. The first three are floats, not tensors
    mixed_q: float  # its target
    critic_loss: float  # or the loss that is to be logged under that name
    errors: np.ndarray  # [row]: the TD errors, of either sign


class Agent(Algorithm, nn.Module):
    """The base of --algorithm: networks, with how they act and learn. `Algorithm` has what a class declares.

    Observations are float32 rows [row, feature], of one seat or of several that share weights. Checkpoints save an
    agent's parameters, buffers and torch optimizers, `setup.random` and the global random generators. It must keep no
    other state.

    It may step a `torch.optim` optimizer or scheduler itself, if `__init__` puts that into an attribute, or into a list
    or dict that is one. Where ranks share weights, its gradients are averaged before each step, so all must take as
    many steps. Buffers outside the trained modules then stay each rank's own.
    """

    policy: Policy  # what is evaluated and saved. Make it with `setup.policy` or `setup.vector_policy`
    rollouts: RolloutStore  # where an on-policy agent records each step as it acts

    def __init__(self, setup: Setup) -> None:
        """Keeps `setup` as `self.setup`. A subclass calls this first, and then makes its networks."""
        super().__init__()
        self.setup = setup
        built_in = [name for name, declared in hyperparameters_of(type(self)).items() if declared.is_built_in]
        vars(self).update({name: getattr(setup.options, name) for name in built_in})

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int | None:
        """The width of an action row: a move, then whatever the agent wants back in `Batch.actions`.

        None says that it cannot play with these actions.
        """
        return actions.move_size

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        """Returns the action rows [row, action_size] to explore with.

        Where `at_random` [row] is true, the action must be uniformly random among those that are allowed.
        """
        raise NotImplementedError

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        """Estimates the return [row] from each observation. It completes the return of a time-out or a piece.

        `teammates` is given only with --central-critic.
        """
        raise NotImplementedError

    def update(self, batch: Batch, pace: float) -> Report:
        """Learns from a batch. `pace` is the schedule's factor on the learning rates, for `Optimizer.minimize`."""
        raise NotImplementedError

    @classmethod
    def update_team(cls, agents: Sequence[Self], batches: Sequence[Any], pace: float) -> Sequence[Report]:
        """Learns from a batch for each agent. They are all seats' if the class `couples_agents`, or else one."""
        return [agent.update(batch, pace) for agent, batch in zip(agents, batches, strict=True)]

    def demonstrated(self, observations: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The action rows for moves [row, move_size] of --dataset. A class whose rows are wider must override it."""
        return moves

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
        """Appends to inputs [row, input] what a centralized critic sees of each teammate, if `teammates` is not None.

        That is the teammate's inputs about itself and the ball, and then `describe` of its action. `describe` is a
        function from action rows to [row, n], where n is what `setup.context_size` was given.
        """
        if teammates is None:
            return inputs
        encoder = self.setup.encoder
        context = encoder(teammates.observations.reshape(-1, encoder.feature_count)).inputs[:, : encoder.own_size]
        if describe is not None:
            context = np.concatenate([context, describe(teammates.actions.reshape(len(context), -1))], axis=1)
        return np.concatenate([inputs, context.reshape(len(inputs), -1)], axis=1)

    def fit_critic(
        self, optimizer: Optimizer, values: Tensor, target: np.ndarray, weights: np.ndarray, pace: float
    ) -> Report:
        """Takes a step on the weighted squared error of values, [row] or [copy, row], and returns its `Report`."""
        errors = values - torch.as_tensor(target, device=values.device)
        loss = (torch.as_tensor(weights, device=values.device) * errors.square()).mean()
        optimizer.minimize(loss, pace)
        first_errors = errors.numpy(force=True).reshape(-1, len(target))[0]
        return Report(float((first_errors + target).mean()), float(target.mean()), loss.item(), first_errors)

    def mixed_target(self, batch: Batch, next_values: np.ndarray) -> np.ndarray:
        """beta x the Monte-Carlo return + (1 - beta) x the bootstrapped target."""
        beta = self.setup.options.beta
        return beta * batch.returns + (1 - beta) * (batch.rewards + batch.discounts * next_values)


class VectorAgent(Agent):
    """An agent whose action rows have the move, and then the vector and the kind that its policy made that from."""

    @classmethod
    def action_size_for(cls, actions: ActionSpec) -> int:
        return actions.move_size + actions.width + 1

    def action_rows(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        """For `act`, from kinds [row] and their vectors [row, width]. `frames` are the encoder's."""
        moves = self.policy.moves_of(kinds, vectors, frames, observations)
        return np.concatenate([moves, vectors, kinds[:, None]], axis=1, dtype=np.float32)

    def choices_in(self, actions: np.ndarray) -> Choices:
        """The kinds and the vectors that action rows hold."""
        start = self.setup.encoder.actions.move_size
        stop = start + self.policy.width
        return actions[:, stop].astype(np.int64), actions[:, start:stop].copy()

    def demonstrated(self, observations: np.ndarray, moves: np.ndarray) -> np.ndarray:
        kinds, vectors = self.policy.choices_of(moves, self.setup.encoder(observations).frames, observations)
        return np.concatenate([moves, vectors, kinds[:, None]], axis=1, dtype=np.float32)


class RecurrentAgent(Agent):
    """The base of an agent with memory. The loop calls `act_by_memory` in place of `act`, and never `value`.

    A memory begins with the policy's own. With sequence replay, an action row ends with the whole memory.
    """

    is_recurrent = True
    option_defaults = dict(network="gru")
    uncalled_methods: ClassVar[Sequence[str]] = ("act", "value")  # which a subclass would override in vain

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.recurrence is not None
        self.memory_size = self.memory_size_for(setup.recurrence, vars(setup.options))

    @classmethod
    def memory_size_for(cls, recurrence: Recurrence, settings: Settings) -> int:
        """The width of a memory row."""
        return recurrence.memory_size

    def act_by_memory(self, observations: np.ndarray, at_random: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """As `act`. It changes `memory` [row, memory_size] in place."""
        raise NotImplementedError

    def end_episodes(self, memory: np.ndarray, last_rewards: np.ndarray) -> None:
        """Is called with the memories of the episodes that have just ended, before they are reset."""

    def local_state(self) -> State:
        """What checkpoints save beside the weights, and an Ape-X learner does not send to its actors."""
        return {}

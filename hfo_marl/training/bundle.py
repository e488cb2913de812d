"""What plays and learns for a seat: its agent, its intrinsic reward, and the explorer that curiosity may bring."""

import contextlib
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.agents.acting.standardizing import Standardizer
from hfo_marl.agents.agent import Agent, RecurrentAgent, Setup
from hfo_marl.agents.choices import encoder_of, torso_for
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.registry import agent_class, intrinsic_class
from hfo_marl.agents.transfer import Networks, export_networks, networks_by_role
from hfo_marl.agents.warm_start import ACTING_ROLES, take_networks
from hfo_marl.checkpointing import Snapshot
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.networks.network import Network
from hfo_marl.networks.optimizers import Average, Optimizer, held_optimizers, share_steps
from hfo_marl.parts import Part, build, checked_result
from hfo_marl.replay.batch import RewardMix
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.seeds import Stream, entropy, generator, seeded
from hfo_marl.specs import GameSpec
from hfo_marl.training.layouts import has_episodic_memory, layout_of, memory_size, plan_rollouts

_WIDTH_HINT = " `action_size_for` gives the width."
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class AgentBundle(nn.Module):
    """An agent, with any explorer and intrinsic reward.

    `agents[0]` is evaluated. With an --explorer, only that one, `agents[1]`, learns from the intrinsic reward.
    It plays one seat, or all that a process has of a group if they share weights. `spec` and `seats` are as in a
    `WeightSet`. `rank` seeds its learning.
    """

    def __init__(
        self, config: Config, spec: GameSpec, seats: range, rank: int = 0, average: Average | None = None
    ) -> None:
        super().__init__()
        learning, seed = config.learning, config.run.seed
        self.spec, self.group, self.seats, self.layout = spec, spec.first_group, seats, layout_of(config, spec)
        self._owner = 0 if learning.share_weights else seats.start  # the seat whose first weights it has
        self._options = options = config.exploration
        encoder = encoder_of(config.settings(), spec.first_group)
        standardizes_states = spec.is_external and spec.true_state_size and config.env.standardize_observations
        self.setup = Setup(
            learning,
            encoder,
            initial=generator(seed, Stream.FIRST_WEIGHTS, self._owner),
            random=generator(seed, Stream.LEARNING, rank),
            average=average,
            critic_teammates=spec.seats - 1 if learning.central_critic else 0,
            torso=torso_for(config.settings(), encoder),
            rollout_plan=plan_rollouts(config, spec, seats),
            team_size=spec.seats,
            memory=config.memory,
            state_size=spec.true_state_size,
            state_standardizer=Standardizer("states", spec.true_state_size) if standardizes_states else None,
        )
        self.memory_size, self.has_episodic_memory = memory_size(config, spec.first_group), has_episodic_memory(config)
        algorithm, intrinsic = agent_class(config), intrinsic_class(config)
        self.mixes = [RewardMix(1.0, float(intrinsic is not None and options.explorer == "none"), 0)]
        if intrinsic and options.explorer != "none":
            self.mixes.append(RewardMix(float(options.explorer == "mixed"), 1.0, 1))
        with seeded(entropy(seed, Stream.FIRST_WEIGHTS, self._owner)):
            self.intrinsic = build(intrinsic, config.hyperparameters, self.setup, options) if intrinsic else None
            self.agents = [build(algorithm, config.hyperparameters, self.setup) for _ in self.mixes]
        for name, agent in zip(("agent", "explorer"), self.agents, strict=False):
            self.add_module(name, agent)
        averaged = self._policy_networks() if learning.policy_average else []
        self.policy_mean = nn.ModuleDict({name: network.frozen_copy() for name, network in averaged})
        self.has_fresh_critic = False  # beside an actor from --init-from
        self.to(config.run.device)
        self.set_precision(learning.precision)
        self._restore_optimizers(self._take_optimizers())  # which moves their state to the device too
        if average:
            share_steps(self, average)

    @property
    def parts(self) -> list[Part]:
        """The parts whose logged values go into progress.npy."""
        return [self.agents[0], *([] if self.intrinsic is None else [self.intrinsic])]

    @property
    def recurrent_agent(self) -> RecurrentAgent | None:
        return agent if isinstance(agent := self.agents[0], RecurrentAgent) else None

    @property
    def actors(self) -> list[Network]:
        """The networks that decide how its agents act, with their targets."""
        return [network for agent in self.agents for role, network in networks_by_role(agent) if role in ACTING_ROLES]

    @property
    def optimizer_state(self) -> Snapshot:
        """The state of torch's optimizers and schedulers. All other state is in `state_dict` and `statistics`."""
        return Snapshot(self._take_optimizers, self._restore_optimizers)

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        """The live arrays of its standardizers."""
        of_states = self.setup.state_standardizer
        return self.setup.encoder.statistics | (of_states.arrays if of_states else {})

    def set_precision(self, precision: str) -> None:
        for network in (module for module in self.modules() if isinstance(module, Network)):
            network.in_bfloat16 = precision == "bfloat16"

    def acting_state(self) -> dict[str, Tensor]:
        """What an Ape-X actor needs to act, reward curiosity and give first priorities: all but the optimizers."""
        optimizers = tuple(f"{name}." for name, module in self.named_modules() if isinstance(module, Optimizer))
        weights = {name: tensor for name, tensor in self.state_dict().items() if not name.startswith(optimizers)}
        return weights | {name: torch.from_numpy(array) for name, array in self.statistics.items()}

    def start_from(self, team: TeamPolicy) -> str:
        """Returns a sentence that says what it has taken."""
        if self.group.name not in (group.name for group in team.spec.groups):
            return ""  # in self-play, the other side starts anew
        seats = team.seats_of(self.group.name)
        seat = seats[self._owner % len(seats)]
        networks = team.networks[seat]
        try:
            taken, *_ = [take_networks(agent, agent.policy, networks, team[seat]) for agent in self.agents]
        except InputError as error:
            raise InputError(
                f"--init-from does not fit this run. {error} Only an MLP can gain inputs, for more players; attention "
                "only players."
            ) from None
        self.has_fresh_critic = bool(taken.fresh) and taken.has_outputs
        of_states = self.setup.state_standardizer
        if of_states and all(
            np.shape(networks.get(name, ())) == array.shape for name, array in of_states.arrays.items()
        ):
            of_states.load(networks)
        self.average_policy(0)
        return taken.describe(team.about["settings"]["algorithm"], self.setup.options.critic_warmup_steps)

    def average_policy(self, earlier_updates: int) -> None:
        """Updates the running mean of the policy's weights, which is steadier than the latest ones."""
        rate = 1 / (1 + self.setup.options.policy_average * earlier_updates)
        for name, mean in self.policy_mean.items():
            cast(Network, mean).soft_update(getattr(self.agents[0].policy, name), rate)

    def saved_networks(self) -> Networks:
        """What a policy file holds, and so what is evaluated."""
        statistics = {name: array.copy() for name, array in self.statistics.items()}
        return export_networks(self.agents[0]) | export_networks(self.policy_mean) | statistics

    def act(
        self, observations: np.ndarray, epsilon: float, episode_numbers: np.ndarray, memory: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns an action row for each observation. Teammates have the same episode numbers, and explore together."""
        at_random = self.setup.random.random(len(observations)) < epsilon
        if len(self.agents) == 1:
            return self._act(self.agents[0], observations, at_random, memory)
        # Multiples of the golden ratio spread the explorer's episodes evenly, and ranks agree on them without a draw.
        exploring = episode_numbers * _GOLDEN_RATIO % 1 < self._options.explorer_share
        rows = np.empty((len(observations), self.layout.action_size), dtype=np.float32)
        for agent, chosen in zip(self.agents, (~exploring, exploring), strict=True):
            if chosen.any():
                rows[chosen] = self._act(agent, observations[chosen], at_random[chosen], None)
        return rows

    def act_where(
        self,
        active: np.ndarray,
        observations: np.ndarray,
        epsilon: float,
        episode_numbers: np.ndarray,
        memory: np.ndarray,
    ) -> np.ndarray:
        """As `act`, without the work for inactive rows. Their action rows and memories mean nothing."""
        if active.all() or not active.any():
            return self.act(np.ascontiguousarray(observations), epsilon, episode_numbers, memory)
        rows, actions = np.flatnonzero(active), np.zeros((len(active), self.layout.action_size), dtype=np.float32)
        with self.agents[0].rollouts.only_for(rows) if self.setup.rollout_plan else contextlib.nullcontext():
            actions[rows] = self.act(observations[rows], epsilon, episode_numbers[rows], of_rows := memory[rows])
        memory[rows] = of_rows
        return actions

    def intrinsic_rewards(self, steps: Steps) -> np.ndarray:
        assert self.intrinsic is not None
        novelty = checked_result(self.intrinsic, "novelty", self.intrinsic.novelty(steps), len(steps.rewards))
        return self._options.ro * novelty

    def _policy_networks(self) -> list[tuple[str, Network]]:
        children = self.agents[0].policy.named_children() if hasattr(self.agents[0], "policy") else ()  # see trial.py
        return [(name, child) for name, child in children if isinstance(child, Network)]

    def _act(
        self, agent: Agent, observations: np.ndarray, at_random: np.ndarray, memory: np.ndarray | None
    ) -> np.ndarray:
        if isinstance(agent, RecurrentAgent):
            assert memory is not None
            rows = agent.act_by_memory(observations, at_random, memory)
        else:
            rows = agent.act(observations, at_random)
        moves = np.s_[:, : self.setup.encoder.actions.move_size]
        return checked_result(
            agent, "act", rows, len(observations), self.layout.action_size, finite=moves, hint=_WIDTH_HINT
        )

    def _take_optimizers(self) -> dict[str, Any]:
        return {name: (held.state_dict(), self._loose(held)) for name, _, held in held_optimizers(self)}

    def _restore_optimizers(self, states: dict[str, Any]) -> None:
        for name, _, held in held_optimizers(self):
            state, loose = states[name]
            held.load_state_dict(state)
            for tensor, saved in zip(self._loose(held), loose, strict=True):
                tensor.detach().copy_(saved)

    def _loose(self, optimizer: Any) -> list[Tensor]:
        """The tensors that an optimizer trains outside any module, such as SAC's temperature."""
        known = {id(weights) for weights in self.parameters()}
        groups = getattr(optimizer, "param_groups", ())
        return [tensor for group in groups for tensor in group["params"] if id(tensor) not in known]

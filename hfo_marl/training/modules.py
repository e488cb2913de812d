"""A rank's networks: its agent, its intrinsic-reward module, and the explorer that curiosity may bring."""

import numpy as np
from torch import nn

from hfo_marl.agents.agent import Agent, Setup
from hfo_marl.agents.algorithms import ALGORITHMS
from hfo_marl.agents.intrinsic import INTRINSIC_REWARDS, IntrinsicReward, Steps
from hfo_marl.agents.transfer import import_networks, with_aimed_kicks
from hfo_marl.config import Config
from hfo_marl.config.settings import find_class
from hfo_marl.replay.batch import RewardMix
from hfo_marl.runs.policies import TeamPolicy

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class AgentModules(nn.Module):
    """`agents[0]` is evaluated. Unless it is told to, it never learns from the intrinsic reward: `agents[1]` does."""

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self._options = options = config.exploration
        self.intrinsic: IntrinsicReward | None = None
        self.mixes = [RewardMix(1.0, 0.0, 0)]
        if options.intrinsic_name:
            self.intrinsic = find_class(options.intrinsic_name, INTRINSIC_REWARDS, IntrinsicReward)(setup, options)
            if options.explorer == "none":
                self.mixes = [RewardMix(1.0, 1.0, 0)]
            else:
                self.mixes.append(RewardMix(float(options.explorer == "mixed"), 1.0, 1))
        algorithm = find_class(config.learning.algorithm, ALGORITHMS, Agent)
        self.agents: list[Agent] = [algorithm(setup) for _ in self.mixes]
        for role, agent in zip(("agent", "explorer"), self.agents, strict=False):
            self.add_module(role, agent)
        self.to(config.run.device)

    def start_from(self, team: TeamPolicy, agent_index: int) -> None:
        networks = team.networks[agent_index % len(team)]
        if self.agents[0].policy.head != team.about["head"]:
            networks = with_aimed_kicks(networks, team.encoder)
        for agent in self.agents:
            import_networks(agent, self.setup.encoder, networks, team.encoder)

    def act(self, observations: np.ndarray, epsilon: float, episode_numbers: np.ndarray) -> np.ndarray:
        """Returns an action row for each match. Teammates have the same episode numbers, so they explore together."""
        at_random = self.setup.random.random(len(observations)) < epsilon
        if len(self.agents) == 1:
            return self.agents[0].act(observations, at_random)
        exploring = episode_numbers * _GOLDEN_RATIO % 1 < self._options.explorer_share
        rows = np.empty((len(observations), self.agents[0].action_size), dtype=np.float32)
        for agent, chosen in zip(self.agents, (~exploring, exploring), strict=True):
            if chosen.any():
                rows[chosen] = agent.act(observations[chosen], at_random[chosen])
        return rows

    def intrinsic_rewards(self, steps: Steps) -> np.ndarray | float:
        return 0.0 if self.intrinsic is None else self._options.ro * self.intrinsic.novelty(steps)

"""HAPPO (Kuba et al. 2022, "Trust Region Policy Optimisation in Multi-Agent Reinforcement Learning").

Each seat has its own actor, and they are updated in turn, in a random order, from the team's mean reward. A seat's
advantages are weighed by how much likelier the updates before its own have made its teammates' actions. The paper has
one critic, and here each seat has its own. All seats must be in one process.
"""

from collections.abc import Sequence
from typing import Self

import torch

from hfo_marl.agents.agent import Report
from hfo_marl.agents.recurrent_ppo import RecurrentPpo
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.algorithms.ppo import HappoAlgorithm
from hfo_marl.replay.rollouts import RolloutBatch


class Happo(HappoAlgorithm, RolloutPpo):
    """Each seat also has a centralized critic of its own, so that its advantages need no teammate to be alive."""

    logged_values = (*RolloutPpo.logged_values, "teammates_ratio")

    @classmethod
    def update_team(cls, agents: Sequence[Self], batches: Sequence[RolloutBatch], pace: float) -> list[Report]:
        weights, reports = torch.ones_like(batches[0].rewards).flatten(), {}
        for seat in agents[0].setup.random.permutation(len(agents)).tolist():
            agent, batch = agents[seat], batches[seat]
            agent.log(teammates_ratio=weights[batch.is_valid.flatten() > 0])
            reports[seat] = agent.update(batch._replace(weights=weights), pace)
            if len(reports) < len(agents):
                weights = weights * agent.ratios(batch)
        return [reports[seat] for seat in range(len(agents))]


class RecurrentHappo(Happo, RecurrentPpo):
    """With memory."""

"""A reward, an intrinsic reward and an algorithm of your own. docs/extending.md says how to run them."""

import numpy as np
import torch

from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.agents.td3 import Td3
from hfo_marl.game import features
from hfo_marl.game.rewards import ShapedReward


class Hurried(ShapedReward):
    """The shaped reward, less a little for every step."""

    def compute(self, step):
        return super().compute(step) - 0.01


class VisitCounts(IntrinsicReward):
    """Rewards distances to the goal that the agent has seldom been at."""

    def __init__(self, setup, options):
        super().__init__(setup, options)
        self.register_buffer("visits", torch.zeros(32))  # a buffer, so that checkpoints save it

    def bins(self, steps):
        proximity = steps.next_observations[:, features.GOAL_CENTRE + 2]
        return np.minimum(31, (proximity + 1) * 16).astype(int)

    def novelty(self, steps):
        return 1 / np.sqrt(1 + self.visits.numpy(force=True)[self.bins(steps)])

    def update(self, steps):
        self.visits += torch.from_numpy(np.bincount(self.bins(steps), minlength=32)).to(self.visits)
        return float(self.novelty(steps).mean())


class ClippedTd3(Td3):
    """TD3 whose targets stay within what an episode can earn."""

    def mixed_target(self, batch, next_values):
        return super().mixed_target(batch, next_values).clip(-2, 12)

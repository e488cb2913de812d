"""A method of your own: a network, and an intrinsic reward for keeping away from teammates.

PYTHONPATH=examples hfo-marl train --network own_method:Residual --intrinsic own_method:KeepApart --wanted-gap 15
"""

import numpy as np
from torch import nn

from hfo_marl import hyperparameter
from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.game import features


class Residual(nn.Module):
    """From inputs [batch, input] to features [batch, width]. The algorithm adds its heads."""

    def __init__(self, input_shape, width=64):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(input_shape[0], width), nn.ReLU())
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())

    def forward(self, inputs):
        hidden = self.first(inputs)
        return hidden + self.block(hidden)


def from_goal(observations):
    """Where each observer stands, in metres from the goal's centre, as a complex number."""
    goal, body = observations[..., features.GOAL_CENTRE :], observations[..., features.BODY_ANGLE :]
    distance = (1 - goal[..., 2]) * features.MAX_DISTANCE / 2
    return -distance * (goal[..., 1] + 1j * goal[..., 0]) * (body[..., 1] + 1j * body[..., 0])


class KeepApart(IntrinsicReward):
    """Pays a little at each step for the distance to the nearest teammate, up to the wanted gap."""

    wanted_gap = hyperparameter(10.0, "Metres from a teammate beyond which there is no more to gain.", low=1)
    logged_values = ("teammate_gap", "crowded_share")
    sees_teammates = True

    def novelty(self, steps):
        offsets = from_goal(steps.teammates.observations) - from_goal(steps.observations)[:, None]  # [row, teammate]
        gaps = np.abs(offsets).min(axis=1)
        self.log(teammate_gap=gaps, crowded_share=gaps < self.wanted_gap)
        return 0.01 * np.minimum(gaps / self.wanted_gap, 1)

"""A team that communicates: CommNet (Sukhbaatar et al. 2016), trained by PPO on the team's reward.

PYTHONPATH=examples hfo-marl train --game teammate-cue --algorithm commnet:TalkingTeam
"""

import torch
from torch import nn

from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.networks.team import TeamNetwork


class CommNet(TeamNetwork):
    """In each round an agent sends a message, and hears the mean of those of its teammates."""

    def __init__(self, input_shape, width=64, message_size=8, rounds=1):
        super().__init__()
        _, inputs = input_shape
        self.think = nn.Sequential(nn.Linear(inputs, width), nn.ReLU())
        self.speak = nn.ModuleList(nn.Linear(width, message_size) for _ in range(rounds))
        self.listen = nn.ModuleList(nn.Linear(width + message_size, width) for _ in range(rounds))

    def forward(self, inputs, active):  # [batch, agent, input] and [batch, agent]
        hidden, present = self.think(inputs), active[:, :, None].float()
        speakers = (present.sum(dim=1, keepdim=True) - present).clamp(min=1)
        for speak, listen in zip(self.speak, self.listen, strict=True):
            messages = speak(hidden).tanh() * present
            heard = (messages.sum(dim=1, keepdim=True) - messages) / speakers
            hidden = listen(torch.cat([hidden, heard], dim=2)).relu()
        return hidden


class LateCommNet(CommNet):
    """Its messages arrive a step late, as those of `say` do."""

    delay = 1


class TalkingTeam(RolloutPpo):
    """A listener's gradient reaches the speaker through the message, so the team learns what is worth saying."""

    option_defaults = dict(network=CommNet, share_weights=True, team_reward=True)

"""PettingZoo's agent-by-agent form. The match moves on when the last agent has chosen."""

import copy
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from hfo_marl.envs.batch import ByAgent
from hfo_marl.envs.parallel import parallel_env


class HalfFieldAecEnv(parallel_to_aec_wrapper):
    def action_masks(self) -> ByAgent:
        """For each agent, as in `parallel_env`."""
        return self.env.action_masks()

    def step(self, action: Any) -> None:
        """A bad action is refused at once, while its agent can still choose another."""
        if self.env.agents:
            self.env.check_action(self.agent_selection, action)
        super().step(copy.deepcopy(action))  # it is kept until the last agent's turn


def env(*arguments: Any, **settings: Any) -> AECEnv:
    """Takes what `parallel_env` does."""
    return OrderEnforcingWrapper(HalfFieldAecEnv(parallel_env(*arguments, **settings)))

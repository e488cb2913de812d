"""The Gymnasium environment."""

import copy
from typing import Any

import gymnasium
import numpy as np

from hfo_marl.envs.batch import MatchBatch, action_space, endings, new_metadata, split_action
from hfo_marl.game import rules


class HalfFieldEnv(gymnasium.Env):
    """One attacker tries to score. Spaces, reward, start and end are those of `hfo_marl.parallel_env`."""

    metadata = new_metadata()

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MatchBatch(1, 1, render_mode, **settings)
        self._batch.require_one_agent()
        self.metadata = copy.deepcopy(self.metadata)
        self.render_mode = render_mode
        self.observation_space = self._batch.observation_space()
        self.action_space = action_space()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._batch.reset(seed, options)
        return self._batch.observations()[0, 0], {"status": rules.IN_GAME}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        rewards, status = self._batch.step(*split_action(action))
        terminated, truncated = endings(status)
        observation = self._batch.observations()[0, 0]
        return observation, float(rewards[0, 0]), bool(terminated[0]), bool(truncated[0]), {"status": int(status[0])}

    def render(self) -> Any:
        return self._batch.pictures()[0] if self.render_mode else None

"""The Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from hfo_marl.envs.batch import MatchBatch, class_metadata, own_metadata
from hfo_marl.game import rules


class HalfFieldEnv(gymnasium.Env):
    """One agent of either side. Keywords, spaces, reward, start and end are those of `hfo_marl.parallel_env`."""

    metadata = class_metadata()

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MatchBatch(1, 1, render_mode, settings)
        self._agent = self._batch.only_agent()
        self.metadata = own_metadata(self.metadata)
        self.render_mode = render_mode
        self.observation_space = self._batch.observation_space(self._agent)
        self.action_space = self._batch.action_space(self._agent)
        self.state_space = self._batch.state_space
        self._was_reset = False

    def action_masks(self) -> np.ndarray:
        """Which actions can do anything now. If the space is not discrete, which kinds can."""
        return self._batch.masks()[self._agent][0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._batch.reset(seed, options)
        self._was_reset = True
        return self._batch.observations()[self._agent][0], self._batch.first_infos(rules.IN_GAME)[self._agent]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not self._was_reset:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        batch, agent = self._batch, self._agent
        rewards, terminated, truncated, status = batch.step({agent: action})
        info = batch.first_infos(status.item())[agent]
        return batch.observations()[agent][0], rewards[agent].item(), terminated.item(), truncated.item(), info

    def state(self) -> np.ndarray:
        return self._batch.states()[0]

    def render(self) -> Any:
        pictures = self._batch.render()
        return pictures[0] if pictures else None

    def close(self) -> None:
        self._batch.close()

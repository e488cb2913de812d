"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from hfo_marl.envs.batch import MatchBatch, class_metadata, own_metadata
from hfo_marl.envs.batched import HalfFieldBatchedEnv, reset_mask
from hfo_marl.envs.settings import Seeds, check_limit


class HalfFieldVectorEnv(VectorEnv):
    """A batch of `HFO-v0` in one simulator. The step after an episode's last ignores its action and resets."""

    metadata = class_metadata(autoreset_mode=AutoresetMode.NEXT_STEP)

    def __init__(
        self, num_envs: int = 1, render_mode: str | None = None, max_episode_steps: int | None = None, **settings: Any
    ) -> None:
        """`max_episode_steps` truncates as Gymnasium's `TimeLimit` does. As in `gymnasium.make`, -1 is no limit."""
        limit = None if max_episode_steps == -1 else max_episode_steps
        check_limit("max_episode_steps", limit)
        batch = MatchBatch(num_envs, 1, render_mode, settings)
        batch.max_cycles = min(filter(None, (batch.max_cycles, limit)), default=None)
        self._agent = agent = batch.only_agent()
        self._team = team = HalfFieldBatchedEnv(batch, render_mode)
        self.metadata = own_metadata(self.metadata)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = team.single_observation_space(agent)
        self.single_action_space = team.single_action_space(agent)
        self.observation_space, self.action_space = team.observation_space(agent), team.action_space(agent)
        self.single_state_space, self.state_space = team.single_state_space, team.state_space

    def action_masks(self) -> np.ndarray:
        return self._team.action_masks()[self._agent]

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Resets the environments that the boolean array `options["reset_mask"]` chooses, or else all."""
        chosen = reset_mask(options, self.num_envs)
        super().reset(seed=seed if isinstance(seed, int) else None)
        observations, infos = self._team.reset(seed, options)
        return observations[self._agent], _marked(infos[self._agent], chosen)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        agent = self._agent
        observations, rewards, terminated, truncated, infos = self._team.step({agent: actions})
        info = _marked(infos[agent], np.ones(self.num_envs, dtype=bool))
        return observations[agent], rewards[agent], terminated[agent], truncated[agent], info

    def state(self) -> np.ndarray:
        return self._team.state()

    def render(self) -> Any:
        return self._team.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._team.close()


def _marked(info: dict[str, np.ndarray], present: np.ndarray) -> dict[str, np.ndarray]:
    """Gymnasium's `_key` says which environments have a `key`."""
    return info | {f"_{key}": present.copy() for key in info}

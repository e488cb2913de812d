"""The native Gymnasium vector environment."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from hfo_marl.envs.batch import MatchBatch, action_space, endings, new_metadata, split_action
from hfo_marl.errors import InputError
from hfo_marl.game import rules


class HalfFieldVectorEnv(VectorEnv):
    """A batch of `HFO-v0` in one simulator. The step after an episode's last ignores its action and resets."""

    metadata = new_metadata(autoreset_mode=AutoresetMode.NEXT_STEP)

    def __init__(
        self, num_envs: int = 1, render_mode: str | None = None, max_episode_steps: int | None = None, **settings: Any
    ) -> None:
        """`max_episode_steps` truncates as Gymnasium's `TimeLimit` does. As in `gymnasium.make`, -1 is no limit."""
        limit = -1 if max_episode_steps is None else max_episode_steps
        if not isinstance(limit, int | np.integer) or not (limit > 0 or limit == -1):
            raise InputError(f"max_episode_steps must be a positive whole number or None, not {max_episode_steps!r}.")
        self._max_episode_steps = limit
        self._batch = MatchBatch(num_envs, 1, render_mode, **settings)
        self._batch.require_one_agent()
        self._ended = np.zeros(num_envs, dtype=bool)
        self._ages = np.zeros(num_envs, dtype=np.int64)
        self.metadata = copy.deepcopy(self.metadata)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = self._batch.observation_space()
        self.single_action_space = action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Resets the environments that the boolean array `options["reset_mask"]` chooses, or else all."""
        chosen = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise InputError(f"options['reset_mask'] must be an array of {self.num_envs} booleans.")
        super().reset(seed=seed)
        self._batch.reset(seed, options, chosen)
        self._ended[chosen], self._ages[chosen] = False, 0
        status = np.full(self.num_envs, rules.IN_GAME, dtype=np.int32)
        return self._batch.observations()[:, 0], {"status": status, "_status": chosen}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        rewards, status = self._batch.step(*split_action(actions), self._ended)
        self._ages = np.where(self._ended, 0, self._ages + 1)
        terminated, truncated = endings(status)
        truncated |= self._ages == self._max_episode_steps
        self._ended = terminated | truncated
        infos = {"status": status, "_status": np.ones(self.num_envs, dtype=bool)}
        return self._batch.observations()[:, 0], rewards[:, 0], terminated, truncated, infos

    def render(self) -> Any:
        return tuple(self._batch.pictures()) if self.render_mode else None

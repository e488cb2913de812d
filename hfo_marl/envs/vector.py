"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from hfo_marl.envs.batch import METADATA, MatchBatch, action_space, endings, split_action
from hfo_marl.game import rules


class HalfFieldVectorEnv(VectorEnv):
    """A batch of `HFO-v0` in one simulator. The step after an episode's last ignores its action and resets."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, **METADATA}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MatchBatch(num_envs, 1, render_mode, **settings)
        self._batch.require_one_agent()
        self._ended = np.zeros(num_envs, dtype=bool)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = self._batch.observation_space()
        self.single_action_space = action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._batch.reset(seed, options)
        self._ended[:] = False
        return self._batch.observations()[:, 0], self._infos(np.full(self.num_envs, rules.IN_GAME, dtype=np.int32))

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        rewards, status = self._batch.step(*split_action(actions))
        self._batch.restart(self._ended)
        rewards[self._ended], status[self._ended] = 0.0, rules.IN_GAME
        self._ended = status != rules.IN_GAME
        return self._batch.observations()[:, 0], rewards[:, 0], *endings(status), self._infos(status)

    def render(self) -> Any:
        return tuple(self._batch.pictures()) if self.render_mode else None

    def _infos(self, status: np.ndarray) -> dict[str, np.ndarray]:
        return {"status": status, "_status": np.ones(self.num_envs, dtype=bool)}

"""The Gymnasium environments that are registered as `HFO-v0`: one match, and a batch of them."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from hfo_marl.envs.batched import HalfFieldBatchedEnv, reset_mask
from hfo_marl.envs.match_batch import MatchBatch, SingleMatchEnv, class_metadata, instance_metadata
from hfo_marl.envs.settings import Seeds, check_limit
from hfo_marl.game import rules


class HalfFieldEnv(SingleMatchEnv, gymnasium.Env):
    """What `gymnasium.make("hfo_marl:HFO-v0")` gives: one agent of either side, by default a lone attacker.

    Keywords, spaces, reward, start and end are those of `hfo_marl.parallel_env`, without the dicts by agent.
    """

    metadata = class_metadata()

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(1, render_mode, settings)
        self._agent = self._batch.only_agent()
        self.observation_space = self._batch.observation_space(self._agent)
        self.action_space = self._batch.action_space(self._agent)
        self._was_reset = False

    def action_masks(self) -> np.ndarray:
        """Which actions can do anything now. If the space is not discrete, which kinds can."""
        return self._batch.masks()[self._agent][0]

    def say(self, message: str) -> None:
        """For teammates that other programs play on the same server."""
        self._batch.say(self._agent, message)

    def hear(self) -> str:
        return self._batch.hear(self._agent)[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._batch.reset(seed, options)
        self._was_reset = True
        return self._batch.observations()[self._agent][0], self._infos(rules.IN_GAME)[self._agent]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not self._was_reset:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        batch, agent = self._batch, self._agent
        rewards, terminated, truncated, status = batch.step({agent: action})
        info = self._infos(status.item())[agent]
        return batch.observations()[agent][0], rewards[agent].item(), terminated.item(), truncated.item(), info


class HalfFieldVectorEnv(VectorEnv):
    """What `gymnasium.make_vec("hfo_marl:HFO-v0")` gives: many matches of `HalfFieldEnv` in one simulator.

    Every array's first axis is the match. The step after an episode's last ignores that match's action and resets it.

    Args:
        num_envs: The number of matches.
        render_mode: "rgb_array", "human" or None.
        max_episode_steps: Truncates as Gymnasium's `TimeLimit` does. As in `gymnasium.make`, -1 is no limit.
        **settings: The keywords of `hfo_marl.parallel_env`. They must leave exactly one agent.
    """

    metadata = class_metadata(autoreset_mode=AutoresetMode.NEXT_STEP)

    def __init__(
        self, num_envs: int = 1, render_mode: str | None = None, max_episode_steps: int | None = None, **settings: Any
    ) -> None:
        limit = None if max_episode_steps == -1 else max_episode_steps
        check_limit("max_episode_steps", limit)
        batch = MatchBatch(num_envs, 1, render_mode, settings)
        batch.max_cycles = min(filter(None, (batch.max_cycles, limit)), default=None)
        self._agent = agent = batch.only_agent()
        self._team = team = HalfFieldBatchedEnv(batch, render_mode)
        self.metadata = instance_metadata(self.metadata)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = team.single_observation_space(agent)
        self.single_action_space = team.single_action_space(agent)
        self.observation_space, self.action_space = team.observation_space(agent), team.action_space(agent)
        self.single_state_space, self.state_space = team.single_state_space, team.state_space

    def action_masks(self) -> np.ndarray:
        """Booleans [match, action], or [match, kind] if the space is not discrete."""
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

"""The batched team environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from hfo_marl.envs.match_batch import ByAgent, MatchBatch, class_metadata, instance_metadata
from hfo_marl.envs.settings import Seeds
from hfo_marl.errors import InputError
from hfo_marl.game import rules

Infos = dict[str, dict[str, np.ndarray]]


class HalfFieldBatchedEnv:
    """Many matches of `hfo_marl.parallel_env`. Its dicts by agent hold arrays whose first axis is the match.

    As in Gymnasium's vector environments, the step after an episode's last ignores its actions and resets.

    Its spaces are batched, and one match's are `single_observation_space(agent)`, `single_action_space(agent)` and
    `single_state_space`. `say` and `hear` have a list with a text for each match.

    `reset(options={"reset_mask": mask})` resets only some matches, and a chosen start may have a first axis for the
    match. With a list of seeds, a number or None for each, a match plays as a lone one with its seed does.
    """

    metadata = class_metadata(name="hfo_v0", autoreset_mode=AutoresetMode.NEXT_STEP)

    def __init__(self, batch: MatchBatch, render_mode: str | None) -> None:
        self._batch = batch
        self._ended = np.zeros(batch.size, dtype=bool)
        self.metadata = instance_metadata(self.metadata)
        self.render_mode = render_mode
        self.num_envs = size = batch.size
        self.possible_agents, self.agents = list(batch.agents), list(batch.agents)
        self._observation_spaces = {agent: batch.observation_space(agent) for agent in self.agents}
        self._action_spaces = {agent: batch.action_space(agent) for agent in self.agents}
        self._batched_observations = {agent: batch_space(one, size) for agent, one in self._observation_spaces.items()}
        self._batched_actions = {agent: batch_space(one, size) for agent, one in self._action_spaces.items()}
        self.single_state_space = batch.state_space
        self.state_space = batch_space(batch.state_space, size)

    def single_observation_space(self, agent: str) -> spaces.Box:
        return self._observation_spaces[agent]

    def single_action_space(self, agent: str) -> spaces.Space:
        return self._action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space:
        return self._batched_observations[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self._batched_actions[agent]

    def action_masks(self) -> ByAgent:
        """For each agent, booleans [match, action], or [match, kind] if the space is not discrete."""
        return self._batch.masks()

    def say(self, agent: str, messages: str | Sequence[str]) -> None:
        """Takes a text for each match, or one for all. Its teammates can `hear` it after the next step."""
        self._batch.say(agent, messages)

    def hear(self, agent: str) -> list[str]:
        """For each match, what one teammate has said with the last step, or "" if none has."""
        return self._batch.hear(agent)

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, Infos]:
        """Starts new episodes, and returns the observations [match, feature] and the infos, by agent.

        Args:
            seed: One number for the batch, or a list with a number or None for each match.
            options: "reset_mask", booleans [match], resets only some. "ball" and "players" are as in `parallel_env`,
                or have a first axis with a start for each match.
        """
        chosen = reset_mask(options, self.num_envs)
        self._batch.reset(seed, options, chosen)
        self._ended[chosen] = False
        return self._batch.observations(), self._infos(np.full(self.num_envs, rules.IN_GAME, dtype=np.int32))

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, Infos]:
        """Plays 0.1 s in every match. `actions` has an element of `action_space(agent)` for each agent.

        Returns observations [match, feature], then rewards, terminations and truncations [match], then infos, each by
        agent. A match whose episode ended at the last step resets instead, with a reward of 0.
        """
        rewards, terminated, truncated, status = self._batch.step(actions, self._ended)
        self._ended = terminated | truncated
        terminations, truncations = (
            {agent: flags.copy() for agent in self.agents} for flags in (terminated, truncated)
        )
        return self._batch.observations(), rewards, terminations, truncations, self._infos(status)

    def state(self) -> np.ndarray:
        """[match, number]: the ball's four numbers, then each player's eight, as in `parallel_env`."""
        return self._batch.states()

    def render(self) -> tuple[np.ndarray, ...] | None:
        return self._batch.render()

    def close(self) -> None:
        self._batch.close()

    def _infos(self, status: np.ndarray) -> Infos:
        shared = {"status": status, **self._batch.events()}
        infos = {agent: {key: values.copy() for key, values in shared.items()} for agent in self.agents}
        if self._batch.shows_masks:
            for agent, masks in self._batch.masks(np.int8).items():
                infos[agent]["action_mask"] = masks
        return infos


def reset_mask(options: dict[str, Any] | None, size: int) -> np.ndarray:
    chosen = np.array((options or {}).get("reset_mask", np.ones(size, dtype=bool)))
    if chosen.dtype != bool or chosen.shape != (size,):
        raise InputError(f"options['reset_mask'] must be an array of {size} booleans.")
    return chosen


def batched_env(num_envs: int, render_mode: str | None = None, **settings: Any) -> HalfFieldBatchedEnv:
    """Makes many matches in one simulator, which is far faster than as many `parallel_env`s.

    Args:
        num_envs: The number of matches.
        render_mode: With "rgb_array", `render` returns an image of each match. "human" shows the first in a window.
        **settings: The keywords of `parallel_env`.
    """
    return HalfFieldBatchedEnv(MatchBatch(num_envs, 2, render_mode, settings), render_mode)

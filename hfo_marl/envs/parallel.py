"""The PettingZoo parallel environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from hfo_marl.envs.batch import ByAgent, MatchBatch, class_metadata, own_metadata
from hfo_marl.envs.settings import check_limit
from hfo_marl.errors import InputError
from hfo_marl.game import rules


class HalfFieldParallelEnv(ParallelEnv):
    """Attackers try to score, and defenders to stop them. docs/environments.md has all keywords.

    Agents: `offense_<shirt>`, then `defense_<shirt>`, in upstream's joining order.
    Observation: upstream's features of the `feature_set`. The low-level ones are 59, and 9 for each other player.
    Action: by default `(kind, parameters)`. Kind 0 dashes, 1 turns, 2 kicks. The parameters are dash power, dash
        direction, turn angle, kick power and kick direction. See `action_set` and `action_form` for others.
    Reward: `reward="shaped"`, `"sparse"`, or your own class.
    Start: upstream's random start, or `reset(options={"ball": B, "players": P})` with the columns of `state()`.
    End: a goal, a capture or the ball out of bounds terminates; a time limit truncates. `infos[agent]["status"]`
        is upstream's status number.
    """

    metadata = class_metadata(name="hfo_v0")

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MatchBatch(1, 2, render_mode, settings)
        self.metadata = own_metadata(self.metadata)
        self.render_mode = render_mode
        self.possible_agents = list(self._batch.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._batch.observation_space(agent) for agent in self.possible_agents}
        self.action_spaces = {agent: self._batch.action_space(agent) for agent in self.possible_agents}
        self.state_space = self._batch.state_space

    @property
    def max_cycles(self) -> int | None:
        return self._batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        check_limit("max_cycles", steps)
        self._batch.max_cycles = steps

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def action_masks(self) -> ByAgent:
        """For each agent, which actions can do anything now. If the space is not discrete, which kinds can."""
        return _first(self._batch.masks())

    def check_action(self, agent: str, action: Any) -> None:
        """Raises the error that `step` would."""
        self._batch.check(agent, action)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        self._batch.reset(seed, options)
        self.agents = list(self.possible_agents)
        return _first(self._batch.observations()), self._batch.first_infos(rules.IN_GAME)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise InputError("No episode is under way. Call reset() first.")
        result = self._batch.step(actions)
        terminated, truncated = result.terminated.item(), result.truncated.item()
        if terminated or truncated:
            self.agents = []
        return (
            _first(self._batch.observations()),
            {agent: reward.item() for agent, reward in result.rewards.items()},
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._batch.first_infos(result.status.item()),
        )

    def state(self) -> np.ndarray:
        """The ball's x, y, vx, vy, then each player's x, y, vx, vy, body angle, stamina, effort and recovery."""
        return self._batch.states()[0]

    def render(self) -> np.ndarray | None:
        pictures = self._batch.render()
        return pictures[0] if pictures else None

    def close(self) -> None:
        self._batch.close()


def _first(arrays: ByAgent) -> ByAgent:
    return {agent: array[0] for agent, array in arrays.items()}


def parallel_env(
    offense_agents: int | None = None,
    defense_npcs: int | None = None,
    frames_per_trial: int = 500,
    deterministic: bool = False,
    **settings: Any,
) -> HalfFieldParallelEnv:
    """Takes upstream's launcher flags as keywords. The teams are 2v0 unless they or a `scenario` are given."""
    teams = {"offense_agents": offense_agents, "defense_npcs": defense_npcs}
    settings |= {name: size for name, size in teams.items() if size is not None}
    return HalfFieldParallelEnv(frames_per_trial=frames_per_trial, deterministic=deterministic, **settings)

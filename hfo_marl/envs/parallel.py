"""The PettingZoo environment."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from hfo_marl.envs.batch import MatchBatch, action_space, endings, new_metadata, split_action
from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.sim.state import BALL_COLUMNS, PLAYER_COLUMNS


class HalfFieldParallelEnv(ParallelEnv):
    """A team of attackers tries to score.

    Agents: `offense_<shirt>`, in upstream's joining order.
    Observation: upstream's low-level features, 59 and 9 for each other player, in [-1, 1].
    Action: `(kind, parameters)`. Kind 0 dashes, 1 turns, 2 kicks. The parameters are dash power, dash direction,
        turn angle, kick power and kick direction; directions are degrees from the body.
    Reward: `reward="shaped"` or `"sparse"`.
    Start: upstream's random start, or `reset(options={"ball": B, "players": P})` with the columns of `state()`.
    End: a goal, a capture or the ball out of bounds terminates; a time limit truncates. `infos[agent]["status"]`
        is upstream's status number.
    """

    metadata = new_metadata(name="hfo_v0")

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MatchBatch(1, 2, render_mode, **settings)
        scenario = self._batch.scenario
        self.metadata = copy.deepcopy(self.metadata)
        self.render_mode = render_mode
        self.possible_agents = [f"offense_{shirt}" for shirt in scenario.shirts[: scenario.offense_agents]]
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._batch.observation_space() for agent in self.possible_agents}
        self.action_spaces = {agent: action_space() for agent in self.possible_agents}
        state_size = len(BALL_COLUMNS) + scenario.players * len(PLAYER_COLUMNS)
        self.state_space = spaces.Box(-np.inf, np.inf, (state_size,), np.float32)

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Tuple:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        self._batch.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._by_agent(self._batch.observations()[0]), self._infos(rules.IN_GAME)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise InputError("No episode is under way. Call reset() first.")
        if set(actions) != set(self.agents):
            raise InputError(f"step() needs one action for each of {self.agents}, but got {list(actions)}.")
        kinds, parameters = zip(*(split_action(actions[agent]) for agent in self.agents), strict=True)
        rewards, status = self._batch.step(kinds, parameters)
        terminated, truncated = endings(status)
        if status[0] != rules.IN_GAME:
            self.agents = []
        return (
            self._by_agent(self._batch.observations()[0]),
            self._by_agent(rewards[0].tolist()),
            dict.fromkeys(self.possible_agents, bool(terminated[0])),
            dict.fromkeys(self.possible_agents, bool(truncated[0])),
            self._infos(int(status[0])),
        )

    def state(self) -> np.ndarray:
        """The ball's x, y, vx, vy, then each player's x, y, vx, vy, body angle, stamina, effort and recovery."""
        simulator = self._batch.simulator
        return np.concatenate([simulator.ball_states()[0], simulator.player_states()[0].ravel()], dtype=np.float32)

    def render(self) -> np.ndarray | None:
        return self._batch.pictures()[0] if self.render_mode else None

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self, status: int) -> dict[str, dict[str, int]]:
        return {agent: {"status": status} for agent in self.possible_agents}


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

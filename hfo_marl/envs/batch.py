"""What the three environments share: a batch of matches with rewards, spaces and pictures."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError, suggestion
from hfo_marl.game import actions, rules
from hfo_marl.game.drawing import draw_match
from hfo_marl.game.rewards import REWARDS, Transition, relative_holder
from hfo_marl.game.scenario import Scenario, clipped_like_upstream, match_settings
from hfo_marl.sim.simulator import Simulator

# Launcher flags that say nothing about the match, and the only value that the others can have here.
_WITHOUT_EFFECT = ("headless", "no_logging", "log_dir", "port", "verbose", "message_size")
_FIXED = {"defense_agents": 0, "agent_play_goalie": False, "offense_team": "base", "defense_team": "base"}


def new_metadata(**more: Any) -> dict[str, Any]:
    """Each class gets its own, and each environment a copy: Gymnasium's vector wrappers write into it."""
    return {"render_modes": ["rgb_array"], "render_fps": 10, **more}


def _scenario(default_agents: int, name: str | None, flags: dict[str, Any]) -> Scenario:
    given = {}
    known = [field.name for field in dataclasses.fields(Scenario)]
    for key, value in flags.items():
        if key in known:
            given[key] = value
        elif key in _FIXED and value != _FIXED[key]:
            raise InputError(f"{key}={value!r} is not simulated; only {key}={_FIXED[key]!r} is.")
        elif key not in (*_FIXED, *_WITHOUT_EFFECT):
            raise InputError(f"Unknown setting '{key}'.{suggestion(key, known)}")
    settings = match_settings(name, given) if name else {"offense_agents": default_agents, **given}
    if settings["offense_agents"] == 0:
        raise InputError("An environment needs offense_agents of 1 or more.")
    return Scenario(**clipped_like_upstream(settings))


def action_space() -> spaces.Tuple:
    return spaces.Tuple((spaces.Discrete(actions.KINDS), spaces.Box(actions.PARAMETER_LOW, actions.PARAMETER_HIGH)))


def endings(status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns (terminated, truncated)."""
    truncated = status == rules.OUT_OF_TIME
    return (status != rules.IN_GAME) & ~truncated, truncated


class MatchBatch:
    def __init__(
        self,
        size: int,
        default_agents: int,
        render_mode: str | None,
        *,
        scenario: str | None = None,
        reward: str = "shaped",
        seed: int | None = None,
        **launcher_flags: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        if str(reward).lower() not in REWARDS:
            raise InputError(f"reward must be one of {', '.join(REWARDS)}, not {reward!r}.")
        self.scenario = _scenario(default_agents, scenario, launcher_flags)
        self.simulator = Simulator(self.scenario, size, None if seed is None or seed < 0 else seed)
        self._agents = self.scenario.offense_agents
        self._reward = REWARDS[reward.lower()](size * self._agents)

    def require_one_agent(self) -> None:
        if self._agents != 1:
            raise InputError(f"HFO-v0 has one agent, not {self._agents}. For a team, use hfo_marl.parallel_env.")

    def observation_space(self) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, self.simulator.observations.shape[2:], np.float32)

    def observations(self) -> np.ndarray:
        return self.simulator.observations.copy()

    def reset(self, seed: int | None, options: dict[str, Any] | None, chosen: np.ndarray | None = None) -> None:
        """Starts new episodes in all matches, or in those of a mask."""
        simulator = self.simulator
        chosen = np.ones(len(simulator.matches), dtype=bool) if chosen is None else chosen
        given = {key: value for key, value in (options or {}).items() if key in ("ball", "players")}
        if len(given) == 1:
            raise InputError("To start from a chosen state, give both options['ball'] and options['players'].")
        start = simulator.checked_start(**given) if given else None
        if seed is None:
            simulator.restart(chosen)
        else:
            simulator.seed(seed, chosen)
        self._reward.memory[chosen.repeat(self._agents)] = 0
        if start:
            for match in np.flatnonzero(chosen).tolist():
                simulator.place(match, *start)

    def step(self, kinds: Any, parameters: Any, restarted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Returns rewards [match, agent] and each match's status. Those of the mask `restarted` start anew instead."""
        simulator, seats = self.simulator, self.simulator.observations.shape[:2]
        ignored = None if restarted is None else restarted.repeat(self._agents)
        moves = actions.moves_from_actions(kinds, parameters, seats[0] * seats[1], ignored)
        commands = actions.commands_from_moves(moves).reshape(*seats, -1)
        before = self.observations()
        status = simulator.step(commands) if restarted is None else simulator.step_or_restart(commands, restarted)
        on_ball = relative_holder(*simulator.holders(), np.array(self.scenario.shirts[: self._agents]))
        step = Transition(
            before.reshape(len(moves), -1),
            simulator.observations.reshape(len(moves), -1),
            status.repeat(self._agents),
            on_ball.ravel(),
        )
        rewards = self._reward(step)
        if ignored is not None:
            rewards[ignored] = self._reward.memory[ignored] = 0
        return rewards.reshape(seats), status

    def pictures(self) -> list[np.ndarray]:
        states = zip(self.simulator.ball_states(), self.simulator.player_states(), strict=True)
        return [draw_match(ball, players, self.scenario) for ball, players in states]


def split_action(action: Any) -> tuple[Any, Any]:
    try:
        kind, parameters = action
    except (TypeError, ValueError):
        raise InputError(f"An action is a pair (kind, five parameters), not {action!r}.") from None
    return kind, parameters

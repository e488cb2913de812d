"""Rebuilds a match from what one agent sees, and plays it on for the step that a server does not show."""

import dataclasses
import functools
from typing import Any

import numpy as np

from hfo_marl.game import geometry, perception, rules
from hfo_marl.game.geometry import BODY, VELOCITY_X, VELOCITY_Y, X, Y
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.game.teams import TEAM_OPTIONS, TEAMS
from hfo_marl.sim.simulator import Simulator
from hfo_marl.specs import GroupSpec

_PLACE, _VELOCITY = np.s_[..., X : Y + 1], np.s_[..., VELOCITY_X : VELOCITY_Y + 1]


@functools.lru_cache
def _group_of(scenario: Scenario, agent: int) -> GroupSpec:
    return spec_of(scenario).group_of(agent)


def scene(scenario: Scenario, agent: int, observation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ball's x, y, vx, vy, and each player's with its body angle. NaN for whatever is unseen."""
    group, own_side = _group_of(scenario, agent), scenario.sides[agent]
    ball, observer, *others = perception.locate(group, np.array(observation, dtype=np.float32, ndmin=2))[0]
    players = np.full((scenario.players, BODY + 1), np.nan)
    players[agent] = observer[: BODY + 1]
    indices = {player: index for index, player in enumerate(scenario.roster)}
    for slot, seen in enumerate(others):
        player = own_side if slot < group.observations.players[0] else -own_side, seen[geometry.SHIRT]
        if player in indices:
            players[indices[player]] = seen[: BODY + 1]
    return ball[:BODY], players


def with_shipped_teams(scenario: Scenario) -> Scenario:
    """The match with `base` in the place of any team that has no shipped model. For one cycle that is near enough."""
    teams: dict[str, Any] = {name: "base" for side, name in TEAM_OPTIONS.items() if scenario.team_of(side) not in TEAMS}
    return dataclasses.replace(scenario, **teams)


class Forecaster:
    """Predicts an episode's last observation, in place of which a server shows the next episode's first."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = dataclasses.replace(with_shipped_teams(scenario), deterministic=True, fullstate=True)
        self._simulator = Simulator(self._scenario, 1, seed=0)

    def next_observation(
        self, agent: int, observation: np.ndarray, commands: np.ndarray, earlier: np.ndarray | None = None
    ) -> tuple[np.ndarray, int, int]:
        """Returns what the agent would see after all agents' commands, without noise, and who would touch the ball.

        High-level features have no velocities, so those are estimated from the `earlier` observation, a cycle before.
        """
        group = _group_of(self._scenario, agent)
        ball, players = scene(self._scenario, agent, observation)
        if np.isnan(ball).any() or np.isnan(players[agent]).any():
            return observation, rules.NOBODY, 0
        if group.observations.feature_set == "high" and earlier is not None:
            earlier_ball, earlier_players = scene(self._scenario, agent, earlier)
            ball[_VELOCITY] = rules.BALL_DECAY * np.nan_to_num((ball - earlier_ball)[_PLACE])
            players[_VELOCITY] = rules.PLAYER_DECAY * np.nan_to_num((players - earlier_players)[_PLACE])
        for index in np.flatnonzero(np.isnan(players[:, X])):
            players[index] = (-10.0, 2.0 * index, 0.0, 0.0, 0.0)  # in the other half, where it stays unseen
        headings = np.degrees(np.arctan2(players[:, VELOCITY_Y], players[:, VELOCITY_X]))
        players[:, BODY] = np.where(np.isnan(players[:, BODY]), headings, players[:, BODY])
        condition = np.tile([rules.MAX_STAMINA, 1.0, 1.0], (len(players), 1))
        condition[agent, 0] = np.clip(perception.stamina(group, observation), 0, rules.MAX_STAMINA)
        self._simulator.place(0, ball, np.hstack([players, condition]))
        self._simulator.step(commands[None])
        side, shirt = self._simulator.holders()
        return self._simulator.observations[0, agent].copy(), side.item(), shirt.item()

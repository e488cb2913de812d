"""Rebuilds a match from what one agent sees, and plays it on for the step that a server does not show."""

import dataclasses

import numpy as np

from hfo_marl.game import features, geometry, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.simulator import Simulator


def scene(scenario: Scenario, agent: int, observation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ball's x, y, vx, vy, and each player's with its body angle. NaN for whatever is unseen."""
    ball, own, *others = geometry.locate(np.array(observation, dtype=np.float32, ndmin=2))[0]
    players = np.full((scenario.players, geometry.BODY + 1), np.nan)
    players[agent] = own[: geometry.BODY + 1]
    for slot, seen in enumerate(others):
        side = (
            range(scenario.attackers) if slot < scenario.attackers - 1 else range(scenario.attackers, scenario.players)
        )
        for index in side:
            if scenario.shirts[index] == seen[geometry.SHIRT]:
                players[index] = seen[: geometry.BODY + 1]
    return ball[: geometry.BODY], players


class Forecaster:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = dataclasses.replace(scenario, deterministic=True, fullstate=True)
        self._simulator = Simulator(self._scenario, 1, seed=0)

    def next_view(self, agent: int, observation: np.ndarray, commands: np.ndarray) -> tuple[np.ndarray, int, int]:
        """Returns what the agent would see after the team's commands, without noise, and who would touch the ball."""
        ball, players = scene(self._scenario, agent, observation)
        if np.isnan(ball).any():
            return observation, rules.NOBODY, 0
        for index in np.flatnonzero(np.isnan(players[:, 0])):
            players[index] = (-10.0, 2.0 * index, 0.0, 0.0, 0.0)  # in the other half, where it stays unseen
        condition = np.tile([rules.MAX_STAMINA, 1.0, 1.0], (len(players), 1))
        condition[agent, 0] *= (observation[features.STAMINA] + 1) / 2
        self._simulator.place(0, ball, np.hstack([players, condition]))
        self._simulator.step(commands[None])
        side, shirt = self._simulator.holders()
        return self._simulator.observations[0, agent].copy(), side.item(), shirt.item()

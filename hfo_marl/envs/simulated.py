"""An environment's matches in the simulator. `served.py` has the same on servers."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hfo_marl.envs.settings import Seeds, random_states
from hfo_marl.envs.sides import Side
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.rules import IN_GAME
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.simulator import Simulator


class SimulatedMatches:
    """The back end of a `MatchBatch` that plays all matches in one simulator."""

    def __init__(self, scenario: Scenario, size: int, seed: int | None, sides: Sequence[Side]) -> None:
        self._simulator = Simulator(scenario, size, seed)
        self._sides = sides
        self._agents_sides, self._shirts = np.array(scenario.agent_shirts).T.copy()
        # [match, agent]: what to say with the next step, and what the last one has brought.
        self.saying, self.heard = np.full((2, size, scenario.agents), "", dtype=object)
        self._has_talked = False  # until then a step skips both

    @property
    def observations(self) -> np.ndarray:
        """[match, agent, feature], padded to the widest agent."""
        return self._simulator.observations

    def reset(self, chosen: np.ndarray, seed: Seeds, start: dict[str, Any]) -> None:
        """Starts new episodes in the matches of a mask. `start` is empty, or has the ball and the players."""
        simulator = self._simulator
        checked = simulator.checked_start(**start) if start else None
        states, is_seeded = random_states(seed, len(chosen), np.uint64)
        simulator.seed_each(states, chosen & is_seeded)
        simulator.restart(chosen & ~is_seeded)
        self.saying[chosen] = self.heard[chosen] = ""
        if checked:
            for match in np.flatnonzero(chosen).tolist():
                simulator.place(match, *checked)

    def step(self, moves: Sequence[np.ndarray], restarted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Plays each side's moves [match, agent, move_size]. Returns statuses [match] and holders [match, agent].

        The matches of the mask `restarted` start a new episode instead.
        """
        simulator = self._simulator
        parts = [
            side.controls.commands(of_side, side.seen.features)
            for side, of_side in zip(self._sides, moves, strict=True)
        ]
        commands = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        status = simulator.step(commands, restarted)
        if self._has_talked:
            self._pass_messages((status == IN_GAME) & (True if restarted is None else ~restarted))
        return status, relative_holder(*simulator.holders(), self._shirts, self._agents_sides)

    def say(self, agent: int, messages: np.ndarray) -> None:
        self.saying[:, agent], self._has_talked = messages, True

    def _pass_messages(self, goes_on: np.ndarray) -> None:
        """As on a server, an agent hears one teammate a step: here the first that speaks."""
        self.heard[:] = ""
        for listener, speaker in itertools.permutations(reversed(range(len(self._agents_sides))), 2):
            if self._agents_sides[listener] == self._agents_sides[speaker]:
                speaks = goes_on & (self.saying[:, speaker] != "")
                self.heard[speaks, listener] = self.saying[speaks, speaker]
        self.saying[:] = ""

    def states(self) -> np.ndarray:
        """[match, number]: the ball's columns, then each player's."""
        balls, players = self.scenes()
        return np.concatenate([balls, players.reshape(len(balls), -1)], axis=1, dtype=np.float32)

    def scenes(self) -> tuple[np.ndarray, np.ndarray]:
        """The ball [match, column] and the players [match, player, column], as `draw_match` takes them."""
        return self._simulator.ball_states(), self._simulator.player_states()

    def close(self) -> None:
        pass

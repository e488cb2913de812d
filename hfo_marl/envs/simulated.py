"""An environment's matches in the simulator. `served.py` has the same on servers."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hfo_marl.envs.settings import Seeds, random_states
from hfo_marl.envs.sides import Side
from hfo_marl.errors import InputError
from hfo_marl.game.drill import Drill, off_the_pitch
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.rules import BALL_MAX_SPEED, IN_GAME
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.starts import Starts
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.starter import Starter

_FARTHEST_BALL = 2 * BALL_MAX_SPEED  # off the pitch, as any `state()` can be a start


class SimulatedMatches:
    """The back end of a `MatchBatch` that plays all matches in one simulator."""

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        seed: int | None,
        sides: Sequence[Side],
        starts: Drill | type[Starts] | None,
    ) -> None:
        self._simulator = Simulator(scenario, size, seed)
        self._starter = None if starts is None else Starter(self._simulator, starts, seed, {})
        if self._starter:
            self._starter.begin(np.ones(size, dtype=bool))
        self._frames = self._simulator.frames()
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
        simulator, starter, indices = self._simulator, self._starter, np.flatnonzero(chosen)
        placed = self._checked(**start) if start else None
        states, is_seeded = random_states(seed, len(chosen), np.uint64)
        simulator.seed_each(states, chosen & is_seeded)
        simulator.restart(chosen & ~is_seeded)
        self.saying[chosen] = self.heard[chosen] = ""
        if placed:
            simulator.place_each(indices, *(states[indices] for states in placed))
        if starter and (chosen & is_seeded).any():
            starter.seed(states[chosen & is_seeded].tolist())
        if starter and placed:
            starter.note_start(indices)
        elif starter:
            starter.begin(chosen)
        self._frames = simulator.frames()

    def _checked(self, ball: Any, players: Any) -> list[np.ndarray]:
        """A start for each match, from one for all or for each."""
        size, is_for_each = len(self.observations), np.array(ball, dtype=object).ndim > 1
        ball, players = self._simulator.checked_start(ball, players, *[size] * is_for_each)
        starts = [ball, players] if is_for_each else [np.tile(ball, (size, 1)), np.tile(players, (size, 1, 1))]
        for match in np.flatnonzero(off_the_pitch(starts[0], _FARTHEST_BALL)):
            (x, y), which = starts[0][match, :2], f" of match {match}" * is_for_each
            raise InputError(
                f"The ball{which} is off the pitch, at ({x:g}, {y:g}). x goes from 0 to 52.5, and y from -34 to 34."
            )
        return starts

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
        if starter := self._starter:
            starter.starts.steps += len(status)
            if starter.learns:
                starter.follow(self._frames, simulator.frames(), status)
            if restarted is not None:
                starter.begin(restarted)
        self._frames = simulator.frames()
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
        balls, players = self._simulator.ball_states(), self._simulator.player_states()
        return np.concatenate([balls, players.reshape(len(balls), -1)], axis=1, dtype=np.float32)

    def frames(self) -> np.ndarray:
        """[match, object, column]. No later call changes the array."""
        return self._frames

    def close(self) -> None:
        pass

"""A connection: seats in a batch of HFO matches. `HfoGame` cannot tell which back end is behind it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.game import rules
from hfo_marl.game.controls import Controls
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.sim.simulator import Seed, Simulator
from hfo_marl.tasks.hfo.true_state import true_states


class StepResult(NamedTuple):
    next_observations: np.ndarray  # [match, seat, feature]; of the same episode, even if this step ended it
    status: np.ndarray  # [match]; SERVER_DOWN marks an episode that broke off and is to be dropped
    on_ball: np.ndarray  # [match, seat]
    true_states: np.ndarray | None = None  # like the next observations


class Connection(Protocol):
    """It has one seat in each match, or all."""

    @property
    def observations(self) -> np.ndarray:
        """[match, seat, feature] to act on. A match whose episode has ended shows the next one's start."""

    @property
    def true_states(self) -> np.ndarray | None:
        """[match, seat, number] for a centralized critic, or None."""

    def step(self, moves: np.ndarray) -> StepResult:
        """Plays one cycle with all agents' moves [match, agent, move_size or more]."""

    def checksum(self) -> int:
        """Is the same on all ranks of a team as long as they play the same matches."""

    def state(self) -> State:
        """Is empty if the matches cannot be saved."""

    def close(self) -> None: ...


class MatchControls:
    """The controls of all agents in a match."""

    def __init__(self, scenario: Scenario) -> None:
        spec = spec_of(scenario)
        self._groups = [(Controls(group), slice(own.start, own.stop)) for group, own in spec.split(range(spec.seats))]

    def commands(self, moves: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """From moves and observations [match, agent, column] to commands [match, agent, 3 or 4]."""
        commands = np.zeros((*moves.shape[:2], max(own.command_size for own, _ in self._groups)), dtype=np.float32)
        for own, seats in self._groups:
            commands[:, seats, : own.command_size] = own.commands(moves[:, seats], observations[:, seats])
        return commands


class SimulatorConnection:
    """Each rank steps its own copy of the team's matches, which is cheaper than sending their state."""

    def __init__(
        self, scenario: Scenario, matches: int, seed: Seed, seats: Sequence[int], shows_true_states: bool = False
    ) -> None:
        self.simulator = Simulator(scenario, matches, seed)
        self._seats = slice(seats[0], seats[-1] + 1)
        self._shows_true_states = shows_true_states
        self._shirts, self._sides = np.array(scenario.shirts[self._seats]), np.array(scenario.sides[self._seats])
        self._controls = MatchControls(scenario)

    @property
    def observations(self) -> np.ndarray:
        return self.simulator.observations[:, self._seats]

    @property
    def true_states(self) -> np.ndarray | None:
        if not self._shows_true_states:
            return None
        return true_states(self.simulator.matches, self.simulator.players, self._seats.start, len(self._shirts))

    def step(self, moves: np.ndarray) -> StepResult:
        status = self.simulator.step(self._controls.commands(moves, self.simulator.observations))
        on_ball = relative_holder(*self.simulator.holders(), self._shirts, self._sides)
        outcome = StepResult(self.observations.copy(), status, on_ball, self.true_states)
        self.simulator.restart(status != rules.IN_GAME)
        return outcome

    def checksum(self) -> int:
        return self.simulator.checksum()

    def state(self) -> State:
        return self.simulator.arrays()

    def close(self) -> None:
        pass

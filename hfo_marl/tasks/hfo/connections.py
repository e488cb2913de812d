"""A connection: seats in a batch of HFO matches. `HfoGame` cannot tell which back end is behind it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.game import rules
from hfo_marl.game.controls import Controls
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import TRUE_BALL_SIZE, TRUE_PLAYER_SIZE, spec_of
from hfo_marl.game.team_model import TeamModel
from hfo_marl.jit import relaxed_kernel
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.sim.simulator import Seed, Simulator
from hfo_marl.tasks.hfo.starter import Starter

_METRES = 20.0  # to a unit


class StepResult(NamedTuple):
    next_observations: np.ndarray  # [match, seat, feature]; of the same episode, even if this step ended it
    status: np.ndarray  # [match]; SERVER_DOWN marks an episode that broke off and is to be dropped
    on_ball: np.ndarray  # [match, seat]
    true_states: np.ndarray | None = None  # like the next observations
    frames: np.ndarray | None = None  # as a `Step` has them


class Connection(Protocol):
    """Plays one seat in each match of a batch, or all seats."""

    @property
    def observations(self) -> np.ndarray:
        """[match, seat, feature] to act on. A match whose episode has ended shows the next one's start."""

    @property
    def true_states(self) -> np.ndarray | None:
        """[match, seat, number] for a centralized critic, or None."""

    def step(self, moves: np.ndarray) -> StepResult:
        """Plays one cycle with all agents' moves [match, agent, move_size or more]."""

    def retire(self, chosen: np.ndarray) -> None:
        """As `Game.retire`."""

    def checksum(self) -> int:
        """A number that is the same on all ranks of a team as long as they play the same matches."""

    def state(self) -> State:
        """The arrays that a checkpoint saves, or none if the matches cannot be saved."""

    def close(self) -> None: ...


class MatchControls:
    """The controls of all agents in a match."""

    def __init__(self, scenario: Scenario) -> None:
        spec = spec_of(scenario)
        self._groups = [
            (Controls(group), slice(seats.start, seats.stop)) for group, seats in spec.split(range(spec.seats))
        ]

    def commands(self, moves: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """From moves and observations [match, agent, column] to commands [match, agent, 3 or 4]."""
        commands = np.zeros(
            (*moves.shape[:2], max(controls.command_size for controls, _ in self._groups)), dtype=np.float32
        )
        for controls, seats in self._groups:
            commands[:, seats, : controls.command_size] = controls.commands(moves[:, seats], observations[:, seats])
        return commands


@relaxed_kernel
def true_states(matches: np.ndarray, players: np.ndarray, first_seat: int, seats: int) -> np.ndarray:
    """The simulator's numbers [match, seat, number] for a centralized critic. No server shows them.

    A row has the ball, the seat's own player, then the others in order. Like the compact inputs, it is mirrored so
    that the ball is at y >= 0.
    """
    count = players.shape[1]
    states = np.empty((len(matches), seats, TRUE_BALL_SIZE + TRUE_PLAYER_SIZE * count), dtype=np.float32)
    for index in range(len(matches)):
        ball = matches[index]
        mirror = -1.0 if ball.y < 0 else 1.0
        for seat in range(seats):
            out, observer = states[index, seat], first_seat + seat
            out[0], out[1] = (ball.x - rules.PITCH_LENGTH / 2) / _METRES, mirror * ball.y / _METRES
            out[2], out[3] = ball.vx, mirror * ball.vy
            for place in range(count):
                player = players[index, place - (place <= observer) if place else observer]
                start = TRUE_BALL_SIZE + TRUE_PLAYER_SIZE * place
                out[start], out[start + 1] = (player.x - ball.x) / _METRES, mirror * (player.y - ball.y) / _METRES
                out[start + 2], out[start + 3] = 2 * player.vx, 2 * mirror * player.vy
                out[start + 4], out[start + 5] = player.facing_x, mirror * player.facing_y
                out[start + 6] = player.stamina / rules.MAX_STAMINA
                out[start + 7] = player.frozen / rules.TACKLE_FREEZE_CYCLES
    return states


class SimulatorConnection:
    """A `Connection` to the simulator. Each rank steps a copy of the matches, which is cheaper than sending them."""

    def __init__(
        self,
        scenario: Scenario,
        matches: int,
        seed: Seed,
        seats: Sequence[int],
        shows_true_states: bool = False,
        models: Mapping[int, TeamModel] | None = None,
        is_watched: bool = False,
    ) -> None:
        self.starter: Starter | None = None
        self.log: LogWriter | None = None  # of the first match
        self._is_watched = is_watched
        self.simulator = Simulator(scenario, matches, seed, models=models)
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
        simulator, starter = self.simulator, self.starter
        shown = len(moves) if self._is_watched or (starter and starter.learns) else int(bool(self.log))
        before = simulator.frames(shown) if shown else None
        status = simulator.step(self._controls.commands(moves, simulator.observations))
        on_ball = relative_holder(*simulator.holders(), self._shirts, self._sides)
        result = StepResult(self.observations.copy(), status, on_ball, self.true_states)
        if before is not None:
            after = simulator.frames(shown)
            result = result._replace(frames=np.stack([before, after]) if self._is_watched else None)
            if self.log:
                self.log.add_step(before[0], after[0], status[0])
            if starter and starter.learns:
                starter.follow(before, after, status)
        simulator.restart(ended := status != rules.IN_GAME)
        if starter:
            starter.begin(ended)
        return result

    def retire(self, chosen: np.ndarray) -> None:
        self.simulator.pause(chosen)

    def checksum(self) -> int:
        return self.simulator.checksum()

    def state(self) -> State:
        return self.simulator.arrays() | ({"starts": self.starter.state()} if self.starter else {})

    def close(self) -> None:
        if self.log:
            self.log.close()

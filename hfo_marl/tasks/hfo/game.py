"""HFO as a game, on the simulator or on servers."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hfo_marl.checkpointing import State, by_seat
from hfo_marl.distributed.group import RankGroup
from hfo_marl.game import perception, rules
from hfo_marl.game.controls import Controls
from hfo_marl.game.rewards import SELF, TEAMMATE, Reward, Transition
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.game.starts import Starts
from hfo_marl.parts import Part, build
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.server.process import PORTS_PER_SERVER
from hfo_marl.server.seating import team_names
from hfo_marl.sim.forecast import Forecaster, with_shipped_teams
from hfo_marl.sim.simulator import Seed, Simulator
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.tasks.game import Game, Step, View
from hfo_marl.tasks.hfo.connections import Connection, MatchControls, SimulatorConnection
from hfo_marl.tasks.hfo.growing import GrowingGame
from hfo_marl.tasks.hfo.guests import GuestConnection
from hfo_marl.tasks.hfo.servers import ServerConnection

if TYPE_CHECKING:
    from hfo_marl.tasks.hfo.task import HfoTask

_TRIAL_FRAMES = 3


def _rows_of(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """From [match, seat, feature] to [row, feature], without padding. Other strides would compile kernels anew."""
    return np.ascontiguousarray(observations[..., : group.row_size]).reshape(-1, group.row_size)


class HfoGame(Game):
    """Adds rewards and a count of passes to a connection. `rewards` has one for each side that `seats` are of."""

    def __init__(
        self,
        connection: Connection,
        spec: GameSpec,
        seats: range,
        rewards: Sequence[Reward],
        shortest_pass: float,
        starts: Starts | None = None,
    ) -> None:
        self.spec, self.seats = spec, seats
        self.connection = connection
        self._sides = [
            (Controls(group), slice(places.start - seats.start, places.stop - seats.start), reward)
            for (group, places), reward in zip(spec.split(seats), rewards, strict=True)
        ]
        self._ball_sent = np.zeros(connection.observations.shape[:2], dtype=bool)
        self._sent_from = np.zeros((*self._ball_sent.shape, 2))
        self._shortest_pass, self._starts = shortest_pass, starts

    @property
    def parts(self) -> dict[str, list[Part]]:
        parts: dict[str, list[Part]] = {controls.group.name: [reward] for controls, _, reward in self._sides}
        next(iter(parts.values())).extend([self._starts] if self._starts else [])
        return parts

    @property
    def view(self) -> View:
        return View(self.connection.observations, true_states=self.connection.true_states)

    def step(self, moves: np.ndarray) -> Step:
        before = self.connection.observations.copy()
        after, status, on_ball, true_states, frames = self.connection.step(moves)
        rewards, passes = np.empty(on_ball.shape, dtype=np.float32), np.zeros(on_ball.shape, dtype=bool)
        for controls, places, reward in self._sides:
            group, seats = controls.group, places.stop - places.start
            seen, seen_next = (_rows_of(group, views[:, places]) for views in (before, after))
            transition = Transition(seen, seen_next, status.repeat(seats), on_ball[:, places].ravel(), group)
            rewards[:, places] = reward(transition).reshape(-1, seats)
            self._note_kicks(controls, places, moves, before[:, places])
            passes[:, places] = self._passes(group, places, on_ball[:, places], after[:, places])
        self._ball_sent &= (on_ball == SELF) & (status == rules.IN_GAME)[:, None]
        return Step(View(after, true_states=true_states), rewards, status, passes[:, :, None], frames=frames)

    def retire(self, chosen: np.ndarray) -> None:
        self.connection.retire(chosen)

    def hand_over(self, scripts: np.ndarray) -> None:
        self._simulator().hand_over(scripts)

    def restart_easier(self, chosen: np.ndarray) -> None:
        self._simulator().restart_near_the_goal(chosen)

    def review(self, earlier_step: int, step: int, ranks: RankGroup) -> None:
        if self._starts:
            self._starts.steps = step

    def checksum(self) -> int:
        return self.connection.checksum()

    def state(self) -> State:
        matches = self.connection.state()
        memories = by_seat("reward_memory", [reward.memory for _, _, reward in self._sides])
        sent = {"ball_sent": self._ball_sent} | ({"sent_from": self._sent_from} if self._shortest_pass else {})
        return matches and {"matches": matches, **memories, **sent}

    def close(self) -> None:
        self.connection.close()

    def _note_kicks(self, controls: Controls, places: slice, moves: np.ndarray, before: np.ndarray) -> None:
        """The ball is a seat's from its kick until a teammate kicks it, even if the referee has not seen that one."""
        group, side = controls.group, self.spec.seats_of(controls.group)
        kicks, first = controls.kicks[moves[:, side.start : side.stop, 0].astype(np.intp)], self.seats[places.start]
        own = kicks[:, first - side.start :][:, : before.shape[1]]
        if (kicked := own & perception.kickable(group, before)).any():
            self._ball_sent[:, places] |= kicked
            self._sent_from[:, places][kicked] = perception.locate_ball(group, before[kicked])
        if (doubtful := self._ball_sent[:, places] & (kicks.sum(axis=1, keepdims=True) > own)).any():
            seen = perception.locate(group, before[doubtful])[..., :2]
            teammates = seen[:, perception.OTHERS :][:, : group.observations.players[0]]
            gaps = np.linalg.norm(teammates - seen[:, perception.BALL, None], axis=2)
            self._ball_sent[:, places][doubtful] = ~(gaps <= rules.REACH).any(axis=1)

    def _passes(self, group: GroupSpec, places: slice, on_ball: np.ndarray, after: np.ndarray) -> np.ndarray:
        """A pass: a seat kicks the ball, and the next other player to have it is a teammate, far enough away."""
        passes = self._ball_sent[:, places] & (on_ball == TEAMMATE)
        if passes.any():
            travelled = np.hypot(*(perception.locate_ball(group, after[passes]) - self._sent_from[:, places][passes]).T)
            passes[passes.copy()] = ~(travelled < self._shortest_pass)  # a ball that is out of sight (NaN) is far
        return passes

    def _simulator(self) -> Simulator:
        assert isinstance(self.connection, SimulatorConnection), "self-play is refused on servers"
        return self.connection.simulator


def open_game(
    task: "HfoTask", matches: int, seed: Sequence[int], team: RankGroup, log_stem: Path, team_index: int
) -> Game:
    """As `Task.open`."""
    played, server, seats = task.played, task.server, team.held_seats(task.spec.seats)
    rewards, joined = new_rewards(task, matches, seats), range(played.agents) if task.lineup.has_guests else seats
    connection: Connection
    if task.backend == "builtin":
        connection = simulated = team.together(lambda: _simulated(task, played, matches, seed, joined))
        if server.game_logs and team.rank == 0:
            simulated.log = LogWriter.in_folder(log_stem.with_name("game_logs"), played.roster, team_names(played))
    else:
        if server.port is not None:  # each team has servers of its own
            server = dataclasses.replace(server, port=server.port + PORTS_PER_SERVER * matches * team_index)
        match, has_played, is_watched = task.on_a_server, task.teams_have_played, task.is_watched
        connection = ServerConnection(
            task.installation(), match, matches, seed, joined, team, server, log_stem, has_played, is_watched
        )
    return _game_on(connection, task, seats, team, rewards)


def open_trial(task: "HfoTask", matches: int) -> Game:
    """As `Task.open_trial`."""
    scenario = dataclasses.replace(task.played, frames_per_trial=_TRIAL_FRAMES)
    scenario = scenario if task.backend == "builtin" else with_shipped_teams(scenario)
    seats, everyone = range(task.spec.seats), range(scenario.agents)
    connection = _simulated(task, scenario, matches, 0, everyone)
    if task.backend != "builtin":  # compiles what a server's connection runs
        seen = connection.observations.copy()
        moves = np.zeros((matches, len(everyone), spec_of(scenario).move_size))
        commands, forecaster = MatchControls(scenario).commands(moves, seen), Forecaster(scenario)
        for seat in everyone:
            forecaster.next_observation(seat, seen[0, seat], commands[0])
    return _game_on(connection, task, seats, RankGroup(), new_rewards(task, matches, seats))


def _simulated(task: "HfoTask", scenario: Scenario, matches: int, seed: Seed, seats: range) -> SimulatorConnection:
    connection = SimulatorConnection(
        scenario, matches, seed, seats, task.shows_true_states, task.models, task.is_watched
    )
    if starter := task.starter_for(connection.simulator, seed):
        starter.begin(np.ones(matches, dtype=bool))
        connection.starter = starter
    return connection


def _game_on(connection: Connection, task: "HfoTask", seats: range, team: RankGroup, rewards: Sequence[Reward]) -> Game:
    seen = connection
    if task.lineup.has_guests:
        seen = GuestConnection(connection, task.lineup, task.played, task.guest_teams, seats, team)
    starter = connection.starter if isinstance(connection, SimulatorConnection) else None
    game = HfoGame(seen, task.spec, seats, rewards, task.shortest_pass, starter.starts if starter else None)
    if not task.grow_goals:
        return game
    assert isinstance(connection, SimulatorConnection), "--grow-goals is refused on servers"
    return GrowingGame(game, connection.simulator, task.grow_goals)


def new_rewards(task: "HfoTask", matches: int, seats: range) -> list[Reward]:
    kind = task.reward_class()
    return [build(kind, task.hyperparameters, matches * len(share)) for _, share in task.spec.split(seats)]

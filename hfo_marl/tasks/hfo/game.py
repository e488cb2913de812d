"""HFO as a game, on the simulator or on servers."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.checkpointing import State, by_seat
from hfo_marl.config import RunOptions, ServerOptions
from hfo_marl.config.classes import find_class, is_users
from hfo_marl.distributed.group import Group, held_seats
from hfo_marl.game import perception, rules
from hfo_marl.game.conditions import conditions_of
from hfo_marl.game.controls import Controls
from hfo_marl.game.rewards import REWARDS, SELF, TEAMMATE, Reward, Transition
from hfo_marl.game.scenario import SCRIPTS, Scenario
from hfo_marl.game.spec import side_of, spec_of
from hfo_marl.parts import build
from hfo_marl.server.installation import Installation, find_installation
from hfo_marl.server.process import PORTS_PER_SERVER
from hfo_marl.sim.forecast import Forecaster
from hfo_marl.sim.simulator import Simulator
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game, Step, Task, View
from hfo_marl.tasks.hfo.connections import Connection, MatchControls, SimulatorConnection, true_state_size
from hfo_marl.tasks.hfo.growing import GrowingGame
from hfo_marl.tasks.hfo.guests import GuestConnection, Guests, with_guests
from hfo_marl.tasks.hfo.servers import ServerConnection

_MOST_FRAMES = 10_000
_TRIAL_FRAMES = 3
_BYTES_A_SERVER = {"served": 100_000_000, "hfo": 30_000_000}  # with its launcher and its guard
_BYTES_A_PLAYER = 20_000_000  # a client's process; upstream's scripted players take less


def _rows_of(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    """From [match, seat, feature] to [row, feature], without padding. Other strides would compile kernels anew."""
    return np.ascontiguousarray(observations[..., : group.row_size]).reshape(-1, group.row_size)


def _ball_in(group: GroupSpec, observations: np.ndarray) -> np.ndarray:
    return perception.locate(group, observations)[:, perception.BALL, :2]


class HfoGame(Game):
    """Adds rewards and a count of passes to a connection. `rewards` has one for each side that `seats` are of."""

    def __init__(
        self, connection: Connection, spec: GameSpec, seats: range, rewards: Sequence[Reward], shortest_pass: float
    ) -> None:
        self.spec, self.seats = spec, seats
        self.connection = connection
        self._sides = [
            (Controls(group), slice(own.start - seats.start, own.stop - seats.start), reward)
            for (group, own), reward in zip(spec.split(seats), rewards, strict=True)
        ]
        self._ball_sent = np.zeros(connection.observations.shape[:2], dtype=bool)
        self._sent_from = np.zeros((*self._ball_sent.shape, 2))
        self._shortest_pass = shortest_pass

    @property
    def parts(self) -> dict[str, Reward]:
        return {controls.group.name: reward for controls, _, reward in self._sides}

    @property
    def view(self) -> View:
        return View(self.connection.observations, true_states=self.connection.true_states)

    def step(self, moves: np.ndarray) -> Step:
        before = self.connection.observations.copy()
        after, status, on_ball, true_states = self.connection.step(moves)
        kinds = moves[:, self.seats.start : self.seats.stop, 0].astype(np.intp)
        rewards, passes = np.empty(on_ball.shape, dtype=np.float32), np.zeros(on_ball.shape, dtype=bool)
        for controls, own, reward in self._sides:
            group, seats = controls.group, own.stop - own.start
            seen, seen_next = (_rows_of(group, views[:, own]) for views in (before, after))
            transition = Transition(seen, seen_next, status.repeat(seats), on_ball[:, own].ravel(), group)
            rewards[:, own] = reward(transition).reshape(-1, seats)
            kicked = controls.kicks[kinds[:, own]] & perception.kickable(group, before[:, own])
            passes[:, own] = self._passes(group, own, kicked, on_ball[:, own], before[:, own], after[:, own])
        self._ball_sent &= (on_ball == SELF) & (status == rules.IN_GAME)[:, None]
        return Step(View(after, true_states=true_states), rewards, status, passes[:, :, None])

    def hand_over(self, scripts: np.ndarray) -> None:
        self._simulator().hand_over(scripts)

    def sharpen(self, chosen: np.ndarray) -> None:
        self._simulator().sharp_defenders[:] = chosen

    def restart_easier(self, chosen: np.ndarray) -> None:
        self._simulator().restart_near_the_goal(chosen)

    def checksum(self) -> int:
        return self.connection.checksum()

    def state(self) -> State:
        matches = self.connection.state()
        memories = by_seat("reward_memory", [reward.memory for reward in self.parts.values()])
        sent = {"ball_sent": self._ball_sent} | ({"sent_from": self._sent_from} if self._shortest_pass else {})
        return matches and {"matches": matches, **memories, **sent}

    def close(self) -> None:
        self.connection.close()

    def _passes(
        self,
        group: GroupSpec,
        own: slice,
        kicked: np.ndarray,
        on_ball: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        """A pass: a seat kicks the ball, and the next other player to have it is a teammate, far enough away."""
        self._ball_sent[:, own] |= kicked
        if kicked.any():
            self._sent_from[:, own][kicked] = _ball_in(group, before[kicked])
        passes = self._ball_sent[:, own] & (on_ball == TEAMMATE)
        if passes.any():
            travelled = np.hypot(*(_ball_in(group, after[passes]) - self._sent_from[:, own][passes]).T)
            passes[passes.copy()] = ~(travelled < self._shortest_pass)  # a ball that is out of sight (NaN) is far
        return passes

    def _simulator(self) -> Simulator:
        assert isinstance(self.connection, SimulatorConnection), "self-play is refused on servers"
        return self.connection.simulator


@dataclasses.dataclass
class HfoTask(Task):
    scenario: Scenario
    backend: str = "builtin"
    server: ServerOptions = dataclasses.field(default_factory=ServerOptions)
    reward_name: str = "shaped"
    hyperparameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    eval_backend: str = "builtin"
    wants_true_state: bool = False  # only the simulator has one
    guests: Guests = dataclasses.field(default_factory=dict)
    guest_names: Mapping[int, str] = dataclasses.field(default_factory=dict)  # by side
    self_play: bool = False
    grow_goals: int = 0
    shortest_pass: float = RunOptions.shortest_pass

    def __post_init__(self) -> None:
        self._shows_true_states = self.wants_true_state and self.backend == "builtin"
        state_size = true_state_size(self.scenario.players) * self._shows_true_states
        self.spec = dataclasses.replace(spec_of(self.scenario), true_state_size=state_size)
        self.name = self.scenario.name
        self._played = with_guests(self.scenario, self.guests)
        self.goal_sign = bool(self.scenario.offense_agents) - bool(self.scenario.defense_agents)

    @property
    def conditions(self) -> dict[str, Any]:
        return conditions_of(self.scenario, self.backend, None, self.guest_names, self.self_play)

    @property
    def description(self) -> Scenario:
        return self.scenario

    def scripts(self, group: GroupSpec) -> dict[str, int]:
        """The Helios model is among them only if the scenario names it."""
        named = getattr(self.scenario, f"{group.name}_team")
        numbered = enumerate(SCRIPTS[side_of(group)])
        return {name: number for number, name in numbered if name != "helios" or named == name}

    def check(self) -> None:
        find_class(self.reward_name, REWARDS, Reward)
        if self.backend != "builtin" and (note := self._installation().note):
            log.info(note)

    def process_bytes(self, matches: int) -> dict[str, int]:
        if self.backend == "builtin":
            return {}
        starts_servers = self.server.port is None
        players = self.scenario.players if self.backend == "hfo" and starts_servers else self._played.agents
        each = _BYTES_A_SERVER[self.backend] * starts_servers + _BYTES_A_PLAYER * players
        return {f"Lower --num-envs {matches}, as each match has processes of its own": matches * each}

    def open(self, matches: int, seed: Sequence[int], team: Group, log_stem: Path, team_index: int = 0) -> Game:
        played, server, seats = self._played, self.server, held_seats(team, self.spec.seats)
        rewards, joined = self._rewards(matches, seats), range(played.agents) if self.guests else seats
        connection: Connection
        if self.backend == "builtin":
            connection = team.together(
                lambda: SimulatorConnection(played, matches, seed, joined, self._shows_true_states)
            )
        else:
            if server.port is not None:  # each team has servers of its own
                server = dataclasses.replace(server, port=server.port + PORTS_PER_SERVER * matches * team_index)
            connection = ServerConnection(self._installation(), played, matches, seed, joined, team, server, log_stem)
        return self._game_on(connection, seats, team, rewards)

    def open_trial(self, matches: int) -> Game:
        scenario = dataclasses.replace(self._played, frames_per_trial=_TRIAL_FRAMES)
        seats, everyone = range(self.spec.seats), range(scenario.agents)
        connection = SimulatorConnection(scenario, matches, 0, everyone, self._shows_true_states)
        if self.backend != "builtin":  # compiles what a server's connection runs
            seen = connection.observations.copy()
            moves = np.zeros((matches, len(everyone), spec_of(scenario).move_size))
            commands, forecaster = MatchControls(scenario).commands(moves, seen), Forecaster(scenario)
            for seat in everyone:
                forecaster.next_observation(seat, seen[0, seat], commands[0])
        return self._game_on(connection, seats, Group(), self._rewards(matches, seats))

    def with_an_end(self) -> "HfoTask":
        """This task with a time limit, without which a greedy policy may never end an episode."""
        frames = self.scenario.frames_per_trial if self.scenario.frames_per_trial > 0 else _MOST_FRAMES
        return dataclasses.replace(self, scenario=dataclasses.replace(self.scenario, frames_per_trial=frames))

    def for_evaluation(self) -> "HfoTask":
        """Evaluations do not run a user's reward, which may count on seeing only the steps of training."""
        reward = "shaped" if is_users(self.reward_name) else self.reward_name
        changes: dict[str, Any] = {
            "backend": self.eval_backend,
            "server": self.server.for_evaluation(),
            "grow_goals": 0,
        }
        return dataclasses.replace(self, **changes, reward_name=reward, wants_true_state=False).with_an_end()

    def state_facts(self, group: GroupSpec, observation: np.ndarray) -> Sequence[float]:
        ball, own = perception.locate(group, observation.copy()[None])[0, :2, :2]
        return (*own, *ball)

    def _game_on(self, connection: Connection, seats: range, team: Group, rewards: Sequence[Reward]) -> Game:
        own = GuestConnection(connection, self.scenario, self.guests, seats, team) if self.guests else connection
        game = HfoGame(own, self.spec, seats, rewards, self.shortest_pass)
        if not isinstance(connection, SimulatorConnection):  # --grow-goals and --self-play are refused on servers
            return game
        return GrowingGame(game, connection.simulator, self.grow_goals) if self.grow_goals else game

    def _rewards(self, matches: int, seats: range) -> list[Reward]:
        kind = find_class(self.reward_name, REWARDS, Reward)
        return [build(kind, self.hyperparameters, matches * len(own)) for _, own in self.spec.split(seats)]

    def _installation(self) -> Installation:
        server = self.server
        return find_installation(self.backend, server.viewer, server.port is None, self._played, server.open_ports)

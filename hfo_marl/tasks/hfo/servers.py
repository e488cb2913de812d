"""Seats on real servers, one server a match. A server that is lost costs its episode and is started again.

- The run saves and stops when a match is lost six times with no whole episode between, or after --server-restarts.
- Upstream never sends an episode's last observation. It is simulated without noise from the one before, for the last
  reward and for a time-out's bootstrap. The outcome is always the server's.
- The two steps that upstream's client shows before the kick-off are skipped.
- In real time, a client that pauses can miss an episode's end. That shows when the agent or the ball has moved farther
  than two steps allow, and both episodes are then dropped.
- Agents must join in order. On a server from `start_server.sh` on this machine, each waits until the launcher asks for
  it. On any other they join 3 s apart, and then check their shirts.
"""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config import ServerOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import GameLostError, InputError, RunError, SharedError
from hfo_marl.game import perception, rules
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.server import detached
from hfo_marl.server.client_process import ClientProcess, ClientState
from hfo_marl.server.installation import Installation
from hfo_marl.server.process import PORTS_PER_SERVER, Address, ServerProcess, launcher_flags
from hfo_marl.server.seating import connect_keywords
from hfo_marl.server.team_launcher import CRASH, FAULT
from hfo_marl.sim.forecast import Forecaster
from hfo_marl.specs import GroupSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.hfo.connections import MatchControls, StepResult
from hfo_marl.tasks.hfo.spectator import Spectator

_JOIN_SECONDS = 30.0  # and as long again for each player of a team file
_MOST_LOSSES_IN_A_ROW = 5  # of one match, unless --server-restarts sets a total
_START_ATTEMPTS = 3  # another program may take a port between its check and its use
# Between joins, where the launcher's output cannot be read. It takes about a second to be ready for the next seat.
_BLIND_PAUSE_SECONDS = 3.0

# Farther than the agent and the ball can get in two cycles, in metres.
_PLAYER_LEAP, _BALL_LEAP = 3.0, 7.0


def has_missed_cycles(group: GroupSpec, before: np.ndarray, after: np.ndarray, fullstate: bool) -> bool:
    """Whether cycles were missed between two observations.

    A server in real time does not wait. A client that pauses may miss an episode's end, and is then shown the next
    episode as if it were the same.
    """
    first, second = perception.locate(group, np.stack([before[: len(after)], after]))[:, :2, :2]
    ball, player = np.hypot(*(second - first).T)
    if not fullstate:  # the client guesses where the ball is, and its own position is less exact
        return bool(player > 2 * _PLAYER_LEAP)
    return bool(player > _PLAYER_LEAP or ball > _BALL_LEAP)


class ServerConnection:
    """A `Connection` to servers, which the team's first rank owns. All ranks must call every method together."""

    true_states = None

    def __init__(
        self,
        installation: Installation,
        scenario: Scenario,
        matches: int,
        seed: Sequence[int],
        seats: range,
        team: RankGroup,
        options: ServerOptions,
        log_stem: Path,
        teams_have_played: bool = False,
        is_watched: bool = False,
    ) -> None:
        self.spectator = Spectator(scenario, matches) if is_watched else None
        self._spec, self._controls = spec_of(scenario), MatchControls(scenario)
        # Other ranks' seats stay blank. That loses only the target of their passes and marking, in a forecast.
        self._all_observations = np.zeros((matches, scenario.agents, self._spec.row_size), dtype=np.float32)
        self.observations = self._all_observations[:, seats.start : seats.stop]
        self._earlier = np.zeros_like(self.observations)  # of the step before, or the same at an episode's start
        self._holders = np.zeros((2, matches, len(seats)), dtype=np.int64)  # side and shirt
        # [match, seat]: what to say with the next step, and what the last one has brought.
        self.saying, self.heard = np.full((2, matches, len(seats)), "", dtype=object)
        self._installation = installation
        self._scenario = scenario
        self._agents = seats
        self._team = team
        self._options = options
        self._log_stem = log_stem
        self._random = np.random.default_rng(seed)
        self._losses = 0
        self._teams_have_played = teams_have_played  # a whole episode
        self._losses_in_a_row = np.zeros(matches, dtype=np.int64)  # since each match's last whole episode
        self._joined_late = np.zeros(matches, dtype=bool)  # the episode under way was not seen from its start
        self._has_warned = False
        self._servers: dict[int, ServerProcess] = {}
        self._clients: list[list[ClientProcess]] = [[] for _ in range(matches)]
        self._forecaster = team.together(lambda: Forecaster(scenario))
        try:
            for match in range(matches):
                self._open(match)
        except BaseException:
            self.close()
            raise

    def step(self, moves: np.ndarray) -> StepResult:
        commands = self._controls.commands(moves, self._all_observations)
        for match, clients in enumerate(self._clients):
            for agent, client, saying in zip(self._agents, clients, self.saying[match], strict=True):
                client.send(commands[match, agent], saying)
        self.saying[:] = ""
        deadline = time.monotonic() + self._options.server_timeout
        states = [[client.receive_state(deadline) for client in clients] for clients in self._clients]
        statuses, missed = self._team.gather(self._statuses_and_misses(states)).swapaxes(0, 1)
        # Agents that disagree on the status are no longer in step with their server.
        status = np.where(np.ptp(statuses, axis=(0, 2)) == 0, statuses[0, :, 0], rules.SERVER_DOWN).astype(np.int32)

        next_observations, holders = self.observations.copy(), self._holders.copy()
        shows = [row[0].shows if row[0] else [] for row in states]
        frames = self.spectator.step(shows, status, commands) if self.spectator else None
        for match, row in enumerate(states):
            if status[match] == rules.SERVER_DOWN:
                self._replace(match)
                continue
            if status[match] != rules.IN_GAME:
                self._losses_in_a_row[match], self._teams_have_played = 0, True
            for index, state in enumerate(filter(None, row)):
                if state.status == rules.IN_GAME:
                    next_observations[match, index, : len(state.observation)] = state.observation
                    holders[:, match, index] = state.holder_side, state.holder_shirt
                else:  # the state is already the next episode's, so the last observation is forecast
                    agent = self._agents[index]
                    before, earlier = self.observations[match, index], self._earlier[match, index]
                    last, side, shirt = self._forecaster.next_observation(agent, before, commands[match], earlier)
                    next_observations[match, index] = last
                    if side != rules.NOBODY:
                        holders[:, match, index] = side, shirt
                self._show(match, index, state, is_start=state.status != rules.IN_GAME)
        self._drop_broken_episodes(status, missed.any(axis=(0, 2)))
        shirts, sides = np.array([self._scenario.shirts, self._scenario.sides])[:, self._agents]
        return StepResult(
            next_observations, status, relative_holder(holders[0], holders[1], shirts, sides), frames=frames
        )

    def retire(self, chosen: np.ndarray) -> None:
        """A server plays on."""

    def checksum(self) -> int:
        return 0

    def state(self) -> State:
        return {}

    def close(self) -> None:
        for match in range(len(self._clients)):
            self._close_match(match)

    def _statuses_and_misses(self, states: list[list[ClientState | None]]) -> np.ndarray:
        """[2, match, seat]: each seat's status, and whether it has missed cycles."""
        facts = np.zeros((2, *self.observations.shape[:2]), dtype=np.int64)
        for match, row in enumerate(states):
            has_ended = any(state and state.status != rules.IN_GAME for state in row)
            if has_ended and match in self._servers and not self._servers[match].is_whole():
                row = [None] * len(row)
            for index, state in enumerate(row):
                facts[0, match, index] = state.status if state else rules.SERVER_DOWN
                if state and state.status == rules.IN_GAME:
                    group, before = self._spec.group_of(self._agents[index]), self.observations[match, index]
                    facts[1, match, index] = has_missed_cycles(
                        group, before, state.observation, self._scenario.fullstate
                    )
        return facts

    def _drop_broken_episodes(self, status: np.ndarray, missed: np.ndarray) -> None:
        """After missed cycles, drops both the episode before the gap and the one that was joined midway."""
        ended = status != rules.IN_GAME
        status[missed | (ended & self._joined_late)] = rules.SERVER_DOWN
        self._joined_late = (self._joined_late | missed) & ~ended
        if self._joined_late.any() and self._team.rank == 0 and not self._has_warned:
            self._has_warned = True
            log.warning("the server played on while an agent paused. Such episodes are dropped.")

    def _show(self, match: int, index: int, state: ClientState, is_start: bool) -> None:
        before = self.observations[match, index].copy()
        self.observations[match, index, : len(state.observation)] = state.observation
        self._earlier[match, index] = self.observations[match, index] if is_start else before
        self._holders[:, match, index] = state.holder_side, state.holder_shirt
        self.heard[match, index] = "" if is_start else state.heard

    def _replace(self, match: int) -> None:
        self._losses += 1
        self._losses_in_a_row[match] += 1
        try:
            self._team.from_first(functools.partial(self._check_may_restart, match))
            self._open(match)
        except SharedError as error:
            raise GameLostError(str(error), error.exit_code, leads=error.leads) from None

    def _check_may_restart(self, match: int) -> None:
        allowed, server = self._options.server_restarts, self._servers.get(match)
        fault, crash = (server.log.told(label) if server else "" for label in (FAULT, CRASH))
        if fault and not self._teams_have_played:
            raise InputError(fault)
        if allowed is None and self._losses_in_a_row[match] > _MOST_LOSSES_IN_A_ROW:
            why = f"A server was lost {self._losses_in_a_row[match]} times without a whole episode in between."
        elif allowed is not None and self._losses > allowed:
            why = f"A server was lost, and all {allowed} --server-restarts are used."
        else:
            log.warning(
                f"lost server {match} and its episode. Restart {self._losses}{f' of {allowed}' * bool(allowed)}."
            )
            return
        raise RunError(f"{why} {fault or crash or f'See {self._log(match)}.'}")

    def _open(self, match: int) -> None:
        for attempts_left in reversed(range(_START_ATTEMPTS if self._options.port is None else 1)):
            self._team.together(functools.partial(self._close_match, match))
            try:
                self._join(match)
                return
            except SharedError as error:
                if not attempts_left or (error.exit_code == InputError.exit_code and not self._teams_have_played):
                    raise

    def _join(self, match: int) -> None:
        address = Address(*self._team.from_first(functools.partial(self._find_server, match)))
        for agent in range(self._scenario.agents):
            self._team.from_first(functools.partial(self._await_seat, match, address, agent))
            if agent in self._agents:
                role = connect_keywords(self._scenario, agent, self._installation.team_names)
                may_answer = self._servers[match].is_running if match in self._servers else lambda: True
                watches = self.spectator is not None and agent == self._agents[0]
                client = ClientProcess(self._installation, address, self._log(match), role, may_answer, watches)
                self._clients[match].append(client)
        self._team.together(functools.partial(self._await_start, match))

    def _find_server(self, match: int) -> Address:
        if self._options.port is not None:
            address = Address(self._options.host, self._options.port + PORTS_PER_SERVER * match)
            if found := detached.server_at(address):
                found.check_plays(self._scenario)
            return address._replace(network=found.guard.pid) if found and found.is_private else address
        game_logs = self._log(match).with_suffix(f".{self._losses}") if self._options.game_logs else None
        seed, viewer = int(self._random.integers(2**31)), self._options.viewer and match == 0
        flags = launcher_flags(self._scenario, seed, viewer, game_logs)
        self._servers[match] = ServerProcess(self._installation, flags, self._log(match))
        return self._servers[match].address

    def _await_seat(self, match: int, address: Address, agent: int) -> None:
        if match in self._servers:
            self._servers[match].await_seat(agent)
        elif found := detached.server_at(address):
            found.log.await_seat(agent, found.guard.is_running)
        elif agent > 0:
            time.sleep(_BLIND_PAUSE_SECONDS)

    def _await_start(self, match: int) -> None:
        scenario, server, deadline = self._scenario, self._servers.get(match), time.monotonic()
        deadline += _JOIN_SECONDS * (1 + (scenario.players - scenario.agents) * bool(self._installation.team_names))
        for index, (agent, client) in enumerate(zip(self._agents, self._clients[match], strict=True)):
            try:
                facts, state = client.await_start(deadline)
            except RunError:
                if server:
                    server.check_teams()
                raise
            team_size, others = facts["teammates"] + 1, facts["opponents"]
            played = f"{team_size}v{others}" if scenario.sides[agent] == rules.OFFENSE else f"{others}v{team_size}"
            if played != scenario.name.removesuffix("-near"):
                raise InputError(f"The server plays {played}, not {scenario.name}. Start it with that scenario.")
            if facts["unum"] != scenario.shirts[agent]:
                raise RunError(
                    f"Agent {agent} got shirt {facts['unum']}, not {scenario.shirts[agent]}: it joined out of turn."
                )
            self._show(match, index, state, is_start=True)
            if self.spectator and index == 0:
                self.spectator.join(match, state.shows)
        if server:
            server.note_kick_off()

    def _close_match(self, match: int) -> None:
        if server := self._servers.pop(match, None):
            server.close()
        while self._clients[match]:
            self._clients[match].pop().close()

    def _log(self, match: int) -> Path:
        return self._log_stem.with_name(f"{self._log_stem.name}{match}.log")

"""An environment's matches on servers, one server each. The methods are those of `SimulatedMatches`.

- `reset(seed=...)` starts new servers, which takes seconds, and `close` ends them. In mid-episode, `reset()` first
  plays the episode to its end.
- With `port`, match k joins a running server at `port` + 3 k, which must have the same settings.
- If a server dies or hangs, the episode is truncated with status 5, and the server is restarted, up to 10 times.
- An episode's last observation is predicted by the simulator, as upstream never sends it.
- `render` draws what the first agent sees. Chosen starts, `state`, copying and pickling are refused.
"""

import dataclasses
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hfo_marl.config import ServerOptions
from hfo_marl.config.declaring import convert
from hfo_marl.config.options import FIELDS
from hfo_marl.distributed.group import RankGroup
from hfo_marl.envs.settings import EnvSettings, Seeds, random_states
from hfo_marl.envs.sides import Side
from hfo_marl.errors import InputError
from hfo_marl.game import frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import PORTS_PER_SERVER
from hfo_marl.system.console import log
from hfo_marl.tasks.hfo.connections import StepResult
from hfo_marl.tasks.hfo.servers import ServerConnection


class ServedMatches:
    """The back end of a `MatchBatch` on servers. `reset` opens a connection for each match, so each can wait alone."""

    def __init__(
        self, scenario: Scenario, size: int, seed: int | None, sides: Sequence[Side], settings: EnvSettings
    ) -> None:
        self._scenario, self._sides, self._settings = scenario, sides, settings
        if settings.starts:
            self._refuse("choose where episodes begin", "Leave out starts")
        given = {name: convert(FIELDS[name], getattr(settings, name)) for name in ("host", "port", "open_ports")}
        self._options = ServerOptions(**given)
        self._installation = find_installation(
            settings.backend, False, settings.port is None, scenario, self._options.open_ports
        )
        if self._installation.note:
            log.info(self._installation.note)
        width = max(side.group.observations.size for side in sides)
        self.observations = np.zeros((size, scenario.agents, width), dtype=np.float32)
        self.saying, self.heard = np.full((2, size, scenario.agents), "", dtype=object)
        self._frames = frames.blank(size, 1 + scenario.players)
        self._move_size = max(side.group.actions.move_size for side in sides)
        self._seeds = np.random.SeedSequence(seed).generate_state(size)
        self._connections: dict[int, ServerConnection] = {}
        self._under_way = np.zeros(size, dtype=bool)  # the server's present episode has had a step
        self._temporary_logs: str | None = None

    def __getstate__(self) -> NoReturn:
        self._refuse("be copied or pickled", "Make each environment in the process that uses it")

    def reset(self, chosen: np.ndarray, seed: Seeds, start: dict[str, Any]) -> None:
        if start:
            self._refuse("start from a chosen state", "Leave out options['ball'] and options['players']")
        states, is_seeded = random_states(seed, len(chosen), np.uint32)
        for match in np.flatnonzero(chosen).tolist():
            if is_seeded[match] and self._options.port is None:  # a server is seeded only when it starts
                self._seeds[match] = states[match]
                self._close_match(match)
            self._restart(match)

    def step(self, moves: Sequence[np.ndarray], restarted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        size, agents = self.observations.shape[:2]
        if len(self._connections) < size:
            raise InputError("No episode is under way. Call reset() first.")
        padded = np.zeros((size, agents, self._move_size), dtype=np.float32)
        for side, of_side in zip(self._sides, moves, strict=True):
            padded[:, side.seats, : of_side.shape[2]] = of_side
        status, on_ball = np.zeros(size, dtype=np.int32), np.zeros((size, agents), dtype=np.int64)
        for match in range(size):
            if restarted is not None and restarted[match]:
                self._restart(match)
                continue
            self._connections[match].saying[0], self.saying[match] = self.saying[match], ""
            result = self._play(match, padded[match])
            self.heard[match] = self._connections[match].heard[0]
            assert result.frames is not None
            self.observations[match], self._frames[match] = result.next_observations[0], result.frames[1, 0]
            status[match], on_ball[match] = result.status[0], result.on_ball[0]
        return status, on_ball

    def say(self, agent: int, messages: np.ndarray) -> None:
        self.saying[:, agent] = messages

    def states(self) -> NoReturn:
        self._refuse("show state()", "Use the agents' observations")

    def frames(self) -> np.ndarray:
        return self._frames.copy()

    def close(self) -> None:
        """Temporary logs stay if a server has failed to start, as the error names them."""
        is_sound = len(self._connections) == len(self.observations)
        for match in list(self._connections):
            self._close_match(match)
        if self._temporary_logs and is_sound:
            shutil.rmtree(self._temporary_logs, ignore_errors=True)
        self._temporary_logs = None

    def _refuse(self, what: str, fix: str) -> NoReturn:
        raise InputError(
            f"An environment with backend='{self._settings.backend}' cannot {what}. {fix}, or use backend='builtin'."
        )

    def _play(self, match: int, moves: np.ndarray) -> StepResult:
        result = self._connections[match].step(moves[None])
        self._under_way[match] = result.status[0] == rules.IN_GAME
        return result

    def _restart(self, match: int) -> None:
        """No client can cut an episode short, so it is played out. One that may never end needs a new server."""
        if self._under_way[match] and self._scenario.frames_per_trial <= 0:
            if self._options.port is not None:
                self._refuse("end an episode on another's server without a time limit", "Set frames_per_trial")
            self._close_match(match)
        if match not in self._connections:
            self._open(match)
        while self._under_way[match]:
            self._play(match, np.zeros((self._scenario.agents, self._move_size), dtype=np.float32))
        connection = self._connections[match]
        assert connection.spectator is not None
        self.observations[match], self._frames[match] = connection.observations[0], connection.spectator.frames[0]
        self.saying[match] = self.heard[match] = ""

    def _open(self, match: int) -> None:
        options, seats = self._options, range(self._scenario.agents)
        if options.port is not None:
            options = dataclasses.replace(options, port=options.port + PORTS_PER_SERVER * match)
        seed, log_stem = [int(self._seeds[match])], self._log_folder() / f"server{match}_"
        self._seeds[match] = np.random.SeedSequence(seed).generate_state(1)[0]  # a next server plays other episodes
        self._connections[match] = ServerConnection(
            self._installation, self._scenario, 1, seed, seats, RankGroup(), options, log_stem, is_watched=True
        )

    def _close_match(self, match: int) -> None:
        self._under_way[match] = False
        if connection := self._connections.pop(match, None):
            connection.close()

    def _log_folder(self) -> Path:
        if self._settings.log_dir is None:
            self._temporary_logs = self._temporary_logs or tempfile.mkdtemp(prefix="hfo_marl_")
            return Path(self._temporary_logs)
        (folder := Path(self._settings.log_dir)).mkdir(parents=True, exist_ok=True)
        return folder

"""Starts a server, sees when it is ready for each agent, and ends it."""

import contextlib
import dataclasses
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from hfo_marl.errors import HfoMarlError, InputError, RunError
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.teams import TEAM_OPTIONS, TEAMS, has_team_file
from hfo_marl.server import guard, network, team_launcher
from hfo_marl.server.installation import Installation

PORTS_PER_SERVER = 3
_PORTS = range(20_000, 32_000, PORTS_PER_SERVER)  # below those that the system hands out to clients
_READY = "Waiting for player-controlled agent"
_START_SECONDS = 120.0  # the built-in server may first have to compile


class Address(NamedTuple):
    host: str
    port: int
    network: int | None = None  # the id of a process in the server's private network, if it has one


def ports_are_free(first: int) -> bool:
    try:
        for port in range(first, first + PORTS_PER_SERVER):
            for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
                with socket.socket(socket.AF_INET, kind) as probe:
                    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
                    probe.bind(("127.0.0.1", port))
    except (OSError, OverflowError):
        return False
    return True


def free_port() -> int:
    """The first of three free ports. It is random, so that runs that start together do not pick the same."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        if ports_are_free(port):
            return port
    raise RunError(f"Found no three free ports in a row from {_PORTS.start} to {_PORTS.stop}.")


def launcher_flags(scenario: Scenario, seed: int, viewer: bool = False, game_logs: Path | None = None) -> list[str]:
    if game_logs and " " in str(game_logs):
        raise InputError(f"Upstream's launcher cannot log to {game_logs}: it splits its command at spaces.")
    logging = f"--log-dir={game_logs}" if game_logs else "--no-logging"
    # A team file's players take the places of `base`'s, and a side without scripted players needs no model.
    as_base: dict[str, Any] = {}
    for side, option in TEAM_OPTIONS.items():
        name = scenario.team_of(side)
        if has_team_file(name) or not (name in TEAMS or side in scenario.scripted_teams):
            as_base[option] = "base"
    flags = dataclasses.replace(scenario, **as_base).launcher_flags()
    # At full speed there is nothing to see in the viewer.
    return [*flags, f"--seed={seed}", logging, "--no-sync" if viewer else "--headless"]


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def server_logs() -> Iterator[Path]:
    """A temporary folder for servers' logs. It stays after an error that names it."""
    folder, is_named = tempfile.mkdtemp(prefix="hfo-marl-"), False
    try:
        yield Path(folder)
    except HfoMarlError as error:
        is_named = folder in str(error)
        raise
    finally:
        if not is_named:
            shutil.rmtree(folder, ignore_errors=True)


class ServerLog:
    """What a server has printed since some place in its log file."""

    def __init__(self, path: Path, start: int) -> None:
        self.path = path
        self.start = start

    def await_seat(self, agent: int, is_running: Callable[[], bool]) -> None:
        """Returns when it is this agent's turn to join. Joining earlier would get it another player's shirt."""
        if not self.await_line(_READY, is_running, times=agent + 1):
            self.check_teams()
            last_line = (self._read().strip().splitlines() or ["nothing"])[-1]
            raise RunError(f"The server did not get ready for agent {agent}. It said: {last_line} (see {self.path}).")

    def await_line(self, line: str, is_running: Callable[[], bool], times: int = 1) -> bool:
        """Returns whether it came."""
        deadline = time.monotonic() + _START_SECONDS
        while self._read().count(line) < times and is_running() and time.monotonic() < deadline:
            time.sleep(0.02)
        return self._read().count(line) >= times

    def told(self, label: str) -> str:
        """What `team_launcher` has said under a label, if anything."""
        said = re.search(re.escape(label) + r'(".*")$', self._read(), re.MULTILINE)
        return json.loads(said[1]) if said else ""

    def check_teams(self) -> None:
        """Raises the cause, if a real team has kept the match from starting."""
        if fault := self.told(team_launcher.FAULT):
            raise InputError(fault)
        if crash := self.told(team_launcher.CRASH):
            raise RunError(crash)

    def _read(self) -> str:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(1 << 20).decode(errors="replace")


class ServerProcess:
    """A server that this process has started, under `guard.py`."""

    def __init__(
        self,
        installation: Installation,
        flags: Sequence[str],
        log: Path,
        port: int | None = None,
        tied: bool = True,
        on_loopback: bool = False,
    ) -> None:
        """A tied server ends when this process does, however it does.

        Clients must enter a private server's network, unless it is also `on_loopback` for any program of this machine.
        """
        self.port = port or free_port()
        command = [sys.executable, "-I", "-S", guard.__file__, "tied" if tied else "detached"]
        command += [*installation.launcher, *flags, f"--port={self.port}"]
        if installation.is_private:
            command = network.in_new_network(command, self.port if on_loopback else None)
        with log.open("ab") as output:
            self.log = ServerLog(log, output.tell())
            self._guard = subprocess.Popen(
                command,
                stdin=subprocess.PIPE if tied else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # Without USER, upstream's server makes a folder named ~ where it runs.
                env={"USER": psutil.Process().username(), **os.environ},
            )
        self.pid = self._guard.pid
        self._may_have_idlers = bool(installation.team_names)
        self._programs: list[psutil.Process] = []  # the launcher's, at the kick-off
        self.address = Address("127.0.0.1", self.port, self.pid if installation.is_private else None)

    def is_running(self) -> bool:
        return self._guard.poll() is None

    def await_seat(self, agent: int) -> None:
        self.log.await_seat(agent, self.is_running)

    def check_teams(self) -> None:
        """As `ServerLog.check_teams`, once an agent has failed to join. It may have given up before the launcher."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(2 * team_launcher.FIRST_CYCLE_SECONDS * self._may_have_idlers)
        self.log.check_teams()

    def note_kick_off(self) -> None:
        with contextlib.suppress(psutil.Error):
            started = [child for launcher in psutil.Process(self.pid).children() for child in launcher.children()]
            self._programs = list(filter(_is_alive, started))

    def is_whole(self) -> bool:
        """Whether all its players are alive, once an episode has ended. A server plays on for a while without one."""
        if self._may_have_idlers and not self.log.await_line(team_launcher.ALL_PLAY, self.is_running):
            return False
        self._may_have_idlers = False
        return all(map(_is_alive, self._programs))

    def close(self) -> None:
        self._guard.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(3.0)
        # The guard does this itself, unless it is the one that was killed or hangs.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._guard.wait()
        if self._guard.stdin:
            self._guard.stdin.close()

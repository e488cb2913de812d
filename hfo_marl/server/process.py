"""Starts a server, sees when it is ready for each agent, and ends it."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from hfo_marl.errors import InputError, RunError
from hfo_marl.game.scenario import Scenario
from hfo_marl.server import guard, network
from hfo_marl.server.installation import Installation

PORTS_PER_SERVER = 3
_PORTS = range(20_000, 32_000, PORTS_PER_SERVER)  # below those that the system hands out to clients
_READY = b"Waiting for player-controlled agent"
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
    # At full speed there is nothing to see in the viewer.
    return [*scenario.launcher_flags(), f"--seed={seed}", logging, "--no-sync" if viewer else "--headless"]


class ServerLog:
    """What a server has printed since some place in its log file."""

    def __init__(self, path: Path, start: int) -> None:
        self.path = path
        self.start = start

    def await_seat(self, agent: int, is_running: Callable[[], bool]) -> None:
        """Returns when it is this agent's turn to join. Joining earlier would get it another player's shirt."""
        deadline = time.monotonic() + _START_SECONDS
        while (output := self._read()).count(_READY) <= agent:
            if not is_running() or time.monotonic() > deadline:
                last_line = (output.decode(errors="replace").strip().splitlines() or ["nothing"])[-1]
                raise RunError(
                    f"The server did not get ready for agent {agent}. It said: {last_line} (see {self.path})."
                )
            time.sleep(0.02)

    def _read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(1 << 20)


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
        self.address = Address("127.0.0.1", self.port, self.pid if installation.is_private else None)

    def is_running(self) -> bool:
        return self._guard.poll() is None

    def await_seat(self, agent: int) -> None:
        self.log.await_seat(agent, self.is_running)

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

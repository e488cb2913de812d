"""Runners, each of which plays a share of a batch's matches: in a worker process, or in the trainer's."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import psutil

import hfo_marl
from hfo_marl.config import LONGEST_WAIT
from hfo_marl.errors import InputError, RunError
from hfo_marl.system.console import log
from hfo_marl.system.processes import children_of_this_thread, end_all, family_of
from hfo_marl.tasks.gym import worker
from hfo_marl.tasks.gym.describing import Description, describe
from hfo_marl.tasks.gym.making import HEADLESS, factory_of, report_game_errors
from hfo_marl.tasks.gym.matches import Matches, MatchSettings, Watcher, result_type

_START_SECONDS = 60.0  # beyond --env-timeout, for importing and making the game
_EXIT_SECONDS = 1.0  # once its games are closed
_STANDARD_ERROR = 2


class WorkerLost(Exception):
    """A worker has died or hung. The text says which."""


class MatchRunner(Protocol):
    """Steps some matches. Sending and receiving are apart, so that several runners work at once."""

    def send(self, moves: np.ndarray) -> None:
        """Starts a step."""

    def receive(self) -> np.ndarray:
        """Returns the results of that step, or at first those that begin the matches."""

    def start_closing(self) -> None:
        """Lets several close their games side by side."""

    def close(self) -> None: ...


class _Process:
    """The trainer's end of a process that runs `worker.py`."""

    def __init__(self, request: dict[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        package_home = str(Path(hfo_marl.__file__).parents[1])
        environment = {"OMP_NUM_THREADS": "1", **HEADLESS, **os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package_home]))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,  # what a game prints must not end up in --json
                env=environment,
                start_new_session=True,  # a Ctrl-C is for the trainer, which finishes its step first
            )
        self._family: set[psutil.Process] = set()
        self._connection = Connection(ours.detach())
        self.send(json.dumps({**request, "path": list(map(str, sys.path))}).encode())

    def send(self, content: bytes) -> None:
        with contextlib.suppress(OSError):  # `receive` will find that it has died
            self._connection.send_bytes(content)

    def receive(self, seconds: float) -> bytes:
        try:
            if not self._connection.poll(min(seconds, LONGEST_WAIT)):
                self._end(0)
                raise WorkerLost(f"was silent for {seconds:g} s")
            reply = self._connection.recv_bytes()
        except (EOFError, OSError):
            code = self._end(_EXIT_SECONDS)
            raise WorkerLost(f"died of signal {-code}" if code < 0 else f"ended with code {code}") from None
        self._family = self._family or family_of(self._process.pid)  # after a crash its children could not be found
        if reply[:1] != worker.RESULT:
            raise (InputError if reply[0] == InputError.exit_code else RunError)(reply[1:].decode())
        return reply[1:]

    def close(self, seconds: float) -> bool:
        """Waits for it to close its games, as long as it is never silent for `seconds`. Returns whether it did."""
        if self._process.returncode is not None:
            return True
        try:
            self.send(b"")
            while self._connection.poll(min(seconds, LONGEST_WAIT)):
                self._connection.recv_bytes()
        except (EOFError, OSError):
            self._end(_EXIT_SECONDS)
            return True
        finally:
            self._end(0)
        return False

    def _end(self, seconds: float) -> int:
        """Gives it so long to exit, and then ends it and all that its games have started. Returns its exit code."""
        if self._process.returncode is None:
            family = self._family | family_of(self._process.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._connection.close()
            end_all(family)  # those in sessions of their own
        return self._process.wait()


class _Host:
    """Runs a game's code in this process. What it prints goes to standard error, and what it starts is ended."""

    def __init__(self) -> None:
        self._started: set[psutil.Process] = set()

    @contextlib.contextmanager
    def game_code(self) -> Iterator[None]:
        before = children_of_this_thread()
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            if new := children_of_this_thread() - before:
                living = {process for process in self._started if process.is_running()}
                self._started = living.union(*(family_of(int(pid)) for pid in new))

    def close(self) -> None:
        end_all(self._started)


def _import(name: str) -> None:
    """Imports the game's module outside any `_Host`, as a process that it starts serves all games to come."""
    with contextlib.redirect_stdout(sys.stderr), report_game_errors(name, "to start", InputError):
        factory_of(name)


def describe_here(name: str, env_args: str) -> Description:
    _import(name)
    with contextlib.closing(_Host()) as host, host.game_code():
        return describe(name, env_args)


def describe_in_a_worker(name: str, env_args: str, timeout: float, registered: str | None) -> Description | None:
    """The game's description, or None if a worker does not find what this process has `registered` by that name."""
    process = _Process({"describe": [name, env_args, registered]})
    try:
        return json.loads(process.receive(timeout + _START_SECONDS))
    except WorkerLost as loss:
        raise InputError(f"The process that was to start --env {name} {loss}. Try the game by itself.") from None
    finally:
        process.close(_EXIT_SECONDS)


class Worker:
    """A `MatchRunner` with a process of its own."""

    def __init__(self, settings: MatchSettings, seeds: Sequence[Sequence[int]], timeout: float) -> None:
        request = {"spec": settings.spec.as_json(), "env_args": settings.env_args, "most_steps": settings.most_steps}
        self._process = _Process({**request, "seeds": seeds})
        self._name, self._type = settings.spec.name, result_type(settings.spec)
        self._timeout, self._next_timeout = timeout, timeout + _START_SECONDS

    def send(self, moves: np.ndarray) -> None:
        self._process.send(moves.tobytes())

    def receive(self) -> np.ndarray:
        timeout, self._next_timeout = self._next_timeout, self._timeout
        return np.frombuffer(self._process.receive(timeout), self._type)

    def start_closing(self) -> None:
        self._process.send(b"")

    def close(self) -> None:
        if not self._process.close(self._timeout):
            log.warning(f"--env {self._name} took over --env-timeout {self._timeout:g} to close, and was killed.")


class InProcess:
    """A `MatchRunner` in this process. It does its work in `receive`."""

    def __init__(self, settings: MatchSettings, seeds: Sequence[Sequence[int]], watcher: Watcher | None) -> None:
        _import(settings.spec.name)
        self._matches, self._host = Matches(settings, seeds, watcher), _Host()
        self._moves: np.ndarray | None = None

    def send(self, moves: np.ndarray) -> None:
        self._moves = moves

    def receive(self) -> np.ndarray:
        with self._host.game_code():
            return self._matches.begin() if self._moves is None else self._matches.step(self._moves)

    def start_closing(self) -> None:
        pass

    def close(self) -> None:
        with contextlib.closing(self._host), self._host.game_code():
            self._matches.close()

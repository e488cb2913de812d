"""Turns a request to stop into a flag, so that all ranks can save the same step. It imports nothing slow."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from types import FrameType
from typing import TypeVar

from hfo_marl.errors import GameLostError, RunError

Result = TypeVar("Result")

# Set by our own launchers for the ranks.
LAUNCHER_VARIABLE = "HFO_MARL_LAUNCHER"  # torchrun's process id
STORE_VARIABLE = "HFO_MARL_STORE"  # the file in which the ranks of one machine meet
TIED_VARIABLE = "HFO_MARL_TIED"  # stop when standard input closes, which it does however a sweep dies

_POLL_SECONDS = 0.1

THREADS_IN_A_GAME: set[int] = set()  # those that are running a user's game, which may hang and never look at a flag


class SecondSignal(KeyboardInterrupt):
    """Is raised within a user's game, past its `except Exception`."""


def _leave_any_game() -> None:
    """Breaks out of a user's game. Elsewhere a second signal does nothing, so that it cuts no checkpoint short."""
    if threading.get_ident() in THREADS_IN_A_GAME:
        raise SecondSignal
    if THREADS_IN_A_GAME:  # this thread only waits for that one
        raise GameLostError("A second signal has stopped the game of --env.", exit_code=1, leads=True)


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


class StopSignals:
    """Notes SIGINT, SIGTERM and SIGHUP, once it is installed. Calling it says whether to stop."""

    def __init__(self) -> None:
        self._received = False
        self._launcher = int(os.environ.get(LAUNCHER_VARIABLE, os.getppid())) if under_torchrun() else None

    def install(self) -> "StopSignals":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respects nohup
                signal.signal(number, self._receive)
        if os.environ.pop(TIED_VARIABLE, None):
            threading.Thread(target=self._await_closed_input, daemon=True).start()
        return self

    def __call__(self) -> bool:
        """A torchrun that was killed counts too: its ranks would otherwise train on unseen."""
        return self._received or self._launcher not in (None, os.getppid())

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._received:
            _leave_any_game()
        self._received = True

    def _await_closed_input(self) -> None:
        os.read(0, 1)
        self._received = True


@contextlib.contextmanager
def catching_ctrl_c() -> Iterator[Callable[[], bool]]:
    """Yields whether one has come, and raises its KeyboardInterrupt at the end. Only the main thread gets any."""
    received: list[int] = []

    def receive(number: int, frame: FrameType | None) -> None:
        if received:
            _leave_any_game()
        received.append(number)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, receive)
            stack.callback(signal.signal, signal.SIGINT, signal.SIG_DFL if before is None else before)
        try:
            yield lambda: bool(received)
        finally:
            if received:
                raise KeyboardInterrupt


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Starts work in a thread that, unlike an executor's, does not keep the process from ending."""
    future: Future[Result] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return future


def abandonable(work: Callable[[], Result], interrupted: Callable[[], bool]) -> Result:
    """Runs slow set-up work in a thread, as Python handles no signal while its main thread is inside torch."""
    future = in_background(work)
    while wait([future], _POLL_SECONDS).not_done:
        if interrupted():
            raise RunError("Stopped before training began, by a signal or as its launcher has gone. Nothing changed.")
    return future.result()

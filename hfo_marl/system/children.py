"""Finds and ends the processes that a game has started."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import psutil

_GRACE_SECONDS = 1.0


def children_of_this_thread() -> set[str]:
    """Their ids. It is quick enough for every step, and leaves out what the program's other threads have started."""
    with contextlib.suppress(FileNotFoundError):  # outside Linux
        return set(Path("/proc/thread-self/children").read_text().split())
    return set()


def family_of(pid: int) -> set[psutil.Process]:
    """A process and its descendants. Each is known by its start too, so none is mistaken for a later one of its id."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return {process, *process.children(recursive=True)}
    return set()


def end_all(processes: Iterable[psutil.Process]) -> None:
    """Asks them and their descendants to end, and kills those that do not."""
    living = {member for process in processes if process.is_running() for member in family_of(process.pid)}
    for process in living:
        with contextlib.suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(living, _GRACE_SECONDS)[1]:
        with contextlib.suppress(psutil.Error):
            process.kill()

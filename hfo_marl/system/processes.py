"""Starts and ends this process sooner, and finds and ends the processes that a game has started."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

import psutil

_GRACE_SECONDS = 1.0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """For work that loads a large library, whose objects the garbage collector would go over again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def importing_for_good() -> Iterator[None]:
    """As `without_collecting`, and no later collection goes over what exists by then. It is for our own processes."""
    with without_collecting():
        yield
        gc.freeze()


def exit_at_once(code: int) -> NoReturn:
    """Exits without Python's slow teardown of torch. Files that are still open lose what they have buffered."""
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


def children_of_this_thread() -> set[str]:
    """The ids of the processes that this thread has started. It is quick enough for every step."""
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
    """Asks processes and their descendants to end, and kills those that do not."""
    living = {member for process in processes if process.is_running() for member in family_of(process.pid)}
    for process in living:
        with contextlib.suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(living, _GRACE_SECONDS)[1]:
        with contextlib.suppress(psutil.Error):
            process.kill()

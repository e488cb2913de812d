"""What the scheduler needs of a place where runs train, and the executor for this machine."""

import abc
import subprocess
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from hfo_marl.errors import RunError
from hfo_marl.sweeps.batch_job import start_tied
from hfo_marl.sweeps.claims import Claim
from hfo_marl.sweeps.jobs import Job


class RefusedError(RunError):
    """An executor has not accepted a job."""


class Ending(NamedTuple):
    """How an attempt at a run has ended."""

    cause: str  # a clause, which is shown if the run has not finished
    is_failure: bool = False  # whether it counts as failed even if its run has finished
    may_retry: bool = False  # whether the cause lies outside the run
    is_routine: bool = False  # whether it may recur any number of times, as long as the run gets further


class Executor(abc.ABC):
    """Starts, watches and stops the attempts at runs. It knows each by its run's folder."""

    @abc.abstractmethod
    def has_room(self, job: Job, running: Collection[Job]) -> bool: ...

    @abc.abstractmethod
    def start(self, claim: Claim) -> None:
        """May raise RefusedError."""

    @abc.abstractmethod
    def collect_ended(self, say: Callable[[str], None]) -> dict[Path, Ending]:
        """Returns the attempts that have ended since the last call. `say` takes other news."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Has all runs save, and waits for them."""

    def check(self, jobs: Collection[Job]) -> None:  # noqa: B027
        """Refuses jobs that it could not start. It writes nothing."""

    def adopt(self, job: Job) -> bool:
        """Takes over an attempt that has outlived its sweep, and returns whether there was one. May refuse."""
        return False

    def queued(self) -> dict[Path, str]:
        """The attempts that have not begun yet, each with the reason."""
        return {}


class LocalExecutor(Executor):
    """Trains in child processes, within a number of cores."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._processes: dict[Path, subprocess.Popen] = {}

    def has_room(self, job: Job, running: Collection[Job]) -> bool:
        return sum(one.cores for one in (job, *running)) <= self._cores

    def start(self, claim: Claim) -> None:
        self._processes[claim.job.folder.path] = start_tied(claim.job.command(), claim.output)

    def collect_ended(self, say: Callable[[str], None]) -> dict[Path, Ending]:
        codes = {path: code for path, process in self._processes.items() if (code := process.poll()) is not None}
        for path in codes:
            self._processes.pop(path).communicate()  # closes its pipe
        return {path: Ending(f"it ended early, with exit code {code}", code != 0) for path, code in codes.items()}

    def stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            process.communicate()

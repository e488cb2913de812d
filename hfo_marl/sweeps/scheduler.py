"""Works through a sweep's jobs on an executor. Other sweeps may be working in the same folder."""

import collections
import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hfo_marl.config.declaring import flag
from hfo_marl.runs.folder import ATTEMPT_MARK
from hfo_marl.sweeps.claims import Claim, claim
from hfo_marl.sweeps.executor import Ending, Executor, RefusedError
from hfo_marl.sweeps.jobs import Job, steps_saved
from hfo_marl.sweeps.progress import SweepProgress, describe_job
from hfo_marl.sweeps.tickets import read_ticket, ticket_path

_POLL_SECONDS = 0.2
_REFUSAL_SECONDS = 60.0  # until a refused job is offered again, unless another ends sooner
_MOST_SETBACKS = 3


class _Scheduler:
    def __init__(self, jobs: Sequence[Job], executor: Executor, progress: SweepProgress) -> None:
        self.waiting, self.failed = list(jobs), list[Job]()
        self.running: dict[Path, Claim] = {}
        self._planned = {job.folder.path for job in jobs}
        self._executor, self._progress = executor, progress
        self._steps_at_start: dict[Path, int] = {}
        self._setbacks = collections.Counter[Path]()
        self._paused_until = 0.0

    def start_what_fits(self, interrupted: Callable[[], bool]) -> None:
        """Starts jobs in order, but for those that another sweep has. One that needs more than all cores runs alone."""
        place = 0
        while place < len(self.waiting) and not interrupted() and time.monotonic() >= self._paused_until:
            job = self.waiting[place]
            if self.running and not self._executor.has_room(job, [other.job for other in self.running.values()]):
                return
            if not (claimed := claim(job, self._planned)):
                self._progress.say_once(f"{job.folder.path.name} waits, as another sweep is working on that run")
            if claimed and self._begin(claimed):
                del self.waiting[place]
            else:
                place += 1

    def _begin(self, claimed: Claim) -> bool:
        """Returns whether the job is dealt with. Otherwise it must go on waiting."""
        try:
            return self._start_if_needed(claimed)
        except RefusedError as refusal:
            if self.running:  # they may just be as many as a user may have
                self._progress.say_once(f"A run waits for others to end, as {refusal}")
                self._paused_until = time.monotonic() + _REFUSAL_SECONDS
                return False
            self._fail(claimed.job, str(refusal))
            return True
        finally:
            if self.running.get(claimed.job.folder.path) is not claimed:
                claimed.output.close()

    def _start_if_needed(self, claimed: Claim) -> bool:
        job, name = claimed.job, claimed.job.folder.path.name
        if job.is_finished():
            job.write_labels()
            self._progress.say(f"{describe_job(job)} was finished by another sweep")
        elif self._executor.adopt(job):
            self._progress.say(f"{name} still has the job of an earlier sweep, which this one takes over")
            self._watch(claimed)
        elif read_ticket(job.folder) and job.folder.is_running():
            self._progress.say_once(f"{name} waits, as a Slurm job of another sweep is training it")
            return False
        elif edited := job.edited_options():  # it would not be like the runs before it
            self.failed.append(job)
            named = f"{flag(edited[0])} {job.config.settings()[edited[0]]}"
            self._progress.say(f"{name} was not started: {named} has changed since the sweep began")
        else:
            ticket_path(job.folder).unlink(missing_ok=True)  # any job that is still queued for it will do nothing
            job.write_labels()
            claimed.output.write(ATTEMPT_MARK.encode())
            self._executor.start(claimed)
            self._watch(claimed)
        return True

    def _watch(self, claimed: Claim) -> None:
        folder = claimed.job.folder
        self.running[folder.path], self._steps_at_start[folder.path] = claimed, steps_saved(folder)

    def collect_ended(self) -> None:
        for path, ending in self._executor.collect_ended(self._progress.say).items():
            job, output = self.running.pop(path)
            self._paused_until = 0.0
            with output:
                self._conclude(job, ending)

    def _conclude(self, job: Job, ending: Ending) -> None:
        path = job.folder.path
        if not ending.is_failure and job.is_finished():
            self._progress.say(f"{describe_job(job)} finished")
        elif ending.may_retry:
            self._setbacks[path] += not ending.is_routine or steps_saved(job.folder) <= self._steps_at_start[path]
            if self._setbacks[path] < _MOST_SETBACKS:
                self._progress.say(f"{path.name}: {ending.cause}, so it is submitted again")
                self.waiting.insert(0, job)
            else:
                self._fail(job, f"{ending.cause}, and the sweep gives up after {_MOST_SETBACKS} setbacks")
        elif not ending.is_failure and job.folder.result.exists():
            self._fail(job, "its code or its policies changed as it started, so it is not the run that was asked for")
        else:
            self._fail(job, ending.cause)

    def _fail(self, job: Job, cause: str) -> None:
        """Gives a run that printed no error a line of one, by which `hfo-marl runs` knows that it failed."""
        self.failed.append(job)
        if not (error := job.folder.last_error()):
            error = f"Error: {cause}."
            with contextlib.suppress(OSError), job.folder.output.open("a") as output:  # the disk may be full
                output.write(f"\n{error}\n")
        self._progress.say(f"{job.folder.path.name} failed: {error} (see {job.folder.output})")

    def stop(self) -> None:
        try:
            if self.running:
                self._progress.say(f"Stopping {len(self.running)} run(s). Those that have begun save first.")
            self._executor.stop()
        finally:
            for claimed in self.running.values():
                claimed.output.close()


def run_jobs(jobs: Sequence[Job], executor: Executor, interrupted: Callable[[], bool]) -> list[Job]:
    """Returns the jobs that failed. When interrupted, it lets the running ones save and starts no more."""
    with contextlib.closing(SweepProgress(len(jobs))) as progress:
        scheduler = _Scheduler(jobs, executor, progress)
        try:
            while (scheduler.waiting or scheduler.running) and not interrupted():
                scheduler.start_what_fits(interrupted)
                time.sleep(_POLL_SECONDS)
                scheduler.collect_ended()
                queued = executor.queued()
                running = [claimed.job for path, claimed in scheduler.running.items() if path not in queued]
                paused = [(claimed.job, queued[path]) for path, claimed in scheduler.running.items() if path in queued]
                ended = len(jobs) - len(scheduler.waiting) - len(scheduler.running)
                progress.show(running, paused, ended, len(scheduler.failed))
        finally:
            scheduler.stop()
    return scheduler.failed

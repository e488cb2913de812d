"""Runs a sweep's jobs within a number of cores. Other sweeps may be working in the same folder."""

import contextlib
import dataclasses
import errno
import os
import subprocess
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hfo_marl.config.declaring import flag
from hfo_marl.distributed.signals import TIED_VARIABLE
from hfo_marl.runs.folder import ATTEMPT_MARK, RunFolder
from hfo_marl.sweeps.jobs import Job, is_vacant, numbered
from hfo_marl.sweeps.progress import SweepProgress, describe_job
from hfo_marl.training.launcher import training_command

_POLL_SECONDS = 0.2


class _Claim(NamedTuple):
    job: Job
    output: BinaryIO  # closing it gives the folder up


def lock_output(folder: RunFolder) -> BinaryIO | None:
    """Opens the file for what a run prints, which claims its folder. Returns None if another sweep has it.

    The run inherits the file, so the claim lasts until the sweep has closed it and the run has ended.
    """
    import fcntl  # Windows has none, and is refused with a message

    output = folder.output.open("ab", buffering=0)
    try:
        fcntl.flock(output, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):  # any other means a disk without locks, which the run reports
            output.close()
            return None
    return output


def _claim(job: Job, planned: Collection[Path]) -> _Claim | None:
    """Takes the job's folder, or the next one if another sweep has put another run there since this one looked.

    Returns None while another sweep is working on what may be the same run.
    """
    others = (path for path in numbered(job.folder.path.with_name(job.name)) if path not in planned)
    while True:
        if not job.folder.config.exists() or job.has_its_run():
            if (output := lock_output(job.folder)) is None:
                return None
            if (is_begun := job.has_its_run()) or is_vacant(job.folder.path):
                return _Claim(dataclasses.replace(job, is_begun=is_begun), output)
            output.close()
        job = dataclasses.replace(job, folder=RunFolder(next(others)), is_begun=False)


def _start(job: Job, output: BinaryIO) -> subprocess.Popen:
    if job.arm:
        job.folder.write_arm(job.arm)
    elif not job.is_begun:
        job.folder.arm.unlink(missing_ok=True)  # of another sweep's run that never began
    output.write(ATTEMPT_MARK.encode())
    return subprocess.Popen(
        training_command(job.point.ranks, job.flags()),
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env={"OMP_NUM_THREADS": "1", **os.environ, TIED_VARIABLE: "1"},
        start_new_session=True,  # it hears of a Ctrl-C once, from the scheduler
    )


def _note_exit(job: Job, exit_code: int) -> str:
    """Gives a run that crashed or was killed a line of error too, by which `hfo-marl runs` knows that it failed."""
    cause = f"Error: it ended early, with exit code {exit_code}."
    if not exit_code and job.folder.result.exists():
        cause = "Error: its code or its policies changed as it started, so it is not the run that the sweep asked for."
    with contextlib.suppress(OSError), job.folder.output.open("a") as output:  # the disk may be full
        output.write(f"\n{cause}\n")
    return cause


class _Scheduler:
    def __init__(self, jobs: Sequence[Job], cores: int, progress: SweepProgress) -> None:
        self.waiting, self.failed = list(jobs), list[Job]()
        self.running: dict[subprocess.Popen, _Claim] = {}
        self._planned = {job.folder.path for job in jobs}
        self._cores, self._progress = cores, progress
        self._awaited: set[Path] = set()

    def start_what_fits(self) -> None:
        """Starts jobs in order, but for those that another sweep has. One that needs more than all cores runs alone."""
        place = 0
        while place < len(self.waiting):
            job = self.waiting[place]
            if self.running and job.cores + sum(other.job.cores for other in self.running.values()) > self._cores:
                return
            if claim := _claim(job, self._planned):
                del self.waiting[place]
                self._begin(claim)
                continue
            place += 1
            if job.folder.path not in self._awaited:
                self._awaited.add(job.folder.path)
                self._progress.say(f"{job.folder.path.name} waits, as another sweep is working there")

    def _begin(self, claim: _Claim) -> None:
        job = claim.job
        if job.is_finished():
            self._progress.say(f"{describe_job(job)} was finished by another sweep")
        elif edited := job.edited_options():  # it would not be like the runs before it
            self.failed.append(job)
            named = f"{flag(edited[0])} {job.config.settings()[edited[0]]}"
            self._progress.say(f"{job.folder.path.name} was not started: {named} has changed since the sweep began")
        else:
            self.running[_start(*claim)] = claim
            return
        claim.output.close()

    def collect_ended(self) -> None:
        for process in [process for process in self.running if process.poll() is not None]:
            job, output = self.running.pop(process)
            process.communicate()  # closes its pipe
            with output:
                if process.returncode or not job.is_finished():
                    self.failed.append(job)
                    cause = job.folder.last_error() or _note_exit(job, process.returncode)
                    self._progress.say(f"{job.folder.path.name} failed: {cause} (see {job.folder.output})")
                else:
                    self._progress.say(f"{describe_job(job)} finished")

    def stop(self) -> None:
        for process in self.running:
            process.terminate()
        for process, claim in self.running.items():
            process.communicate()
            claim.output.close()


def run_jobs(jobs: Sequence[Job], cores: int, interrupted: Callable[[], bool]) -> list[Job]:
    """Returns the jobs that failed. When interrupted, it lets the running ones save and starts no more."""
    with contextlib.closing(SweepProgress(len(jobs))) as progress:
        scheduler = _Scheduler(jobs, cores, progress)
        try:
            while (scheduler.waiting or scheduler.running) and not interrupted():
                scheduler.start_what_fits()
                time.sleep(_POLL_SECONDS)
                scheduler.collect_ended()
                running = [claim.job for claim in scheduler.running.values()]
                progress.show(running, len(jobs) - len(scheduler.waiting) - len(running), len(scheduler.failed))
        finally:
            scheduler.stop()
    return scheduler.failed

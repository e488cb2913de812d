"""Runs a sweep's jobs within a number of cores."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from hfo_marl.errors import InputError
from hfo_marl.launcher import training_command
from hfo_marl.processes.signals import TIED_VARIABLE
from hfo_marl.runs.reading import map_log
from hfo_marl.sweeps.grid import Job
from hfo_marl.training.schedules import Counters, limit_shares

_POLL_SECONDS = 0.2


def log_of(job: Job) -> Path:
    return job.folder.path.with_name(job.folder.path.name + ".log")


def _start(job: Job) -> subprocess.Popen:
    with log_of(job).open("ab") as output:
        return subprocess.Popen(
            training_command(job.ranks, job.flags()),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={"OMP_NUM_THREADS": "1", **os.environ, TIED_VARIABLE: "1"},
            start_new_session=True,  # it hears of a Ctrl-C once, from the scheduler
        )


def _share_done(job: Job) -> float:
    with contextlib.suppress(InputError, IndexError):  # it has logged nothing yet
        last = {name: column[-1] for name, column in map_log(job.folder.path, table="progress").items()}
        shares = limit_shares(job.config.run, Counters(last["total_steps"], last["total_episodes"]), last["seconds"])
        return min(1.0, max(shares.values(), default=0.0))
    return 0.0


def _cause_of_failure(job: Job, exit_code: int) -> str:
    this_attempt = log_of(job).read_text(errors="replace").rpartition(f", in {job.folder.path}")[2]
    errors = [line for line in this_attempt.splitlines() if line.startswith("Error")]
    return f"{errors[0] if errors else f'exit code {exit_code}'} (see {log_of(job)})"


def run_jobs(jobs: Sequence[Job], cores: int, interrupted: Callable[[], bool]) -> list[Job]:
    """Returns the jobs that failed. When interrupted, it lets the running ones save and starts no more."""
    waiting, failed = list(jobs), []
    running: dict[subprocess.Popen, Job] = {}
    layout = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"
    with tqdm(total=len(jobs), bar_format=layout, leave=False, disable=None, smoothing=0) as bar:
        try:
            while (waiting or running) and not interrupted():
                # A run that needs more cores than there are runs alone.
                while waiting and (not running or sum(job.cores for job in (*running.values(), waiting[0])) <= cores):
                    job = waiting.pop(0)
                    running[_start(job)] = job
                time.sleep(_POLL_SECONDS)
                for process in [process for process in running if process.poll() is not None]:
                    job = running.pop(process)
                    process.communicate()  # closes its pipe
                    if process.returncode or not job.is_finished():
                        failed.append(job)
                    verdict = f"failed: {_cause_of_failure(job, process.returncode)}" if job in failed else "finished"
                    bar.write(f"{job.folder.path.name} {verdict}", file=sys.stderr)
                ended = len(jobs) - len(waiting) - len(running)
                bar.n = ended + sum(map(_share_done, running.values())) if not bar.disable else 0
                bar.set_description_str(
                    f"{ended} of {len(jobs)} runs ended, {len(running)} running, {len(failed)} failed"
                )
        finally:
            for process in running:
                process.terminate()
            for process in running:
                process.communicate()
    return failed

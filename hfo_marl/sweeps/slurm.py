"""The executor that makes each run a Slurm job.

submitit writes and submits the batch script. Its own way of running a job would pass pickles through the shared
folder, so the script runs `batch_job` instead. Jobs are watched with squeue, as submitit's sacct needs Slurm's
accounting database, which not every cluster has.

When:
    A job is nearly out of time: It saves and requeues itself, 150 s before its limit, or a third of --time if that is
        less.
    A job is preempted or cancelled: It saves, if it can within the cluster's `KillWait`. Unless Slurm requeues it, the
        sweep submits it again.
    A node is lost: The run goes back into the queue, and resumes from its last checkpoint.
    A run has a third setback: It fails. A setback is a job that was cancelled, lost, or ended without a newer
        checkpoint.
    A run has an error, or too little RAM: It fails, and the others go on. Slurm's messages are in its `.log` too.
    A job is beyond its partition's limits: The sweep cancels it, and its run fails.
    A later job is refused, as at a quota: The sweep tries again while it has other jobs. Without any, that run fails.

There are at most 500 jobs at a time. A game's workers and servers may be ended by Slurm before their run has saved,
which then resumes from its last checkpoint.
"""

import contextlib
import dataclasses
import importlib.util
import io
import json
import math
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hfo_marl.errors import InputError, RunError
from hfo_marl.sweeps import batch_job
from hfo_marl.sweeps.claims import Claim
from hfo_marl.sweeps.executor import Ending, Executor, RefusedError
from hfo_marl.sweeps.jobs import Job
from hfo_marl.sweeps.slurm_options import SlurmOptions, is_plain
from hfo_marl.sweeps.tickets import Ticket, read_ticket, ticket_path, write_ticket
from hfo_marl.system.console import log

if TYPE_CHECKING:
    import submitit

_MOST_JOBS = 500  # at a time, as the sweep keeps a file open for each
_POLL_SECONDS = 5.0  # the controller serves the whole cluster
_STOP_POLL_SECONDS, _STOP_SECONDS = 1.0, 150.0
_GONE = "GONE"  # stands for the state of a job that squeue no longer lists
_NEVER_STARTS = re.compile(r"PartitionConfig|PartitionTimeLimit|\w+PerJob\w*")  # among squeue's reasons

# By the states in which a job has ended.
_ENDINGS = {
    "COMPLETED": Ending("stopped before its run had finished", may_retry=True, is_routine=True),
    "PREEMPTED": Ending("was preempted", may_retry=True, is_routine=True),
    "TIMEOUT": Ending("ran out of time", may_retry=True, is_routine=True),
    "CANCELLED": Ending("was cancelled", may_retry=True),
    "NODE_FAIL": Ending("lost its node {node}", may_retry=True),
    "BOOT_FAIL": Ending("could not boot its node {node}", may_retry=True),
    _GONE: Ending("has left the queue", may_retry=True),
    "FAILED": Ending("failed on {node}, which must see this folder and this Python at the same paths", is_failure=True),
    "OUT_OF_MEMORY": Ending("ran out of memory on {node}. Ask for more, as in --sbatch mem=8G", is_failure=True),
    "DEADLINE": Ending("missed its deadline", is_failure=True),
}


class _Listed(NamedTuple):
    """A line of squeue."""

    id: str
    state: str
    node: str
    reason: str
    name: str


@dataclasses.dataclass
class _Attempt:
    job: Job
    id: str
    state: str = "PENDING"
    reason: str = "None"
    node: str = ""  # where it runs, until it is back in the queue
    is_adopted: bool = False


def _slurm(*command: str, script: str = "") -> str:
    """Runs one of Slurm's commands, out of the reach of a Ctrl-C, and returns what it prints."""
    result = subprocess.run(
        command, input=script, capture_output=True, errors="replace", start_new_session=True, check=False
    )
    if result.returncode:
        raise RunError(_one_line(result.stderr) or f"{command[0]} ended with exit code {result.returncode}")
    return result.stdout


def _one_line(message: str) -> str:
    return "; ".join(filter(None, map(str.strip, message.splitlines()))).rstrip(".")


def _queue() -> list[_Listed]:
    """This user's jobs, with those that have ended in the last few minutes."""
    lines = _slurm("squeue", "--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%N|%r|%j").splitlines()
    return [_Listed(*line.split("|", 4)) for line in lines if line.count("|") >= 4]


def _is_lost(node: str) -> bool:
    with contextlib.suppress(RunError, OSError):
        return bool(re.search(r"down|fail|\*", _slurm("sinfo", "--noheader", f"--nodes={node}", "--format=%T")))
    return False


class SlurmExecutor(Executor):
    """`cores` limits those of all jobs that are queued or running."""

    def __init__(self, options: SlurmOptions, cores: int | None) -> None:
        self._options, self._cores = options, cores or math.inf
        self._attempts: dict[Path, _Attempt] = {}
        self._listed: list[_Listed] = []  # at the last look
        self._next_poll, self._is_answering = 0.0, True

    def check(self, jobs: Collection[Job]) -> None:
        for command in ("sbatch", "squeue", "scancel", "srun"):
            if not shutil.which(command):
                raise InputError(
                    f"--executor slurm needs Slurm's {command}, which is not on the PATH. Run the sweep on a "
                    "cluster's login node, or leave --executor out."
                )
        if not importlib.util.find_spec("submitit"):
            raise InputError("--executor slurm needs the package submitit. Run: pip install 'submitit~=1.5.4'")
        if not all(is_plain(str(job.folder.output.absolute())) for job in jobs):
            raise InputError("Slurm cannot write to a path with a backslash or a line break. Choose another --out.")
        if any(read_ticket(job.folder) for job in jobs):  # its own jobs may be what fills the user's quota
            return
        for cores, job in {self._cores_of(job): job for job in jobs}.items():
            with self._submitter(job, "hfo-marl") as submitter:
                try:
                    _slurm("sbatch", "--test-only", script=submitter._make_submission_file_text("true", uid=""))
                except RunError as refusal:
                    raise InputError(
                        f"Slurm refuses a job of {cores} core(s): {refusal}. Check --partition, --time, "
                        "--cores-per-run and --sbatch."
                    ) from None

    def _cores_of(self, job: Job) -> int:
        return self._options.cores_per_run or job.cores

    def has_room(self, job: Job, running: Collection[Job]) -> bool:
        return len(running) < _MOST_JOBS and sum(map(self._cores_of, (job, *running))) <= self._cores

    @contextlib.contextmanager
    def _submitter(self, job: Job, name: str) -> Iterator["submitit.SlurmExecutor"]:
        import submitit  # an optional extra

        options = self._options
        ours = {
            "output": str(job.folder.output.absolute()).replace("%", "%%"),
            "signal": f"B:{batch_job.TIME_WARNING}@{options.saving_seconds}",
            "requeue": True,
        }
        with tempfile.TemporaryDirectory(prefix="hfo-marl-") as private:  # Slurm keeps its own copy of the script
            submitter = submitit.SlurmExecutor(private)
            submitter.update_parameters(
                job_name=name,
                partition=options.partition,
                time=options.minutes,
                cpus_per_task=self._cores_of(job),
                setup=[f"trap '' {batch_job.TIME_WARNING}"],  # until Python has started
                stderr_to_stdout=True,
                use_srun=False,
                wckey=None,
                additional_parameters=options.sbatch | ours,
            )
            yield submitter

    def start(self, claim: Claim) -> None:
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        job = claim.job
        name = f"{re.sub('[^!-~]', '-', job.folder.path.name)[:60]}-{secrets.token_hex(4)}"
        start, resume = (dataclasses.replace(job, is_begun=is_begun).command() for is_begun in (False, True))
        order = batch_job.Order(
            name, str(job.folder.path), start, resume, job.config.settings(), job.point.fingerprints
        )
        command = shlex.join(["exec", sys.executable, "-m", batch_job.__name__, json.dumps(order)])
        write_ticket(job.folder, Ticket(name, job.digest))
        try:
            # submitit prints the refusal that it raises.
            with self._submitter(job, name) as submitter, contextlib.redirect_stderr(io.StringIO()):
                self._attempts[job.folder.path] = _Attempt(job, submitter._submit_command(command).job_id)
        except (FailedJobError, FailedSubmissionError) as refusal:
            ticket_path(job.folder).unlink(missing_ok=True)
            raise RefusedError(f"Slurm refused its job: {_one_line(str(refusal))}") from None

    def adopt(self, job: Job) -> bool:
        if (ticket := read_ticket(job.folder)) is None:
            return False
        if all(row.name != ticket.job_name for row in self._listed) and self._look() is None:
            raise RefusedError("Slurm does not say whether its earlier job is still there")
        for row in self._listed:
            if row.name == ticket.job_name and row.state not in _ENDINGS:
                node = "" if row.state == "PENDING" else row.node
                self._attempts[job.folder.path] = _Attempt(job, row.id, row.state, row.reason, node, is_adopted=True)
                return True
        return False

    def _look(self) -> dict[str, _Listed] | None:
        """Returns the queue by the jobs' ids, or None while Slurm does not answer."""
        self._next_poll = time.monotonic() + _POLL_SECONDS
        try:
            self._listed, self._is_answering = _queue(), True
        except RunError as error:
            if self._is_answering:
                log.warning(f"Slurm does not answer, and will be asked again: {error}.")
            self._is_answering = False
            return None
        return {row.id: row for row in self._listed}

    def collect_ended(self, say: Callable[[str], None]) -> dict[Path, Ending]:
        if not self._attempts or time.monotonic() < self._next_poll:
            return {}
        return self._update(say)

    def _update(self, say: Callable[[str], None]) -> dict[Path, Ending]:
        if (listed := self._look()) is None:
            return {}
        endings = {}
        for path, attempt in list(self._attempts.items()):
            row = listed.get(attempt.id, _Listed(attempt.id, _GONE, "", "", ""))
            if row.state == "PENDING" and attempt.node:
                why = "lost its node" if _is_lost(attempt.node) else "ran out of time or was interrupted on"
                say(f"{path.name}: Slurm job {row.id} {why} {attempt.node}, and is back in the queue")
            attempt.state, attempt.reason = row.state, row.reason
            attempt.node = "" if row.state == "PENDING" else row.node or attempt.node
            if ending := _ENDINGS.get(row.state) or self._cancel_if_hopeless(row):
                cause = f"Slurm job {row.id} {ending.cause.format(node=attempt.node or '(unknown)')}"
                # An adopted job had another sweep's options, so it says little about ours.
                endings[path] = ending._replace(cause=cause, may_retry=ending.may_retry or attempt.is_adopted)
                ticket_path(self._attempts.pop(path).job.folder).unlink(missing_ok=True)
        return endings

    def _cancel_if_hopeless(self, row: _Listed) -> Ending | None:
        """Slurm may accept a job that is beyond a limit, and keep it queued for ever."""
        has_a_choice = "," in (self._options.partition or "")  # the reason is then of just one partition
        if row.state != "PENDING" or has_a_choice or not (limit := _NEVER_STARTS.search(row.reason)):
            return None
        with contextlib.suppress(RunError):  # without its ticket it will do nothing
            _slurm("scancel", row.id)
        fix = "Lower --time or --cores-per-run, or choose another --partition"
        return Ending(f"can never start ({limit[0]}). {fix}", is_failure=True)

    def queued(self) -> dict[Path, str]:
        return {path: attempt.reason for path, attempt in self._attempts.items() if attempt.state == "PENDING"}

    def stop(self) -> None:
        """A plain scancel would give a running job only 30 s to save, and might end its game's workers first."""
        deadline = time.monotonic() + _STOP_SECONDS
        while self._attempts:
            self._update(say=lambda line: None)
            is_late = time.monotonic() > deadline or not self._is_answering
            ids = [attempt.id for attempt in self._attempts.values()]
            saving = [attempt.id for attempt in self._attempts.values() if attempt.state == "RUNNING" and not is_late]
            for flags, chosen in ((["--batch", "--signal=TERM"], saving), ([], [i for i in ids if i not in saving])):
                with contextlib.suppress(RunError):  # one may have ended meanwhile
                    if chosen:
                        _slurm("scancel", *flags, *chosen)
            if ids and is_late:
                raise RunError(f"Some jobs may not have saved or ended. To see them: squeue --jobs={','.join(ids)}")
            time.sleep(_STOP_POLL_SECONDS if ids else 0)

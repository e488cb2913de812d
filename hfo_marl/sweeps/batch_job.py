"""What a sweep's Slurm job runs. It starts or resumes one run, and requeues itself when its time is nearly up.

It needs nothing of the sweep that submitted it, so it goes on if that is killed.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hfo_marl.config.declaring import flag
from hfo_marl.distributed.signals import TIED_VARIABLE, StopSignals
from hfo_marl.errors import RunError
from hfo_marl.runs.fingerprints import Fingerprints, fingerprints_for
from hfo_marl.runs.folder import ATTEMPT_MARK, RunFolder
from hfo_marl.sweeps.tickets import read_ticket
from hfo_marl.system.console import run_command

TIME_WARNING = "USR2"  # the signal that Slurm is asked to send before the time limit
_POLL_SECONDS = 0.1


class Order(NamedTuple):
    """The job's one argument, as JSON."""

    job_name: str
    folder: str
    start: list[str]  # the command for a new run
    resume: list[str]
    settings: dict[str, Any]
    fingerprints: Fingerprints  # as they were when the sweep began


def start_tied(command: list[str], output: BinaryIO | None = None) -> subprocess.Popen:
    """Starts a trainer that saves and stops when its standard input closes, as it does if this process dies."""
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env={"OMP_NUM_THREADS": "1", **os.environ, TIED_VARIABLE: "1"},
        start_new_session=True,  # it hears of a Ctrl-C once, from this process
    )


def main(order: Order) -> int:
    warnings: list[int] = []
    signal.signal(signal.Signals[f"SIG{TIME_WARNING}"], lambda number, frame: warnings.append(number))
    interrupted, folder = StopSignals().install(), RunFolder(Path(order.folder))
    if (ticket := read_ticket(folder)) is None or ticket.job_name != order.job_name:
        return 0  # a later sweep has taken the run over, and the output is no longer ours
    if "SLURM_RESTART_COUNT" in os.environ:
        print(ATTEMPT_MARK, end="", flush=True)
    _check_unedited(order)
    saved = folder.checkpoint_steps()
    with start_tied(order.resume if folder.config.exists() else order.start) as trainer:
        while trainer.poll() is None and not warnings and not interrupted():
            time.sleep(_POLL_SECONDS)
        # Leaving closes its input. A signal might be its second, as Slurm may send one to every process of a job.
    if interrupted():  # preempted or cancelled: what follows is up to Slurm and the sweep
        return 0
    if not warnings:
        if trainer.returncode and not folder.last_error():
            raise RunError(f"it ended early, with exit code {trainer.returncode}.")
        return trainer.returncode
    if folder.result.exists():
        return 0
    if folder.checkpoint_steps()[-1:] == saved[-1:]:  # it might be requeued for ever
        print("The job ran out of time before the run got any further. Raise --time.", flush=True)
    else:
        print("The job is nearly out of time, and goes back into the queue.", flush=True)
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=False)  # or else the sweep submits it
    return 0


def _check_unedited(order: Order) -> None:
    """The job may have been queued for days."""
    for option, now in fingerprints_for(order.settings).items():
        if order.fingerprints.get(option, now) != now:
            raise RunError(f"{flag(option)} {order.settings[option]} has changed since the sweep began. Run it again.")


if __name__ == "__main__":
    sys.exit(run_command(lambda: main(Order(*json.loads(sys.argv[1])))))

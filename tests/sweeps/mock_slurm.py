"""Stands in for Slurm. Its commands are shell scripts, and a thread runs the batch scripts as real processes."""

import contextlib
import dataclasses
import os
import shlex
import signal
import subprocess
import threading
import time

import psutil
from helpers import wait_until

_COMMANDS = {
    "sbatch": """[ ! -e refusal ] || { cat refusal >&2; exit 1; }
        [ "$1" != --test-only ] || exit 0
        id=$(($(ls *.sh 2>/dev/null | wc -l) + 1)); cp "$1" draft; mv draft $id.sh
        until grep -q "^$id|" queue; do sleep 0.01; done; echo "Submitted batch job $id" """,
    "squeue": 'echo >>looks; [ ! -e silent ] || { echo "Unable to contact the controller" >&2; exit 1; }; cat queue',
    "scancel": 'echo "scancel $*" >>calls',
    "scontrol": 'echo "scontrol $*" >>calls',
    "sinfo": "cat node_state",
    "srun": "exit 1",
}


@dataclasses.dataclass
class MockJob:
    options: dict
    state: str = "PENDING"
    reason: str = "Priority"
    process: subprocess.Popen | None = None
    next_state: str | None = None  # once its process has ended
    starts: int = 0


class MockSlurm:
    """A job stays in the queue until the test starts or ends it."""

    def __init__(self, folder):
        self.folder, self.jobs, self._is_open, self._calls_done = folder, {}, True, 0
        folder.mkdir()
        for name, text in _COMMANDS.items():
            (folder / name).write_text(f"#!/bin/sh\ncd {shlex.quote(str(folder))}\n{text}\n")
            (folder / name).chmod(0o755)
        for name, text in {"calls": "", "looks": "", "queue": "", "node_state": "idle"}.items():
            (folder / name).write_text(text)
        self._lock, self._thread = threading.Lock(), threading.Thread(target=self._serve)
        self._thread.start()

    def job(self, number):
        wait_until(lambda: number in self.jobs, 30)
        return self.jobs[number]

    def start(self, number):
        job = self.job(number)
        wait_until(lambda: job.state == "PENDING", 30)
        environment = os.environ | {"SLURM_JOB_ID": str(number)}
        environment |= {"SLURM_RESTART_COUNT": str(job.starts)} if job.starts else {}
        with self._lock, open(job.options["output"].replace("%%", "%"), "a") as output:
            script = ["bash", self.folder / f"{number}.sh"]
            job.process = subprocess.Popen(script, stdout=output, stderr=output, env=environment)
            job.state, job.next_state, job.starts = "RUNNING", None, job.starts + 1

    def wait_for_a_look(self):
        """Waits until the sweep has asked for the queue as it is now."""
        looks = (self.folder / "looks").stat().st_size
        wait_until(lambda: (self.folder / "looks").stat().st_size > looks + 3, 30)

    def warn_of_time(self, number):
        name = self.job(number).options["signal"].removeprefix("B:").partition("@")[0]
        self.job(number).process.send_signal(signal.Signals[f"SIG{name}"])

    def end(self, number, state):
        """As Slurm does, it signals every process of the job."""
        job = self.job(number)
        with self._lock:
            self._end(job, state)

    def _end(self, job, state, number=signal.SIGTERM):
        if job.process is None:
            job.state = state
            return
        job.state, job.next_state = "COMPLETING", state
        with contextlib.suppress(psutil.NoSuchProcess):
            batch = psutil.Process(job.process.pid)
            for process in (batch, *batch.children(recursive=True)):
                process.send_signal(number)

    def close(self):
        self._is_open = False
        self._thread.join()
        for job in (job for job in self.jobs.values() if job.process):
            self._end(job, "CANCELLED", signal.SIGKILL)
            job.process.wait()

    def _serve(self):
        while self._is_open:
            with self._lock:
                self._take_jobs()
                ended = [job for job in self.jobs.values() if job.process and job.process.poll() is not None]
                self._take_calls()
                for job in ended:
                    job.state = job.next_state or ("FAILED" if job.process.returncode else "COMPLETED")
                    job.process = None
                rows = (
                    f"{number}|{job.state}|node7|{job.reason}|{job.options['job-name']}\n"
                    for number, job in self.jobs.items()
                )
                (self.folder / "next_queue").write_text("".join(rows))
                (self.folder / "next_queue").replace(self.folder / "queue")
            time.sleep(0.02)

    def _take_jobs(self):
        while (script := self.folder / f"{len(self.jobs) + 1}.sh").exists():
            lines = [shlex.split(line)[1] for line in script.read_text().splitlines() if line.startswith("#SBATCH")]
            self.jobs[len(self.jobs) + 1] = MockJob(dict(line[2:].partition("=")[::2] for line in lines))

    def _take_calls(self):
        for call in (self.folder / "calls").read_text().splitlines()[self._calls_done :]:
            self._calls_done += 1
            for job in (self.jobs[int(word)] for word in call.split() if word.isdigit()):
                if "--batch --signal=TERM" not in call:
                    self._end(job, "PENDING" if call.startswith("scontrol requeue") else "CANCELLED")
                elif job.process:
                    job.process.terminate()

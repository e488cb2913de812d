"""What the benchmarks share."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil

from hfo_marl import load_log
from hfo_marl.training.launcher import training_command

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")]),
}


def start(ranks: int, flags: str, folder: Path, restarts: int = 0, **environment: str) -> psutil.Popen:
    """Starts a run, with its output beside its folder."""
    command = training_command(ranks, [*flags.split(), "--run-dir", str(folder)], restarts)
    with folder.with_suffix(".log").open("a") as output:
        return psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env={**ENVIRONMENT, **environment})


def train(ranks: int, flags: str, folder: Path, **environment: str) -> None:
    if start(ranks, flags, folder, **environment).wait():
        raise SystemExit(folder.with_suffix(".log").read_text())


def kill(launcher: psutil.Popen) -> None:
    """Ends a launcher and all that it started."""
    if launcher.poll() is None:
        for process in (launcher, *launcher.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    launcher.wait()


def progress(folder: Path, rank: int = 0) -> dict[str, np.ndarray]:
    return load_log(folder, rank, "progress")


def rates(calls: Sequence[Callable[[], object]], seconds: float = 1.0) -> list[float]:
    """Calls per second of each, as the median of five rounds. They take turns, so a busy machine slows all alike."""
    rounds = np.zeros((6, len(calls)))
    for row in rounds:
        for index, call in enumerate(calls):
            started, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - started) < seconds / 5:
                call()
                count += 1
            row[index] = count / elapsed
    return np.median(rounds[1:], axis=0).tolist()  # the first round warms up


def rows_in(path: Path) -> int:
    return len(np.load(path, mmap_mode="r")) if path.exists() and path.stat().st_size > 128 else 0


def wait_until(condition: Callable[[], object], seconds: float = 300, pause: float = 0.002) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("Waited in vain.")
        time.sleep(pause)

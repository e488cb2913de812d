"""What the benchmarks share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from hfo_marl import load_log
from hfo_marl.config.declaring import flag
from hfo_marl.training.launcher import training_command

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent / "examples"), os.environ.get("PYTHONPATH", "")]),
}
REAL_TEAMS = {"Helios": "helios", "WrightEagleBASE": HERE.parent / "examples/wrighteagle.toml", "base": "base"}


def hfo_marl_command(*words: object) -> str:
    """Returns what it prints."""
    command = [sys.executable, "-m", "hfo_marl.cli", *map(str, words)]
    return subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True, check=True).stdout


def evaluated(policy: str | Path, kept_in: Path, /, **options: object) -> dict:
    """The result of `hfo-marl evaluate`, which is played only once."""
    if not kept_in.exists():
        result = hfo_marl_command("evaluate", policy, "--json", *(f"{flag(name)}={options[name]}" for name in options))
        kept_in.parent.mkdir(parents=True, exist_ok=True)
        kept_in.write_text(result)
    return json.loads(kept_in.read_text())


def in_parallel(jobs: Sequence[Callable[[], dict]]) -> list[dict]:
    """One on each core. They are to do their work in processes of their own."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda job: job(), jobs))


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

"""Whether memory stays flat on Pong, with a learner and two actors: python benchmarks/pong_memory.py OUT CASE...

The cases run side by side. Each rank's resident memory is read from outside twice a second.
"""

import argparse
import contextlib
import json
import time
from pathlib import Path

import numpy as np
import psutil
from common import kill, progress, rows_in, start

from hfo_marl.replay.episodes import STEPS_LEFT
from hfo_marl.replay.priorities import Priorities
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.tasks.task import task_for
from hfo_marl.training.layouts import plan_store

CASES = {"r2d2": "r2d2", "agent57": "agent57", "slow-r2d2": "slowed:SlowR2d2", "slow-agent57": "slowed:SlowAgent57"}
RANKS, REPLAY_STEPS = 3, 10_000
# A slowed learner takes in some 50 steps a second, and few matches let its first pieces of episodes come early.
FLAGS = f"--env ALE/Pong-v5 --grayscale --topology apex --replay-size {REPLAY_STEPS} --num-envs 4 --log-every 500"


def rank_sizes(launcher: psutil.Popen) -> list[float]:
    """In MB, or NaN. Libraries do not count: the system drops their unused pages, which would hide growth."""
    sizes = [np.nan] * RANKS
    with contextlib.suppress(psutil.Error):
        for child in launcher.children():
            if (rank := child.environ().get("RANK")) is not None:
                used = child.memory_info()
                sizes[int(rank)] = (used.rss - used.shared) / 1e6
    return sizes


def is_full_and_training(folder: Path, limit: float) -> bool:
    """A run that has reached its limit goes on to load matplotlib, for its curve."""
    if not rows_in(folder / "rank0/progress.npy"):
        return False
    log = progress(folder)
    # The learner counts its own matches' steps before they are stored, which can be up to 4,000.
    return log["total_steps"][-1] > REPLAY_STEPS + 4000 and log["seconds"][-1] < limit


def bytes_a_step(folder: Path) -> float:
    """All that the replay has claimed, by the steps that it holds at the last checkpoint."""
    config = stored_config(json.loads((folder / "config.json").read_text())["settings"])
    plan = plan_store(config, task_for(config).spec, range(1))
    with np.load(max((folder / "rank0/checkpoints").glob("*.npz"))) as saved:
        steps = sum((saved[name][:, 0, STEPS_LEFT] > 0).sum() for name in saved if "replay/rows/" in name)
    return (plan.capacity * plan.layout.row_bytes + 8 * Priorities.tree_size(plan.capacity)) / steps


def report(case: str, folder: Path, samples: np.ndarray) -> None:
    """`samples` are from after the replay has filled: the time, and each rank's size."""
    log, minutes = progress(folder), ((samples[:, 0] - samples[0, 0]) // 60).astype(int)
    steps, updates, seconds = (log[name][-1] for name in ("total_steps", "updates", "seconds"))
    print(f"{case}: {steps:,.0f} steps and {updates:,.0f} updates in {seconds:.0f} s")
    print(f"  {bytes_a_step(folder):,.0f} bytes a stored step; full for the last {minutes[-1]} minutes")
    for rank in range(RANKS):
        sizes = samples[:, 1 + rank]
        peaks = [round(np.nanmax(sizes[minutes == minute])) for minute in range(minutes[-1] + 1)]
        print(
            f"  rank {rank}: {sizes[0]:.0f} MB, then at most {np.nanmax(sizes) / sizes[0] - 1:+.1%}; by minute {peaks}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    flags, samples = f"{FLAGS} --max-seconds {60 * options.minutes}", {case: [] for case in options.cases}
    running = {case: start(RANKS, f"{flags} --algorithm {CASES[case]}", options.out / case) for case in samples}
    try:
        while any(launcher.poll() is None for launcher in running.values()):
            time.sleep(0.5)
            for case, launcher in running.items():
                if launcher.poll() is None and is_full_and_training(options.out / case, 60 * options.minutes):
                    samples[case].append([time.monotonic(), *rank_sizes(launcher)])
    finally:
        for launcher in running.values():
            kill(launcher)
    for case, launcher in running.items():
        if launcher.returncode or not samples[case]:
            raise SystemExit(f"{case} failed, or never filled its replay: see {options.out / case}.log")
        np.save(options.out / f"{case}.npy", samples[case])
        report(case, options.out / case, np.array(samples[case]))


if __name__ == "__main__":
    main()

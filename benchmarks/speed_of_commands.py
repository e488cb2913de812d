"""The parts of speed.py that time the default command, from the moment that it is typed."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import HERE, progress

import hfo_marl
from hfo_marl.runs.folder import RunFolder

SEEDS = (1, 2, 3)
DEFAULT_COMMAND = "-m torch.distributed.run --nproc_per_node=2 --local-addr=127.0.0.1 -m hfo_marl.train"
SHORT = "--max-steps 2e4 --eval-episodes 4"
UNTIL_IT_SCORES = "--eval-every 25000 --eval-episodes 500 --stop-when eval_goal_rate>=0.95"


def timed(flags: str, folder: Path, **environment: str) -> float:
    """Seconds until the command has ended."""
    command = [sys.executable, *DEFAULT_COMMAND.split(), *flags.split(), "--run-dir", str(folder)]
    started = time.perf_counter()
    subprocess.run(command, env={**os.environ, **environment}, check=True, capture_output=True)
    return time.perf_counter() - started


def seconds_compiling(scratch: Path) -> float:
    """What a short run takes longer with an empty cache than with a full one."""
    cold, warm = (timed(SHORT, scratch / name, XDG_CACHE_HOME=str(scratch / "cache")) for name in ("cold", "warm"))
    return cold - warm


def default_runs(scratch: Path) -> list[dict]:
    timed(SHORT, scratch / "compiling")
    rows = []
    for seed in SEEDS:
        seconds = timed(f"--seed {seed}", run := scratch / f"default{seed}")
        best = hfo_marl.evaluate(run, episodes=20_000)
        rows.append(
            {
                "seed": seed,
                "seconds": seconds,
                "seconds_to_score": timed(f"{UNTIL_IT_SCORES} --seed {seed}", scratch / f"score{seed}"),
                "best": best["goal_rate"],
                "steps_to_goal": best["steps_to_goal"],
                "last": hfo_marl.evaluate(run, policy="last", episodes=20_000)["goal_rate"],
                "upstream": hfo_marl.evaluate(run, backend="hfo", episodes=200)["goal_rate"],
                "memory_mb": float(progress(run)["memory_mb"].max()),
            }
        )
    shutil.copy(RunFolder(scratch / f"default{SEEDS[0]}").curve, HERE.parent / "docs/images/curve.png")
    return rows

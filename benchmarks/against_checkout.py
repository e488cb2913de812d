"""Whether another checkout's default run logs the same numbers, and how fast: `against_checkout.py FOLDER [FLAGS]`.

The two take turns, so that a busy machine slows both alike.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import HERE, progress

from hfo_marl import load_log

ROUNDS = 5
checkouts, flags = (HERE.parent, Path(sys.argv[1]).resolve()), sys.argv[2:] or ["--max-steps", "3e5"]


def timed(checkout: Path, folder: Path, *more: str) -> tuple[float, float]:
    """Seconds from the command to its end, and of training. `python -m` imports from the folder that it runs in."""
    command = [sys.executable, "-m", "hfo_marl.cli", "train", *flags, *more, "--run-dir", str(folder)]
    started = time.perf_counter()
    subprocess.run(command, cwd=checkout, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True, capture_output=True)
    return time.perf_counter() - started, progress(folder)["seconds"][-1]


with tempfile.TemporaryDirectory() as scratch:
    for side, checkout in enumerate(checkouts):
        timed(checkout, Path(scratch, f"compile{side}"), "--max-steps", "4e4")
    seconds = np.zeros((ROUNDS, 2, 2))  # [round, checkout, whole or training]
    for turn in range(ROUNDS):
        folders = [Path(scratch, f"{turn}-{side}") for side in range(2)]
        for side in (turn % 2, 1 - turn % 2):
            seconds[turn, side] = timed(checkouts[side], folders[side], "--seed", str(turn + 1))
        for rank, table in ((0, "episodes"), (1, "episodes"), (0, "evaluations")):
            ours, theirs = (load_log(folder, rank, table) for folder in folders)
            np.testing.assert_equal({name: ours[name] for name in theirs}, theirs)
        here, there = seconds[turn].round(1)
        print(f"seed {turn + 1}: the same logs; seconds here {here}, there {there}", flush=True)
    whole, training = np.median(seconds[:, 0] / seconds[:, 1], axis=0)
    print(f"This checkout takes {whole:.3f} times as long from the command, and {training:.3f} times in training.")

"""Trains for 36M steps with a small replay, and reports how each rank's memory moved.

Further training flags may follow.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import progress, train

from hfo_marl import load_log

REPLAY_STEPS = 50_000

with tempfile.TemporaryDirectory() as temporary:
    folder, steps = Path(temporary) / "run", 36_000_000
    train(2, f"--max-steps {steps} --replay-size {2 * REPLAY_STEPS} {' '.join(sys.argv[1:])}", folder)
    episodes = load_log(folder)
    filled_at = episodes["total_steps"][np.searchsorted(np.cumsum(episodes["steps"] + 1), REPLAY_STEPS)]
    for rank in range(2):
        log = progress(folder, rank)
        memory = log["memory_mb"][log["total_steps"] >= filled_at]
        print(f"rank {rank}: {memory[0]:.0f} MB when the replay had filled, at step {filled_at:,.0f}")
        print(f"  then {memory.min():.0f} to {memory.max():.0f} MB ({memory.max() / memory[0] - 1:+.1%})")
        print(f"  over {log['total_steps'][-1]:,.0f} steps and {log['updates'][-1]:,.0f} updates")

"""Time and peak memory of `hfo-marl analyze` on 35 made-up runs of 50,000 and of 500,000 episodes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.runs import columns
from hfo_marl.runs.folder import RunFolder, write_json
from hfo_marl.training.planning.resolve import config_for


def write_runs(home: Path, episodes: int) -> None:
    random = np.random.default_rng(0)
    spec = spec_of(Scenario())
    names = columns.of_a_new_run(spec)
    rows = random.random((episodes, len(names["episodes"])))
    rows[:, columns.EPISODE.index("status")] = random.integers(1, 5, episodes)
    rows[:, columns.EPISODE.index("total_steps")] = 70 * np.arange(episodes)
    progress = np.arange(episodes // 300, dtype=float)[:, None].repeat(len(names["progress"]), axis=1) * 70 * 300
    for run in range(35):
        folder = RunFolder(home / f"run{run}")
        folder.rank(0).mkdir(parents=True)
        folder.write_config(
            config_for({"seed": run % 5, "ro": float(run // 5)}, ranks=1).settings(), 1, None, names, spec
        )
        np.save(folder.rank(0) / "episodes.npy", rows)
        np.save(folder.rank(0) / "progress.npy", progress)
        write_json(folder.result, {"format": 1, "stopped_by": "max_steps", "steps": 70 * episodes})


for count in (50_000, 500_000):
    with tempfile.TemporaryDirectory() as temporary:
        write_runs(Path(temporary, "runs"), count)
        started = time.perf_counter()
        command = [sys.executable, "-m", "hfo_marl.cli", "analyze", f"{temporary}/runs", "--out", f"{temporary}/report"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        print(f"35 runs of {count:,} episodes: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB")

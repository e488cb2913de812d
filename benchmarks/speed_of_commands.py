"""The parts of speed.py that time the default command, from the moment that it is typed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import HERE, progress

import hfo_marl
from hfo_marl.runs.columns import PHASES

SEEDS = range(1, 6)
DEFAULT_COMMAND = "-m torch.distributed.run --nproc_per_node=2 --local-addr=127.0.0.1 -m hfo_marl.train"
UNTIL_IT_SCORES = "--eval-every 25000 --eval-episodes 500 --stop-when eval_goal_rate>=0.95 --max-steps 3.6e6"


def timed(checkout: Path, flags: str, folder: Path, **environment: str) -> float:
    """Seconds until the command has ended. `python -m` imports from the folder that it runs in."""
    command = [sys.executable, *DEFAULT_COMMAND.split(), *flags.split(), "--run-dir", str(folder)]
    started = time.perf_counter()
    subprocess.run(command, cwd=checkout, env={**os.environ, **environment}, check=True, capture_output=True)
    return time.perf_counter() - started


def first_run(scratch: Path, other: Path | None) -> None:
    """Compiling is what a short run takes longer with an empty cache than with a full one."""
    seconds = np.zeros((2, 2))
    for turn, side in np.ndindex(2, 1 + bool(other)):
        checkout, cache = (HERE.parent, other)[side], str(scratch / f"cache{turn}{side}")
        cold, warm = (
            timed(checkout, "--max-steps 2e4 --eval-episodes 4", scratch / f"{name}{turn}{side}", XDG_CACHE_HOME=cache)
            for name in ("cold", "warm")
        )
        seconds[turn, side] = cold - warm
    here, there = seconds.mean(axis=0)
    print(
        f"compiling: {here:.1f} s" + (f"; the other checkout {there:.1f} s; ratio {here / there:.2f}" if other else "")
    )


def time_to_score(scratch: Path, other: Path | None) -> None:
    commands = {"the default": (HERE.parent, ""), "--exploration EG": (HERE.parent, "--exploration EG")}
    commands |= {"the other checkout's default": (other, "")} if other else {}

    def seconds_of(index: int, flags: str, name: object) -> float:
        checkout, own = list(commands.values())[index]
        return timed(checkout, f"{flags} {own}", scratch / f"score{index}-{name}")

    for index in range(len(commands)):
        seconds_of(index, "--max-steps 2e4 --eval-episodes 4", "compiling")
    seconds = np.array(
        [
            [seconds_of(index, f"{UNTIL_IT_SCORES} --seed {seed}", seed) for index in range(len(commands))]
            for seed in SEEDS
        ]
    )
    for index, (name, own) in enumerate(zip(commands, seconds.T, strict=True)):
        logs = [progress(scratch / f"score{index}-{seed}") for seed in SEEDS]
        outside = np.median(own - [log["seconds"][-1] for log in logs])
        ratio = f"; {np.median(own) / np.median(seconds[:, -1]):.2f} of the other's" if other else ""
        print(f"2v0 to 0.95, {name}: median {np.median(own):.1f} s of {own.round(1)}{ratio}")
        print(
            f"  {outside:.1f} s outside training; steps: {[round(log['total_steps'][-1]) for log in logs]}", flush=True
        )


def default_run(scratch: Path, other: Path | None) -> None:
    for seed in SEEDS:
        seconds = timed(HERE.parent, f"--seed {seed}", folder := scratch / f"default{seed}")
        best, last = (hfo_marl.evaluate(folder, policy=policy, episodes=20_000) for policy in ("best", "last"))
        print(
            f"the default run, seed {seed}: {seconds:.0f} s, {last['step']:,} steps; best policy "
            f"{best['goal_rate']:.5f} in {best['steps_to_goal']:.1f} steps, last {last['goal_rate']:.5f}",
            flush=True,
        )
        if other:
            theirs = timed(other, f"--seed {seed}", scratch / f"other-default{seed}")
            print(f"  the other checkout's: {theirs:.0f} s; ratio {seconds / theirs:.2f}", flush=True)
    log = progress(folder)
    spent = {phase: log[f"{phase}_seconds"][-1] / log["seconds"][-1] for phase in PHASES}
    print("  the loop's time:", ", ".join(f"{phase} {share:.1%}" for phase, share in spent.items()))
    print(f"  a rank's peak: {log['memory_mb'].max():.0f} MB")

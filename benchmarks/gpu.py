"""Checks `--device cuda` against the CPU for every algorithm, and times both: python benchmarks/gpu.py [CASE...]

A case makes a few updates in float32 from the same seed on each device. The *gap* is the distance between the two
results, as a share of how far the weights have moved. A third run stops and resumes on the GPU, which must change
nothing. The rates are of the whole loop with the task's defaults, and on the CPU of one core.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import torch
from common import train

import hfo_marl
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config.declaring import as_flag
from hfo_marl.config.requests import request_of
from hfo_marl.distributed.group import RankGroup
from hfo_marl.runs.folder import stored_settings
from hfo_marl.system.console import quietly
from hfo_marl.system.processes import usable_cores
from hfo_marl.training import loop
from hfo_marl.training.build import build_rank
from hfo_marl.training.planning.plan import make_plan
from hfo_marl.training.reporting.display import ProgressBar

MOST_GAP = 0.05
UPDATES = 8  # gradient steps of a check
SECONDS, UNTIMED_UPDATES = 1.0, 1  # of a rate
MOST_WORKERS = 8

LOW_LEVEL, HIGH_LEVEL = dict(scenario="2v1"), dict(scenario="2v1", feature_set="high", action_set="high")
LARGE, IMAGES = dict(scenario="3v3", algorithm="ppo"), dict(env="gpu:Noise", env_workers=0)
CASES = {
    **{
        name: dict(LOW_LEVEL if algorithm.takes_parameters else HIGH_LEVEL, algorithm=name)
        for name, algorithm in ALGORITHMS.items()
    },
    "td3-rnd": dict(scenario="2v0", algorithm="td3"),
    "td3-ce": dict(scenario="2v0", algorithm="td3", exploration="CE+EG"),
    "td3-1024": dict(LOW_LEVEL, algorithm="td3", hidden="1024-1024", batch_size=1024),
    "ppo-3v3": LARGE,
    "ppo-256": dict(LARGE, hidden="256-256"),
    "ppo-1024": dict(LARGE, hidden="1024-1024"),
    "ppo-attention": dict(LARGE, network="attention"),
    "ppo-gru": dict(LOW_LEVEL, algorithm="ppo", network="gru"),
    "ppo-cnn": dict(IMAGES, algorithm="ppo"),
    "dqn-cnn": dict(IMAGES, algorithm="dqn"),
}
TWO_RANKS = "two-ranks"  # the default command, whose ranks here also average their gradients
BRIEFLY = dict(eval_every=0, eval_episodes=1, lr_decay_steps=0)


class Noise(gymnasium.Env):
    """Images that cost little time to make."""

    observation_space, action_space = gymnasium.spaces.Box(0, 255, (84, 84, 1), np.uint8), gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.images, self.steps = self.np_random.integers(256, size=(21, 84, 84, 1), dtype=np.uint8), 0
        return self.images[0], {}

    def step(self, action):
        self.steps += 1
        return self.images[self.steps], float(action == self.steps % 4), self.steps == 20, False, {}


def is_on_policy(options: dict) -> bool:
    return ALGORITHMS[options.get("algorithm", "td3")].on_policy


def few_updates(options: dict) -> tuple[dict, int, int]:
    """Options with which the first update comes early, and the steps before it and after a few more."""
    options = options | BRIEFLY | dict(num_envs=16, precision="float32")
    if is_on_policy(options):
        return options | dict(steps_per_update=512, epochs=1, minibatches=UPDATES // 2), 496, 1056
    short = {} if "env" in options else dict(frames_per_trial=20)
    return options | short | dict(warmup_steps=640, steps_per_update=16), 624, 640 + 16 * UPDATES


def check(name: str) -> tuple[float, bool]:
    """Returns the gap, and whether resuming is exact. A game of --env cannot be saved, and so is only repeated."""
    options, before, after = few_updates(CASES.get(name, dict(share_weights=True)))
    with tempfile.TemporaryDirectory() as scratch:

        def weights_after(folder: str, **changes) -> np.ndarray:
            run, given = Path(scratch, folder), options | changes
            if name == TWO_RANKS:
                train(2, " ".join(as_flag(*option) for option in given.items()), run)
            else:
                hfo_marl.run_training(**given, run_dir=run, quiet=True)
            seats = hfo_marl.load_policy(run, policy="last").networks
            return np.concatenate([array.ravel() for networks in seats for array in networks.values()])

        first, on_cpu = weights_after("first", max_steps=before), weights_after("cpu", max_steps=after)
        on_gpu = weights_after("gpu", device="cuda", max_steps=after)
        again = weights_after("again", device="cuda", max_steps=after if "env" in options else (before + after) // 2)
        if "env" not in options:
            again = weights_after("again", device="cuda", max_steps=after, resume=True)
    return np.linalg.norm(on_gpu - on_cpu) / np.linalg.norm(on_cpu - first), np.array_equal(again, on_gpu)


def rate(name: str, device: str) -> float:
    """Steps per second, from the end of one update to that of a later one."""
    marks: dict[float, tuple[float, int]] = {}  # the time and the step, by the number of updates

    def has_enough() -> bool:
        if role is not None and (updates := role.progress()["updates"]) >= UNTIMED_UPDATES:
            marks.setdefault(updates, (time.perf_counter(), context.counters.steps))
        return bool(marks) and marks[max(marks)][0] - marks[min(marks)][0] > SECONDS

    options, role = CASES[name] | BRIEFLY | dict(device=device, max_steps=1e9), None
    options |= {} if is_on_policy(options) else dict(warmup_steps=1000)
    with tempfile.TemporaryDirectory() as scratch, quietly():
        request = request_of(options | dict(run_dir=Path(scratch, "run")), stored_settings)
        with build_rank(request, make_plan(request, 1), RankGroup(), has_enough) as (context, role, _):
            loop.train(context, role, ProgressBar(context.config.run, context.counters, 0, False, context.task))
    seconds, steps = np.ptp(list(marks.values()), axis=0)
    return steps / seconds


def main(names: list[str]) -> bool:
    """Returns whether all cases have passed. The GPU is timed last, when nothing else uses it."""
    started, workers, failed = time.perf_counter(), np.clip(usable_cores() // 2, 1, MOST_WORKERS), []
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        checks = {name: pool.submit(check, name) for name in names}
        on_cpu = {name: pool.submit(rate, name, "cpu") for name in names if name in CASES}
    print(f"{'case':14} {'gap':>7} {'resumes':>8} {'CPU steps/s':>12} {'GPU steps/s':>12} {'ratio':>6}")
    for name in names:
        if error := checks[name].exception():
            print(f"{name:14} {type(error).__name__}: {error}")
            failed.append(name)
            continue
        gap, is_exact = checks[name].result()
        failed += [name] * (not (gap < MOST_GAP and is_exact))
        row = f"{name:14} {gap:7.4f} {'exactly' if is_exact else 'DIFFERS':>8}"
        if name in CASES:
            cpu, gpu = on_cpu[name].result(), rate(name, "cuda")
            row += f" {cpu:12,.0f} {gpu:12,.0f} {gpu / cpu:6.2f}"
        print(row, flush=True)
    print(f"Failed: {', '.join(failed)}" if failed else "All have passed", f"in {time.perf_counter() - started:.0f} s.")
    return not failed


if __name__ == "__main__":
    everything = [TWO_RANKS, *CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Default: all of {', '.join(everything)}.")
    chosen = parser.parse_args().cases or everything
    if unknown := set(chosen) - set(everything):
        parser.error(f"there is no case {min(unknown)}")
    if not torch.cuda.is_available():
        sys.exit("This needs a GPU and a CUDA build of torch; none was found.")
    sys.exit(not main(chosen))

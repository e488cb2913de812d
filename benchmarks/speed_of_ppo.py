"""The parts of speed.py that are about PPO."""

import contextlib
import functools
import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import eager_ppo
import numpy as np
from common import ENVIRONMENT, HERE, progress, train

import hfo_marl
from hfo_marl.config.requests import parse_request
from hfo_marl.runs.columns import PHASES
from hfo_marl.training.planning.resolve import config_for

ROUNDS, SECONDS = 5, 5
SEEDS = (1, 2, 3)
# Without plans, and against one model, as other checkouts and libraries can have it.
AIMED_3V3 = """--algorithm ppo --scenario 3v3 --kicks aimed --reward shaped --defense-team base --grow-goals 16
    --num-envs 1024 --steps-per-update 32768 --minibatches 24 --actor-lr 7e-4 --critic-lr 1e-3 --gae-lambda 0.9
    --eval-episodes 2000"""
NETWORKS_AT_3V3 = {"--hidden 128-128": 6e6, "--hidden 256-256": 4e6}
COMPILING = "--max-steps 2e5 --eval-episodes 4"
TURN_SECONDS = 0.2


def defaults(flags: str):
    return config_for(parse_request(flags.split()).given, 1)


def our_rate(ranks: int, flags: str, folder: Path) -> float:
    """Of the whole loop with its logs, from its first row to its last."""
    train(ranks, f"{flags} --max-seconds {SECONDS} --eval-every 0 --eval-episodes 1", folder)
    log = progress(folder)
    return np.ptp(log["total_steps"]) / np.ptp(log["seconds"] - log["checkpoint_seconds"])


def compare(title: str, contenders: dict) -> None:
    """They take turns. Each ratio is the median over the rounds, of the first to another."""
    rates = np.array([[measure(turn) for measure in contenders.values()] for turn in range(ROUNDS)])
    print(title)
    for name, own in zip(contenders, rates.T, strict=True):
        ratios = rates[:, 0] / own
        print(
            f"  {name}: {np.median(own):,.0f} steps/s; ratio {np.median(ratios):.2f} of {ratios.round(2)}",
            flush=True,
        )


def ours(scratch: Path, name: str, flags: str, ranks: int = 1):
    return lambda turn: our_rate(ranks, flags, scratch / f"{name}-{turn}")


def ppo_against_sb3(scratch: Path, _: Path | None) -> None:
    if not importlib.util.find_spec("stable_baselines3"):
        print("Stable-Baselines3 is left out, as it is not installed.")
        return
    import sb3_ppo

    alone = "--algorithm ppo --scenario 1v0"
    contenders = {
        "ppo": ours(scratch, "alone", alone),
        "Stable-Baselines3": lambda _: sb3_ppo.steps_per_second(defaults(alone), batched=False, rollouts=1),
        "Stable-Baselines3, batched": lambda _: sb3_ppo.steps_per_second(defaults(alone), batched=True, rollouts=4),
    }
    compare("PPO at 1v0, on one core", contenders)


def ppo_against_eager(scratch: Path, _: Path | None) -> None:
    team = "--algorithm ppo --scenario 2v2"
    contenders = {
        "ppo": ours(scratch, "team", team),
        "eager": lambda _: eager_ppo.steps_per_second(defaults(team), SECONDS),
    }
    compare("PPO at 2v2, on one core", contenders)
    spent = {phase: progress(scratch / "team-0")[f"{phase}_seconds"][-1] for phase in PHASES[:-2]}
    print("  the loop's time:", ", ".join(f"{phase} {own / sum(spent.values()):.0%}" for phase, own in spent.items()))


def in_turns(runs: dict[Path, Path], flags: str) -> list[float]:
    """Trains in each folder with its checkout, on one core. Returns each run's seconds, without its start-up.

    A shared machine's speed can halve within a minute. So the runs take short turns, and are stopped in between.
    """
    command = [sys.executable, "-m", "hfo_marl.train", *flags.split(), "--run-dir"]
    pin = functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    seconds, running = dict.fromkeys(runs, 0.0), {}
    with contextlib.ExitStack() as stack:
        for folder, checkout in runs.items():  # `python -m` imports from the folder that it runs in
            output = stack.enter_context(folder.with_suffix(".log").open("w"))
            running[folder] = process = subprocess.Popen(
                [*command, folder], cwd=checkout, env=ENVIRONMENT, preexec_fn=pin, stdout=output, stderr=output
            )
            stack.callback(process.kill)
            process.send_signal(signal.SIGSTOP)
        while running:
            for folder, process in list(running.items()):
                has_begun, started = (folder / "config.json").exists(), time.perf_counter()
                process.send_signal(signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                process.send_signal(signal.SIGSTOP)
                seconds[folder] += has_begun * (time.perf_counter() - started)
                if process.poll() is not None and running.pop(folder).returncode:
                    raise SystemExit(folder.with_suffix(".log").read_text())
    return list(seconds.values())


def ppo_at_3v3(scratch: Path, other: Path | None) -> None:
    """Whole runs with their evaluations. Each last policy then plays on this checkout's simulator."""
    checkouts = {"here": HERE.parent} | ({"there": other} if other else {})
    for size, (network, steps) in enumerate(NETWORKS_AT_3V3.items()):
        print(f"PPO at 3v3, {network}, {steps:,.0f} steps on one core")
        seconds = np.zeros((len(SEEDS), len(checkouts)))
        flags = f"{AIMED_3V3} {network}"
        in_turns({scratch / f"3v3-{size}-{name}": path for name, path in checkouts.items()}, f"{flags} {COMPILING}")
        for spent, seed in zip(seconds, SEEDS, strict=True):
            runs = {scratch / f"3v3-{size}-{seed}-{name}": path for name, path in checkouts.items()}
            spent[:] = in_turns(runs, f"{flags} --max-steps {steps} --seed {seed}")
            for name, folder, total in zip(checkouts, runs, spent, strict=True):
                own = hfo_marl.load_log(folder, table="evaluations")["eval_goal_rate"][-1]
                here = hfo_marl.evaluate(folder, policy="last", episodes=1000)["goal_rate"]
                print(f"  seed {seed}, {name}: {steps / total:,.0f} steps/s; goal rate {own:.2f}, here {here:.2f}")
        if other:
            ratios = seconds[:, 1] / seconds[:, 0]
            print(f"  {np.median(ratios):.2f} times as fast, the median of {ratios.round(2)}", flush=True)


def ppo_scaling(scratch: Path, _: Path | None) -> None:
    for scenario in ("1v0", "2v2", "3v3"):
        flags = f"--algorithm ppo --scenario {scenario}" if scenario != "3v3" else AIMED_3V3
        flags += " --one-process"
        two = ours(scratch, f"two{scenario}", f"{flags} --topology data-parallel", ranks=2)
        compare(f"Data-parallel PPO at {scenario}", {"two ranks": two, "one": ours(scratch, f"one{scenario}", flags)})


def ppo_learning(scratch: Path, _: Path | None) -> None:
    backends = {"builtin": 4000} | ({"hfo": 500} if "HFO_HOME" in os.environ else {})
    for seed in SEEDS:
        train(1, f"--algorithm ppo --scenario 2v2 --seed {seed}", folder := scratch / f"2v2-{seed}")
        results = {name: hfo_marl.evaluate(folder, backend=name, episodes=count) for name, count in backends.items()}
        rates = ", ".join(f"{result['goal_rate']:.3f} on {name}" for name, result in results.items())
        print(f"PPO at 2v2, seed {seed}: {progress(folder)['total_steps'][-1]:,.0f} steps; {rates}", flush=True)

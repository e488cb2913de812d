"""The parts of speed.py that are about PPO."""

import importlib.util
import os
from pathlib import Path

import eager_ppo
import numpy as np
from common import progress, train

import hfo_marl
from hfo_marl.config.requests import parse_request
from hfo_marl.runs.columns import PHASES
from hfo_marl.training.planning.resolve import config_for

ROUNDS, SECONDS = 5, 5
SEEDS = (1, 2, 3)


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


def ppo_scaling(scratch: Path, _: Path | None) -> None:
    for scenario in ("1v0", "2v2"):
        flags = f"--algorithm ppo --scenario {scenario} --one-process"
        two = ours(scratch, f"two{scenario}", f"{flags} --topology data-parallel", ranks=2)
        compare(f"Data-parallel PPO at {scenario}", {"two ranks": two, "one": ours(scratch, f"one{scenario}", flags)})


def ppo_learning(scratch: Path, _: Path | None) -> None:
    backends = {"builtin": 4000} | ({"hfo": 500} if "HFO_HOME" in os.environ else {})
    for seed in SEEDS:
        train(1, f"--algorithm ppo --scenario 2v2 --seed {seed}", folder := scratch / f"2v2-{seed}")
        results = {name: hfo_marl.evaluate(folder, backend=name, episodes=count) for name, count in backends.items()}
        rates = ", ".join(f"{result['goal_rate']:.3f} on {name}" for name, result in results.items())
        print(f"PPO at 2v2, seed {seed}: {progress(folder)['total_steps'][-1]:,.0f} steps; {rates}", flush=True)

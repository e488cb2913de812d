"""The part of speed.py that times learning."""

import itertools
from collections.abc import Callable
from pathlib import Path

import eager_ppo
import numpy as np
import sb3_ppo
from common import progress, train

from hfo_marl.config import Config
from hfo_marl.config.requests import parse_request
from hfo_marl.training.planning.resolve import config_for

ROUNDS, SECONDS = 3, 4
ALONE, TEAM = "--algorithm ppo --scenario 1v0", "--algorithm ppo --scenario 2v2 --one-process"


def defaults(flags: str) -> Config:
    return config_for(parse_request(flags.split()).given, 1)


def compared(what: str, beside: str, *contenders: Callable[[], float]) -> dict:
    """They take turns, and the ratio is the median of the rounds'."""
    rates = np.array([[measure() for measure in contenders] for _ in range(ROUNDS)])
    ratio = np.median(rates[:, 0] / rates[:, 1])
    return {"what": what, "beside": beside, "rates": np.median(rates, axis=0).tolist(), "ratio": ratio}


def comparisons(scratch: Path) -> list[dict]:
    folders = (scratch / f"timed{number}" for number in itertools.count())

    def our_rate(flags: str, ranks: int = 1) -> float:
        """Of the whole loop with its logs, from its first row to its last."""
        train(ranks, f"{flags} --max-seconds {SECONDS} --eval-every 0 --eval-episodes 1", folder := next(folders))
        log = progress(folder)
        return np.ptp(log["total_steps"]) / np.ptp(log["seconds"] - log["checkpoint_seconds"])

    for flags in (ALONE, TEAM):  # compiles the kernels
        our_rate(flags)
    return [
        compared(
            "The default run's steps",
            "`--no-compiled`, which is plain PyTorch",
            lambda: our_rate("", ranks=2),
            lambda: our_rate("--no-compiled", ranks=2),
        ),
        compared(
            "PPO's steps at 1v0",
            "Stable-Baselines3, on our vector environment",
            lambda: our_rate(ALONE),
            lambda: sb3_ppo.steps_per_second(defaults(ALONE), rollouts=4),
        ),
        compared(
            "PPO's steps at 2v2, with `--advantage-share 1`",
            "eager PyTorch",
            lambda: our_rate(f"{TEAM} --advantage-share 1"),
            lambda: eager_ppo.steps_per_second(defaults(TEAM), SECONDS),
        ),
        compared(
            "PPO's steps at 2v2, on two data-parallel ranks",
            "one rank",
            lambda: our_rate(f"{TEAM} --topology data-parallel", ranks=2),
            lambda: our_rate(TEAM),
        ),
    ]

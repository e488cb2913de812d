"""Ape-X at 1v0 on three ranks, with a slow learner (ten minutes) or a slow acting team (one minute)."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import progress, train

FLAGS = "--scenario 1v0 --topology apex --replay-size 5e4 --log-every 5000"


def slow_learner(scratch: Path) -> None:
    train(3, f"{FLAGS} --algorithm slowed:SlowTd3 --max-seconds 600", scratch / "run")
    for rank in range(3):
        log = progress(scratch / "run", rank)
        first, second = (
            log["memory_mb"][(log["seconds"] > start) & (log["seconds"] <= stop)]
            for start, stop in ((60, 120), (120, 600))
        )
        speed = log["total_steps"][-1] / log["seconds"][-1]
        print(
            f"rank {rank}: {speed:,.0f} steps/s; {first.max():.0f} MB in minute 2, then at most {second.max():.0f} MB"
        )


def settled_rate(log: dict[str, np.ndarray], column: str) -> float:
    seconds = log["seconds"] - log["evaluate_seconds"]
    first = np.searchsorted(seconds, seconds[-1] / 3)
    return (log[column][-2] - log[column][first]) / (seconds[-2] - seconds[first])


def slow_team(scratch: Path) -> None:
    flags = f"{FLAGS} --log-every 1000 --eval-every 0 --max-seconds 25"
    train(3, flags, scratch / "even")
    step_seconds = 256 / settled_rate(progress(scratch / "even", 2), "total_steps")
    train(
        3,
        f"{flags} --reward slowed:SlowOnOneRank",
        scratch / "slow",
        SLOWED_RANK="2",
        SLOWED_STEP_SECONDS=str(step_seconds),
    )
    for what, rank, column in (
        ("the slowed team's steps/s", 2, "total_steps"),
        ("the learner's updates/s", 0, "updates"),
    ):
        even, slow = (settled_rate(progress(scratch / name, rank), column) for name in ("even", "slow"))
        print(f"{what}: {even:,.0f}, then {slow:,.0f} ({slow / even:.0%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slowed", choices=("learner", "team"))
    with tempfile.TemporaryDirectory() as temporary:
        (slow_learner if parser.parse_args().slowed == "learner" else slow_team)(Path(temporary))

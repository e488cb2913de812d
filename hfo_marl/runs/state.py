"""How far a run has come, read from its folder while it may still be going."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.reading import map_log

_USED_BY_LIMIT = {"max_steps": "total_steps", "max_episodes": "total_episodes", "max_seconds": "seconds"}
_MOST_CYCLES_LATE = 32  # with several teams, before all of them have heard of a limit
ATTEMPT_MARK = "=== The sweep starts this run. ===\n"
MEASURES = {"eval_goal_rate": "goal rate", "eval_return": "return"}


def last_row(folder: RunFolder, table: str) -> dict[str, float]:
    """A log's last row by column name, or nothing if it has none yet."""
    if not folder.log(0, table).exists():
        return {}
    return {name: float(column[-1]) for name, column in map_log(folder.path, table=table).items() if len(column)}


def share_done(settings: Mapping[str, object], progress: Mapping[str, float]) -> float:
    """The share done of the limit that is nearest. `progress` is a row of progress.npy."""
    limits = {column: settings.get(name) for name, column in _USED_BY_LIMIT.items()}
    shares = [progress.get(column, 0) / limit for column, limit in limits.items() if isinstance(limit, int | float)]
    return min(1.0, max(shares, default=0.0))


def used_so_far(folder: RunFolder) -> dict[str, float]:
    """The run's steps, episodes and seconds, each under the name of its limit."""
    progress = last_row(folder, "progress")
    used = {limit: progress.get(column, 0.0) for limit, column in _USED_BY_LIMIT.items()}
    return used | {"max_steps": max([used["max_steps"], *folder.checkpoint_steps()])}


def most_overshoot(settings: Mapping[str, Any], ranks: int) -> int:
    """A run stops fewer than so many steps or episodes past its limit. One that is further has had a higher limit."""
    if settings["topology"] == "team":
        return settings["num_envs"]
    in_transit = settings["send_steps"] if settings["topology"] == "apex" else 0
    return _MOST_CYCLES_LATE * ranks * (settings["num_envs"] + in_transit)


def output_of(folder: RunFolder) -> Path:
    """Where a sweep keeps what the run printed."""
    return Path(f"{folder.path if folder.path.name else folder.path.absolute()}.log")


def last_error(folder: RunFolder) -> str | None:
    """The first error that a sweep's run printed in its latest attempt."""
    if not output_of(folder).is_file():
        return None
    lines = output_of(folder).read_text(errors="replace").rpartition(ATTEMPT_MARK)[2].splitlines()
    return next((line for line in lines if line.startswith("Error")), None)

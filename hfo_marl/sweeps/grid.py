"""From lists of values to the runs of a sweep."""

import contextlib
import dataclasses
import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hfo_marl.config import FIELDS, Config
from hfo_marl.errors import InputError
from hfo_marl.launcher import ranks_for
from hfo_marl.options import as_text, flag, rule_of
from hfo_marl.runs.folder import FORMAT, RunFolder, read_json
from hfo_marl.settings import checked, from_settings, resumed_config
from hfo_marl.training.compatibility import checked_algorithm
from hfo_marl.training.planning import config_for

_MOST_RUNS = 100_000


@dataclasses.dataclass(frozen=True)
class Job:
    folder: RunFolder
    given: dict[str, Any]
    config: Config
    ranks: int

    @property
    def cores(self) -> int:
        return self.ranks * self.config.run.threads

    def is_finished(self) -> bool:
        """Whether it has reached the limits that are now asked for."""
        if not self.folder.result.exists():
            return False
        stored = self.folder.read_config()["settings"]
        limit = read_json(self.folder.result, FORMAT)["stopped_by"]
        return resumed_config(stored, self.given).settings()[limit] == stored[limit]

    def flags(self) -> list[str]:
        flags = [f"--run-dir={self.folder.path}", *(["--resume"] if self.folder.config.exists() else [])]
        for name, value in self.given.items():
            is_switch = isinstance(value, bool)
            flags.append(flag(name if value else f"no_{name}") if is_switch else f"{flag(name)}={as_text(value)}")
        return flags


def _values(name: str, given: Any) -> list[Any]:
    one_network = name == "hidden" and isinstance(given, list) and all(isinstance(size, int) for size in given)
    values = given if isinstance(given, list) and not one_network else [given]
    if not values:
        raise InputError(f"{name} has an empty list. Give it a value, or leave it out.")
    if name == "seed":  # 0..4 is a range
        ranges = [re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", str(value)) for value in values]
        spans = (
            range(int(span[1]), int(span[2]) + 1)[:_MOST_RUNS] if span else [value]
            for span, value in zip(ranges, values, strict=True)
        )
        values = list(itertools.chain.from_iterable(spans))
    return list(dict.fromkeys(values if name == "preset" else (checked({name: value})[name] for value in values)))


def _folder_name(point: Mapping[str, Any]) -> str:
    return "_".join(f"{name}={re.sub(r'[^A-Za-z0-9.+-]', '-', as_text(value))}" for name, value in point.items())


def plan_jobs(grid: Mapping[str, Any], home: Path) -> list[Job]:
    """Checks every run before any starts. A point that `home` already has a run for gets that run's folder."""
    axes = {name: _values(name, grid[name]) for name in ("preset", *FIELDS) if name in grid}
    axes = {"seed": axes.pop("seed", [0]), **axes}  # first, so that an unfinished sweep has every setting once
    if not 0 < math.prod(map(len, axes.values())) <= _MOST_RUNS:
        raise InputError(f"A grid must have from 1 to {_MOST_RUNS:,} runs. Check the lists of values.")
    varied = [name for name in (*list(axes)[1:], "seed") if len(axes[name]) > 1 or name == "seed"]
    # Limits and the like may change between calls, unless the grid is over them.
    telling = [name for name, field in FIELDS.items() if name in varied or not rule_of(field).resumable]

    def identity(settings: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(as_text(settings[name]) for name in telling)

    taken = {config.parent for config in home.glob("*/config.json")}
    existing: dict[tuple[str, ...], Path] = {}
    for path in sorted(taken):
        with contextlib.suppress(InputError):  # a folder whose settings are unreadable is left alone
            existing[identity(from_settings(RunFolder(path).read_config()["settings"]).settings())] = path
    jobs = []
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        given = checked(point)
        ranks = ranks_for(given)
        config = config_for(given, ranks)
        if config.exploration.intrinsic_name is None and {"exploration", "ro"} <= set(varied):  # one run will do
            if point.pop("ro") != axes["ro"][0]:
                continue
            given = checked(point)
            config = config_for(given, ranks)
        checked_algorithm(config)
        stem = _folder_name({name: point[name] for name in varied if name in point})
        names = (home / (stem if count == 1 else f"{stem}_{count}") for count in itertools.count(1))
        earlier = existing.pop(identity(config.settings()), None)
        path = earlier or next(path for path in names if path not in taken)
        taken.add(path)
        jobs.append(Job(RunFolder(path), given, config, ranks))
    return jobs

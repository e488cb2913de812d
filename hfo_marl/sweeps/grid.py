"""From lists of values to the runs of a sweep."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.backends.tasks import task_for
from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import Fields, declared_options
from hfo_marl.config.declaring import as_text, flag, rule_of
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.presets import before_large_teams
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import checked, flattened, resumed_config, stored_config
from hfo_marl.errors import InputError
from hfo_marl.launcher import ranks_for
from hfo_marl.processes import memory
from hfo_marl.runs.files import DamagedFileError
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.guests import load_guests
from hfo_marl.training.checks import check_parts
from hfo_marl.training.memory import planned_bytes, team_process_bytes
from hfo_marl.training.modules import algorithm_of
from hfo_marl.training.planning import check_rank_count, config_for
from hfo_marl.training.trial import run_trial, unproven_choices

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
        try:
            limit = self.folder.read_result()["stopped_by"]
        except DamagedFileError:  # resuming writes it again
            return False
        return limit in stored and resumed_config(stored, self.given).settings()[limit] == stored[limit]

    def flags(self) -> list[str]:
        flags = [f"--run-dir={self.folder.path}", *(["--resume"] if self.folder.config.exists() else [])]
        for name, value in self.given.items():
            is_switch = isinstance(value, bool)
            flags.append(flag(name if value else f"no_{name}") if is_switch else f"{flag(name)}={as_text(value)}")
        return flags


def try_classes(jobs: Sequence[Job]) -> None:
    """Gives each combination of users' classes its trial, so that a fault stops the sweep at once."""
    names = (*CLASS_OPTIONS, "network_args", "optimizer_args")
    combinations = {tuple(job.config.settings()[name] for name in names): job.config for job in jobs}
    for config in (config for config in combinations.values() if unproven_choices(config)):
        run_trial(config, task_for(config), range(1), shares_weights=True, speaks=False)


def _seeds(values: Sequence[Any]) -> list[int]:
    """0..4 is a range."""
    spans = []
    for value in values:
        first, dots, last = str(value).partition("..")
        low, high = (checked({"seed": end})["seed"] for end in (first, last if dots else first))
        if high < low:
            raise InputError(f"The seeds {value} are an empty range. Write {last}..{first}.")
        spans.append((low, high + 1))
    _check_size(sum(stop - start for start, stop in spans))
    return list(dict.fromkeys(seed for span in spans for seed in range(*span)))


def _check_size(runs: int) -> None:
    if runs > _MOST_RUNS:
        raise InputError(f"A grid may have up to {_MOST_RUNS:,} runs, not {runs:,}. Check the lists of values.")


def _values(name: str, given: Any, own: Fields) -> list[Any]:
    one_network = name == "hidden" and isinstance(given, list) and all(isinstance(size, int) for size in given)
    values = given if isinstance(given, list) and not one_network else [given]
    if not values:
        raise InputError(f"{name} has an empty list. Give it a value, or leave it out.")
    if name == "seed":
        return _seeds(values)
    return list(dict.fromkeys(values if name == "preset" else (checked({name: value}, own)[name] for value in values)))


def _folder_name(point: Mapping[str, Any]) -> str:
    return "_".join(f"{name}={re.sub(r'[^A-Za-z0-9.+-]', '-', as_text(value))}" for name, value in point.items())


@dataclasses.dataclass(frozen=True)
class _Setting:
    """A point of the grid, without its seed."""

    point: dict[str, Any]
    request: Request
    config: Config
    ranks: int
    warnings: list[str]
    earlier_configs: list[Config]  # what versions from before rollouts made of the same point
    smaller_config: Config  # what it made of it when large teams had no defaults of their own


def _checked_setting(point: dict[str, Any]) -> _Setting:
    """Makes the checks that training will make."""
    request = Request.of(point, declared_options(point))
    ranks = ranks_for(request.given)
    config = config_for(request.given, ranks)
    check_rank_count(config, ranks)
    task = task_for(config, load_guests(config))
    team_size = 1 if config.run.one_process else task.spec.seats
    plans, warnings = check_parts(config, task, request, range(task.spec.seats // team_size))
    learning = [config.run.topology != "apex" or rank < team_size for rank in range(ranks)]
    own = [planned_bytes(config, task.spec, plans, learns) for learns in learning]
    memory.check_room(memory.total([*own, *[team_process_bytes(config, task)] * (ranks // team_size)]))
    earlier = [config_for(request.given, ranks, before_rollouts=True)]
    if algorithm_of(config).on_policy:  # format 1 had another default
        earlier.append(config_for({"share_experience": True} | request.given, ranks, before_rollouts=True))
    smaller = config_for(before_large_teams(request.given, config_for({}, 2).settings()) | request.given, ranks)
    return _Setting(point, request, config, ranks, warnings, earlier, smaller)


def _points(axes: Mapping[str, list[Any]], own: Fields) -> Iterator[dict[str, Any]]:
    """A hyper-parameter is an axis only for the classes that declare it."""
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        foreign = point.keys() & own.keys() - declared_options(point).keys()
        if all(point.pop(name) == axes[name][0] for name in foreign):
            yield point


def _settings(axes: Mapping[str, list[Any]], own: Fields) -> Iterator[_Setting]:
    by_mode_and_ro = all(len(axes.get(name, ())) > 1 for name in ("exploration", "ro"))
    for point in _points(axes, own):
        setting = _checked_setting(point)
        if not by_mode_and_ro or setting.config.exploration.intrinsic_name:
            yield setting
        elif point.pop("ro") == axes["ro"][0]:  # it has no effect, so one run will do
            yield _checked_setting(point)


def plan_jobs(grid: Mapping[str, Any], own: Fields, home: Path) -> tuple[list[Job], list[str]]:
    """Checks every run before any starts, and returns them with their warnings.

    `own` are the options that its classes declare. A point that `home` already has a run for gets that run's folder.
    """
    if blocking := next((path for path in (home, *home.parents) if path.is_file()), None):
        raise InputError(f"--out must name a folder, and {blocking} is a file.")
    axes = {name: _values(name, grid[name], own) for name in ("preset", *FIELDS, *own) if name in grid}
    seeds = axes.pop("seed", [0])
    _check_size(len(seeds) * math.prod(map(len, axes.values())))
    varied = [name for name in axes if len(axes[name]) > 1]
    # Limits and the like may change between calls, unless the grid is over them.
    telling = [
        name for name, field in FIELDS.items() if name != "seed" and (name in varied or not rule_of(field).resumable)
    ]

    def identity(config: Config) -> tuple[str, ...]:
        settings = flattened(config.settings())
        return tuple(as_text(settings.get(name)) for name in (*telling, *own))

    taken = {config.parent for config in home.glob("*/config.json")}
    existing: dict[tuple[int, bool, tuple[str, ...]], Path] = {}
    warnings = []
    for path in sorted(taken):
        try:
            stored = stored_config(RunFolder(path).read_config()["settings"])
            existing[stored.run.seed, RunFolder(path).began_before_rollouts(), identity(stored)] = path
        except InputError as error:
            warnings.append(f"Warning: {path} is left alone, and its run may be trained again. {error}")

    def identities_of(setting: _Setting) -> list[tuple[bool, tuple[str, ...]]]:
        """Each with whether the run is from before rollouts."""
        later = [(False, identity(one)) for one in (setting.config, setting.smaller_config)]
        return [*later, *((True, identity(one)) for one in setting.earlier_configs)]

    settings = [(setting, identities_of(setting)) for setting in _settings(axes, own)]
    jobs = []
    # Seed by seed, so that an unfinished sweep has every setting once.
    for seed, (setting, identities) in itertools.product(seeds, settings):
        stem = _folder_name({**{name: setting.point[name] for name in varied if name in setting.point}, "seed": seed})
        names = (home / (stem if count == 1 else f"{stem}_{count}") for count in itertools.count(1))
        earlier = next((existing.pop((seed, *one)) for one in identities if (seed, *one) in existing), None)
        path = earlier or next(path for path in names if path not in taken)
        taken.add(path)
        config = dataclasses.replace(setting.config, run=dataclasses.replace(setting.config.run, seed=seed))
        jobs.append(Job(RunFolder(path), {**setting.request.given, "seed": seed}, config, setting.ranks))
    return jobs, [*warnings, *dict.fromkeys(warning for setting, _ in settings for warning in setting.warnings)]

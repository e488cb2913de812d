"""Gives each run of a sweep a folder: the one that already has it, or a new one."""

import collections
import dataclasses
import itertools
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.config.classes import Fields
from hfo_marl.config.declaring import as_text
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.settings import LIMITS
from hfo_marl.errors import InputError
from hfo_marl.runs.folder import Arm, RunFolder
from hfo_marl.sweeps.grid import GridPoint, grid_points
from hfo_marl.sweeps.jobs import Job, StoredRun, is_vacant, numbered, steps_saved
from hfo_marl.system.console import collected_messages, log
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.trial import run_trial, unproven_choices

_LONGEST_PREFIX, _LONGEST_VALUE = 60, 40  # characters
_LONGEST_NAME = 200  # bytes, which leaves room for what is appended under the usual limit of 255


@collected_messages()
def plan_jobs(
    grids: Mapping[Arm | None, Mapping[str, Any]], declared: Fields, home: Path, runs_here: bool = True
) -> list[Job]:
    """Checks every run before any starts.

    `declared` are the options of users' classes. A point that `home` already has a run for gets that run's folder.
    """
    if blocking := next((path for path in (home, *home.parents) if path.is_file()), None):
        raise InputError(f"--out must name a folder, and {blocking} is a file.")
    points, earlier = grid_points(grids, declared, runs_here), _EarlierRuns(home, [arm.name for arm in grids if arm])
    jobs: dict[Path, Job] = {}
    for job in _new_jobs(points, home):
        if run := earlier.claim(job):
            path = run.folder.path
        else:
            path = next(path for path in numbered(job.folder.path) if path not in jobs and is_vacant(path))
        jobs[path] = dataclasses.replace(job, folder=RunFolder(path), is_begun=run is not None)
    earlier.note_unused(jobs.values())
    return list(jobs.values())


def try_classes(jobs: Sequence[Job]) -> None:
    """Gives each combination of users' classes its trial, so that a fault stops the sweep at once."""
    names = (*CLASS_OPTIONS, "network_args", "optimizer_args")
    combinations = {tuple(job.config.settings()[name] for name in names): job.config for job in jobs}
    for config in (config for config in combinations.values() if unproven_choices(config)):
        run_trial(config, task_for(config), range(1), shares_weights=True, speaks=False)


def _new_jobs(points: Sequence[GridPoint], home: Path) -> Iterator[Job]:
    """Every point's first seed, then its second, so that an unfinished sweep has every point once."""
    for turn, point in itertools.product(range(max(len(point.axes.seeds) for point in points)), points):
        if turn < len(point.axes.seeds) and point.only_seed in (None, point.axes.seeds[turn]):
            seed, arm = point.axes.seeds[turn], point.axes.arm
            varied = {name: point.options[name] for name in point.axes.varied if name in point.options}
            name = _folder_name(arm.name if arm else None, varied, seed)
            config = dataclasses.replace(point.config, run=dataclasses.replace(point.config.run, seed=seed))
            yield Job(point, config, name, RunFolder(home / name))


def _folder_name(arm: str | None, point: Mapping[str, Any], seed: int) -> str:
    # The beginning of an arm's name, without what would hide a folder or make it look like a flag.
    prefix = [re.sub(r"([^\w.+]|_)+", "-", arm)[:_LONGEST_PREFIX].strip(".-") or "arm"] if arm else []
    values = {name: re.sub(r"[^\w.+-]|_", "-", as_text(value)) for name, value in point.items()}
    whole = "_".join([*prefix, *(f"{name}={value}" for name, value in values.items())])
    # Paths differ at their ends.
    short = "_".join([*prefix, *(f"{name}={value[-_LONGEST_VALUE:]}" for name, value in values.items())])
    short = short.encode()[:_LONGEST_NAME].decode(errors="ignore")
    checksum = [f"{zlib.crc32(whole.encode()):08x}"] * (short != whole)
    return "_".join(filter(None, [short, *checksum, f"seed={seed}"]))


class _EarlierRuns:
    """The runs in a sweep's folder `home`. `arms` are the names that the sweep has now."""

    def __init__(self, home: Path, arms: Collection[str]) -> None:
        self._arms = arms
        self._by_name: dict[str, StoredRun] = {}
        self._unclaimed: dict[Any, list[StoredRun]] = collections.defaultdict(list)
        for folder in (RunFolder(config.parent) for config in sorted(home.glob("*/config.json"))):
            try:
                self._by_name[folder.path.name] = run = StoredRun(folder)
                self._unclaimed[run.config.run.seed, frozenset(run.identity.items())].append(run)
            except InputError as error:
                log.warning(f"{folder.path} is left alone, and its run may be trained again. {error}")

    def claim(self, job: Job) -> StoredRun | None:
        """Returns a run that can stand for a job, each only once."""
        runs = self._unclaimed[job.config.run.seed, frozenset(job.identity.items())]
        fitting = [run for run in runs if not run.why_not_reusable(job)]
        same_arm = [run for run in fitting if run.arm == (job.arm.name if job.arm else None)]
        # The arm may have been renamed. Then nothing else may differ, as the run may be one to keep as it is.
        named = [*job.point.request.given, *LIMITS]
        renamed = [run for run in fitting if run.arm not in self._arms and not run.differences(job.config, named)]
        if not (found := same_arm or renamed):
            return None
        runs.remove(best := max(found, key=lambda run: (run.is_finished(job.config), steps_saved(run.folder))))
        return best

    def note_unused(self, jobs: Collection[Job]) -> None:
        """Says why the runs that lie under the names of new ones are not reused."""
        reused = {job.folder.path.name for job in jobs if job.is_begun}
        by_reason = collections.defaultdict(list)
        for job in (job for job in jobs if not job.is_begun and job.name not in reused):
            if (run := self._by_name.get(job.name)) and (reason := run.why_not_reusable(job)):
                by_reason[reason].append((run.folder.path, job.folder.path))
        for reason, ((old, new), *others) in by_reason.items():
            more = f" The same holds for {len(others)} more." * bool(others)
            log.info(f"{old} {reason}. It stays as it is, and {new.name} is trained anew.{more}")

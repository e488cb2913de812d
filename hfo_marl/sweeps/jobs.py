"""Gives each run of a sweep a folder: the one that already has it, or a new one."""

import contextlib
import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.config import Config
from hfo_marl.config.classes import Fields
from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.settings import LIMITS, flattened
from hfo_marl.errors import InputError
from hfo_marl.runs.fingerprints import as_settings, fingerprints_for
from hfo_marl.runs.folder import Arm, RunFolder
from hfo_marl.sweeps.earlier import EarlierRuns, StoredRun, WantedRun, identity_of
from hfo_marl.sweeps.folders import folder_name, is_vacant, numbered
from hfo_marl.sweeps.grid import GridPoint, axes_of, check_size, points_of
from hfo_marl.system.console import collected_messages, log
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.trial import run_trial, unproven_choices


@dataclasses.dataclass(frozen=True)
class Job:
    """One run of a sweep, with the folder that it goes to."""

    folder: RunFolder
    name: str  # of a new folder for it, before any number is appended
    point: GridPoint
    wanted: WantedRun
    arm: Arm | None
    is_begun: bool  # whether its folder had its run when the sweep last looked

    @property
    def config(self) -> Config:
        return self.wanted.config

    @property
    def ranks(self) -> int:
        return self.point.ranks

    @property
    def cores(self) -> int:
        return self.ranks * self.config.run.threads

    def is_finished(self) -> bool:
        return self.folder.result.exists() and self.has_its_run() and StoredRun(self.folder).is_finished(self.config)

    def has_its_run(self) -> bool:
        """Whether the run in its folder is the one that it asks for, or can become that."""
        with contextlib.suppress(InputError, OSError):
            run = StoredRun(self.folder)
            is_of_its_arm = self.arm is None or run.arm == self.arm.name or self.is_begun
            return is_of_its_arm and not run.why_not_reusable(self.wanted)
        return False

    def edited_options(self) -> list[str]:
        """The options whose code or policy has changed since the sweep began."""
        now = fingerprints_for(self.config.settings())
        return [option for option, before in self.point.fingerprints.items() if now.get(option) != before]

    def flags(self) -> list[str]:
        given = self.point.request.given | {"seed": self.config.run.seed}
        if self.is_begun:  # it would keep any limit that is not named
            given |= {name: getattr(self.config.run, name) for name in LIMITS}
        flags = [f"--run-dir={self.folder.path}", *["--resume"] * self.is_begun]
        for name, value in given.items():
            is_switch = isinstance(value, bool)
            flags.append(flag(name if value else f"no_{name}") if is_switch else f"{flag(name)}={as_text(value)}")
        return flags


def try_classes(jobs: Sequence[Job]) -> None:
    """Gives each combination of users' classes its trial, so that a fault stops the sweep at once."""
    names = (*CLASS_OPTIONS, "network_args", "optimizer_args")
    combinations = {tuple(job.config.settings()[name] for name in names): job.config for job in jobs}
    for config in (config for config in combinations.values() if unproven_choices(config)):
        run_trial(config, task_for(config), range(1), shares_weights=True, speaks=False)


@contextlib.contextmanager
def _name_arm_in_errors(arm: Arm | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the arm '{arm.name}': {error}") if arm else error from None


def _check_arms_differ(points: Mapping[Arm | None, list[GridPoint]]) -> None:
    first_with: dict[tuple[str, ...], Arm] = {}
    for arm, of_arm in points.items():
        if arm is None:
            continue
        for point in of_arm:
            values = tuple(map(as_text, flattened(point.config.settings()).values()))
            if (first := first_with.setdefault(values, arm)) != arm:
                raise InputError(
                    f"The arms '{first.name}' and '{arm.name}' would train the same runs. Make them differ, or remove "
                    "one. A flag overrides every arm's value."
                )


def _share_budgets(points: dict[Arm | None, list[GridPoint]]) -> None:
    """Gives all points that leave their limit to the defaults the largest default of their task."""
    defaults: dict[str, set[int]] = {}
    for point in itertools.chain(*points.values()):
        if point.default_steps:
            defaults.setdefault(point.task, set()).add(point.default_steps)
    for point in itertools.chain(*points.values()):
        if point.has_default_limit and not point.default_steps and point.task in defaults:
            raise InputError(
                f"Some runs of {point.task} would be limited by steps, and others by episodes. "
                "Give max_steps or max_episodes, so that they can be compared."
            )
    for arm, of_arm in points.items():
        for place, point in enumerate(of_arm):
            if point.default_steps and point.default_steps < (steps := max(defaults[point.task])):
                with _name_arm_in_errors(arm):
                    of_arm[place] = point.with_steps(steps)
    for task, budgets in defaults.items():
        if len(budgets) > 1:
            log.info(
                f"runs of {task} without a limit get {max(budgets):,} steps, the largest of their defaults, so "
                "that they can be compared. max_steps sets another budget."
            )


@collected_messages()
def plan_jobs(grids: Mapping[Arm | None, Mapping[str, Any]], declared: Fields, home: Path) -> list[Job]:
    """Checks every run before any starts.

    `declared` are the options of users' classes. A point that `home` already has a run for gets that run's folder.
    """
    if blocking := next((path for path in (home, *home.parents) if path.is_file()), None):
        raise InputError(f"--out must name a folder, and {blocking} is a file.")
    axes, points = {}, {}
    for arm, grid in grids.items():
        with _name_arm_in_errors(arm):
            axes[arm] = axes_of(grid, declared)
    check_size(sum(math.prod(map(len, of_arm.values())) for of_arm in axes.values()))
    seeds = {arm: of_arm.pop("seed", [0]) for arm, of_arm in axes.items()}
    varied = {arm: [name for name, values in of_arm.items() if len(values) > 1] for arm, of_arm in axes.items()}
    for arm in grids:
        with _name_arm_in_errors(arm):
            points[arm] = list(points_of(axes[arm], declared, is_an_arm=arm is not None))
    _share_budgets(points)
    _check_arms_differ(points)

    earlier, jobs = EarlierRuns(home, [arm.name for arm in grids if arm]), []
    taken: set[Path] = set()
    all_points = [(arm, point) for arm in grids for point in points[arm]]
    # Every point's first seed, then its second, so that an unfinished sweep has every point once.
    for turn, (arm, point) in itertools.product(range(max(map(len, seeds.values()))), all_points):
        if turn >= len(seeds[arm]):
            continue
        seed = seeds[arm][turn]
        varied_values = {name: point.options[name] for name in varied[arm] if name in point.options}
        name = folder_name(arm.name if arm else None, varied_values, seed)
        config = dataclasses.replace(point.config, run=dataclasses.replace(point.config.run, seed=seed))
        identity = identity_of(config, point.ranks, as_settings([point.fingerprints], config.settings()))
        wanted = WantedRun(config, identity, arm.name if arm else None, varied[arm])
        if run := earlier.claim(wanted, point.request.given):
            path = run.folder.path
        else:
            path = next(path for path in numbered(home / name) if path not in taken and is_vacant(path))
        taken.add(path)
        jobs.append(Job(RunFolder(path), name, point, wanted, arm, is_begun=run is not None))
    _note_unused_runs(earlier, jobs, home)
    return jobs


def _note_unused_runs(earlier: EarlierRuns, jobs: Sequence[Job], home: Path) -> None:
    """Says why the runs that lie under the names of new ones are not reused."""
    reused = {job.folder.path for job in jobs if job.is_begun}
    first: dict[str, Job] = {}  # by reason
    counts: Counter[str] = Counter()
    for job in (job for job in jobs if not job.is_begun and home / job.name not in reused):
        if (run := earlier.by_path.get(home / job.name)) and (reason := run.why_not_reusable(job.wanted)):
            first.setdefault(reason, job)
            counts[reason] += 1
    for reason, job in first.items():
        log.info(
            f"{home / job.name} {reason}. It stays as it is, and {job.folder.path.name} is trained anew."
            + f" The same holds for {counts[reason] - 1} more." * (counts[reason] > 1)
        )

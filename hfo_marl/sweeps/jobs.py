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
from hfo_marl.sweeps.earlier import EarlierRuns, StoredRun, Wanted, identity_of
from hfo_marl.sweeps.folders import folder_name, is_vacant, numbered
from hfo_marl.sweeps.grid import Setting, axes_of, check_size, settings_of
from hfo_marl.system.console import collected_messages, log
from hfo_marl.tasks.choosing import task_for
from hfo_marl.training.checks.trial import run_trial, unproven_choices


@dataclasses.dataclass(frozen=True)
class Job:
    folder: RunFolder
    name: str  # of a new folder for it, before any number is appended
    setting: Setting
    wanted: Wanted
    arm: Arm | None
    is_begun: bool  # whether its folder had its run when the sweep last looked

    @property
    def config(self) -> Config:
        return self.wanted.config

    @property
    def ranks(self) -> int:
        return self.setting.ranks

    @property
    def cores(self) -> int:
        return self.ranks * self.config.run.threads

    def is_finished(self) -> bool:
        return self.folder.result.exists() and self.has_its_run() and StoredRun(self.folder).is_finished(self.config)

    def has_its_run(self) -> bool:
        """Whether the run in its folder is the one that it asks for, or can become that."""
        with contextlib.suppress(InputError, OSError):
            run = StoredRun(self.folder)
            return (self.arm is None or run.arm == self.arm.name or self.is_begun) and not run.obstacle(self.wanted)
        return False

    def edited_options(self) -> list[str]:
        """Those whose code or policy has changed since the sweep began."""
        now = fingerprints_for(self.config.settings())
        return [option for option, before in self.setting.fingerprints.items() if now.get(option) != before]

    def flags(self) -> list[str]:
        given = self.setting.request.given | {"seed": self.config.run.seed}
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
def _naming(arm: Arm | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the arm '{arm.name}': {error}") if arm else error from None


def _check_arms_differ(settings: Mapping[Arm | None, list[Setting]]) -> None:
    first_with: dict[tuple[str, ...], Arm] = {}
    for arm, of_arm in settings.items():
        if arm is None:
            continue
        for setting in of_arm:
            values = tuple(map(as_text, flattened(setting.config.settings()).values()))
            if (first := first_with.setdefault(values, arm)) != arm:
                raise InputError(
                    f"The arms '{first.name}' and '{arm.name}' would train the same runs. Make them differ, or remove "
                    "one. A flag overrides every arm's value."
                )


def _share_budgets(settings: dict[Arm | None, list[Setting]]) -> None:
    """Gives all that leave their limit to the defaults the largest default of their task."""
    defaults: dict[str, set[int]] = {}
    for setting in itertools.chain(*settings.values()):
        if setting.default_steps:
            defaults.setdefault(setting.task, set()).add(setting.default_steps)
    for setting in itertools.chain(*settings.values()):
        if setting.has_default_limit and not setting.default_steps and setting.task in defaults:
            raise InputError(
                f"Some runs of {setting.task} would be limited by steps, and others by episodes. "
                "Give max_steps or max_episodes, so that they can be compared."
            )
    for arm, of_arm in settings.items():
        for place, setting in enumerate(of_arm):
            if setting.default_steps and setting.default_steps < (steps := max(defaults[setting.task])):
                with _naming(arm):
                    of_arm[place] = setting.with_steps(steps)
    for task, budgets in defaults.items():
        if len(budgets) > 1:
            log.info(
                f"runs of {task} without a limit get {max(budgets):,} steps, the largest of their defaults, so "
                "that they can be compared. max_steps sets another budget."
            )


@collected_messages()
def plan_jobs(grids: Mapping[Arm | None, Mapping[str, Any]], own: Fields, home: Path) -> list[Job]:
    """Checks every run before any starts.

    `own` are the options that its classes declare. A point that `home` already has a run for gets that run's folder.
    """
    if blocking := next((path for path in (home, *home.parents) if path.is_file()), None):
        raise InputError(f"--out must name a folder, and {blocking} is a file.")
    axes, settings = {}, {}
    for arm, grid in grids.items():
        with _naming(arm):
            axes[arm] = axes_of(grid, own)
    check_size(sum(math.prod(map(len, of_arm.values())) for of_arm in axes.values()))
    seeds = {arm: of_arm.pop("seed", [0]) for arm, of_arm in axes.items()}
    varied = {arm: [name for name, values in of_arm.items() if len(values) > 1] for arm, of_arm in axes.items()}
    for arm in grids:
        with _naming(arm):
            settings[arm] = list(settings_of(axes[arm], own, is_an_arm=arm is not None))
    _share_budgets(settings)
    _check_arms_differ(settings)

    earlier, jobs = EarlierRuns(home, [arm.name for arm in grids if arm]), []
    taken: set[Path] = set()
    points = [(arm, setting) for arm in grids for setting in settings[arm]]
    # Every point's first seed, then its second, so that an unfinished sweep has every point once.
    for turn, (arm, setting) in itertools.product(range(max(map(len, seeds.values()))), points):
        if turn >= len(seeds[arm]):
            continue
        seed = seeds[arm][turn]
        point = {name: setting.point[name] for name in varied[arm] if name in setting.point}
        name = folder_name(arm.name if arm else None, point, seed)
        config = dataclasses.replace(setting.config, run=dataclasses.replace(setting.config.run, seed=seed))
        identity = identity_of(config, setting.ranks, as_settings([setting.fingerprints], config.settings()))
        wanted = Wanted(config, identity, arm.name if arm else None, varied[arm])
        if run := earlier.claim(wanted, setting.request.given):
            path = run.folder.path
        else:
            path = next(path for path in numbered(home / name) if path not in taken and is_vacant(path))
        taken.add(path)
        jobs.append(Job(RunFolder(path), name, setting, wanted, arm, is_begun=run is not None))
    _note_unused_runs(earlier, jobs, home)
    return jobs


def _note_unused_runs(earlier: EarlierRuns, jobs: Sequence[Job], home: Path) -> None:
    """Says why the runs that lie under the names of new ones are not reused."""
    reused = {job.folder.path for job in jobs if job.is_begun}
    first: dict[str, Job] = {}  # by obstacle
    counts: Counter[str] = Counter()
    for job in (job for job in jobs if not job.is_begun and home / job.name not in reused):
        if (run := earlier.by_path.get(home / job.name)) and (obstacle := run.obstacle(job.wanted)):
            first.setdefault(obstacle, job)
            counts[obstacle] += 1
    for obstacle, job in first.items():
        log.info(
            f"{home / job.name} {obstacle}. It stays as it is, and {job.folder.path.name} is trained anew."
            + f" The same holds for {counts[obstacle] - 1} more." * (counts[obstacle] > 1)
        )

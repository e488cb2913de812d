"""Finds, among the runs that a sweep's folder already has, the one for each point of its grid.

A run is reused only if it has, or can train on to, what a new one would get.
"""

import collections
import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hfo_marl.config import FIELDS, Config, parse_condition
from hfo_marl.config.declaring import as_text, rule_of
from hfo_marl.config.settings import LIMITS, flattened
from hfo_marl.errors import InputError
from hfo_marl.runs.files import DamagedFileError
from hfo_marl.runs.fingerprints import as_settings, fingerprints_in
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.reading import map_log
from hfo_marl.runs.state import most_overshoot, used_so_far
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.system.console import log
from hfo_marl.training.schedules import stop_condition_holds

Identity = Mapping[str, str]  # by setting; runs with equal ones differ at most in their seed and their limits

# A resume may change these, but a run that has begun with others would not be like a new one.
_SHAPING_RESULTS = ("eval_every", "eval_episodes", "snapshot_every", "alpha", "actor_steps_per_update", "send_steps")
_FREE = {"seed", *(name for name, field in FIELDS.items() if rule_of(field).resumable)} - {*_SHAPING_RESULTS}


def identity_of(config: Config, ranks: int, fingerprints: Mapping[str, str]) -> Identity:
    settings = {name: value for name, value in config.settings().items() if name not in _FREE}
    return {name: as_text(value) for name, value in {**fingerprints, **flattened(settings), "ranks": ranks}.items()}


@dataclasses.dataclass(frozen=True)
class WantedRun:
    """What a sweep asks of one run."""

    config: Config
    identity: Identity
    arm: str | None
    varied: Collection[str]  # the axes of its grid, which may be options that are otherwise free to change


class StoredRun:
    """A run that is already in a sweep's folder."""

    def __init__(self, folder: RunFolder) -> None:
        description = folder.read_config()
        self.folder, self.config, self._ranks = folder, stored_config(description["settings"]), description["ranks"]
        fingerprints = as_settings(fingerprints_in(description), self.config.settings())
        self.identity = identity_of(self.config, self._ranks, fingerprints)
        self.arm = None
        with contextlib.suppress(DamagedFileError):  # it counts as none, and the sweep writes it again
            self.arm = arm.name if (arm := folder.read_arm()) else None

    def differences(self, config: Config, names: Collection[str]) -> list[str]:
        ours, theirs = flattened(self.config.settings()), flattened(config.settings())
        return [name for name in names if as_text(ours.get(name)) != as_text(theirs.get(name))]

    def is_finished(self, config: Config) -> bool:
        """Whether it has reached the limits that are now asked for."""
        try:
            return (
                self.folder.result.exists() and bool(self.folder.read_result()) and not self.differences(config, LIMITS)
            )
        except DamagedFileError:  # resuming writes it again
            return False

    def why_not_reusable(self, wanted: WantedRun) -> str | None:
        """The reason why it cannot stand for the wanted run, whatever its arm, or None if it can."""
        names = [
            name
            for name in {**wanted.identity, **self.identity}
            if self.identity.get(name) != wanted.identity.get(name)
        ]
        if names := names or self.differences(wanted.config, ["seed", *wanted.varied]):
            limits = self.differences(wanted.config, LIMITS)
            return f"differs in {', '.join(dict.fromkeys([*limits, *names]))}"
        # A damaged log is the trainer's to report.
        with contextlib.suppress(InputError, OSError):
            if limit := self._passed_limit(wanted.config):
                return f"has trained past {limit}={getattr(wanted.config.run, limit)}"
            has_trained = used_so_far(self.folder)["max_steps"] > 0
            if has_trained and not self.is_finished(wanted.config) and not self.folder.checkpoint_steps():
                return "has no checkpoint to go on from"
        return None

    def _passed_limit(self, config: Config) -> str | None:
        """The name of a limit at which a new run would have stopped earlier, or None."""
        run, changed = config.run, self.differences(config, LIMITS)
        slack = most_overshoot(self.config.settings(), self._ranks)
        for name, used in used_so_far(self.folder).items():
            if (limit := getattr(run, name)) is None or (name == "max_seconds" and name not in changed):
                continue
            # Only steps come at a fixed pace, so only they show that a run has stopped where another limit would.
            is_exact = name not in changed or (name == "max_steps" and run.topology == "team")
            if used >= limit + slack * is_exact:
                return name
        if run.stop_when and "stop_when" in changed:
            column = parse_condition(run.stop_when)[0]
            rows = map_log(self.folder.path, table="evaluations" if column.startswith("eval_") else "progress")
            if any(stop_condition_holds(run, {column: value}) for value in rows.get(column, ())):
                return "stop_when"
        return None


class EarlierRuns:
    """The runs in a sweep's folder `home`. `arms` are the names that the sweep has now."""

    def __init__(self, home: Path, arms: Collection[str]) -> None:
        self.by_path: dict[Path, StoredRun] = {}
        self._arms = arms
        self._unclaimed: dict[Any, list[StoredRun]] = collections.defaultdict(list)
        for folder in (RunFolder(config.parent) for config in sorted(home.glob("*/config.json"))):
            try:
                self.by_path[folder.path] = run = StoredRun(folder)
                self._unclaimed[run.config.run.seed, frozenset(run.identity.items())].append(run)
            except InputError as error:
                log.warning(f"{folder.path} is left alone, and its run may be trained again. {error}")

    def claim(self, wanted: WantedRun, given: Collection[str]) -> StoredRun | None:
        """Returns a run that can stand for the wanted one, each only once. `given` are the options the sweep names."""
        runs = self._unclaimed[wanted.config.run.seed, frozenset(wanted.identity.items())]
        fitting = [run for run in runs if not run.why_not_reusable(wanted)]
        same_arm = [run for run in fitting if run.arm == wanted.arm]
        # The arm may have been renamed. Then nothing else may differ, as the run may be one to keep as it is.
        renamed = [
            run
            for run in fitting
            if run.arm not in self._arms and not run.differences(wanted.config, [*given, *LIMITS])
        ]
        if not (found := same_arm or renamed):
            return None
        runs.remove(best := max(found, key=lambda run: (run.is_finished(wanted.config), _steps_saved(run.folder))))
        return best


def _steps_saved(folder: RunFolder) -> int:
    with contextlib.suppress(OSError):
        return max(folder.checkpoint_steps(), default=0)
    return 0

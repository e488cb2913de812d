"""One run of a sweep, and whether a run that its folder already has can stand for it.

A run is reused only if it has, or can train on to, what a new one would get.
"""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from hfo_marl.config import Config, parse_condition
from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.settings import LIMITS, flattened
from hfo_marl.errors import InputError
from hfo_marl.runs.fingerprints import fingerprints_for
from hfo_marl.runs.folder import Arm, RunFolder
from hfo_marl.runs.reading import map_log
from hfo_marl.runs.results import most_overshoot, used_so_far
from hfo_marl.runs.stages import write_stage
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.sweeps.grid import GridPoint
from hfo_marl.sweeps.identity import Identity, digest_of, identity_of
from hfo_marl.system.files import DamagedFileError
from hfo_marl.training.launcher import training_command
from hfo_marl.training.planning.plan import holds_nothing
from hfo_marl.training.schedules import stop_condition_holds


@dataclasses.dataclass(frozen=True)
class Job:
    """One run that a sweep asks for, with the folder that it goes to."""

    point: GridPoint
    config: Config  # the point's, with its seed
    name: str  # of a new folder for it, before any number is appended
    folder: RunFolder
    is_begun: bool = False  # whether its folder had its run when the sweep last looked

    @property
    def arm(self) -> Arm | None:
        return self.point.axes.arm

    @property
    def cores(self) -> int:
        return self.point.ranks * self.config.run.threads

    @functools.cached_property
    def identity(self) -> Identity:
        return identity_of(self.config, self.point.ranks, [self.point.fingerprints])

    @functools.cached_property
    def digest(self) -> str:
        """A hash that is equal for the jobs of any sweeps that ask for the same run."""
        named = {"seed": str(self.config.run.seed), "precision": self.point.request.given.get("precision", "auto")}
        return digest_of(self.identity | named, self.config)

    def is_finished(self) -> bool:
        return self.folder.result.exists() and self.has_its_run() and StoredRun(self.folder).is_finished(self.config)

    def has_its_run(self) -> bool:
        """Whether the run in its folder is the one that it asks for, or can become that."""
        with contextlib.suppress(InputError, OSError):
            run = StoredRun(self.folder)
            is_of_its_arm = self.arm is None or run.arm == self.arm.name or self.is_begun
            return is_of_its_arm and not run.why_not_reusable(self)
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

    def command(self) -> list[str]:
        return training_command(self.point.ranks, self.flags())

    def write_labels(self) -> None:
        """Writes the files by which `analyze` names and groups its run."""
        if not self.is_begun:  # any are of another sweep's run that never began
            self.folder.arm.unlink(missing_ok=True)
            self.folder.stage.unlink(missing_ok=True)
        if self.arm:
            self.folder.write_arm(self.arm)
        if self.point.stage:
            write_stage(self.folder, self.point.stage)


class StoredRun:
    """A run that is already in a sweep's folder."""

    def __init__(self, folder: RunFolder) -> None:
        description = folder.read_config()
        self.folder, self.config, self._ranks = folder, stored_config(description["settings"]), description["ranks"]
        self.identity = identity_of(self.config, self._ranks, description["fingerprints"])
        self.arm = None
        with contextlib.suppress(DamagedFileError):  # it counts as none, and the sweep writes it again
            self.arm = arm.name if (arm := folder.read_arm()) else None

    def differences(self, config: Config, names: Collection[str]) -> list[str]:
        ours, theirs = flattened(self.config.settings()), flattened(config.settings())
        return [name for name in names if as_text(ours.get(name)) != as_text(theirs.get(name))]

    def is_finished(self, config: Config) -> bool:
        """Whether it has reached the limits that are now asked for."""
        try:
            return bool(self.folder.read_result()) and not self.differences(config, LIMITS)
        except DamagedFileError:  # resuming writes it again
            return False

    def why_not_reusable(self, job: Job) -> str | None:
        """The reason why it cannot stand for a job, whatever its arm, or None if it can."""
        names = [name for name in job.identity | self.identity if self.identity.get(name) != job.identity.get(name)]
        # A grid's axes may be options that are otherwise free to change.
        asked = ["seed", *job.point.axes.varied]
        if job.point.request.given.get("precision", "auto") != "auto":  # which leaves it to each machine
            asked.append("precision")
        if names := names or self.differences(job.config, asked):
            limits = self.differences(job.config, LIMITS)
            return f"differs in {', '.join(dict.fromkeys([*limits, *names]))}"
        # A damaged log is the trainer's to report.
        with contextlib.suppress(InputError, OSError):
            if limit := self._passed_limit(job.config):
                return f"has trained past {limit}={getattr(job.config.run, limit)}"
            has_trained = used_so_far(self.folder)["max_steps"] > 0
            if has_trained and not self.is_finished(job.config) and not self.folder.checkpoint_steps():
                return "has no checkpoint to go on from"
        return None

    def _passed_limit(self, config: Config) -> str | None:
        """The name of a limit at which a new run would have stopped earlier, or None."""
        run, changed = config.run, self.differences(config, LIMITS)
        slack = most_overshoot(self.config, self._ranks)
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


def numbered(path: Path) -> Iterator[Path]:
    """The path, then its name with _2, _3 and so on."""
    return (path if count == 1 else path.with_name(f"{path.name}_{count}") for count in itertools.count(1))


def is_vacant(path: Path) -> bool:
    """Whether a new run may begin there."""
    with contextlib.suppress(OSError):
        return not os.path.lexists(path) or not os.listdir(path) or holds_nothing(path)
    return False


def steps_saved(folder: RunFolder) -> int:
    with contextlib.suppress(OSError):
        return max(folder.checkpoint_steps(), default=0)
    return 0

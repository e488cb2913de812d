"""Finds, among the runs that a sweep's folder already has, the one for each point of its grid."""

import collections
import contextlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hfo_marl.config import FIELDS, Config
from hfo_marl.config.declaring import as_text, rule_of
from hfo_marl.config.settings import flattened, stored_config
from hfo_marl.errors import InputError
from hfo_marl.runs.files import DamagedFileError
from hfo_marl.runs.folder import Arm, RunFolder
from hfo_marl.sweeps.grid import Setting

_FIXED = [name for name, field in FIELDS.items() if name != "seed" and not rule_of(field).resumable]


def _identity(config: Config, names: Iterable[str]) -> tuple[str, ...]:
    """Is equal for configs that agree in some options."""
    settings = flattened(config.settings())
    return tuple(as_text(settings.get(name)) for name in names)


class _Run(NamedTuple):
    path: Path
    settings: Mapping[str, Any]
    arm: str | None

    def has(self, config: Config, names: Collection[str]) -> bool:
        return tuple(as_text(self.settings.get(name)) for name in names) == _identity(config, names)


class EarlierRuns:
    """`arms` are the names that the sweep has now, and `own` the options that its classes declare."""

    def __init__(self, home: Path, arms: Collection[str], own: Collection[str]) -> None:
        self.warnings: list[str] = []
        self._arms, self._fixed = arms, [*_FIXED, *own]
        self._runs: dict[tuple[int, tuple[str, ...]], list[_Run]] = collections.defaultdict(list)
        for folder in (RunFolder(config.parent) for config in sorted(home.glob("*/config.json"))):
            try:
                config = stored_config(folder.read_config()["settings"])
                run = _Run(folder.path, flattened(config.settings()), _arm_of(folder))
                self._runs[config.run.seed, _identity(config, self._fixed)].append(run)
            except InputError as error:
                self.warnings.append(f"Warning: {folder.path} is left alone, and its run may be trained again. {error}")

    def claim(self, arm: Arm | None, setting: Setting, seed: int, varied: Collection[str]) -> Path | None:
        """Each run is given out once. Limits and the like may have changed since, unless they are `varied`."""
        name, config = arm and arm.name, setting.config
        runs = self._runs[seed, _identity(config, self._fixed)]
        own = [run for run in runs if run.arm == name and run.has(config, varied)]
        # The arm may have been renamed. Then nothing else may differ, as the run may be one to keep as it is.
        given = setting.request.given
        if found := own or [run for run in runs if run.arm not in self._arms and run.has(config, given)]:
            runs.remove(found[-1])
            return found[-1].path
        return None


def _arm_of(folder: RunFolder) -> str | None:
    """A damaged arm.json counts as none, and the sweep writes it again."""
    with contextlib.suppress(DamagedFileError):
        return arm.name if (arm := folder.read_arm()) else None
    return None

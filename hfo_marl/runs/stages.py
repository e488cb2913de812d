"""stage.json, which says that a sweep started each seed from an earlier stage's run of that seed."""

import contextlib
from typing import NamedTuple

from hfo_marl.runs.folder import FORMAT, RunFolder, read_json, write_json
from hfo_marl.system.files import DamagedFileError


class Stage(NamedTuple):
    """What the seeds of a later stage have in common. It stands for the settings of these names, which differ."""

    init_from: str  # with {seed} in it
    init_from_weights: str  # a fingerprint of the earlier run's settings, but for its seed


def write_stage(folder: RunFolder, stage: Stage) -> None:
    folder.path.mkdir(parents=True, exist_ok=True)
    write_json(folder.stage, {"format": FORMAT, **stage._asdict()})


def stage_settings(folder: RunFolder) -> dict[str, str]:
    """A run's `Stage` as settings, or none if it has no such file."""
    if not folder.stage.exists():
        return {}
    with contextlib.suppress(DamagedFileError):
        stored = read_json(folder.stage, FORMAT)
        if all(isinstance(stored.get(name), str) for name in Stage._fields):
            return {name: stored[name] for name in Stage._fields}
    raise DamagedFileError(f"{folder.stage} is damaged. Run the sweep's command again, which rewrites it.")

"""A sweep's file and flags as *arms*: named variants, each with a grid of its own."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hfo_marl.config.requests import check_keys, options_in, parse_toml
from hfo_marl.errors import InputError
from hfo_marl.runs.folder import Arm

Grid = dict[str, Any]  # by option: a value, or a list of them

SLURM_KEYS = ("partition", "time", "cores_per_run", "sbatch")
SWEEP_KEYS = ("out", "cores", "executor", *SLURM_KEYS)


class SweepFile(NamedTuple):
    path: Path
    common: Grid
    arms: dict[str, Grid]  # by name


def read_sweep_file(path: Path) -> SweepFile:
    table = parse_toml(path)
    arms = table.get("arms")
    if isinstance(arms, list) and any(isinstance(arm, dict) for arm in arms):
        raise InputError(f'{path} has [[arms]]. Give each arm a table with its name, such as [arms."My method"].')
    # A number there is Agent57's option of the same name.
    arms = table.pop("arms") if isinstance(arms, dict) else {}
    for name, options in arms.items():
        if not isinstance(options, dict):
            raise InputError(f'{path} has {name} right under [arms]. Each arm is a table, such as [arms."My method"].')
        for key in (key for key, value in options.items() if isinstance(value, dict) and not key.endswith("args")):
            raise InputError(f'{path} has [arms.{name}.{key}]. Put a name with a dot in quotes: [arms."{name}.{key}"].')
        if not name.strip() or not name.isprintable():
            raise InputError(f"{path} has an arm named {name!r}. Give it a name that can be printed.")
    return SweepFile(path, options_in(path, table), {name: options_in(path, options) for name, options in arms.items()})


def arms_of(
    files: Sequence[SweepFile], flags: Grid, declared: Collection[str]
) -> tuple[dict[Arm | None, Grid], dict[str, Any]]:
    """Returns each arm's grid, and the sweep's own options. A sweep without arms has one, which is None.

    An arm's options override the file's common ones, and flags override both.
    """
    common: Grid = {}
    named: dict[str, Grid] = {}
    for file in files:
        check_keys(file.path, file.common, [*declared, "seeds", *SWEEP_KEYS])
        common |= with_one_seed_key(file.common, str(file.path))
        for name, options in file.arms.items():
            for key in options.keys() & SWEEP_KEYS:
                raise InputError(f"{file.path} has {key} in the arm '{name}'. Move it above the first arm.")
            check_keys(file.path, options, [*declared, "seeds"])
            named[name] = with_one_seed_key(options, f"The arm '{name}' of {file.path}")
    sweep_options = {key: value for key, value in (common | flags).items() if key in SWEEP_KEYS}
    common, flags = ({key: value for key, value in grid.items() if key not in SWEEP_KEYS} for grid in (common, flags))
    arms: dict[Arm | None, Grid] = {Arm(name, place): grid for place, (name, grid) in enumerate(named.items())}
    return {arm: common | grid | flags for arm, grid in (arms or {None: {}}).items()}, sweep_options


def with_one_seed_key(grid: Grid, source: str) -> Grid:
    if grid.keys() >= {"seed", "seeds"}:
        raise InputError(f"{source} gives both seed and seeds, which are the same option. Keep one.")
    return {"seed" if name == "seeds" else name: value for name, value in grid.items()}

"""Reads logs, of runs that are finished or still going, and older bare .npy files with what their names say.

A bare file has a row for each episode, and rows of zeros at its end are dropped.

Its columns:
    Six or more: The first six of `episodes.npy`, then `column_6` and so on.
    Three, as MP-DQN's scripts save them: `episode_reward`, `steps` and `goal_rate`.
    Any other three to five: `episode_reward`, then `column_1` and so on.
    Over 16, and more than its rows: It is left out, as it looks transposed.

A name such as `0_2021-01-05 10:11:12.131415_57384584_RND+EG-ro:0.1.npy` has the rank, the time, the seed, the mode of
exploration and ro. Files of different ranks are one run if they share the last two, and the seed or the time. Such runs
in one folder are a group. With `timestep-` in its name, a file is a run's log of low-level features. A file with any
other name is a group of its own.
"""

import dataclasses
import os
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import features
from hfo_marl.runs import columns
from hfo_marl.runs.folder import RunFolder
from hfo_marl.system.files import DamagedFileError, UnreadableFileError, read_array_header
from hfo_marl.system.paths import named_path

Log = dict[str, np.ndarray]

_MOST_COLUMNS = 1000  # a state log of the largest match has 249
_WIDEST_EPISODE_LOG = 16  # a bare log that is wider than this, and wider than long, is taken to be transposed
# Such as `0_2021-01-05 10:11:12.131415_57384584_RND+EG-ro:0.1.npy`. On their way through Windows, archives and
# browsers, colons, spaces and plus signs get replaced, dropped or escaped.
_OLDER_NAME = re.compile(
    r"(?P<rank>\d+)_(?P<time>\d{4}(?:\D{0,3}\d\d){5})(?:\.\d+)?_(?P<seed>\d+)_(?:timestep-)?"
    r"(?P<mode>[a-z+]+(?:[ _-]eg)?)-ro(?:[^\d.]{1,3}|\.)?(?P<ro>\d*\.?\d+(?:e[-+]?\d+)?)",
    re.IGNORECASE | re.ASCII,
)


@dataclasses.dataclass(frozen=True)
class OlderName:
    """What the name says that an older trainer gave to a log."""

    rank: int
    time: str  # its digits, to the second
    settings: dict[str, Any]

    def same_run_as(self, other: "OlderName") -> bool:
        """Ranks start together, but each may have drawn its own seed."""
        alike = all(self.settings[name] == other.settings[name] for name in ("exploration", "ro"))
        return alike and (self.time == other.time or self.settings["seed"] == other.settings["seed"])


def is_older_state_log(path: Path) -> bool:
    return "timestep-" in path.name.lower()


def parse_older_name(path: Path) -> OlderName | None:
    parts = _OLDER_NAME.search(urllib.parse.unquote(urllib.parse.unquote(path.stem)))  # twice, for %253A
    if not parts:
        return None
    mode = re.sub(r"^(RND|CE)[ _-]?EG$", r"\1+EG", parts["mode"].upper())
    settings = {"seed": int(parts["seed"]), "exploration": mode, "ro": float(parts["ro"])}
    return OlderName(int(parts["rank"]), re.sub(r"\D", "", parts["time"]), settings)


def read_table(path: Path, least_columns: int) -> np.ndarray:
    """Maps a 2-D array of numbers from a file, or says what is wrong with the file."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError("it is not a plain file")
        with path.open("rb") as file:
            start = file.read(6)
            if size == 0:
                raise ValueError("it is empty")
            if start[:1] == b"\x80":
                raise ValueError("it is a pickle, which is unsafe to load; save the array with numpy.save")
            if not np.lib.format.MAGIC_PREFIX.startswith(start):
                raise ValueError("it is not a .npy file")
            file.seek(0)
            shape, fortran_order, kind, data_start = read_array_header(file)
            if kind.hasobject:
                raise ValueError("it holds pickled objects, which are unsafe to load; save it as an array of floats")
            if kind.kind not in "fiu" or len(shape) != 2 or shape[1] < least_columns:
                raise ValueError(f"it has shape {shape} of {kind}, not rows of {least_columns} or more numbers")
            if shape[1] > _MOST_COLUMNS:
                raise ValueError(_too_wide(shape))
            # The size again: a run that is going may have added rows since.
            if os.fstat(file.fileno()).st_size < data_start + shape[0] * shape[1] * kind.itemsize:
                raise ValueError(f"it is cut short: its header promises {shape[0]:,} rows")
            if shape[0] == 0:
                return np.zeros(shape)
            return np.memmap(file, kind, "r", data_start, shape, "F" if fortran_order else "C")
    except OSError as error:
        raise UnreadableFileError(path, error) from None
    except ValueError as cause:
        raise DamagedFileError(f"Cannot read {path}: {cause}.") from None


def _too_wide(shape: tuple[int, ...]) -> str:
    return f"its shape {shape} has too many columns for a log. If it is transposed, save `array.T`"


def _by_name(table: np.ndarray, names: Sequence[str]) -> Log:
    extra = (f"column_{index}" for index in range(len(names), table.shape[1]))
    return {name: table[:, index] for index, name in enumerate([*names, *extra])}


def _bare_state_log(path: Path) -> Log:
    table, lengths = read_table(path, 1), [features.feature_count(players) for players in range(1, 23)]
    if table.shape[0] in lengths and table.shape[1] not in lengths and table.shape[1] > table.shape[0]:
        raise DamagedFileError(f"Cannot read {path}: {_too_wide(table.shape)}.")
    if table.shape[1] < lengths[0]:
        raise DamagedFileError(f"Cannot read {path}: its {table.shape[1]} columns are too few for an observation.")
    return {"observation": table}


def _bare_episode_log(path: Path) -> Log:
    table = read_table(path, 3)
    rows, width = table.shape
    if width > max(_WIDEST_EPISODE_LOG, rows):
        raise DamagedFileError(f"Cannot read {path}: {_too_wide(table.shape)}.")
    if width >= len(columns.CLASSIC):
        return _by_name(table, columns.CLASSIC)
    # MP-DQN's scripts save each episode's return, its steps, and whether it ended in a goal.
    if width == 3 and (table[:, 1] == table[:, 1].round()).all() and np.isin(table[:, 2], (0, 1)).all():
        return _by_name(table, ("episode_reward", "steps", "goal_rate"))
    return _by_name(table, columns.CLASSIC[:1])


def map_log(path: Path, rank: int = 0, table: str = "episodes") -> Log:
    """As `load_log`, but the columns are read-only views of the file, and cost no RAM until they are read."""
    if table not in columns.CONFIG_KEYS:
        raise InputError(f"table must be one of {', '.join(columns.CONFIG_KEYS)}, not {table!r}.")
    if path.is_dir():
        folder = RunFolder(path)
        names = folder.read_columns()[table]
        rows = read_table(folder.log(rank, table), len(names))
        if rows.shape[1] != len(names) and table != "states":
            cause = f"it has the shape {rows.shape}, but config.json names {len(names)} columns"
            raise DamagedFileError(f"Cannot read {folder.log(rank, table)}: {cause}.")
        if table == "states":
            return _by_name(rows[:, : len(names)], names) | {"observation": rows[:, len(names) :]}
        return _by_name(rows, names)
    if place := place_in_run(path):
        return map_log(*place)
    return _bare_state_log(path) if is_older_state_log(path) else _bare_episode_log(path)


def place_in_run(file: Path) -> tuple[Path, int, str] | None:
    """The run folder, the rank and the table of a log that lies where training wrote it."""
    folder = file.absolute().parent
    if file.stem == "evaluations" and RunFolder(folder).config.is_file():
        return folder, 0, file.stem
    if (
        file.stem in columns.CONFIG_KEYS
        and re.fullmatch(r"rank[0-9]+", folder.name)
        and RunFolder(folder.parent).config.is_file()
    ):
        return folder.parent, int(folder.name[4:]), file.stem
    return None


def load_log(source: str | os.PathLike[str], rank: int = 0, table: str = "episodes") -> Log:
    """Returns a log as a dict of arrays by column name. `pandas.DataFrame` takes it as it is.

    `source` is a run folder or a .npy file. `table` is "episodes", "progress", "evaluations" or "states".
    """
    return {name: np.array(column) for name, column in map_log(named_path(source), rank, table).items()}

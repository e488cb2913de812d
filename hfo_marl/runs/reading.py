"""Reads logs, of runs that are finished or still going, and older bare .npy files."""

import dataclasses
import os
import re
import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.runs import columns
from hfo_marl.runs.files import DamagedFileError
from hfo_marl.runs.folder import RunFolder

Log = dict[str, np.ndarray]

_COLUMN_KEYS = {
    "episodes": "columns",
    "progress": "progress_columns",
    "evaluations": "evaluation_columns",
    "states": "state_columns",
}
# As in `0_2021-01-05 10:11:12.131415_57384584_RND+EG-ro:0.1.npy`. Windows turns the colons into other signs.
_OLDER_NAME = re.compile(
    r"(?P<rank>\d+)_(?P<time>\d{4}-\d\d-\d\d.\d\d.\d\d.\d\d(?:\.\d+)?)_(?P<seed>\d+)_"
    r"(?:timestep-)?(?P<mode>[A-Za-z+]+)-ro\D(?P<ro>\d*\.?\d+(?:e[-+]?\d+)?)"
)


def read_table(path: Path, least_columns: int) -> np.ndarray:
    """Maps a 2-D array of numbers into memory, or says what is wrong with the file."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            start = file.read(6)
            if size == 0:
                raise ValueError("it is empty")
            if start[:1] == b"\x80":
                raise ValueError("it is a pickle, which is unsafe to load; save the array with numpy.save")
            if not np.lib.format.MAGIC_PREFIX.startswith(start):
                raise ValueError("it is not a .npy file")
            file.seek(0)
            try:
                version = np.lib.format.read_magic(file)
                read_header = (
                    np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
                )
                shape, fortran_order, kind = read_header(file)
            except (ValueError, SyntaxError, tokenize.TokenError):
                raise ValueError("its header is cut short or damaged") from None
            if kind.hasobject:
                raise ValueError("it holds pickled objects, which are unsafe to load; save it as an array of floats")
            if kind.kind not in "fiu" or len(shape) != 2 or shape[1] < least_columns:
                raise ValueError(f"it has shape {shape} of {kind}, not rows of {least_columns} or more numbers")
            # The size again: a run that is going may have added rows since.
            if os.fstat(file.fileno()).st_size < file.tell() + shape[0] * shape[1] * kind.itemsize:
                raise ValueError(f"it is cut short: its header promises {shape[0]:,} rows")
            if shape[0] == 0:
                return np.zeros(shape)
            return np.memmap(file, kind, "r", file.tell(), shape, "F" if fortran_order else "C")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as cause:
        raise DamagedFileError(f"Cannot read {path}: {cause}.") from None


def _by_name(table: np.ndarray, names: Sequence[str]) -> Log:
    extra = (f"column_{index}" for index in range(len(names), table.shape[1]))
    return {name: table[:, index] for index, name in enumerate([*names, *extra])}


def is_older_state_log(path: Path) -> bool:
    return "timestep-" in path.name


@dataclasses.dataclass(frozen=True)
class OlderName:
    rank: int
    time: str  # to the second
    settings: dict[str, Any]

    def same_run_as(self, other: "OlderName") -> bool:
        """Ranks start together, but each may have drawn its own seed."""
        alike = all(self.settings[name] == other.settings[name] for name in ("exploration", "ro"))
        return alike and (self.time == other.time or self.settings["seed"] == other.settings["seed"])


def parse_older_name(path: Path) -> OlderName | None:
    parts = _OLDER_NAME.search(path.stem)
    if not parts:
        return None
    settings = {"seed": int(parts["seed"]), "exploration": parts["mode"].upper(), "ro": float(parts["ro"])}
    return OlderName(int(parts["rank"]), parts["time"][:19], settings)


def map_log(path: Path, rank: int = 0, table: str = "episodes") -> Log:
    """As `load_log`, but the columns are read-only views of the file, and cost no memory until they are read."""
    if table not in _COLUMN_KEYS:
        raise InputError(f"table must be one of {', '.join(_COLUMN_KEYS)}, not {table!r}.")
    if path.is_dir():
        folder = RunFolder(path)
        names = folder.read_config().get(_COLUMN_KEYS[table], ())
        file = folder.evaluations if table == "evaluations" else folder.rank(rank) / f"{table}.npy"
        rows = read_table(file, len(names))
        if table == "states":
            return _by_name(rows[:, : len(names)], names) | {"observation": rows[:, len(names) :]}
        return _by_name(rows, names)
    if place := place_in_run(path):
        return map_log(*place)
    if is_older_state_log(path):
        return {"observation": read_table(path, 1)}
    return _by_name(read_table(path, len(columns.CLASSIC)), columns.CLASSIC)


def place_in_run(file: Path) -> tuple[Path, int, str] | None:
    """The run folder, the rank and the table of a log that lies where training wrote it."""
    folder = file.absolute().parent
    if file.stem == "evaluations" and RunFolder(folder).config.is_file():
        return folder, 0, file.stem
    if (
        file.stem in _COLUMN_KEYS
        and re.fullmatch(r"rank\d+", folder.name)
        and RunFolder(folder.parent).config.is_file()
    ):
        return folder.parent, int(folder.name[4:]), file.stem
    return None


def load_log(source: str | os.PathLike[str], rank: int = 0, table: str = "episodes") -> Log:
    """Returns a log as a dict of arrays by column name. `pandas.DataFrame` takes it as it is.

    `source` is a run folder or a .npy file. `table` is "episodes", "progress", "evaluations" or "states".
    """
    return {name: np.array(column) for name, column in map_log(Path(source).expanduser(), rank, table).items()}

"""Where things lie in a run folder, and its config.json."""

import dataclasses
import fcntl
import json
from pathlib import Path
from typing import Any, BinaryIO

import hfo_marl
from hfo_marl.errors import InputError
from hfo_marl.runs import columns
from hfo_marl.runs.files import DamagedFileError, check_format, replacing

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def evaluations(self) -> Path:
        return self.path / "evaluations.npy"

    @property
    def policy(self) -> Path:
        return self.path / "policy.npz"

    @property
    def curve(self) -> Path:
        return self.path / "curve.png"

    @property
    def result(self) -> Path:
        """Exists once the run has reached a limit."""
        return self.path / "result.json"

    def rank(self, rank: int) -> Path:
        return self.path / f"rank{rank}"

    def ranks(self) -> list[int]:
        """The ranks that have a folder here."""
        return sorted(int(path.name[4:]) for path in self.path.glob("rank*") if path.name[4:].isdigit())

    def lock(self, rank: int) -> BinaryIO:
        """Takes a rank's folder for this process. The system frees it when the file is closed or the process dies."""
        self.rank(rank).mkdir(parents=True, exist_ok=True)
        file = (self.rank(rank) / "lock").open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError(
                f"Another trainer is writing {self.path}. Stop it first, or choose another --run-dir."
            ) from None
        return file

    def write_config(self, settings: dict[str, Any], ranks: int, launch: str | None) -> None:
        description = {
            "format": FORMAT,
            "version": hfo_marl.__version__,
            "ranks": ranks,
            "launch": launch,
            "settings": settings,
            "columns": columns.EPISODE,
            "progress_columns": columns.PROGRESS,
            "evaluation_columns": columns.EVALUATION,
            "state_columns": columns.STATE,
        }
        write_json(self.config, description)

    def read_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run: it has no config.json. Name a folder that training wrote.")
        description = read_json(self.config, FORMAT)
        for key, kind in (("settings", dict), ("columns", list), ("ranks", int)):
            if not isinstance(description.get(key), kind):
                raise DamagedFileError(f"{self.config} lacks '{key}'. Restore the file.")
        return description


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DamagedFileError(f"Cannot read {path}: {error}.") from None
    check_format(path, content, newest_format)
    return content

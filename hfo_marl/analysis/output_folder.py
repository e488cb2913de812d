"""Writes a command's files into a folder that may hold others. It replaces and removes only what the command wrote."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hfo_marl.errors import InputError
from hfo_marl.runs.folder import read_json, write_json
from hfo_marl.system.files import DamagedFileError, check_room_beside, nearest_folder, replacing

_FORMAT = 1


class OutputFolder:
    """A folder with a hidden record of the checksums of what `command` wrote. A file edited since is the user's."""

    def __init__(self, path: Path, command: str, flag: str = "--out") -> None:
        self.path = path
        self._command, self._flag = command, flag
        self._record = path / f".hfo-marl-{command}.json"

    def check(self, names: Iterable[str]) -> None:
        """Refuses if these files cannot be written, or would take the place of the user's."""
        written = self._written()
        for name in names:
            target = self.path / name
            if not (nearest := nearest_folder(target)).is_dir():
                raise InputError(f"{self._flag} must name a folder, and {nearest} is a file.")
            check_room_beside(target)
            if os.path.lexists(target) and _checksum(target) not in written.get(name, ()):
                raise InputError(
                    f"{target} would be overwritten, and `{self._command}` has no record of writing it as it is. "
                    f"Move it, or choose another {self._flag}."
                )

    @contextlib.contextmanager
    def staging_folder(self) -> Iterator[Path]:
        """Yields an empty folder. What is written there then takes the place of the command's earlier files."""
        with tempfile.TemporaryDirectory(prefix="hfo-marl-") as temporary:
            yield (staging := Path(temporary))
            files = {
                path.relative_to(staging).as_posix(): path for path in sorted(staging.rglob("*")) if path.is_file()
            }
            self.check(files)
            self._publish(files)

    def _publish(self, files: dict[str, Path]) -> None:
        old, new = self._written(), {name: [_checksum(path)] for name, path in files.items()}
        self.path.mkdir(parents=True, exist_ok=True)
        # Both, so that the next command knows every file if this one is cut short.
        both = {name: [*old.get(name, ()), *new.get(name, ())] for name in old | new}
        write_json(self._record, {"format": _FORMAT, "files": both})
        for name in old.keys() - new.keys():
            if _checksum(self.path / name) in old[name]:
                (self.path / name).unlink()
        for name, path in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            with replacing(self.path / name) as file:
                file.write(path.read_bytes())
        write_json(self._record, {"format": _FORMAT, "files": new})

    def _written(self) -> dict[str, list[str]]:
        """By a file's name, the checksums that it may have."""
        try:
            files = read_json(self._record, _FORMAT).get("files") if self._record.is_file() else {}
        except DamagedFileError:
            return {}
        return {
            name: [checksum for checksum in checksums if checksum]
            for name, checksums in (files.items() if isinstance(files, dict) else ())
            if isinstance(checksums, list) and not Path(name).is_absolute() and ".." not in Path(name).parts
        }


def _checksum(path: Path) -> str:
    """A plain file's SHA-256, or "" for anything else."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() and not path.is_symlink() else ""

"""Files that are either whole or absent, and versioned archives of arrays."""

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hfo_marl.errors import InputError

PARTIAL_SUFFIX = ".partial"
_HEADER = "header.json"


class DamagedFileError(InputError):
    """A file is not what was written."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is whole and on the disk."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def check_format(path: Path, header: Any, newest: int) -> None:
    version = header.get("format") if isinstance(header, dict) else None
    if not isinstance(version, int):
        raise DamagedFileError(f"{path} has no format version, so hfo_marl did not write it.")
    if version > newest:
        raise InputError(f"{path} has format {version}, and this hfo_marl reads up to {newest}. Upgrade hfo_marl.")


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Writes an .npz file that also holds a JSON header. The zip format keeps a checksum of each member."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextlib.contextmanager
def open_archive(path: Path, newest_format: int) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """Checks a whole archive, then yields its header and its arrays, which are read on demand."""
    with contextlib.ExitStack() as stack:
        try:
            arrays = stack.enter_context(np.lib.npyio.NpzFile(stack.enter_context(path.open("rb")), allow_pickle=False))
            assert arrays.zip is not None
            if broken := arrays.zip.testzip():
                raise zipfile.BadZipFile(f"{broken} fails its checksum")
            header = json.loads(arrays.zip.read(_HEADER))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
            raise DamagedFileError(f"{path} is damaged or not from hfo_marl ({error}).") from None
        check_format(path, header, newest_format)
        yield header, arrays

"""Files that are either whole or absent, and versioned archives of arrays."""

import contextlib
import errno
import io
import itertools
import json
import math
import os
import shutil
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from hfo_marl.errors import InputError

PARTIAL_SUFFIX = ".partial"
POLICY_FORMAT = 3  # format 1 has no specs, and MLPs only; format 2 has no observation statistics
_HEADER = "header.json"
_LONGEST_ARRAY_HEADER = 16_384
# Weights hardly compress, so an archive that expands by more than this is not one of ours.
_MOST_EXPANSION, _SPARE_BYTES = 20, 2**20


class DamagedFileError(InputError):
    """A file is not what was written."""


class UnreadableFileError(InputError):
    """The system does not give a file's content, which may well be whole."""

    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(f"Cannot read {path}: {cause.strerror or cause}.")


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


def set_aside(path: Path, folder: Path, copy: bool = False) -> None:
    """Moves or copies a file into a folder, under a name that is still free there."""
    folder.mkdir(exist_ok=True)
    names = (path.name if count == 1 else f"{path.stem}.{count}{path.suffix}" for count in itertools.count(1))
    target = next(folder / name for name in names if not (folder / name).exists())
    if copy:
        with path.open("rb") as source, replacing(target) as file:
            shutil.copyfileobj(source, file)
    else:
        shutil.move(path, target)


def read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    """Returns a .npy file's shape, whether it is in Fortran order, its type, and the place where its data start."""
    start = io.BytesIO(file.read(_LONGEST_ARRAY_HEADER))
    formats = np.lib.format
    try:
        read = formats.read_array_header_1_0 if formats.read_magic(start) == (1, 0) else formats.read_array_header_2_0
        shape, fortran_order, kind = read(start)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError):
        raise ValueError("its header is cut short or damaged") from None
    if any(size < 0 for size in shape):
        raise ValueError(f"its header gives the impossible shape {shape}")
    return shape, fortran_order, kind, start.tell()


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


class _ReportingFile:
    """Keeps a failing disk from looking like damage: zipfile would turn some of its errors into "not a zip file"."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read(size)
        except OSError as error:
            raise UnreadableFileError(self._path, error) from None


def _check_members(archive: zipfile.ZipFile, file_size: int) -> None:
    """Checks the sizes before anything is expanded, and then the checksums."""
    members = archive.infolist()
    if (expanded := sum(member.file_size for member in members)) > _MOST_EXPANSION * file_size + _SPARE_BYTES:
        raise ValueError(f"its {file_size:,} bytes would expand to {expanded:,}")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it has an unknown compression")
    if broken := archive.testzip():
        raise ValueError(f"{broken} fails its checksum")
    for member in members:
        if member.filename != _HEADER:
            with archive.open(member) as file:
                shape, _, kind, start = read_array_header(file)
            if kind.kind not in "fiubc" or start + math.prod(shape) * kind.itemsize != member.file_size:
                raise ValueError(f"{member.filename} is not the array of numbers that its header promises")


@contextlib.contextmanager
def open_archive(path: Path, newest_format: int) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """Checks a whole archive, then yields its header and its arrays, which are read on demand."""
    damage = (zipfile.BadZipFile, zlib.error, struct.error, KeyError, ValueError, EOFError, RuntimeError, OverflowError)
    with contextlib.ExitStack() as stack:
        try:
            file: Any = _ReportingFile(stack.enter_context(path.open("rb")), path)
            arrays = stack.enter_context(np.lib.npyio.NpzFile(file, allow_pickle=False))
            assert arrays.zip is not None
            _check_members(arrays.zip, path.stat().st_size)
            header = json.loads(arrays.zip.read(_HEADER))
        except UnreadableFileError:
            raise
        except (*damage, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.EINVAL:  # that one is a seek to a damaged offset
                raise UnreadableFileError(path, error) from None
            raise DamagedFileError(f"{path} is damaged or not from hfo_marl ({error}).") from None
        check_format(path, header, newest_format)
        yield header, arrays


def read_about(path: Path) -> dict[str, Any]:
    """What a policy file says of its making, read without torch. Is empty if there is no whole policy."""
    if not path.exists():
        return {}
    try:
        with open_archive(path, POLICY_FORMAT) as (header, _):
            return header.get("about", {})
    except DamagedFileError:
        return {}

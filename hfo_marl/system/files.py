"""Files that are either whole or absent, and versioned archives of arrays."""

import contextlib
import errno
import io
import itertools
import json
import math
import os
import secrets
import shutil
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from hfo_marl.errors import InputError

PARTIAL_SUFFIX = ".partial"
_LONGEST_STEM = 50  # characters of a draft's name, which must fit into 255 bytes
_PROBE_BYTES = 4096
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


def nearest_folder(path: Path) -> Path:
    """The first of a path's parents that exists. It may turn out to be a file."""
    return next(folder for folder in path.absolute().parents if os.path.lexists(folder))


def check_room_beside(path: Path) -> None:
    """Refuses a path whose folder cannot be made or written in, or is on a full disk. It leaves nothing there."""
    try:
        with tempfile.TemporaryFile(dir=(folder := nearest_folder(path))) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise InputError(f"Cannot write {path} in {folder}: {error.strerror}.") from None


def writable_file(path: Path) -> Path:
    """Checks a file that the user has named for a result, before the work begins. Returns where its links lead."""
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is {'a folder' if target.is_dir() else 'no regular file'}. Name a file.")
    check_room_beside(target)
    if target.exists():
        target.open("r+b").close()  # a read-only file is not replaced
    return target


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields a new name for a file that takes the place of `path` only once it is whole and on the disk."""
    draft = path.with_name(f"{path.name[:_LONGEST_STEM]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield draft
        _sync(draft)
        with contextlib.suppress(OSError):  # there is no older file, or its file system has no modes
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        error.filename = str(path) if error.filename in (None, str(draft)) else error.filename
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync(path.parent)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """As `drafting`, with the file opened."""
    with drafting(path) as draft, draft.open("wb") as file:
        yield file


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


def write_archive(
    path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], compress: bool = False
) -> None:
    """Writes an .npz file that also holds a JSON header. The zip format keeps a checksum of each member."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with replacing(path) as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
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

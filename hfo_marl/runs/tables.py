"""A .npy file that grows a few rows at a time, and that numpy.load opens at any moment."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np

from hfo_marl.system.files import DamagedFileError, read_array_header, replacing

HEADER_BYTES = 128
_ROW_TYPE = np.dtype("<f8")
_CHUNK_BYTES = 2**22


def checked_rows(path: Path, width: int | None, rows: int | None) -> tuple[int, int]:
    """Refuses a file that a table cannot go on with. Returns the count and the checksum of its first `rows`, or all.

    Without a `width`, any will do.
    """
    if not rows and not path.exists():
        return 0, 0
    try:
        if not path.exists():
            raise ValueError("it is missing")
        with path.open("r+b") as file:  # as a table will, so that a file that cannot be written is found now
            shape, fortran_order, kind, start = read_array_header(file)
            if len(shape) != 2 or width not in (None, shape[1]):
                raise ValueError(f"it has the shape {shape}, and this run's rows have {width} columns")
            if fortran_order or kind != _ROW_TYPE or start != HEADER_BYTES:
                form = "in Fortran order" if fortran_order else f"as {kind}" if kind != _ROW_TYPE else "by another tool"
                raise ValueError(f"it was saved again {form}")
            rows = shape[0] if rows is None else rows
            size = rows * shape[1] * _ROW_TYPE.itemsize
            if shape[0] < rows or path.stat().st_size < start + size:
                raise ValueError(f"it lacks some of its {rows} rows")
            file.seek(start)
            checksum = 0
            for done in range(0, size, _CHUNK_BYTES):
                checksum = zlib.crc32(file.read(min(_CHUNK_BYTES, size - done)), checksum)
    except ValueError as cause:
        raise DamagedFileError(f"Cannot go on with {path}: {cause}. Restore the file.") from None
    return rows, checksum


class Table:
    """A log that is open for appending. Rows reach the file before the header counts them, in one small write."""

    def __init__(self, path: Path, width: int, rows: int = 0) -> None:
        """Keeps the first `rows` rows of the file, and drops what follows them."""
        self.path = path
        self.rows, self.checksum = checked_rows(path, width, rows)
        self._width = width
        if not path.exists():
            with replacing(path) as file:
                file.write(self._header())
        self._file = path.open("r+b", buffering=0)
        self._write(0, self._header())
        self._file.truncate(self._end())

    def append(self, rows: np.ndarray) -> None:
        rows = np.atleast_2d(np.asarray(rows, dtype=_ROW_TYPE))
        if rows.shape[1:] != (self._width,):
            raise ValueError(f"{self.path} has {self._width} columns, and cannot take rows of shape {rows.shape}.")
        content = rows.tobytes()
        self._write(self._end(), content)
        self.checksum = zlib.crc32(content, self.checksum)
        self.rows += len(rows)
        self._write(0, self._header())

    def read_from(self, first_row: int) -> np.ndarray:
        size = (self.rows - first_row) * self._width * _ROW_TYPE.itemsize
        return np.frombuffer(os.pread(self._file.fileno(), size, self._end() - size), _ROW_TYPE).reshape(
            -1, self._width
        )

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write(self, offset: int, content: bytes) -> None:
        try:
            while content:
                written = os.pwrite(self._file.fileno(), content, offset)
                content, offset = content[written:], offset + written
        except OSError as error:
            error.filename = str(self.path)
            raise

    def _end(self) -> int:
        return HEADER_BYTES + self.rows * self._width * _ROW_TYPE.itemsize

    def _header(self) -> bytes:
        start = np.lib.format.magic(1, 0)
        length = HEADER_BYTES - len(start) - 2
        text = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({self.rows:20d}, {self._width}), }}"
        return start + struct.pack("<H", length) + text.ljust(length - 1).encode() + b"\n"

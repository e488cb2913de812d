"""A .npy file that grows a few rows at a time, and that numpy.load opens at any moment."""

import os
import struct
from pathlib import Path

import numpy as np

from hfo_marl.runs.files import DamagedFileError, replacing

HEADER_BYTES = 128
_ROW_TYPE = np.dtype("<f8")


class Table:
    """Rows reach the file before the header counts them, and the header changes in one small write."""

    def __init__(self, path: Path, width: int, rows: int = 0) -> None:
        """Keeps the first `rows` rows of the file, and drops what follows them."""
        self.path = path
        self.rows = rows
        self._width = width
        if rows == 0:
            with replacing(path) as file:
                file.write(self._header())
        elif not path.is_file() or path.stat().st_size < self._end():
            raise DamagedFileError(
                f"{path} lacks some of the {rows} rows that the checkpoint counts. Restore the file."
            )
        self._file = path.open("r+b", buffering=0)
        self._write(0, self._header())
        self._file.truncate(self._end())

    def append(self, rows: np.ndarray) -> None:
        rows = np.asarray(rows, dtype=_ROW_TYPE).reshape(-1, self._width)
        self._write(self._end(), rows.tobytes())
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

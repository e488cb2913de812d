"""TensorBoard scalars that can be cut back to a checkpoint.

`SummaryWriter(purge_step=)` forgets by step, and so would double the tags whose axis counts episodes.
"""

import math
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


def event_files(folder: Path) -> dict[int, Path]:
    """The files that an `EventLog` wrote, by their rising numbers."""
    paths = sorted(folder.iterdir()) if folder.exists() else []
    names = ((re.fullmatch(r"events\.out\.tfevents\.([0-9]{6})\.hfo_marl", path.name), path) for path in paths)
    return {int(name[1]): path for name, path in names if name}


class EventLog:
    """One of TensorBoard's event files. Each start of a run begins a new one."""

    def __init__(self, folder: Path, step: int, last_file: int, size: int) -> None:
        """Keeps the files up to a number, the last of them up to `size` bytes, and goes on after `step`.

        A TensorBoard that is open stalls if its file goes, and never returns to an earlier name. So later files are
        emptied rather than removed, and no name is used twice.
        """
        folder.mkdir(exist_ok=True)
        earlier = event_files(folder)
        for number, path in earlier.items():
            if number >= last_file:
                os.truncate(path, min(size if number == last_file else 0, path.stat().st_size))
        self.number = max([last_file, *earlier]) + 1
        self._file = (folder / f"events.out.tfevents.{self.number:06d}.hfo_marl").open("xb")
        self._writer = RecordWriter(self._file)
        self._write(file_version="brain.Event:2")
        # Tells a TensorBoard that has read the steps that were cut to forget them.
        self._write(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    @property
    def size(self) -> int:
        return self._file.tell()

    def add(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items() if not math.isnan(value)]
        self._write(step=step, summary=Summary(value=values))

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()

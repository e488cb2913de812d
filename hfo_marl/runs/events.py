"""TensorBoard scalars that can be cut back to a checkpoint.

torch's SummaryWriter writes from a thread and cannot be rewound, which would leave doubled steps in the files.
"""

import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    def __init__(self, folder: Path, step: int, files: int = 0, size: int = 0) -> None:
        """Keeps the first `files` files, the last of them up to `size` bytes, and goes on after `step` in a new one."""
        folder.mkdir(exist_ok=True)
        for path in folder.glob("events.out.tfevents.*.hfo_marl"):
            number = int(path.name.split(".")[3])
            if number > files:
                path.unlink()
            elif number == files:
                os.truncate(path, min(size, path.stat().st_size))
        self.files = files + 1
        self._file = (folder / f"events.out.tfevents.{self.files:06d}.hfo_marl").open("wb")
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

    def close(self) -> None:
        self._file.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()

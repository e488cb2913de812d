"""Names the folders of a sweep's runs, and claims them. Other sweeps may be working in the same place."""

import contextlib
import errno
import itertools
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from hfo_marl.config.declaring import as_text
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.state import output_of
from hfo_marl.training.planning.plan import holds_nothing

_LONGEST_PREFIX, _LONGEST_VALUE = 60, 40  # characters
_LONGEST_NAME = 200  # bytes, which leaves room for what is appended under the usual limit of 255


def folder_name(arm: str | None, point: Mapping[str, Any], seed: int) -> str:
    # The beginning of an arm's name, without what would hide a folder or make it look like a flag.
    prefix = [re.sub(r"([^\w.+]|_)+", "-", arm)[:_LONGEST_PREFIX].strip(".-") or "arm"] if arm else []
    values = {name: re.sub(r"[^\w.+-]|_", "-", as_text(value)) for name, value in point.items()}
    whole = "_".join([*prefix, *(f"{name}={value}" for name, value in values.items())])
    # Paths differ at their ends.
    short = "_".join([*prefix, *(f"{name}={value[-_LONGEST_VALUE:]}" for name, value in values.items())])
    short = short.encode()[:_LONGEST_NAME].decode(errors="ignore")
    checksum = [f"{zlib.crc32(whole.encode()):08x}"] * (short != whole)
    return "_".join(filter(None, [short, *checksum, f"seed={seed}"]))


def numbered(path: Path) -> Iterator[Path]:
    """The path, then its name with _2, _3 and so on."""
    return (path if count == 1 else path.with_name(f"{path.name}_{count}") for count in itertools.count(1))


def is_vacant(path: Path) -> bool:
    """Whether a new run may begin there."""
    with contextlib.suppress(OSError):
        return not os.path.lexists(path) or not os.listdir(path) or holds_nothing(path)
    return False


def lock_output(folder: RunFolder) -> BinaryIO | None:
    """Opens the file for what a run prints, which claims its folder. Returns None if another sweep has it.

    The run inherits the file, so the claim lasts until the sweep has closed it and the run has ended.
    """
    import fcntl  # Windows has none, and is refused with a message

    output = output_of(folder).open("ab", buffering=0)
    try:
        fcntl.flock(output, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):  # any other means a disk without locks, which the run reports
            output.close()
            return None
    return output

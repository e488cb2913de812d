"""Sweeps that share a folder claim each run as they start it, so that it is trained once."""

import contextlib
import dataclasses
import errno
import itertools
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hfo_marl.runs.folder import RunFolder
from hfo_marl.sweeps.jobs import Job, is_vacant, numbered
from hfo_marl.sweeps.tickets import CLAIMS_FOLDER, read_ticket


class Claim(NamedTuple):
    job: Job
    output: BinaryIO  # closing it gives the folder up


def _open_locked(path: Path) -> BinaryIO | None:
    """Opens a file to read and append. Returns None if another sweep has its lock."""
    import fcntl  # Windows has none, and is refused with a message

    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):  # any other means a disk without locks, which the run reports
            file.close()
            return None
    return file


def lock_output(folder: RunFolder) -> BinaryIO | None:
    """Opens the file for what a run prints, which claims its folder. Returns None if another sweep has it.

    A local run inherits the file, so the claim lasts until the sweep has closed it and the run has ended.
    """
    return _open_locked(folder.output)


def claim(job: Job, planned: Collection[Path]) -> Claim | None:
    """Takes a folder for a job. Returns None while another sweep is working on what may be the same run.

    `planned` are the folders of this sweep's jobs. Sweeps with other axes give one run different names, so a record
    under its digest says where it went.
    """
    home = job.folder.path.parent
    (home / CLAIMS_FOLDER).mkdir(exist_ok=True)
    if (record := _open_locked(home / CLAIMS_FOLDER / job.digest)) is None:
        return None
    with record:
        record.seek(0)
        recorded = home / Path(record.read().decode(errors="replace")).name
        is_elsewhere = not job.is_begun and recorded not in planned and recorded != home
        elsewhere = [RunFolder(recorded)] if is_elsewhere and _is_in_use(RunFolder(recorded)) else []
        others = (RunFolder(path) for path in numbered(home / job.name) if path not in planned)
        for folder in itertools.chain(elsewhere, [job.folder], others):
            there = job if folder is job.folder else dataclasses.replace(job, folder=folder, is_begun=False)
            if not _may_hold(there):
                continue
            if (output := lock_output(folder)) is None:
                return None
            if (is_begun := there.has_its_run()) or (is_vacant(folder.path) and _may_hold(there)):
                record.truncate(0)
                record.write(folder.path.name.encode())
                return Claim(dataclasses.replace(there, is_begun=is_begun), output)
            output.close()
    raise AssertionError("numbered() has no end")


def _is_in_use(folder: RunFolder) -> bool:
    """Whether it has a run, or one is on its way."""
    if folder.config.exists() or read_ticket(folder):
        return True
    if not folder.output.exists():
        return False
    with lock_output(folder) or contextlib.nullcontext() as output:
        return output is None


def _may_hold(job: Job) -> bool:
    """Whether its folder has no other run, and no other run is queued for it."""
    if job.folder.config.exists():
        return job.has_its_run()
    return (ticket := read_ticket(job.folder)) is None or ticket.run == job.digest

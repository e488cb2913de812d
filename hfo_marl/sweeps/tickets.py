"""A run folder's ticket names the Slurm job that may train there. Unlike a lock, it outlasts a sweep that is killed."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from hfo_marl.runs.folder import FORMAT, RunFolder, read_json, write_json
from hfo_marl.system.files import DamagedFileError, UnreadableFileError

CLAIMS_FOLDER = ".claims"  # in a sweep's folder


class Ticket(NamedTuple):
    job_name: str  # which no other Slurm job has
    run: str  # the `Job.digest` of what it trains


def ticket_path(folder: RunFolder) -> Path:
    return folder.path.parent / CLAIMS_FOLDER / f"{folder.path.name}.json"


def write_ticket(folder: RunFolder, ticket: Ticket) -> None:
    write_json(ticket_path(folder), {"format": FORMAT, **ticket._asdict()})


def read_ticket(folder: RunFolder) -> Ticket | None:
    with contextlib.suppress(DamagedFileError, UnreadableFileError, KeyError):
        stored = read_json(ticket_path(folder), FORMAT)
        return Ticket(str(stored["job_name"]), str(stored["run"]))
    return None

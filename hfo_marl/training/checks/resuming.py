"""Decides whether a run can go on, and from which checkpoint. Nothing is written until every check has passed.

Found:
    The newest checkpoint is damaged or missing: The run warns, and resumes from the one before.
    No checkpoint is left: Refused, if the run has a policy or logged rows. --init-from starts anew from its policy.
    A setting in config.json was edited: The run warns, goes on with its checkpoint's settings, and writes those.
    Its ranks or columns were edited: Refused.
    A rank's folder is another rank's or run's: Refused.
    A log is missing, changed or saved anew: Refused. So is a damaged `opponent.npz` or `teammate.npz`, and any file
        that cannot be read or written.
    TensorBoard's files are damaged or missing: The run goes on, and TensorBoard lacks what was lost.
    A policy, curve.png or result.json is damaged or missing: It is written again. So is `states.npy`, without
        --log-steps.

Nothing is deleted. Skipped checkpoints, logs from before a fall-back, an edited config.json, and policies that the
checkpoint does not record go to `set-aside/`. So does a best policy that is beaten after --eval-episodes was lowered,
as that win may be luck.

A checkpoint of format 1 has no settings and no checksums. The settings are then compared with those of `policy.npz`,
and the logs are checked for their form and length only.
"""

import contextlib
import dataclasses
import functools
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.checkpointing import by_seat
from hfo_marl.config import FIELDS
from hfo_marl.config.declaring import rule_of
from hfo_marl.config.options import HYPERPARAMETERS
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError, SharedError
from hfo_marl.runs import columns
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.events import event_files
from hfo_marl.runs.folder import RunFolder, read_about
from hfo_marl.runs.tables import HEADER_BYTES, checked_rows
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.system.console import log
from hfo_marl.system.files import PARTIAL_SUFFIX, DamagedFileError, set_aside
from hfo_marl.training.reporting.logbook import tables_of


@dataclasses.dataclass(frozen=True)
class Start:
    """Where a run starts."""

    step: int | None = None  # of the checkpoint; None for the beginning
    falls_back: bool = False  # whether a newer checkpoint is passed over


def find_start(
    world: RankGroup, folder: RunFolder, names: columns.Columns, log_ranks: Sequence[int], learns: bool
) -> Start:
    """Returns the newest checkpoint that all learning ranks have whole. All ranks must call it.

    `log_ranks` number the folders that this process logs to.
    """
    checkpoints = Checkpoints(folder.rank(log_ranks[0]))
    saved_steps = world.together(lambda: checkpoints.steps() if learns else None)
    saved_step, header, skipped = _newest_whole(world, checkpoints, saved_steps)
    if saved_step is None and any(world.gather_json(_has_results(folder, log_ranks, names) or any(saved_steps or ()))):
        raise SharedError(
            f"{folder.path} has no checkpoint that all ranks have whole{f'. About {skipped[0]}' if skipped else '.'} "
            "Restore each rank's folder, or start a new run from this one's policy with --init-from.",
            exit_code=2,
        )
    world.together(lambda: _check_rank(folder, log_ranks[0], header) if header else None)
    records = list(filter(None, world.gather_json(header and header["run"])))
    world.from_first(lambda: _check_same_run(folder, records))
    for key, rank in by_seat("logs", log_ranks).items():
        logs = header and {part: header["values"][f"{key}/{part}"] for part in ("positions", "checksums")}
        world.together(functools.partial(_check_files, folder, rank, names, logs, learns))
    if (finished_at := world.from_first(lambda: _finished_at(folder))) > (saved_step or 0) and not skipped:
        skipped.append(f"the checkpoint of step {finished_at:,}: it is missing.")
    for fault in skipped if world.rank == 0 else ():
        log.warning(f"skipping {fault} What is newer goes to {folder.path}/rank*/set-aside.")
    return Start(saved_step, bool(skipped))


def set_aside_newer_files(folder: RunFolder, names: columns.Columns, log_ranks: Sequence[int], start: Start) -> None:
    """Sets aside the checkpoints and logs that going on from `start` would overwrite."""
    for rank in log_ranks:
        places = folder.rank(rank), *[folder.path, folder.snapshot_folder] * (rank == 0)
        drafts = [path for place in places for path in place.glob(f"*{PARTIAL_SUFFIX}")]  # which a crash left
        for path in (*Checkpoints(folder.rank(rank)).leftovers(-1 if start.step is None else start.step), *drafts):
            set_aside(path, folder.aside(rank))
        for table in tables_of(rank, names) if start.falls_back else ():
            if folder.log(rank, table).exists():
                set_aside(folder.log(rank, table), folder.aside(rank), copy=True)


def _newest_whole(
    world: RankGroup, checkpoints: Checkpoints, saved_steps: Sequence[int] | None
) -> tuple[int | None, dict[str, Any] | None, list[str]]:
    """Returns its step, this rank's header of it, and what is wrong with newer ones. An actor has no `saved_steps`."""
    steps_by_rank = {rank: steps for rank, steps in enumerate(world.gather_json(saved_steps)) if steps is not None}
    headers: dict[int, dict[str, Any]] = {}

    def damage(step: int) -> str | None:
        """A file that cannot be read at all may be whole, so that error passes through and refuses the run."""
        try:
            if saved_steps is not None:
                headers[step] = checkpoints.header(step)
        except DamagedFileError as error:
            return str(error)
        return None

    skipped: list[str] = []
    for step in sorted(set().union(*steps_by_rank.values()), reverse=True):
        faults = [f"rank {rank} does not have it." for rank, steps in steps_by_rank.items() if step not in steps]
        faults = faults or list(filter(None, world.gather_json(world.together(functools.partial(damage, step)))))
        if not faults:
            return step, headers.get(step), skipped
        skipped.append(f"the checkpoint of step {step:,}: {faults[0]}")
    return None, None, skipped


def _has_results(folder: RunFolder, log_ranks: Sequence[int], names: columns.Columns) -> bool:
    logs = [folder.log(rank, table) for rank in log_ranks for table in tables_of(rank, names)]
    has_rows = any(log.exists() and log.stat().st_size > HEADER_BYTES for log in logs)
    return has_rows or folder.policy.exists() or folder.result.exists()


def _finished_at(folder: RunFolder) -> int:
    """The step at which the run reached its limit, if it says so."""
    with contextlib.suppress(InputError):
        return folder.read_result().get("steps", 0)
    return 0


def _check_rank(folder: RunFolder, rank: int, header: Mapping[str, Any]) -> None:
    values, owner = header["values"], header["run"]["rank"]
    # Format 1 does not name its rank, but only rank 0 logs evaluations.
    logs_evaluations, was_evaluated = values["logs/positions"]["evaluations"] > 0, values["judge/verdicts"]["best"]
    if owner not in (None, rank) or (was_evaluated and logs_evaluations != (rank == 0)):
        raise InputError(f"{folder.rank(rank)} has the checkpoints of another rank. Restore its own.")


def _check_same_run(folder: RunFolder, records: Sequence[Mapping[str, Any]]) -> None:
    """Refuses checkpoints that are not of the run that config.json describes. `records` are their `run`, by rank."""
    description, names = folder.read_config_to_resume(), folder.read_columns()
    for rank, recorded in enumerate(records):
        witness, settings = f"rank {rank}'s checkpoint", recorded["settings"]
        fixed = [HYPERPARAMETERS, *(name for name, field in FIELDS.items() if not rule_of(field).resumable)]
        if settings is None:  # a checkpoint of format 1 has none, and its release could not change this option
            fixed += ["eval_episodes"] * ("settings_checksum" not in description)
            witness, settings = folder.policy.name, read_about(folder.policy).get("settings", description["settings"])
        ours, theirs = (stored_config(stored).settings() for stored in (description["settings"], settings))
        pairs = {name: (ours.get(name), theirs.get(name)) for name in fixed}
        pairs |= {key: (names[table], recorded["columns"][table]) for table, key in columns.CONFIG_KEYS.items()}
        if recorded["ranks"] and theirs["topology"] != "apex":  # whose actors may come and go
            pairs["ranks"] = description["ranks"], recorded["ranks"]
        if differences := [
            f"{name} is {json.dumps(here)}, not {json.dumps(there)}"
            for name, (here, there) in pairs.items()
            if here != there
        ]:
            raise InputError(
                f"{folder.config} differs from {witness}: {'; '.join(differences)}. Undo the edit, or restore this "
                "run's own files."
            )


def _check_files(
    folder: RunFolder, rank: int, names: columns.Columns, logs: Mapping[str, Any] | None, learns: bool
) -> None:
    """Checks that the logs are those of the checkpoint, and that all that the run will write to can be written."""
    positions, checksums = (logs["positions"], logs["checksums"]["by_log"]) if logs else ({}, {})
    for table in tables_of(rank, names):
        path = folder.log(rank, table)
        width = None if table == "states" else len(names[table])  # its observation has no names
        _, checksum = checked_rows(path, width, positions.get(table, 0) if learns else None)
        if checksums.get(table, checksum) != checksum:
            raise DamagedFileError(f"Cannot go on with {path}: its rows are not those that were logged. Restore it.")
    _check_writable(folder, rank)


def _check_writable(folder: RunFolder, rank: int) -> None:
    for path in event_files(folder.events(rank)).values():
        path.open("r+b").close()
    states = folder.log(rank, "states")
    for path in (folder.config, folder.policy, folder.last_policy, folder.result, folder.curve, states):
        if path.is_dir():
            raise InputError(f"{path} is a folder, where the run must write a file. Move it.")
    for path in (folder.policy, folder.last_policy):
        read_about(path)  # a copy may have to be set aside
    home = folder.rank(rank)
    of_the_rank = home, folder.events(rank), Checkpoints(home).folder, folder.aside(rank)
    for place in filter(Path.exists, (folder.path, *of_the_rank, folder.snapshot_folder)):
        try:
            tempfile.TemporaryFile(dir=place).close()
        except OSError as error:
            raise InputError(f"Cannot write in {place}: {error.strerror}.") from None

"""Finds the newest checkpoint that all ranks have whole."""

import functools
import sys

from hfo_marl.errors import SharedError
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.tables import HEADER_BYTES
from hfo_marl.training.group import Group


def newest_common_step(group: Group, folder: RunFolder, checkpoints: Checkpoints) -> int | None:
    """Returns None for a run that was stopped before it had a checkpoint or an episode. All ranks must call it."""
    log = checkpoints.folder.parent / "episodes.npy"
    has_played = log.exists() and log.stat().st_size > HEADER_BYTES
    lists, played = zip(*group.gather_json([checkpoints.steps(), has_played]), strict=True)
    for step in sorted(set().union(*lists), reverse=True):
        if missing := [rank for rank, steps in enumerate(lists) if step not in steps]:
            fault = f"rank {missing[0]} does not have it."
        else:
            fault = next(filter(None, group.gather_json(group.together(functools.partial(checkpoints.damage, step)))), "")
        if not fault:
            return step
        if group.rank == 0:
            print(f"Warning: skipping the checkpoint of step {step:,}: {fault}", file=sys.stderr)
    if not any(played):
        return None
    raise SharedError(
        f"{folder.path} has no checkpoint that all ranks have whole. Restore each rank's folder, or start a new run "
        "from this one's policy with --init-from.",
        exit_code=2,
    )

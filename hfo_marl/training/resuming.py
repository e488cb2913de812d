"""Finds the newest checkpoint that all ranks have whole."""

import functools
import sys

from hfo_marl.errors import SharedError
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.tables import HEADER_BYTES
from hfo_marl.training.group import Group


def newest_common_step(world: Group, folder: RunFolder, checkpoints: Checkpoints | None) -> int | None:
    """Returns None for a run that was stopped before it had a checkpoint or an episode.

    All ranks must call it; those that only act have no checkpoints.
    """
    log = folder.rank(world.rank) / "episodes.npy"
    has_played = any(world.gather_json(log.exists() and log.stat().st_size > HEADER_BYTES))
    steps_by_rank = {
        rank: steps
        for rank, steps in enumerate(world.gather_json(checkpoints and checkpoints.steps()))
        if steps is not None
    }

    def damage(step: int) -> str | None:
        return checkpoints.damage(step) if checkpoints else None

    for step in sorted(set().union(*steps_by_rank.values()), reverse=True):
        faults = [f"rank {rank} does not have it." for rank, steps in steps_by_rank.items() if step not in steps]
        faults = faults or list(filter(None, world.gather_json(world.together(functools.partial(damage, step)))))
        if not faults:
            return step
        if world.rank == 0:
            print(f"Warning: skipping the checkpoint of step {step:,}: {faults[0]}", file=sys.stderr)
    if not has_played:
        return None
    raise SharedError(
        f"{folder.path} has no checkpoint that all ranks have whole. Restore each rank's folder, or start a new run "
        "from this one's policy with --init-from.",
        exit_code=2,
    )

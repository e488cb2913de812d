"""What ranks tell each other at every step: their turns, and the few facts that they must act on together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hfo_marl.errors import RunError
from hfo_marl.training.distributed.ranks import Ranks


class ControlFlags(NamedTuple):
    """One rank's facts. What the exchange returns is the sum over all ranks in lockstep."""

    interrupted: float = 0
    out_of_time: float = 0
    condition_met: float = 0
    due: float = 0  # what goes by the clock: a learner's checkpoint, an actor's call
    replay_empty: float = 0
    steps: float = 0
    episodes: float = 0
    checksum: float = 0  # of the rank's copy of its team's matches; 24 bits, which a float32 holds


def start_exchange(
    ranks: Ranks, turn: np.ndarray, notice: ControlFlags
) -> Callable[[], tuple[np.ndarray, ControlFlags]]:
    """Starts the step's all-gather. The returned function waits for the team's turns and the summed notice."""
    facts = np.array(notice, dtype=np.float32)
    team_gather = ranks.team.start_gather(np.concatenate([facts, turn.ravel()]))
    # Other teams need the notice but not the turn.
    wider_gather = ranks.lockstep.start_gather(facts) if ranks.lockstep.size > ranks.team.size else None

    def wait() -> tuple[np.ndarray, ControlFlags]:
        messages = team_gather()
        notices = messages[:, : len(facts)]
        if (notices[:, -1] != facts[-1]).any():
            raise RunError(
                "The ranks' copies of the matches differ. Run the same versions of hfo_marl, Numba and the C library "
                "on all nodes, or keep each team on one node."
            )
        summed = (wider_gather() if wider_gather else notices).sum(axis=0)
        return messages[:, len(facts) :].reshape(-1, *turn.shape), ControlFlags(*summed.tolist())

    return wait

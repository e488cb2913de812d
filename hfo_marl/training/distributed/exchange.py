"""What ranks tell each other at every step: their seats' steps, and the few facts that they must act on together."""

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


def start_exchange(ranks: Ranks, own: np.ndarray, flags: ControlFlags) -> Callable[[], tuple[np.ndarray, ControlFlags]]:
    """Starts the step's all-gather of arrays [seat, ...]. The returned function waits for the team's, and the flags."""
    if ranks.lockstep.size == 1:
        return lambda: (own, ControlFlags(*map(float, flags)))
    facts = np.array(flags, dtype=np.float32)
    if ranks.team.size == 1:
        flags_gather = ranks.lockstep.start_gather(facts)
        return lambda: (own, ControlFlags(*flags_gather().sum(axis=0).tolist()))
    team_gather = ranks.team.start_gather(np.concatenate([facts, own.ravel()]))
    # Other teams need only the flags.
    wider_gather = ranks.lockstep.start_gather(facts) if ranks.lockstep.size > ranks.team.size else None

    def wait() -> tuple[np.ndarray, ControlFlags]:
        messages = team_gather()
        all_flags = messages[:, : len(facts)]
        if (all_flags[:, -1] != facts[-1]).any():
            raise RunError(
                "The ranks' copies of the matches differ. Run the same versions of hfo_marl, Numba and the C library "
                "on all nodes, or keep each team on one node."
            )
        summed = (wider_gather() if wider_gather else all_flags).sum(axis=0)
        return messages[:, len(facts) :].reshape(-1, *own.shape[1:]), ControlFlags(*summed.tolist())

    return wait

"""What ranks tell each other at every step: their seats' steps, and the few facts that they must act on together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hfo_marl.distributed.ranks import Ranks
from hfo_marl.errors import RunError


class ControlFlags(NamedTuple):
    """One rank's flags and counts. The exchange returns their sums over all ranks in lockstep."""

    interrupted: float = 0
    out_of_time: float = 0
    condition_met: float = 0
    due: float = 0  # it is time for a learner's checkpoint, or for an actor's call to its learner
    replay_empty: float = 0
    game_lost: float = 0
    steps: float = 0
    episodes: float = 0
    checksum: float = 0  # of the rank's copy of its team's matches; 24 bits, which a float32 holds


Arrival = Callable[[], tuple[np.ndarray, ControlFlags]]  # waits for the team's array, and the flags


class Exchange:
    """Exchanges once in `cycles` cycles. More than 1 suits only ranks that are whole teams, and so send only flags.

    In between no flag is raised and no step is counted, so nothing falls due, and no checkpoint needs this state.
    """

    def __init__(self, ranks: Ranks, cycles: int) -> None:
        self._ranks = ranks
        self._cycles = cycles
        self._unsent: list[ControlFlags] = []

    def start(self, message: np.ndarray, flags: ControlFlags) -> Arrival:
        self._unsent.append(flags)
        if len(self._unsent) < self._cycles:
            return lambda: (message, ControlFlags())
        steps, episodes = sum(one.steps for one in self._unsent), sum(one.episodes for one in self._unsent)
        self._unsent.clear()
        return start_exchange(self._ranks, message, flags._replace(steps=steps, episodes=episodes))


def start_exchange(ranks: Ranks, message: np.ndarray, flags: ControlFlags) -> Arrival:
    """Starts the step's all-gather of arrays [seat, ...]."""
    if ranks.lockstep.size == 1:
        return lambda: (message, ControlFlags(*map(float, flags)))
    facts = np.array(flags, dtype=np.float32)
    if ranks.team.size == 1:
        flags_gather = ranks.lockstep.start_gather(facts)
        return lambda: (message, ControlFlags(*flags_gather().sum(axis=0).tolist()))
    team_gather = ranks.team.start_gather(np.concatenate([facts, message.ravel()]))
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
        return messages[:, len(facts) :].reshape(-1, *message.shape[1:]), ControlFlags(*summed.tolist())

    return wait

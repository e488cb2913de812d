"""Takes players out of a match, so that a large scenario can be played with smaller teams."""

import numpy as np

from hfo_marl.jit import subroutine
from hfo_marl.sim.observe import observe

_BENCH_X, _BENCH_SPACING = -20.0, 2.0  # in the other half, where the low-level features show nobody
_FOR_GOOD = 10**9  # cycles


@subroutine
def bench_players(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, benched: np.ndarray, observers: int, seen: np.ndarray
) -> None:
    """`benched` is [match, player]. A benched player stands frozen, and any other that was benched is freed."""
    for index in chosen:
        for place, player in enumerate(players[index]):
            if benched[index, place]:
                player.x, player.y, player.vx, player.vy = _BENCH_X, _BENCH_SPACING * place, 0.0, 0.0
                player.frozen, player.kickable = _FOR_GOOD, False
            elif player.frozen > _FOR_GOOD // 2:
                player.frozen = 0
    observe(matches, players, chosen, observers, seen)

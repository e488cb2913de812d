"""Adds up one seat's episode in each match into a row of episodes.npy."""

import numpy as np

from hfo_marl.jit import kernel
from hfo_marl.replay import episodes
from hfo_marl.specs import IN_PLAY, GameSpec

# What a learner returns: sums over its updates, and the counts that they are sums of. A match collects them for as
# long as its episode lasts.
CURRENT_Q, MIXED_Q, CRITIC_LOSS, UPDATES, PREDICTOR_LOSS, PREDICTOR_UPDATES = range(6)
LEARNING_SUMS = 6
# Then these, a count for each kind, and the game's statistics. A new statistic goes at the end, where an older
# checkpoint gets a zero for it.
_REWARD, _INTRINSIC, _STEPS, _KINDS = range(LEARNING_SUMS, LEARNING_SUMS + 4)


class Tally:
    def __init__(self, spec: GameSpec, layout: episodes.Layout, matches: int) -> None:
        self.sums = np.zeros((matches, _KINDS + len(spec.team.actions.kinds) + len(spec.statistics)))
        self._columns = [episodes.REWARD, episodes.INTRINSIC, episodes.INACTIVE, layout.width - layout.action_size]
        self._dropped = spec.dropped

    def count(
        self, rows: np.ndarray, statistics: np.ndarray, status: np.ndarray, learning: np.ndarray, total_steps: int
    ) -> np.ndarray:
        """Counts a step's rows [match, column], and returns a new run's row for each episode that ended."""
        statistics = np.ascontiguousarray(statistics, dtype=np.float64)
        rows = rows[:, self._columns]
        return _count(self.sums, np.ascontiguousarray(rows), statistics, status, self._dropped, learning, total_steps)


@kernel
def _count(
    tallies: np.ndarray,
    rows: np.ndarray,
    statistics: np.ndarray,
    status: np.ndarray,
    dropped: int,
    learning: np.ndarray,
    total_steps: int,
) -> np.ndarray:
    ended = np.empty_like(tallies)  # a row has as many columns before the kinds as a tally has
    first_statistic, count = tallies.shape[1] - statistics.shape[1], 0
    for match in range(len(status)):
        tally = tallies[match]
        reward, intrinsic, inactive, kind = rows[match, 0], rows[match, 1], rows[match, 2], _KINDS + int(rows[match, 3])
        for index in range(LEARNING_SUMS):
            tally[index] += learning[index]
        tally[_REWARD] += reward
        tally[_INTRINSIC] += intrinsic
        tally[_STEPS] += 1
        if _KINDS <= kind < first_statistic and not inactive:
            tally[kind] += 1
        for index in range(statistics.shape[1]):
            tally[first_statistic + index] += statistics[match, index]
        if status[match] == IN_PLAY:
            continue
        # A seat that never acted, as in self-play against a pool, had no part in the episode.
        if status[match] != dropped and tally[_KINDS:first_statistic].any():
            # In the order of columns.EPISODE. Without an update 0 / 0 gives the NaN that says so.
            values = (
                tally[_REWARD],
                tally[_INTRINSIC],
                tally[CURRENT_Q] / tally[UPDATES],
                tally[MIXED_Q] / tally[UPDATES],
                tally[CRITIC_LOSS] / tally[UPDATES],
                tally[PREDICTOR_LOSS] / tally[PREDICTOR_UPDATES],
                tally[_STEPS],
                float(status[match]),
                float(total_steps),
            )
            for column in range(len(tally)):
                ended[count, column] = values[column] if column < _KINDS else tally[column]
            count += 1
        tally[:] = 0
    return ended[:count]

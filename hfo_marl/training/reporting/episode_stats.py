"""Adds up one seat's episode in each match into a row of episodes.npy."""

from typing import NamedTuple

import numpy as np

from hfo_marl.jit import subroutine
from hfo_marl.replay import episodes
from hfo_marl.specs import IN_PLAY, GameSpec


class Metrics(NamedTuple):
    """What a learner returns: sums over its updates, and the counts that they are sums of."""

    current_q: float = 0.0
    mixed_q: float = 0.0
    critic_loss: float = 0.0
    updates: int = 0
    predictor_loss: float = 0.0
    predictor_updates: int = 0


# A match adds up the metrics for as long as its episode lasts.
CURRENT_Q, MIXED_Q, CRITIC_LOSS, UPDATES, PREDICTOR_LOSS, PREDICTOR_UPDATES = range(LEARNING_SUMS := len(Metrics()))
# Then these, a count for each kind, and the game's statistics. A new statistic goes at the end, where an older
# checkpoint gets a zero for it.
_REWARD, _INTRINSIC, _STEPS, _KINDS = range(LEARNING_SUMS, LEARNING_SUMS + 4)


class EpisodeStats:
    """One seat's sums [match, column] over the episodes that are under way."""

    def __init__(self, spec: GameSpec, layout: episodes.Layout, matches: int) -> None:
        self.sums = np.zeros((matches, _KINDS + len(spec.first_group.actions.kinds) + len(spec.statistics)))
        self._columns = [episodes.REWARD, episodes.INTRINSIC, episodes.INACTIVE, layout.width - layout.action_size]
        self._dropped = spec.dropped

    def count(
        self, rows: np.ndarray, statistics: np.ndarray, status: np.ndarray, metrics: Metrics, total_steps: int
    ) -> np.ndarray:
        """Counts a step's rows [match, column], and returns a new run's row for each episode that ended."""
        statistics = np.ascontiguousarray(statistics, dtype=np.float64)
        rows, learning = np.ascontiguousarray(rows[:, self._columns]), np.array(metrics, dtype=np.float64)
        ended = np.empty_like(self.sums)  # a row has as many columns before the kinds as the sums have
        count = _count(self.sums, rows, statistics, status, self._dropped, learning, total_steps, ended)
        return ended[:count]


@subroutine
def _count(
    episode_stats: np.ndarray,
    rows: np.ndarray,
    statistics: np.ndarray,
    status: np.ndarray,
    dropped: int,
    learning: np.ndarray,
    total_steps: int,
    ended: np.ndarray,
) -> int:
    """Returns how many rows of `ended` it has written."""
    first_statistic, count = episode_stats.shape[1] - statistics.shape[1], 0
    for match in range(len(status)):
        stats = episode_stats[match]
        reward, intrinsic, inactive, kind = rows[match, 0], rows[match, 1], rows[match, 2], _KINDS + int(rows[match, 3])
        for index in range(LEARNING_SUMS):
            stats[index] += learning[index]
        stats[_REWARD] += reward
        stats[_INTRINSIC] += intrinsic
        stats[_STEPS] += 1
        if _KINDS <= kind < first_statistic and not inactive:
            stats[kind] += 1
        for index in range(statistics.shape[1]):
            stats[first_statistic + index] += statistics[match, index]
        if status[match] == IN_PLAY:
            continue
        # A seat that never acted, as in self-play against a pool, had no part in the episode.
        moves = 0.0
        for column in range(_KINDS, first_statistic):
            moves += stats[column]
        if status[match] != dropped and moves:
            # In the order of columns.EPISODE. Without an update 0 / 0 gives the NaN that says so.
            values = (
                stats[_REWARD],
                stats[_INTRINSIC],
                stats[CURRENT_Q] / stats[UPDATES],
                stats[MIXED_Q] / stats[UPDATES],
                stats[CRITIC_LOSS] / stats[UPDATES],
                stats[PREDICTOR_LOSS] / stats[PREDICTOR_UPDATES],
                stats[_STEPS],
                float(status[match]),
                float(total_steps),
            )
            for column in range(len(stats)):
                ended[count, column] = values[column] if column < _KINDS else stats[column]
            count += 1
        for column in range(len(stats)):
            stats[column] = 0
    return count

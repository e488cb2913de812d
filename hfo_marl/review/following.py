"""Follows an evaluation's steps, to count each episode's events or to record it. Both number episodes as it does."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hfo_marl.evaluation.episodes import PlayedStep
from hfo_marl.game import events, rules
from hfo_marl.game.frames import Roster
from hfo_marl.review.episode import Decisions, Episode
from hfo_marl.sim.tracking import EventTracker

_COUNTED = list(events.COUNTED.values())
_COUNTS = (*events.COUNTED, "long_passes")


def _is_whole(step: PlayedStep) -> np.ndarray:
    """[match]: which have just ended an episode that counts."""
    return step.counted & ~np.isin(step.result.status, (rules.IN_GAME, rules.SERVER_DOWN))


def summed(found: np.ndarray) -> np.ndarray:
    """From events [..., column] to what they add to an episode's counts, to its passes' metres, and to its ending."""
    counts = found[..., _COUNTED] > 0, found[..., [events.PASS_LENGTH]] > events.LONG_PASS
    return np.concatenate([*counts, found[..., [events.PASS_LENGTH, events.ENDING]]], axis=-1)


def means_of(sums: np.ndarray, episodes: int) -> dict[str, float | None]:
    """Each count per episode, and the mean length of a pass, from `summed` events that were added up."""
    totals = dict(zip(_COUNTS, sums.tolist(), strict=False))
    length = float(sums[len(totals)]) / totals["passes"] if totals["passes"] else None
    return {name: total / episodes for name, total in totals.items()} | {"pass_length": length}


class EventCounter:
    """It reports no events if no frame was shown, as by a server behind a tunnel for TCP alone."""

    def __init__(self, roster: Roster, matches: int) -> None:
        self._tracker = EventTracker(roster, matches)
        self._sums = summed(np.zeros((matches, events.EVENT_COLUMNS)))
        self._finished: list[np.ndarray] = []
        self._has_seen = False

    def add(self, step: PlayedStep) -> None:
        assert step.result.frames is not None
        before, after = step.result.frames
        self._has_seen = self._has_seen or not np.isnan(after).all()
        self._sums += summed(self._tracker.track(before, after, step.result.status))
        if (ended := step.result.status != rules.IN_GAME).any():
            self._finished.append(self._sums[_is_whole(step)])
            self._sums[ended] = 0

    def rows(self) -> Iterator[dict[str, Any]]:
        for sums in np.concatenate(self._finished):
            counts = dict(zip(_COUNTS, map(int, sums), strict=False))
            yield {"ending": events.ENDINGS[int(sums[-1])]} | (means_of(sums, 1) | counts if self._has_seen else {})

    def summary(self) -> dict[str, Any]:
        sums = np.concatenate(self._finished)
        counts = np.bincount(sums[:, -1].astype(int), minlength=len(events.ENDINGS)).tolist()
        endings = dict(zip(events.ENDINGS[1:], counts[1:], strict=True))
        means = means_of(sums.sum(axis=0), len(sums))
        # These passes replace the seats' own count, which lacks those of scripted players.
        return {"endings": endings} | ({"events": means, "passes": means["passes"]} if self._has_seen else {})


class Recorder:
    """Hands each episode to `keep` as it ends."""

    def __init__(self, roster: Roster, keep: Callable[[Episode], None]) -> None:
        self._roster, self._keep, self._count = roster, keep, 0
        self._steps: dict[int, list[tuple[np.ndarray, ...]]] = collections.defaultdict(list)  # by match

    def add(self, step: PlayedStep) -> None:
        assert step.result.frames is not None
        (before, after), status, is_whole = step.result.frames, step.result.status, _is_whole(step)
        arrays = before, step.observations, step.moves, step.result.rewards
        for match in np.flatnonzero(step.counted).tolist():
            self._steps[match].append(tuple(array[match].copy() for array in arrays))
            steps = self._steps.pop(match) if status[match] != rules.IN_GAME else []
            if is_whole[match]:
                frames, *decisions = map(np.array, zip(*steps, strict=True))
                frames = np.concatenate([frames, after[match, None]])
                self._keep(Episode(self._count, self._roster, frames, int(status[match]), Decisions(*decisions)))
                self._count += 1

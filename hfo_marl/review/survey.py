"""Sums episodes up for the match report, from the offense's side. Its RAM does not grow with their number."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hfo_marl.game import events, frames, rules
from hfo_marl.game.frames import BALL
from hfo_marl.review.episode import Episode
from hfo_marl.review.following import means_of, summed
from hfo_marl.review.sampling import Sample

Replay = Callable[[], dict[str, Any]]

CELL = 2.125  # metres, of a map of positions. The centre spot is a corner of four
CELLS = (50, 32)  # on the whole pitch
WIDEST_GAP = 40  # metres. The last bar of a histogram has all that are wider
_REPLAYS_OF_AN_ENDING = 6
_LONGEST_REPLAYS = 15_000  # steps in all
_MOST_POINTS = 600  # on a map


class Survey:
    def __init__(self, title: str, is_whole: bool) -> None:
        self._title, self._is_whole = title, is_whole
        self._episodes: collections.Counter[str] = collections.Counter()  # by ending, as is the next
        self._steps: collections.Counter[str] = collections.Counter()
        self._sums = summed(np.zeros(events.EVENT_COLUMNS))
        self._stops: collections.Counter[str] = collections.Counter()  # what has become of shots and of lost balls
        self._points = {kind: Sample[list](_MOST_POINTS) for kind in ("shots", "losses")}
        self._cells = {name: np.zeros(CELLS) for name in ("ball", "offense", "defense")}
        self._places: dict[int, np.ndarray] = collections.defaultdict(lambda: np.zeros(3))  # sums of x, y and 1
        self._touches: collections.Counter[int] = collections.Counter()
        self._passes: collections.Counter[tuple[int, int]] = collections.Counter()
        self._gaps = np.zeros(WIDEST_GAP)
        self._replays: dict[str, Sample[tuple[int, Replay]]] = {}  # by ending, each with its steps

    def add(self, episode: Episode, replay: Replay) -> None:
        """`replay` makes what the player needs, and is called for a few episodes of each ending."""
        self._replays.setdefault(episode.ending, Sample(_REPLAYS_OF_AN_ENDING)).offer((episode.steps, replay))
        self._episodes[episode.ending] += 1
        self._steps[episode.ending] += episode.steps
        self._add_events(episode)
        self._add_positions(episode)

    def _add_events(self, episode: Episode) -> None:
        found, shirts = episode.events, [0, *(shirt for _, shirt in episode.roster)]
        self._sums += summed(found).sum(axis=0)
        self._touches.update(shirts[int(row)] for row in found[:, events.TOUCH] if row)
        passes = found[found[:, events.PASS] > 0][:, [events.PASS, events.RECEIVER]].astype(int)
        self._passes.update((shirts[passer], shirts[receiver]) for passer, receiver in passes)
        balls = episode.frames[:, BALL, :2].astype(float).round(1).tolist()
        for step in np.flatnonzero(found[:, events.STOPPED]):
            result, kicked = events.ENDINGS[int(found[step, events.STOPPED])], step - int(found[step, events.KICK_AGE])
            self._stops[result] += 1
            kind, place = ("shots", balls[kicked]) if found[step, events.SHOT] else ("losses", balls[step])
            if np.isfinite(place).all():
                self._points[kind].offer([*place, result, episode.number])

    def _add_positions(self, episode: Episode) -> None:
        places, sides = (
            episode.frames[..., : frames.VX],
            np.array([rules.NOBODY, *(side for side, _ in episode.roster)]),
        )
        for name, side in (("ball", rules.NOBODY), ("offense", rules.OFFENSE), ("defense", rules.DEFENSE)):
            seen = places[:, sides == side].reshape(-1, 2)
            cells = (seen[~np.isnan(seen[:, 0])] // CELL + np.divide(CELLS, 2)).clip(0, np.subtract(CELLS, 1))
            np.add.at(self._cells[name], tuple(cells.astype(int).T), 1)
        attackers = places[:, sides == rules.OFFENSE]
        shirts = (shirt for side, shirt in episode.roster if side == rules.OFFENSE)
        for shirt, path in zip(shirts, attackers.swapaxes(0, 1), strict=True):
            self._places[shirt] += *np.nansum(path, axis=0), np.isfinite(path[:, 0]).sum()
        gaps = np.linalg.norm(attackers[:, :, None] - attackers[:, None], axis=3)
        nearest = np.fmin.reduce(np.where(np.eye(gaps.shape[1]), np.nan, gaps), axis=2, initial=np.nan)
        self._gaps += np.bincount(
            nearest[np.isfinite(nearest)].clip(max=WIDEST_GAP - 1).astype(int), minlength=WIDEST_GAP
        )

    def _chosen_replays(self) -> Iterator[dict[str, Any]]:
        """Every ending's first, then every ending's second, and so on while there is room."""
        room = _LONGEST_REPLAYS
        for turn in range(_REPLAYS_OF_AN_ENDING):
            for steps, replay in (item for sample in self._replays.values() for item in sample.items[turn : turn + 1]):
                if (room := room - steps) >= 0 or turn == 0:
                    yield replay()

    def as_json(self) -> dict[str, Any]:
        episodes = self._episodes.total()
        return {
            "title": self._title,
            "is_whole": self._is_whole,
            "episodes": episodes,
            "endings": {
                name: {"episodes": count, "steps": self._steps[name] / count} for name, count in self._episodes.items()
            },
            "events": means_of(self._sums, episodes),
            "stops": dict(self._stops),
            **{kind: sample.items for kind, sample in self._points.items()},
            "cells": {name: counts.astype(int).tolist() for name, counts in self._cells.items()},
            "players": [[shirt, x / n, y / n, self._touches[shirt]] for shirt, (x, y, n) in self._places.items() if n],
            "passes": [[*pair, count] for pair, count in self._passes.items()],
            "gaps": self._gaps.tolist(),
            "replays": sorted(self._chosen_replays(), key=lambda replay: replay["number"]),
        }

"""Reduces a run to a few hundred bins, so that analysis holds one log at a time and never a whole one twice."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hfo_marl.game import features, geometry
from hfo_marl.runs.folder import Arm
from hfo_marl.runs.reading import Log

BINS = 400
ARM = "arm"  # the setting that holds the name of a sweep's arm
AXES = ("steps", "episodes", "seconds")
EVALUATED_OUTCOMES = ("eval_goal_rate", "eval_captured", "eval_out_of_bounds", "eval_out_of_time")
HEAT_EDGES = (np.linspace(-2.5, 55, 47), np.linspace(-36.25, 36.25, 59))
_FINAL_SHARE = 0.1  # of a run's episodes
_CHUNK_ROWS = 65_536
_NOT_CURVES = ("status", "total_steps", "total_episodes", "seconds")


@dataclasses.dataclass
class Series:
    """Columns of one log in bins of consecutive rows. `positions` gives each bin's place on the axes that are known."""

    names: list[str]
    sums: np.ndarray  # [column, bin], of the finite values
    counts: np.ndarray
    positions: dict[str, np.ndarray]
    final: Mapping[str, float]  # without the columns whose final value is not known


@dataclasses.dataclass
class RunSummary:
    """All that analysis keeps of one run."""

    name: str
    settings: dict[str, Any]
    series: dict[str, Series]  # by table
    heat: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # counts of positions, by object
    logged_values: Sequence[str] = ()  # the columns that come from a user's classes
    defends: bool = False  # whether the logs are a defending team's
    is_external: bool = False  # whether it plays a game of --env
    conditions: dict[str, str] = dataclasses.field(default_factory=dict)  # the opponent and the view, by table
    policy: str = "last"  # or "best": whose evaluation is its final one
    arm: Arm | None = None
    software: str | None = None  # the version and the commit that made it
    is_unfinished: bool = False
    steps: int | None = None  # that it has trained for; a bare log does not say
    empty_columns: Collection[str] = ()  # of its logs that have no row

    def table_of(self, column: str) -> str | None:
        return next((table for table, series in self.series.items() if column in series.names), None)

    def final(self, column: str) -> float:
        """A column's value at the end of the run, or NaN if it has none."""
        return self.series[table].final.get(column, math.nan) if (table := self.table_of(column)) else math.nan

    def policy_in(self, column: str) -> str | None:
        """Which policy a column measures: "last", "best", or None for a column from training."""
        return self.policy if self.table_of(column) == "evaluations" else None

    def has_nonzero(self, column: str) -> bool:
        return any(
            series.sums[series.names.index(column)].any() for series in self.series.values() if column in series.names
        )

    def add_positions(self, states: Log) -> None:
        """Counts where the agent and the ball were. An older state log has only observations to tell by."""
        for first in range(0, len(states["observation"]), _CHUNK_ROWS):
            chunk = {name: column[first : first + _CHUNK_ROWS] for name, column in states.items()}
            if "x" in chunk:
                places = {"agents": (chunk["x"], chunk["y"]), "ball": (chunk["ball_x"], chunk["ball_y"])}
            else:
                seen = np.array(chunk["observation"][:, : features.feature_count(1)], dtype=np.float32, order="C")
                objects = geometry.locate(seen)
                places = {"agents": tuple(objects[:, 1, :2].T), "ball": tuple(objects[:, 0, :2].T)}
            for name, (x, y) in places.items():
                self.heat[name] = self.heat.get(name, 0) + np.histogram2d(x, y, HEAT_EDGES)[0]


def _with_outcomes(log: Log, names: Sequence[str]) -> Log:
    if "status" not in log:
        return log
    outcomes = {name: log["status"] == status for status, name in enumerate(names, 1)}
    return {names[0]: outcomes[names[0]], **log, **outcomes}


def bin_logs(logs: Sequence[Log], axes: dict[str, str], outcomes: Sequence[str] = ()) -> Series:
    """Pools the logs of a team's ranks. `axes` maps an axis to the column that holds it; "episodes" may be the row."""
    rows = min(len(next(iter(log.values()))) for log in logs)
    starts = np.unique(np.linspace(0, rows, BINS, endpoint=False).astype(int))
    names = list(_with_outcomes({key: column[:0] for key, column in logs[0].items()}, outcomes))
    sums, counts = np.zeros((2, len(names), len(starts)))
    final_sums, final_counts = np.zeros((2, len(names)))
    final_start = int(rows * (1 - _FINAL_SHARE))
    for log in logs:
        for first in range(0, rows, _CHUNK_ROWS):
            stop = min(rows, first + _CHUNK_ROWS)
            chunk = _with_outcomes({name: column[first:stop] for name, column in log.items()}, outcomes)
            values = np.array([chunk.get(name, np.full(stop - first, np.nan)) for name in names], dtype=float)
            finite = np.isfinite(values)
            values[~finite] = 0
            bins = slice(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, stop))
            edges = np.maximum(starts[bins] - first, 0)
            sums[:, bins] += np.add.reduceat(values, edges, axis=1)
            counts[:, bins] += np.add.reduceat(finite, edges, axis=1, dtype=int)
            final_sums += values[:, max(0, final_start - first) :].sum(axis=1)
            final_counts += finite[:, max(0, final_start - first) :].sum(axis=1)
    with np.errstate(invalid="ignore"):
        positions = {axis: (sums / counts)[names.index(column)] for axis, column in axes.items() if column in names}
        final = final_sums / final_counts
    if "episodes" not in axes:
        positions["episodes"] = (starts + np.append(starts[1:], rows) + 1) / 2
    kept = [index for index, name in enumerate(names) if name not in _NOT_CURVES]
    return Series([names[i] for i in kept], sums[kept], counts[kept], positions, {names[i]: final[i] for i in kept})

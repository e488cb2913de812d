"""Groups runs by the settings in which they differ, and sums each group up across its seeds."""

import collections
import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.analysis import statistics
from hfo_marl.analysis.digest import Digest
from hfo_marl.config import EnvOptions, RunOptions, ServerOptions
from hfo_marl.config.classes import users_classes
from hfo_marl.config.declaring import as_text, rule_of
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.specs import HFO

AXES = ("steps", "episodes", "seconds")
_POINTS = 200
_SMOOTHING_BY_TABLE = {"episodes": 1.0, "progress": 1.0, "evaluations": 0.0}  # an evaluation is already a mean
_LOWER_IS_BETTER = re.compile(r"^steps$|steps_to_goal|_loss$|captured|out_of_")
_REVERSED_FOR_DEFENDERS = re.compile(r"goal_rate$|^steps$|steps_to_goal|captured|out_of_")
_HEADLINE = ("scenario", "algorithm", "exploration")
# Runs that differ in their seed and in these are still repeats of one experiment.
_HOUSEKEEPING = (
    "state_log_size",
    *(
        field.name
        for group in (RunOptions, ServerOptions, EnvOptions)
        for field in dataclasses.fields(group)
        if rule_of(field).resumable
    ),
)


class Curve(NamedTuple):
    positions: np.ndarray
    mean: np.ndarray
    low: np.ndarray  # NaN for a single run
    high: np.ndarray


def smoothed(run: Digest, column: str, axis: str, smoothing: float) -> tuple[np.ndarray, np.ndarray] | None:
    """One run's curve, with a window of `smoothing` times its length. None if it lacks the column or the axis."""
    table = run.table_of(column)
    if table is None or axis not in run.series[table].positions:
        return None
    series = run.series[table]
    index, radius = series.names.index(column), round(series.sums.shape[1] * smoothing * _SMOOTHING_BY_TABLE[table] / 2)
    values = statistics.window_means(series.sums[index], series.counts[index], radius)
    known = np.isfinite(values) & np.isfinite(series.positions[axis])
    return (series.positions[axis][known], values[known]) if known.any() else None


@dataclasses.dataclass(frozen=True)
class RunGroup:
    label: str
    settings: dict[str, Any]  # those that tell it from the other groups
    runs: list[Digest]

    def curve(self, column: str, axis: str, smoothing: float) -> Curve | None:
        """Covers what all its runs have reached, so that the mean never jumps where one of them ends."""
        curves = [curve for run in self.runs if (curve := smoothed(run, column, axis, smoothing))]
        if not curves:
            return None
        start, stop = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
        if start > stop:
            return None
        own = curves[0][0][(curves[0][0] > start) & (curves[0][0] < stop)]
        inner = own if len(own) < 2 * _POINTS else own[:: len(own) // _POINTS]
        positions = np.unique([start, *inner, stop])
        values = np.array([np.interp(positions, *curve) for curve in curves])
        return Curve(positions, values.mean(axis=0), *statistics.mean_band(values))

    def warnings(self) -> list[str]:
        by_seed = collections.defaultdict(list)
        for run in self.runs:
            by_seed[run.settings.get("seed")].append(run.name)
        warnings = [
            f"{' and '.join(names)} have the same seed, {seed}, so they are no independent repeats of '{self.label}'."
            for seed, names in by_seed.items()
            if seed is not None and len(names) > 1
        ]
        if len(folders := sorted({str(run.folder) for run in self.runs if run.folder})) > 1:
            warnings.append(f"'{self.label}' pools logs from {' and '.join(folders)}, as their names say the same.")
        return warnings

    def conditions(self, column: str) -> str | None:
        """The opponent and the view that a column was measured under. Bare logs and other games have none."""
        named = {run.conditions.get(table) for run in self.runs if (table := run.table_of(column))}
        return " or ".join(sorted(filter(None, named))) or None

    def finals(self, column: str) -> np.ndarray:
        values = np.array([run.series[table].final[column] for run in self.runs if (table := run.table_of(column))])
        return values[np.isfinite(values)]

    def summary(self, column: str, threshold: float | None, smoothing: float) -> dict[str, Any]:
        """Plain values for JSON, with None for what does not exist."""
        finals = self.finals(column)
        row: dict[str, Any] = {"group": self.label, "runs": len(self.runs), "metric": column}
        for name, statistic in (("mean", np.mean), ("iqm", statistics.interquartile_mean)):
            low, high = statistics.bootstrap_interval(finals, statistic)
            row |= {name: statistic(finals) if len(finals) else math.nan, f"{name}_low": low, f"{name}_high": high}
        sign = -1 if _LOWER_IS_BETTER.search(column) else 1
        if self.runs[0].defends and _REVERSED_FOR_DEFENDERS.search(column):
            sign = -sign
        row |= {"threshold": threshold, "reached": None}
        for axis in AXES:
            curves = [curve for run in self.runs if (curve := smoothed(run, column, axis, smoothing))]
            times = [
                statistics.first_crossing(x, sign * y, sign * threshold) for x, y in curves if threshold is not None
            ]
            # The median counts a run that never got there as the slowest, so leaving it out flatters no group.
            row[f"{axis}_to_threshold"] = np.median(times) if times else math.nan
            row["reached"] = sum(map(math.isfinite, times)) if times else row["reached"]
        row["conditions"] = self.conditions(column)
        return {
            key: (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
            for key, value in row.items()
        }


def _kinds(runs: Sequence[Digest], names: Sequence[str]) -> dict[tuple[str, ...], list[Digest]]:
    kinds: dict[tuple[str, ...], list[Digest]] = {}
    for run in runs:
        kinds.setdefault(tuple(as_text(run.settings.get(name)) for name in names), []).append(run)
    return kinds


def _telling(runs: Sequence[Digest], known: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """Those of the candidates, in turn, that tell runs apart which the names before them do not."""
    telling: list[str] = []
    for name in candidates:
        if len(_kinds(runs, [*known, *telling, name])) > len(_kinds(runs, [*known, *telling])):
            telling.append(name)
    return telling


def _order(group: RunGroup) -> list[tuple[str, float, str]]:
    return [
        (name, value if isinstance(value, int | float) else 0, as_text(value)) for name, value in group.settings.items()
    ]


def group_runs(runs: Sequence[Digest]) -> list[RunGroup]:
    """A label names the settings that tell groups apart, not those that follow from them, and then users' classes."""
    names = dict.fromkeys(
        ["env", "game", *_HEADLINE, *CLASS_OPTIONS, "backend", *(name for run in runs for name in run.settings)]
    )
    telling = _telling(runs, [], [name for name in names if name not in (*_HOUSEKEEPING, "seed")])
    # Runs with one seed are no repeats, so whatever else they differ in was meant.
    telling += _telling(runs, [*telling, "seed"], [name for name in names if name in _HOUSEKEEPING])
    groups = []
    by_side = ([run for run in runs if run.defends == defends] for defends in (False, True))
    for members in (members for side in by_side for members in _kinds(side, telling).values()):
        own = members[0].settings
        settings = {name: own[name] for name in telling if name in own and (name != "env" or own[name])}
        if settings.get("exploration") == "EG" and len({run.settings.get("ro") for run in runs if _is_eg(run)}) == 1:
            settings.pop("ro", None)  # it has no effect there
        headline = ("env" if own.get("env") else "game", *_HEADLINE[1:]) if own.get("game", HFO) != HFO else _HEADLINE
        plain = " ".join(as_text(own[name]) for name in headline if name in own) or members[0].name
        label = ", ".join(f"{name}={as_text(value)}" for name, value in settings.items()) or plain
        classes = users_classes(own) | ({"network": "attention"} if own.get("network") == "attention" else {})
        if unnamed := [value for name, value in classes.items() if name not in (settings or headline)]:
            label += f" ({', '.join(unnamed)})"
        label += " in defense" * members[0].defends
        groups.append(RunGroup(label, settings, members))
    return sorted(groups, key=_order)


def _is_eg(run: Digest) -> bool:
    return run.settings.get("exploration") == "EG"

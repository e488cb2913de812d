"""Groups runs by the settings in which they differ, and sums each group up across its seeds."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.analysis import statistics
from hfo_marl.analysis.summary import ARM, AXES, EVALUATED_OUTCOMES, RunSummary
from hfo_marl.analysis.tables import Row, plain_row
from hfo_marl.config import EnvOptions, RunOptions, ServerOptions
from hfo_marl.config.classes import users_classes
from hfo_marl.config.declaring import as_text, rule_of
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.settings import LIMITS
from hfo_marl.runs.fingerprints import POLICY_OPTIONS, SETTING_NAMES
from hfo_marl.runs.results import game_option

_POINTS = 200
_SMOOTHING_BY_TABLE = {"episodes": 1.0, "progress": 1.0, "evaluations": 0.0}  # an evaluation is already a mean
_LOWER_IS_BETTER = re.compile(r"^steps$|steps_to_goal|_loss$|captured|out_of_|^eval_defense_vs_")
_REVERSED_FOR_DEFENDERS = re.compile(r"goal_rate$|^steps$|steps_to_goal|captured|out_of_")
_METHOD = ("algorithm", "exploration")
# Runs that differ in their seed and in these are still repeats of one experiment.
_HOUSEKEEPING = (
    "state_log_size",
    "log_steps",
    "precision",  # which by default follows each run's processor
    *(
        field.name
        for group in (RunOptions, ServerOptions, EnvOptions)
        for field in dataclasses.fields(group)
        if rule_of(field).resumable and field.name not in LIMITS
    ),
)


class Curve(NamedTuple):
    """A group's mean along an axis, with its 95% band."""

    positions: np.ndarray
    mean: np.ndarray
    low: np.ndarray  # NaN for a single run, and where all runs agree
    high: np.ndarray


def smoothed(run: RunSummary, column: str, axis: str, smoothing: float) -> tuple[np.ndarray, np.ndarray] | None:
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
    """Runs that repeat one experiment with different seeds."""

    default_label: str
    settings: dict[str, Any]  # those that tell it from the other groups
    runs: list[RunSummary]  # those that count; unfinished ones only if it has no other, and then for its curves alone
    left_out: Sequence[str] = ()  # which runs do not count, and why
    given_label: str | None = None

    @property
    def label(self) -> str:
        return self.given_label or self.default_label

    @property
    def is_named(self) -> bool:
        """Whether its label is a user's."""
        return bool(self.given_label or self.runs[0].arm)

    @property
    def is_unfinished(self) -> bool:
        return self.runs[0].is_unfinished

    @property
    def defends(self) -> bool:
        return self.runs[0].defends

    def sign(self, column: str) -> int:
        """1 if higher values of a column are better for it, and else -1."""
        if column == "steps" and self.runs[0].is_external:  # as for eval_steps: it is often time survived
            return 1
        is_reversed = self.defends and bool(_REVERSED_FOR_DEFENDERS.search(column))
        return 1 if bool(_LOWER_IS_BETTER.search(column)) == is_reversed else -1

    def curve(self, column: str, axis: str, smoothing: float) -> Curve | None:
        """Its curve over what all its runs have reached, so that the mean never jumps where one of them ends."""
        curves = [curve for run in self.runs if (curve := smoothed(run, column, axis, smoothing))]
        if not curves:
            return None
        start, stop = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
        if start > stop:
            return None
        within = curves[0][0][(curves[0][0] > start) & (curves[0][0] < stop)]
        inner = within if len(within) < 2 * _POINTS else within[:: len(within) // _POINTS]
        positions = np.unique([start, *inner, stop])
        values = np.array([np.interp(positions, *curve) for curve in curves])
        return Curve(positions, values.mean(axis=0), *statistics.mean_interval(values))

    def warnings(self, metric: str) -> list[str]:
        warnings = []
        for seed, repeats in _partition(self.runs, ["seed"]).items():
            if len(repeats) > 1 and "seed" in repeats[0].settings:
                listed = " and ".join(run.name for run in repeats)
                warnings.append(f"{listed} have the same seed, {seed[0]}. If one is a copy, leave it out.")
        if lacking := [run.name for run in self.runs if not math.isfinite(run.final(metric))]:
            warnings.append(
                f"These runs of '{self.label}' have no final {metric}, and do not count: {', '.join(lacking)}."
            )
        return warnings

    def conditions(self, column: str) -> str | None:
        """The opponent and the view that a column was measured under. Bare logs and other games have none."""
        named = {run.conditions.get(table) for run in self.runs if (table := run.table_of(column))}
        return " or ".join(sorted(filter(None, named))) or None

    def policy_in(self, column: str) -> str | None:
        """Which policy a column measures: "last", "best", or None for a column from training."""
        return next(filter(None, (run.policy_in(column) for run in self.runs)), None)

    def finals(self, column: str) -> np.ndarray:
        return np.array([run.final(column) for run in self.measured(column)])

    def measured(self, column: str) -> list[RunSummary]:
        """The runs that have a final value."""
        return [run for run in self.runs if not run.is_unfinished and math.isfinite(run.final(column))]

    def outcome_shares(self) -> list[float] | None:
        """The mean share of each of HFO's outcomes in its runs' final evaluations."""
        finals = [self.finals(column) for column in EVALUATED_OUTCOMES]
        return [values.mean() for values in finals] if all(map(len, finals)) else None

    def time_to(
        self, threshold: float | None, run: RunSummary, column: str, axis: str, smoothing: float
    ) -> float | None:
        """When one of its runs first got to a threshold: infinite if it never did, and None if that is not known."""
        if threshold is None or (curve := smoothed(run, column, axis, smoothing)) is None:
            return None
        return statistics.first_crossing(curve[0], self.sign(column) * curve[1], self.sign(column) * threshold)

    def summary(self, column: str, threshold: float | None, smoothing: float) -> Row:
        """Its row in the summary table."""
        runs, finals = self.measured(column), self.finals(column)
        row: Row = {"group": self.label, "runs": len(runs), "metric": column}
        for name, statistic, interval in (
            ("mean", np.mean, statistics.mean_interval),
            ("iqm", statistics.interquartile_mean, statistics.interquartile_mean_interval),
        ):
            numbers = (statistic(finals), *interval(finals)) if runs else [math.nan] * 3
            row |= zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True)
        row |= {"threshold": threshold, "reached": None}
        for axis in AXES:
            known = (self.time_to(threshold, run, column, axis, smoothing) for run in runs)
            times = [time for time in known if time is not None]
            # The median counts a run that never got there as the slowest, so leaving it out flatters no group.
            row[f"{axis}_to_threshold"] = np.median(times) if times else math.nan
            row["reached"] = sum(map(math.isfinite, times)) if times else row["reached"]
        row |= {"conditions": self.conditions(column), "policy": self.policy_in(column)}
        steps = [run.steps for run in runs if run.steps is not None]
        return plain_row(row | {"steps": min(steps, default=None), "most_steps": max(steps, default=None)})


def differing_settings(groups: Sequence[RunGroup]) -> dict[str, list[str]]:
    """Every setting in which groups differ, with each group's value as text. A label has only some."""
    names = dict.fromkeys(name for group in groups for run in group.runs for name in run.settings)
    values = {
        name: [
            " or ".join(sorted({as_text(run.settings[name]) if name in run.settings else "-" for run in group.runs}))
            for group in groups
        ]
        for name in names
        if name not in ("seed", ARM, "file")
    }
    return {name: texts for name, texts in values.items() if len(set(texts)) > 1}


def version_warnings(groups: Sequence[RunGroup]) -> list[str]:
    """Which runs had which code or weights, wherever one name has stood for several."""
    runs, warnings = [run for group in groups for run in group.runs], []
    for option, setting in SETTING_NAMES.items():
        for (name,), named in _partition([run for run in runs if setting in run.settings], [option]).items():
            if len(versions := _partition(named, [setting])) > 1:
                listed = "; ".join(
                    f"{version} in {sharing[0].name}" + f" and {len(sharing) - 1} more" * (len(sharing) > 1)
                    for (version,), sharing in versions.items()
                )
                warnings.append(f"{name} was not the same for all runs, so {setting} separates them: {listed}.")
    return warnings


def _partition(runs: Sequence[RunSummary], names: Sequence[str]) -> dict[tuple[str, ...], list[RunSummary]]:
    """The runs, by their values of some settings."""
    parts: dict[tuple[str, ...], list[RunSummary]] = {}
    for run in runs:
        parts.setdefault(tuple(as_text(run.settings.get(name)) for name in names), []).append(run)
    return parts


def _distinguishing(runs: Sequence[RunSummary], known: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """The candidate settings, in turn, that tell runs apart which the names before them do not."""
    distinguishing: list[str] = []
    for name in candidates:
        if len(_partition(runs, [*known, *distinguishing, name])) > len(_partition(runs, [*known, *distinguishing])):
            distinguishing.append(name)
    return distinguishing


def _order(group: RunGroup) -> tuple[float, list[tuple[str, float, str]]]:
    """A sort key: arms come in their file's order, and numbers by their size."""
    place = min((run.arm.place for run in group.runs if run.arm), default=math.inf)
    settings = group.settings.items()
    return place, [(name, value if isinstance(value, int | float) else 0, as_text(value)) for name, value in settings]


def _label(first: RunSummary, settings: dict[str, Any]) -> str:
    """An arm's name, the settings that tell a group apart, and users' classes that neither shows."""
    all_settings, arm = first.settings, [first.arm.name] if first.arm else []
    distinguishing = [f"{name}={as_text(value)}" for name, value in settings.items() if not (arm and name == ARM)]
    if arm:
        return ", ".join([*arm, *distinguishing])
    headline = (game_option(all_settings), *_METHOD)
    label = (
        ", ".join(distinguishing)
        or " ".join(as_text(all_settings[name]) for name in headline if name in all_settings)
        or first.name
    )
    classes = users_classes(all_settings)
    if all_settings.get("network") == "attention":
        classes["network"] = "attention"
    if intrinsic := all_settings.get("intrinsic"):
        classes["intrinsic"] = intrinsic
    if unnamed := [value for name, value in classes.items() if name not in (settings or headline)]:
        label += f" ({', '.join(unnamed)})"
    return label + " in defense" * first.defends


def _distinguishing_settings(runs: Sequence[RunSummary]) -> list[str]:
    """The settings that tell groups apart, without those that follow from them."""
    leading = ["env", "game", "scenario", *_METHOD, *CLASS_OPTIONS, "backend", *POLICY_OPTIONS, *SETTING_NAMES.values()]
    names = dict.fromkeys([*leading, *(name for run in runs for name in run.settings)])
    distinguishing = _distinguishing(runs, [], [name for name in names if name not in (*_HOUSEKEEPING, "seed")])
    # Runs with one seed are no repeats, so whatever else they differ in was meant.
    return distinguishing + _distinguishing(
        runs, [*distinguishing, "seed"], [name for name in names if name in _HOUSEKEEPING]
    )


def group_runs(runs: Sequence[RunSummary]) -> list[RunGroup]:
    groups = []
    for arm in dict.fromkeys(run.arm and run.arm.name for run in runs):  # what only another arm varies names no group
        of_arm = [run for run in runs if (run.arm and run.arm.name) == arm]
        distinguishing = _distinguishing_settings(of_arm)
        has_one_ro = len({run.settings.get("ro") for run in of_arm if run.settings.get("exploration") == "EG"}) == 1
        by_side = ([run for run in of_arm if run.defends == defends] for defends in (False, True))
        for members in (members for side in by_side for members in _partition(side, distinguishing).values()):
            all_settings = members[0].settings
            settings = {ARM: arm} if arm else {}
            settings |= {
                name: all_settings[name]
                for name in distinguishing
                if name in all_settings and (name != "env" or all_settings[name])
            }
            if settings.get("exploration") == "EG" and has_one_ro:
                settings.pop("ro", None)  # it has no effect there
            groups.append(RunGroup(_label(members[0], settings), settings, *_counted(members)))
    return sorted(groups, key=_order)


def _counted(members: Sequence[RunSummary]) -> tuple[list[RunSummary], list[str]]:
    """A group's `runs` and `left_out`."""
    finished = [run for run in members if not run.is_unfinished]
    left_out = [f"{run.name} has not finished, so it is in no table." for run in members if run.is_unfinished]
    runs = []
    for first, *repeats in _partition(finished or members, ["seed"]).values():
        # A bare log's seed may not have decided its run.
        runs += [first, *(run for run in repeats if run.steps is None)]
        left_out += [
            f"{run.name} has the settings and the seed of {first.name}, so it is no further sample."
            for run in repeats
            if run.steps is not None
        ]
    return runs, left_out

"""The numbers behind a report's tables and figures, as rows for CSV files."""

from collections.abc import Iterator, Sequence
from typing import Any

from hfo_marl.analysis.groups import RunGroup, differing_settings, smoothed
from hfo_marl.analysis.summary import AXES, EVALUATED_OUTCOMES
from hfo_marl.analysis.tables import Row
from hfo_marl.config.declaring import as_text


def run_rows(groups: Sequence[RunGroup], metric: str, threshold: float | None, smoothing: float) -> Iterator[Row]:
    """A row for each run that counts. The settings in which groups differ come last."""
    telling = dict.fromkeys([*(name for group in groups for name in group.settings), *differing_settings(groups)])
    for group in groups:
        for run in group.measured(metric):
            row = {"group": group.label, "run": run.name, "seed": run.settings.get("seed"), "metric": metric}
            row |= {"policy": run.policy_in(metric), "value": run.final(metric), "threshold": threshold}
            for axis in AXES:
                row[f"{axis}_to_threshold"] = group.time_to(threshold, run, metric, axis, smoothing)
            row |= {"software": run.software, "steps": run.steps}
            settings = {name: _cell(run.settings.get(name)) for name in telling}
            yield row | {f"setting_{name}" if name in row else name: value for name, value in settings.items()}


def _cell(setting: Any) -> Any:
    return as_text(setting) if isinstance(setting, bool | list | tuple) else setting


def curve_rows(groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> Iterator[Row]:
    """What a figure draws: each group's mean and its band."""
    for group in groups:
        for position, mean, low, high in zip(*(group.curve(column, axis, smoothing) or ()), strict=True):
            yield {"group": group.label, axis: position, "mean": mean, "low": low, "high": high}


def run_curve_rows(groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> Iterator[Row]:
    """The runs' own curves, of which those are the means."""
    for group in groups:
        for run in group.runs:
            for position, value in zip(*(smoothed(run, column, axis, smoothing) or ()), strict=True):
                yield {"group": group.label, "run": run.name, axis: position, "value": value}


def outcome_rows(groups: Sequence[RunGroup]) -> Iterator[Row]:
    for group in groups:
        if shares := group.outcome_shares():
            yield {"group": group.label, **dict(zip(EVALUATED_OUTCOMES, shares, strict=True))}

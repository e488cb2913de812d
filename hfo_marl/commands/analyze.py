"""`hfo-marl analyze`."""

import argparse
import json
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.analysis import fonts, latex, naming, tables
from hfo_marl.analysis.comparisons import compare
from hfo_marl.analysis.figures import PlotStyle, texts_in
from hfo_marl.analysis.groups import RunGroup, differing_settings, group_runs, version_warnings
from hfo_marl.analysis.report import AnalysisReport
from hfo_marl.analysis.sources import RunCollection
from hfo_marl.analysis.summary import AXES, RunSummary
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError, suggestion
from hfo_marl.runs.results import HOW_TO_MEASURE_THE_BEST
from hfo_marl.system.console import log

# The first that all runs have is the default.
_METRICS = ("eval_goal_rate", "eval_return", "goal_rate", "team_return", "episode_reward")
_GOAL_RATE_THRESHOLD = 0.9
_INCHES = {"": 1, "in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_NARROWEST, _WIDEST = 2, 20  # inches
_MOST_PRINTED_PAIRS = 15
_WIDEST_PRINTED_TABLE = 160  # of settings, in letters


def _inches(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) *(|in|cm|mm|pt)", text.strip().lower())
    if not found or not _NARROWEST <= (width := float(found[1]) * _INCHES[found[2]]) <= _WIDEST:
        raise argparse.ArgumentTypeError(f"give {_NARROWEST} to {_WIDEST} inches, as 3.3, 8.5cm or 240pt, not '{text}'")
    return width


def _parser() -> Parser:
    parser = Parser(prog="hfo-marl analyze", description="Turns runs into figures, tables and a report.")
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="RUN_OR_NPY", help="Run folders, sweep folders, .npy files.")
    add("--out", type=Path, default=Path("report"), metavar="DIR", help="Default: report.")
    add("--where", action="append", default=[], metavar="NAME=VALUE", help="Take only the runs with this setting.")
    add("--json", action="store_true", help="Print the tables as one JSON object.")

    add = parser.add_argument_group("What is measured").add_argument
    add("--metric", help=f"The tables' column. Default: the first of {', '.join(_METRICS)} that all have.")
    add(
        "--policy",
        choices=("last", "best"),
        type=str.lower,
        default="last",
        help="The tables' policy: each run's last (the default), or its best, as measured on fresh seeds.",
    )
    add(
        "--threshold",
        type=float,
        help=f"Time how soon the metric gets here. Default for attackers' goal rates: {_GOAL_RATE_THRESHOLD}.",
    )
    add("--baseline", metavar="GROUP", help="Compare each group with this one. Default: every pair.")

    add = parser.add_argument_group("How it looks").add_argument
    add("--label", nargs=2, action="append", default=[], metavar=("GROUP", "TEXT"), help="Rename a group. Repeatable.")
    add("--order", nargs="+", default=[], metavar="GROUP", help="The groups that come first.")
    add("--width", type=_inches, help="Of the figures: 3.3 (inches), 8.5cm or 240pt. The text keeps its size.")
    add("--title", help="Over each figure; '' for none. Default: the opponent and the view.")
    add("--x", choices=AXES, type=lambda text: text.lower().replace("time", "seconds"), help="Default: steps.")
    add("--smooth", type=float, default=0.03, help="The window, as a share of a run. Default: 0.03.")
    add("--columns", nargs="+", metavar="NAME", help="Draw only these curves. Default: all that are not always 0.")
    return parser


def _deciding(runs: Sequence[RunSummary]) -> Sequence[RunSummary]:
    """The runs that decide the metric and the axis: the finished ones, or all if none has finished."""
    return [run for run in runs if not run.is_unfinished] or runs


def _metric(options: argparse.Namespace, runs: Sequence[RunSummary], logged: Sequence[str]) -> str:
    for name in (*(options.columns or ()), *filter(None, [options.metric])):
        if name not in logged:
            raise InputError(f"No run logs '{name}'.{suggestion(name, logged)}")
    counted = _deciding(runs)
    had = [name for name in _METRICS if any(run.table_of(name) for run in counted)]
    shared = (name for name in had if all(run.table_of(name) or name in run.empty_columns for run in counted))
    metric = options.metric or next(shared, _METRICS[-1])
    if options.policy == "best" and not any(run.policy_in(metric) for run in runs):
        raise InputError(
            f"--policy best chooses among evaluations, and {metric} is from training. Leave --policy out, or give "
            "--metric a column that begins with eval_."
        )
    if options.policy == "best" and not any(math.isfinite(run.final(metric)) for run in runs):
        raise InputError(f"No run has a final {metric} of its best policy. {HOW_TO_MEASURE_THE_BEST}")
    return metric


def _axis(asked: str | None, runs: Sequence[RunSummary]) -> str:
    axes = [axis for axis in AXES if all(axis in next(iter(run.series.values())).positions for run in runs)]
    if asked and asked not in axes:
        raise InputError(f"Not every log has {asked}; older ones count only episodes. Use --x episodes.")
    return asked or axes[0]


def _warnings(groups: Sequence[RunGroup], metric: str, policy: str) -> list[str]:
    finished = [group for group in groups if not group.is_unfinished]
    warnings = [*version_warnings(groups), *(warning for group in finished for warning in group.warnings(metric))]
    if policy == "best" and any(len(group.measured(metric)) < len(group.runs) for group in finished):
        warnings.append(HOW_TO_MEASURE_THE_BEST)
    return warnings


def _character_warnings(groups: Sequence[RunGroup], columns: Sequence[str], style: PlotStyle) -> list[str]:
    warnings = []
    if chars := fonts.missing_characters("".join(texts_in(groups, columns, style.title))):
        warnings.append(
            f"No font on this machine has '{chars[:10]}', so the figures show Unicode numbers in their place. Install "
            "one (for Chinese, Japanese and Korean, Debian's fonts-noto-cjk), or rename groups with --label."
        )
    if chars := latex.foreign_characters("".join(group.label for group in groups)):
        warnings.append(
            f"pdfLaTeX prints '{chars[:10]}' in the .tex tables as Unicode numbers. Use XeLaTeX or LuaLaTeX with a "
            "font that has them (for Chinese, the package ctex)."
        )
    return warnings


def main(arguments: Sequence[str]) -> None:
    options = _parser().parse_fully(arguments)
    if not 0 <= options.smooth <= 1:
        raise InputError(f"--smooth must be between 0 and 1, not {options.smooth}.")
    if options.threshold is not None and not math.isfinite(options.threshold):
        raise InputError(f"--threshold must be a number, not {options.threshold}.")
    collection = RunCollection(options.paths, options.policy)
    for problem in collection.problems:
        print(f"Left out: {tables.printable(problem)}", file=sys.stderr)
    runs = collection.runs
    if not runs:
        raise InputError("There is nothing to analyze. Name run folders, sweep folders or episode logs.")
    for condition in options.where:
        runs = naming.runs_where(runs, condition)

    logged = list(dict.fromkeys(name for run in runs for series in run.series.values() for name in series.names))
    metric = _metric(options, runs, logged)
    has_default = metric.endswith("goal_rate") and not any(run.defends for run in runs)
    threshold = _GOAL_RATE_THRESHOLD if options.threshold is None and has_default else options.threshold
    style = PlotStyle(_axis(options.x, _deciding(runs)), options.smooth, options.width, options.title)
    groups = naming.ordered(naming.labelled(group_runs(runs), options.label), options.order)
    baseline = None if options.baseline is None else naming.find_group(groups, options.baseline, "--baseline")

    columns = options.columns or [
        name for name in logged if name == metric or any(run.has_nonzero(name) for run in runs)
    ]
    always_zero = [] if options.columns else [name for name in logged if name not in columns]

    left_out = [line for group in groups for line in group.left_out]
    warnings = [*collection.warnings, *_warnings(groups, metric, options.policy)]
    warnings += _character_warnings(groups, columns, style)
    for line in left_out:
        print(f"Left out: {tables.printable(line)}", file=sys.stderr)
    for line in warnings:
        log.warning(tables.printable(line))
    rows = [group.summary(metric, threshold, options.smooth) for group in groups if not group.is_unfinished]
    settings, comparisons = differing_settings(groups), compare(groups, metric, baseline)
    report = AnalysisReport(groups, rows, settings, comparisons, [*collection.problems, *left_out], warnings, style)
    page = report.write(options.out, columns, always_zero)
    (_print_json if options.json else _print_tables)(report, page)


def _print_json(report: AnalysisReport, page: Path) -> None:
    finished = [(place, group) for place, group in enumerate(report.groups) if not group.is_unfinished]
    groups = [
        row
        | {"settings": group.settings, "run_names": [run.name for run in group.measured(row["metric"])]}
        | {"differing_settings": {name: values[place] for name, values in report.settings.items()}}
        for row, (place, group) in zip(report.rows, finished, strict=True)
    ]
    remarks = {"left_out": report.problems, "warnings": report.warnings}
    print(json.dumps({"groups": groups, "comparisons": report.comparisons, **remarks, "report": str(page)}))


def _print_tables(report: AnalysisReport, page: Path) -> None:
    if not report.rows:
        print(f"No run has finished, so the report has only curves.\nReport: {page}")
        return
    print(tables.aligned(tables.summary_cells(report.rows, [report.style.axis])), end="\n\n")
    if any(f"{name}=" not in group.label for group in report.groups for name in report.settings):
        text = tables.aligned(report.setting_cells())
        fits = max(map(tables.width_of, text.splitlines())) <= _WIDEST_PRINTED_TABLE
        names = tables.printable(", ".join(report.settings))
        print(text if fits else f"The groups differ in {names}. The report has their values.", end="\n\n")
    if len(report.comparisons) > _MOST_PRINTED_PAIRS:
        print(f"The report compares {len(report.comparisons)} pairs of groups. --baseline GROUP makes fewer.\n")
    elif report.comparisons:
        print(tables.aligned(tables.comparison_cells(report.comparisons)), end="\n\n")
    print(f"Report: {page}\nFigures: {page.with_name('figures')}\nLaTeX table: {page.with_name('summary.tex')}")

"""`hfo-marl analyze`."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.analysis import tables
from hfo_marl.analysis.groups import AXES, group_runs
from hfo_marl.analysis.report import Report
from hfo_marl.analysis.sources import Collection
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError, suggestion

# The first that all runs have is the default.
_METRICS = ("eval_goal_rate", "goal_rate", "eval_return", "team_return", "episode_reward")
_GOAL_RATE_THRESHOLD = 0.9


def _parser() -> Parser:
    parser = Parser(prog="hfo-marl analyze", description="Turns runs into figures, a table and a report.")
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="RUN_OR_NPY", help="Run folders, sweep folders, .npy files."
    )
    parser.add_argument("--out", type=Path, default=Path("report"), metavar="DIR", help="Default: report.")
    parser.add_argument(
        "--x", choices=AXES, type=lambda text: text.lower().replace("time", "seconds"), help="Default: steps."
    )
    parser.add_argument(
        "--metric", help=f"The table's column. Default: the first of {', '.join(_METRICS)} that all have."
    )
    parser.add_argument(
        "--threshold",
        type=float,
        help=f"Time how soon the metric gets here. Attackers' goal rates: {_GOAL_RATE_THRESHOLD}.",
    )
    parser.add_argument("--smooth", type=float, default=0.03, help="The window, as a share of a run. Default: 0.03.")
    parser.add_argument("--columns", nargs="+", metavar="NAME", help="Draw only these curves. Default: all.")
    parser.add_argument("--json", action="store_true", help="Print the table as one JSON object.")
    return parser


def main(arguments: Sequence[str]) -> None:
    options = _parser().parse_fully(arguments)
    if not 0 <= options.smooth <= 1:
        raise InputError(f"--smooth must be between 0 and 1, not {options.smooth}.")
    if options.threshold is not None and not math.isfinite(options.threshold):
        raise InputError(f"--threshold must be a number, not {options.threshold}.")
    collection = Collection(options.paths)
    for problem in collection.problems:
        print(f"Left out: {tables.printable(problem)}", file=sys.stderr)
    runs = collection.digests
    if not runs:
        raise InputError("There is nothing to analyze. Name run folders, sweep folders or episode logs.")

    logged = list(dict.fromkeys(name for run in runs for series in run.series.values() for name in series.names))
    for name in (*(options.columns or ()), *filter(None, [options.metric])):
        if name not in logged:
            raise InputError(f"No run logs '{name}'.{suggestion(name, logged)}")
    metric = options.metric or next(
        name for name in _METRICS if name == _METRICS[-1] or all(run.table_of(name) for run in runs)
    )
    has_default = metric.endswith("goal_rate") and not any(run.defends for run in runs)
    threshold = _GOAL_RATE_THRESHOLD if options.threshold is None and has_default else options.threshold
    axes = [axis for axis in AXES if all(axis in run.series["episodes"].positions for run in runs)]
    if options.x and options.x not in axes:
        raise InputError(f"Not every log has {options.x}; older ones count only episodes. Use --x episodes.")

    groups = group_runs(runs)
    warnings = [*collection.warnings, *(warning for group in groups for warning in group.warnings())]
    for warning in warnings:
        print(f"Warning: {tables.printable(warning)}", file=sys.stderr)
    rows = [group.summary(metric, threshold, options.smooth) for group in groups]
    report = Report(groups, rows, collection.problems, warnings, options.x or axes[0], options.smooth)
    page = report.write(options.out, options.columns or logged)
    tables.write_csv(rows, options.out / "summary.csv")
    if options.json:
        described = [
            {**row, "settings": group.settings, "run_names": [run.name for run in group.runs]}
            for row, group in zip(rows, groups, strict=True)
        ]
        print(
            json.dumps(
                {"groups": described, "left_out": collection.problems, "warnings": warnings, "report": str(page)}
            )
        )
    else:
        print(f"{tables.as_text(rows)}\n\nReport: {page}\nFigures: {options.out / 'figures'}")

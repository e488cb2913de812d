"""Rows of results as cells for people, and as CSV."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.analysis.summary import AXES

Row = dict[str, Any]
Cells = list[list[str]]  # a header, then the lines

COMPARISON_KEYS = (
    "group",
    "against",
    "difference",
    "probability",
    "probability_low",
    "probability_high",
    "p_value",
    "p_corrected",
    "difference_low",
    "difference_high",
)
_MEASURES = {"eval_steps": "episode length"}  # where the column's own name would mislead
_SMALLEST_P = 0.001
_RATES = re.compile(r"^(eval_)?goal_rate$|^eval_(captured|out_of_bounds|out_of_time|(offense|defense)_vs_.*)$")


def plain_row(row: Row) -> Row:
    """Plain values for JSON and CSV, with None for what does not exist."""
    return {
        key: (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
        for key, value in row.items()
    }


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3g}" if 0 < abs(value) < 1e-3 else f"{value:.3f}"


def _with_interval(row: Row, name: str) -> str:
    ends = [row[f"{name}_low"], row[f"{name}_high"]]
    if None in ends:
        return _number(row[name])
    if _RATES.search(row.get("metric", "")):
        ends = [max(0.0, ends[0]), min(1.0, ends[1])]
    return f"{_number(row[name])} [{_number(ends[0])}, {_number(ends[1])}]"


def _steps(row: Row) -> str:
    ends = dict.fromkeys(f"{row[end]:,}" for end in ("steps", "most_steps") if row[end] is not None)
    return " to ".join(ends) or "-"


def _p_value(value: float | None) -> str:
    return f"<{_SMALLEST_P}" if value is not None and value < _SMALLEST_P else _number(value)


def _time_to_threshold(row: Row, axis: str) -> str:
    if (median := row[f"{axis}_to_threshold"]) is not None:
        return f"{median:,.0f}" if median >= 10 else f"{median:.2g}"
    return "never" if row["reached"] is not None and 2 * row["reached"] <= row["runs"] else "-"


def metric_heading(row: Row) -> str:
    """A summary's heading, such as "goal rate, last policy"."""
    metric = row["metric"]
    measure = _MEASURES.get(metric, metric.removeprefix("eval_").replace("_", " "))
    return f"{measure}, {row['policy']} policy" if row["policy"] else f"{measure}, end of training"


def summary_cells(rows: Sequence[Row], axes: Sequence[str] = AXES, iqm: bool = True, conditions: bool = True) -> Cells:
    heading = metric_heading(next((row for row in rows if row["policy"]), rows[0]))
    columns = {
        "group": [row["group"] for row in rows],
        "runs": [str(row["runs"]) for row in rows],
        **({"steps": [_steps(row) for row in rows]} if any(row["steps"] for row in rows) else {}),
        f"{heading} [95%]": [_with_interval(row, "mean") for row in rows],
    }
    if iqm:
        columns["interquartile mean [95%]"] = [_with_interval(row, "iqm") for row in rows]
    if (threshold := rows[0]["threshold"]) is not None:
        reached = ["-" if row["reached"] is None else f"{row['reached']}/{row['runs']}" for row in rows]
        columns[f"reached {threshold:g}"] = reached
        columns |= {f"{axis} to {threshold:g}": [_time_to_threshold(row, axis) for row in rows] for axis in axes}
    if conditions and any(row["conditions"] for row in rows):
        columns["conditions"] = [row["conditions"] or "-" for row in rows]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def comparison_cells(rows: Sequence[Row]) -> Cells:
    header = ["A", "B", "mean of A - B [95%]", "P(A beats B) [95%]", "p, corrected"]
    lines = [
        [
            row["group"],
            row["against"],
            _with_interval(row, "difference"),
            _with_interval(row, "probability"),
            _p_value(row["p_corrected"]),
        ]
        for row in rows
    ]
    return [header, *lines]


def setting_cells(labels: Sequence[str], settings: Mapping[str, Sequence[str]]) -> Cells:
    """`settings` have a value for each group. Whichever are more, groups or settings, go down the page."""
    by_setting = [[name, *values] for name, values in settings.items()]
    if len(settings) >= len(labels):
        return [["setting", *labels], *by_setting]
    return [list(line) for line in zip(["group", *labels], *by_setting, strict=True)]


def width_of(text: str) -> int:
    """A text's width in letters. A Chinese character is as wide as two."""
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def printable(text: str) -> str:
    """The text with its control characters escaped, as a name must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """The lines as a table for a terminal."""
    lines = [[printable(cell) for cell in line] for line in lines]
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    padded = (
        [cell + " " * (width - width_of(cell)) for cell, width in zip(line, widths, strict=True)] for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)


def write_csv(rows: Iterable[Row], path: Path, header: Sequence[str] = ()) -> None:
    """Writes rows as CSV. The first row's keys are the header, unless one is given."""

    def as_data(value: Any) -> Any:
        # A spreadsheet would run such a cell as a formula.
        return "'" + value if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerows([header] if header else [])
        for number, row in enumerate(rows):
            if number == 0 and not header:
                writer.writerow(map(as_data, row))
            writer.writerow(map(as_data, plain_row(row).values()))

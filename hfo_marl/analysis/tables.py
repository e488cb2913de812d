"""The summary table, for a terminal, a spreadsheet and a page."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hfo_marl.analysis.groups import AXES

Row = dict[str, Any]


def _number(value: float | None) -> str:
    return (
        "-"
        if value is None
        else f"{value:,.0f}"
        if abs(value) >= 1000
        else f"{value:.3g}"
        if abs(value) >= 10 or abs(value) < 1e-3
        else f"{value:.3f}"
    )


def _with_interval(row: Row, name: str) -> str:
    interval = "" if row[f"{name}_low"] is None else f" [{_number(row[f'{name}_low'])}, {_number(row[f'{name}_high'])}]"
    return _number(row[name]) + interval


def cells(rows: Sequence[Row]) -> list[list[str]]:
    """A header, then a line for each group."""
    header = ["group", "runs", f"final {rows[0]['metric']} [95%]", "IQM [95%]"]
    lines = [[row["group"], str(row["runs"]), _with_interval(row, "mean"), _with_interval(row, "iqm")] for row in rows]
    if rows[0]["threshold"] is not None:
        header += [f"reached {rows[0]['threshold']:g}", *AXES]
        for line, row in zip(lines, rows, strict=True):
            line += [
                "-" if row["reached"] is None else str(row["reached"]),
                *(_number(row[f"{axis}_to_threshold"]) for axis in AXES),
            ]
    if any(row["conditions"] for row in rows):
        header.append("conditions")
        for line, row in zip(lines, rows, strict=True):
            line.append(row["conditions"] or "-")
    return [header, *lines]


def printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def as_text(rows: Sequence[Row]) -> str:
    return aligned([[printable(cell) for cell in line] for line in cells(rows)])


def aligned(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def write_csv(rows: Sequence[Row], path: Path) -> None:
    def as_data(value: Any) -> Any:
        # A spreadsheet would run such a cell as a formula.
        return "'" + value if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerows([list(rows[0]), *([as_data(value) for value in row.values()] for row in rows)])

"""Writes an analysis into a folder: figures with their data, tables, and one HTML page that holds them all.

Files:
    report.html: The tables and all figures.
    figures/: PNG and PDF: a curve for each column that is not always 0, the `outcomes`, and heat maps of positions for
        runs with --state-log-size. A column whose name is taken gets `_2`.
    summary.csv, summary.tex: A row for each group. To fit a page, LaTeX has the interquartile mean only without a
        threshold.
    comparisons.csv, comparisons.tex: A row for each pair. The CSV file also has the uncorrected `p_value`.
    settings.csv, settings.tex: Every setting in which groups differ.
    runs.csv: For each run its group, seed, `value`, time to the threshold, version, `steps` and those settings.
    curves/<column>.csv: What a figure draws: each group's `mean`, `low` and `high`.
    curves/<column>.runs.csv, curves/outcomes.csv: Each run's own curve; the outcomes' bars.

Labels stay plain text. In a CSV file, one that a spreadsheet would run as a formula gets a leading `'`. A character
that no installed font has, or that pdfLaTeX lacks, is shown as its Unicode number, with a warning.

--json prints `groups` (each with its `differing_settings`), `comparisons`, `left_out`, `warnings` and `report`.
"""

import base64
import dataclasses
import html
import itertools
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from hfo_marl.analysis import figures, latex, tables
from hfo_marl.analysis.groups import RunGroup, differing_settings, smoothed
from hfo_marl.analysis.output_folder import OutputFolder
from hfo_marl.analysis.summary import AXES, EVALUATED_OUTCOMES
from hfo_marl.analysis.tables import Cells, Row
from hfo_marl.config.declaring import as_text
from hfo_marl.runs.columns import PHASES, SYSTEM

_PAGE = Path(__file__).with_name("report.html")
_LEADING = ("eval_goal_rate", "eval_steps_to_goal", "goal_rate", "eval_return", "team_return", "episode_reward")
_OF_THE_MACHINE = (*SYSTEM, *(f"{phase}_seconds" for phase in PHASES))
_SECTIONS = {"evaluations": "Evaluation", "episodes": "Training episodes", "progress": "Progress"}
_MAIN, _MACHINE = "Learning", "Speed and memory"
_RUNS_FOR_AN_IQM = 4  # with fewer it is the mean
_OUTCOMES = "outcomes"
_LONGEST_STEM = 60  # characters, of up to four bytes each
_TABLES = (
    "summary.csv",
    "summary.tex",
    "comparisons.csv",
    "comparisons.tex",
    "settings.csv",
    "settings.tex",
    "runs.csv",
)


class _ReportFigure(NamedTuple):
    section: str
    caption: str
    stem: str  # of its files
    figure: Figure | None


@dataclasses.dataclass(frozen=True)
class AnalysisReport:
    """The results of `hfo-marl analyze`, ready to be printed or written."""

    groups: Sequence[RunGroup]
    rows: Sequence[Row]  # the summary of each group that has a finished run
    settings: Mapping[str, Sequence[str]]  # those in which groups differ, with each group's value
    comparisons: Sequence[Row]
    problems: Sequence[str]
    warnings: Sequence[str]
    style: figures.PlotStyle

    def write(self, folder: Path, columns: Sequence[str], always_zero: Sequence[str]) -> Path:
        """Draws the `columns`, and only names those that are `always_zero`. Returns the page."""
        output = OutputFolder(folder, "analyze")
        output.check(["report.html", *_TABLES])  # before the figures, which take long
        with output.staging_folder() as staging:
            stems = _stems(columns)
            self._write_tables(staging)
            self._write_curves(staging / "curves", stems)
            page = self._page(self._write_figures(staging / "figures", stems), always_zero)
            (staging / "report.html").write_text(page, encoding="utf-8", errors="replace")
        return folder / "report.html"

    def setting_cells(self) -> Cells:
        return tables.setting_cells([group.label for group in self.groups], self.settings)

    def _page(self, drawn: str, always_zero: Sequence[str]) -> str:
        return string.Template(_PAGE.read_text(encoding="utf-8")).substitute(
            summary=_table(tables.summary_cells(self.rows)) if self.rows else "<p><b>No run has finished.</b></p>",
            settings=_table(self.setting_cells()),
            no_settings="" if self.settings else "hidden",
            comparisons=_table(tables.comparison_cells(self.comparisons)),
            no_comparisons="" if self.comparisons else "hidden",
            problems="".join(
                f"<h2>{title}</h2><ul>{_tags('li', lines)}</ul>"
                for title, lines in (("Warnings", self.warnings), ("Left out", self.problems))
                if lines
            ),
            smoothing=f"{self.style.smoothing:.0%}",
            figures=drawn,
            always_zero=_tags(
                "p", [f"Always 0 or empty, and not drawn: {', '.join(always_zero)}."] if always_zero else []
            ),
            runs="".join(
                f"<h3>{html.escape(group.label)}</h3><ul>{_tags('li', [run.name for run in group.runs])}</ul>"
                for group in self.groups
            ),
        )

    def _write_tables(self, folder: Path) -> None:
        by_group = (
            {"group": group.label}
            | {"setting_group" if name == "group" else name: values[place] for name, values in self.settings.items()}
            for place, group in enumerate(self.groups)
        )
        tables.write_csv(by_group, folder / "settings.csv")
        settings = latex.tabular(self.setting_cells(), 1, "The settings in which the groups differ.")
        (folder / "settings.tex").write_text(settings, encoding="utf-8")
        if not self.rows:
            return
        metric, threshold = self.rows[0]["metric"], self.rows[0]["threshold"]
        tables.write_csv(self.rows, folder / "summary.csv")
        tables.write_csv(_run_rows(self.groups, metric, threshold, self.style.smoothing), folder / "runs.csv")
        tables.write_csv(self.comparisons, folder / "comparisons.csv", tables.COMPARISON_KEYS)
        # A page has no room for every column, and what all groups share belongs in the caption.
        conditions = {row["conditions"] for row in self.rows}
        has_iqm = any(row["runs"] >= _RUNS_FOR_AN_IQM for row in self.rows) and threshold is None
        cells = tables.summary_cells(self.rows, [self.style.axis], has_iqm, conditions=len(conditions) > 1)
        shared = f", {conditions.pop()}" if len(conditions) == 1 and None not in conditions else ""
        note = f"Means over the runs, with Student's 95% intervals{shared}."
        (folder / "summary.tex").write_text(latex.tabular(cells, 1, note), encoding="utf-8")
        note = f"{tables.metric_heading(self.rows[0])}. p is from Welch's t-test, with Holm's correction."
        pairs = latex.tabular(tables.comparison_cells(self.comparisons), 2, note)
        (folder / "comparisons.tex").write_text(pairs, encoding="utf-8")

    def _write_curves(self, folder: Path, columns: Mapping[str, str]) -> None:
        """`columns` maps each column to the stem of its files."""
        folder.mkdir()
        for column, stem in columns.items():
            curve = self.groups, column, self.style.axis, self.style.smoothing
            tables.write_csv(_curve_rows(*curve), folder / f"{stem}.csv")
            tables.write_csv(_run_curve_rows(*curve), folder / f"{stem}.runs.csv")
        if outcomes := list(_outcome_rows(self.groups)):
            tables.write_csv(outcomes, folder / f"{_OUTCOMES}.csv")

    def _write_figures(self, folder: Path, columns: Mapping[str, str]) -> str:
        """Saves the figures, and returns their part of the page."""
        folder.mkdir()
        sections: dict[str, str] = {}
        with figures.styled(figures.texts_in(self.groups, list(columns), self.style.title)):
            for section, caption, stem, figure in self._figures(columns):
                if figure is not None:
                    png = figures.save(figure, folder / stem)
                    source = "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
                    text = html.escape(caption)
                    item = f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
                    sections[section] = sections.get(section, "") + item
        grids = {name: f'<div class="figures">{items}</div>' for name, items in sections.items()}
        machine = grids.pop(_MACHINE, None)
        folded = f"<details><summary>{_MACHINE}</summary>{machine}</details>" if machine else ""
        return "".join(f"<h2>{name}</h2>{grid}" for name, grid in grids.items()) + folded

    def _figures(self, columns: Mapping[str, str]) -> Iterator[_ReportFigure]:
        runs = [run for group in self.groups for run in group.runs]
        users_columns = [name for run in runs for name in run.logged_values]
        first = [*_LEADING, *users_columns]
        for column in sorted(columns, key=lambda name: first.index(name) if name in first else len(first)):
            if column in _LEADING:
                section = _MAIN
            elif column in users_columns:
                section = "Your logged values"
            elif column in _OF_THE_MACHINE:
                section = _MACHINE
            else:
                section = _SECTIONS[next(filter(None, (run.table_of(column) for run in runs)))]
            yield _ReportFigure(section, column, columns[column], figures.curve_figure(self.groups, column, self.style))
        yield _ReportFigure(_MAIN, _OUTCOMES, _OUTCOMES, figures.outcome_figure(self.groups, self.style))
        for number, group in enumerate(self.groups, 1):
            name = f"positions-{number}"
            yield _ReportFigure("Positions", name, name, figures.heat_figure(group, self.style))


def _run_rows(groups: Sequence[RunGroup], metric: str, threshold: float | None, smoothing: float) -> Iterator[Row]:
    """A row for each run that counts. The settings in which groups differ come last."""
    differing = dict.fromkeys([*(name for group in groups for name in group.settings), *differing_settings(groups)])
    for group in groups:
        for run in group.measured(metric):
            row = {"group": group.label, "run": run.name, "seed": run.settings.get("seed"), "metric": metric}
            row |= {"policy": run.policy_in(metric), "value": run.final(metric), "threshold": threshold}
            for axis in AXES:
                row[f"{axis}_to_threshold"] = group.time_to(threshold, run, metric, axis, smoothing)
            row |= {"software": run.software, "steps": run.steps}
            settings = {name: _cell(run.settings.get(name)) for name in differing}
            yield row | {f"setting_{name}" if name in row else name: value for name, value in settings.items()}


def _cell(setting: Any) -> Any:
    return as_text(setting) if isinstance(setting, bool | list | tuple) else setting


def _curve_rows(groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> Iterator[Row]:
    """What a figure draws: each group's mean and its band."""
    for group in groups:
        for position, mean, low, high in zip(*(group.curve(column, axis, smoothing) or ()), strict=True):
            yield {"group": group.label, axis: position, "mean": mean, "low": low, "high": high}


def _run_curve_rows(groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> Iterator[Row]:
    """The single runs' curves, of which a figure draws the means."""
    for group in groups:
        for run in group.runs:
            for position, value in zip(*(smoothed(run, column, axis, smoothing) or ()), strict=True):
                yield {"group": group.label, "run": run.name, axis: position, "value": value}


def _outcome_rows(groups: Sequence[RunGroup]) -> Iterator[Row]:
    for group in groups:
        if shares := group.outcome_shares():
            yield {"group": group.label, **dict(zip(EVALUATED_OUTCOMES, shares, strict=True))}


def _stems(columns: Sequence[str]) -> dict[str, str]:
    """For each column a name for its files that nothing else has, even on a disk that ignores case."""
    stems, taken = {}, {_OUTCOMES}
    for column in dict.fromkeys(columns):
        plain = re.sub(r"\W", "_", column)[:_LONGEST_STEM]  # without a hyphen, so none is a heat map's
        numbered = (plain if count == 1 else f"{plain}_{count}" for count in itertools.count(1))
        stems[column] = next(stem for stem in numbered if stem.casefold() not in taken)
        taken.add(stems[column].casefold())
    return stems


def _table(cells: Cells) -> str:
    header, *lines = cells
    rows = "".join(f"<tr>{_tags('td', line)}</tr>" for line in lines)
    return f'<div class="table"><table><thead><tr>{_tags("th", header)}</tr></thead><tbody>{rows}</tbody></table></div>'


def _tags(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

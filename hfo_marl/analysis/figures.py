"""The figures of a report, drawn to be put into a paper."""

import contextlib
import dataclasses
import itertools
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from hfo_marl.analysis import fonts
from hfo_marl.analysis.groups import RunGroup
from hfo_marl.analysis.summary import HEAT_EDGES
from hfo_marl.analysis.tables import width_of
from hfo_marl.game.drawing import markings

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a $ in a run's name is a $
    "savefig.dpi": 200,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_AXIS_LABELS = {"steps": "Steps", "episodes": "Episodes", "seconds": "Training time (s)"}
_TITLES = {
    "goal_rate": "Goal rate while exploring",
    "eval_goal_rate": "Goal rate",
    "eval_return": "Team's return",
    "team_return": "Team's return while exploring",
    "eval_steps": "Episode length (steps)",
    "steps": "Episode length (steps)",
    "current_q": "Critic's estimate",
    "mixed_q": "Critic's target",
    "cpu_percent": "CPU (%)",
    "memory_mb": "Memory (MB)",
    "approx_kl": "KL divergence of an update",
}
_DEFENDERS_TITLES = {"goal_rate": "Goals let in while exploring", "eval_goal_rate": "Goals let in"}
_OUTCOMES = {"Goal": "#009E73", "Captured": "#D55E00", "Out of bounds": "#E69F00", "Out of time": "#999999"}
_LONGEST_LABEL = 200
_LETTERS_PER_INCH = 15  # of a legend
_LINE_INCHES, _HANDLE_INCHES = 0.17, 0.45
_CURVE_WIDTH, _WIDE = 5.2, 6.4  # inches


@dataclasses.dataclass(frozen=True)
class PlotStyle:
    """What the user has chosen for all figures of a report."""

    axis: str = "steps"
    smoothing: float = 0.0
    width: float | None = None  # in inches; None for each figure's own
    title: str | None = None  # None for the conditions


def styled(texts: Iterable[str] = ()) -> contextlib.AbstractContextManager:
    """The Matplotlib settings to draw under. `texts` are the user's, which may need further fonts."""
    return matplotlib.rc_context(STYLE | {"font.family": fonts.families_for(texts)})


def texts_in(groups: Sequence[RunGroup], columns: Sequence[str], title: str | None = None) -> list[str]:
    """The user's texts in the figures of some columns."""
    conditions = [text for group in groups for run in group.runs for text in run.conditions.values()]
    return [*(group.label for group in groups), *columns, *(conditions if title is None else [title])]


def title_of(column: str, groups: Sequence[RunGroup]) -> str:
    titles = _TITLES | _DEFENDERS_TITLES if all(group.defends for group in groups) else _TITLES
    title = titles.get(column, column.removeprefix("eval_").replace("_", " ").capitalize())
    # Never the best so far: the highest of noisy evaluations rises even if the policy stays the same.
    return fonts.drawable(title + ", last policy" * any(group.policy_in(column) for group in groups))


def _wrapped(text: str, inches: float) -> str:
    text = fonts.drawable(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")
    characters_per_letter = len(text) / max(1, width_of(text))
    return textwrap.fill(text, max(1, int(inches * _LETTERS_PER_INCH * characters_per_letter)), break_on_hyphens=False)


def _add_title(figure: Figure, groups: Sequence[RunGroup], column: str, style: PlotStyle) -> None:
    """Adds the user's title, or the conditions if all groups share them. Otherwise the table names each group's."""
    named = {group.conditions(column) for group in groups if any(run.table_of(column) for run in group.runs)}
    shared = (named.pop() or "") if len(named) == 1 else ""
    if title := shared[:1].upper() + shared[1:] if style.title is None else style.title:
        figure.suptitle(_wrapped(title, figure.get_figwidth() - 0.3), fontsize=9)


def _legend_text(group: RunGroup) -> str:
    if group.is_unfinished:
        return f"{group.label} (unfinished)"
    return group.label + f" ({len(group.runs)} runs)" * (len(group.runs) > 1 and not group.is_named)


def _legend_columns(texts: Sequence[str], inches: float) -> int:
    """The fewest columns that give the fewest rows that fit."""
    widths = np.array([_HANDLE_INCHES + width_of(text) / _LETTERS_PER_INCH for text in texts])
    counts = (-(-len(texts) // rows) for rows in range(1, len(texts) + 1))
    return next((count for count in counts if sum(map(max, np.array_split(widths, count))) <= inches), 1)


def draw_curves(axes: Axes, groups: Sequence[RunGroup], column: str, style: PlotStyle) -> list[RunGroup]:
    """Draws each group's mean and band, and returns the groups that had a line to draw."""
    drawn = []
    for group, (line, colour) in zip(groups, itertools.cycle(itertools.product(_LINES, _COLOURS)), strict=False):
        if curve := group.curve(column, style.axis, style.smoothing):
            marker = "o" if len(curve.positions) < 4 else None
            axes.plot(curve.positions, curve.mean, color=colour, linestyle=line, linewidth=1.4, marker=marker)
            band = np.where(np.isnan(curve.low), curve.mean, [curve.low, curve.high])
            axes.fill_between(curve.positions, band[0], band[1], color=colour, alpha=0.18, linewidth=0)
            drawn.append(group)
    axes.set(xlabel=_AXIS_LABELS[style.axis], ylabel=title_of(column, groups))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if style.axis != "seconds":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if column.endswith("goal_rate"):
        axes.set_ylim(-0.02, 1.02)
    axes.grid()
    return drawn


def curve_figure(groups: Sequence[RunGroup], column: str, style: PlotStyle) -> Figure | None:
    width = style.width or _CURVE_WIDTH
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    if not (drawn := draw_curves(axes, groups, column, style)):
        return None
    texts = [_wrapped(_legend_text(group), width - 0.6) for group in drawn]
    columns = _legend_columns(texts, width)
    lines = -(-len(texts) // columns) + sum(text.count("\n") for text in texts)
    figure.set_size_inches(width, max(2.3, 0.58 * width) + _LINE_INCHES * lines)
    _add_title(figure, groups, column, style)
    spacing: dict[str, Any] = {"handletextpad": 0.5, "handlelength": 1.8, "columnspacing": 1.2, "fontsize": 8}
    figure.legend(axes.lines, texts, loc="outside lower center", ncols=columns, **spacing)
    return figure


def outcome_figure(groups: Sequence[RunGroup], style: PlotStyle) -> Figure | None:
    groups, width = [group for group in groups if group.outcome_shares()], style.width or _WIDE
    if not groups:
        return None
    labels = [_wrapped(group.label, 0.45 * width) for group in groups]
    bar_inches = 0.13 + _LINE_INCHES * max(label.count("\n") + 1 for label in labels)
    figure = Figure(figsize=(width, 1.4 + bar_inches * len(groups)), layout="constrained")
    axes, left = figure.subplots(), np.zeros(len(groups))
    by_outcome = np.array([group.outcome_shares() for group in groups]).T
    for shares, (name, colour) in zip(by_outcome, _OUTCOMES.items(), strict=True):
        axes.barh(range(len(groups)), shares, left=left, color=colour, label=name)
        left += shares
    axes.set_yticks(range(len(groups)), labels, fontsize=8)
    axes.set(xlim=(0, 1), xticks=np.linspace(0, 1, 6 if width >= _CURVE_WIDTH else 3))
    axes.set(xlabel=f"Episodes of the {groups[0].runs[0].policy} policy")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    _add_title(figure, groups, "eval_goal_rate", style)
    figure.legend(loc="outside lower center", ncols=4 if width >= _CURVE_WIDTH else 2, fontsize=8)
    return figure


def heat_figure(group: RunGroup, style: PlotStyle) -> Figure | None:
    runs = [run for run in group.runs if run.heat and run.heat["agents"].any()]
    if not runs:
        return None
    width = style.width or _WIDE
    rows, height = (1, 0.56 * width) if width >= _CURVE_WIDTH else (2, 1.7 * width)
    figure = Figure(figsize=(width, height), layout="constrained")
    for axes, name in zip(figure.subplots(rows, 2 // rows), ("agents", "ball"), strict=True):
        counts = np.sum([run.heat[name] for run in runs], axis=0)
        mesh = axes.pcolormesh(
            *HEAT_EDGES, 100 * counts.T / max(1, counts.sum()), cmap="magma", norm=PowerNorm(0.5), rasterized=True
        )
        for left, top, right, bottom in markings(is_whole=False):
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="white", linewidth=0.6))
        axes.set(title=name.capitalize(), xlabel="x (m)", ylabel="y (m)", aspect="equal", ylim=HEAT_EDGES[1][[-1, 0]])
        figure.colorbar(mesh, ax=axes, label="% of logged steps", shrink=0.8)
    figure.suptitle(_wrapped(group.label, width - 0.3), fontsize=9)
    return figure


def save(figure: Figure, stem: Path) -> Path:
    """Writes a PNG and a PDF, and returns the former."""
    png = stem.with_name(stem.name + ".png")
    figure.savefig(png)
    figure.set_layout_engine("none")  # it has been laid out
    figure.savefig(png.with_suffix(".pdf"))
    return png

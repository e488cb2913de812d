"""The figures of a report, drawn to be put into a paper."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, PercentFormatter

from hfo_marl.analysis.digest import HEAT_EDGES, OUTCOME_COLUMNS
from hfo_marl.analysis.groups import RunGroup
from hfo_marl.game.drawing import MARKINGS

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
    "eval_goal_rate": "Goal rate, greedy",
    "eval_steps_to_goal": "Steps to goal, greedy",
    "eval_return": "Team's return, greedy",
    "team_return": "Team's return while exploring",
    "eval_steps": "Episode length (steps), greedy",
    "steps": "Episode length (steps)",
    "current_q": "Current Q",
    "mixed_q": "Mixed Q",
    "cpu_percent": "CPU (%)",
    "memory_mb": "Memory (MB)",
}
_DEFENDERS_TITLES = {"goal_rate": "Goals let in while exploring", "eval_goal_rate": "Goals let in, greedy"}
_LABEL_LENGTH = 70


def styled() -> contextlib.AbstractContextManager:
    return matplotlib.rc_context(STYLE)


def title_of(column: str, groups: Sequence[RunGroup]) -> str:
    titles = _TITLES | _DEFENDERS_TITLES if all(group.runs[0].defends for group in groups) else _TITLES
    return titles.get(column, column.replace("eval_", "greedy ").replace("_", " ").capitalize())


def _name_conditions(axes: Axes, groups: Sequence[RunGroup], column: str) -> None:
    """Only if all groups share them. Otherwise the report's table names each group's."""
    named = {group.conditions(column) for group in groups if len(group.finals(column))}
    if len(named) == 1 and (shared := named.pop()):
        axes.set_title(shared[0].upper() + shared[1:], fontsize=9)


def _short(label: str) -> str:
    label = label.encode(errors="replace").decode()  # it may hold a path that is not UTF-8
    return label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 1] + "…"


def draw_curves(axes: Axes, groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> bool:
    """Returns whether there was anything to draw."""
    looks = itertools.cycle(itertools.product(_LINES, _COLOURS))
    for group, (line, colour) in zip(groups, looks, strict=False):
        if curve := group.curve(column, axis, smoothing):
            label = _short(group.label) + (f" ({len(group.runs)} runs)" if len(group.runs) > 1 else "")
            marker = "o" if len(curve.positions) < 4 else None
            axes.plot(
                curve.positions,
                curve.mean,
                color=colour,
                linestyle=line,
                linewidth=1.4,
                marker=marker,
                label=" " + label,
            )
            axes.fill_between(curve.positions, curve.low, curve.high, color=colour, alpha=0.18, linewidth=0)
    axes.set(xlabel=_AXIS_LABELS[axis], ylabel=title_of(column, groups))
    axes.set_xlim(left=0)
    if axis != "seconds":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if column.endswith("goal_rate"):
        axes.set_ylim(-0.02, 1.02)
    axes.grid()
    return bool(axes.lines)


def curve_figure(groups: Sequence[RunGroup], column: str, axis: str, smoothing: float) -> Figure | None:
    per_row = 2 if max(len(group.label) for group in groups) <= 28 else 1
    figure = Figure(figsize=(5.2, 3.0 + 0.19 * -(-len(groups) // per_row)), layout="constrained")
    if not draw_curves(figure.subplots(), groups, column, axis, smoothing):
        return None
    _name_conditions(figure.axes[0], groups, column)
    figure.legend(loc="outside lower center", ncols=per_row, fontsize=8, handletextpad=0.3)
    return figure


def outcome_figure(groups: Sequence[RunGroup]) -> Figure | None:
    groups = [group for group in groups if all(len(group.finals(column)) for column in OUTCOME_COLUMNS)]
    if not groups:
        return None
    figure = Figure(figsize=(6.4, 1.2 + 0.3 * len(groups)), layout="constrained")
    axes, left = figure.subplots(), np.zeros(len(groups))
    names = ("Goal", "Captured", "Out of bounds", "Out of time")
    for column, name, colour in zip(OUTCOME_COLUMNS, names, ("#009E73", "#D55E00", "#E69F00", "#999999"), strict=True):
        shares = np.array([group.finals(column).mean() for group in groups])
        axes.barh(range(len(groups)), shares, left=left, color=colour, label=name)
        left += shares
    axes.set_yticks(range(len(groups)), [_short(group.label) for group in groups], fontsize=8)
    axes.set(xlim=(0, 1), xlabel="Share of the last tenth of the training episodes")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    _name_conditions(axes, groups, OUTCOME_COLUMNS[0])
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def heat_figure(group: RunGroup) -> Figure | None:
    runs = [run for run in group.runs if run.heat and run.heat["agents"].any()]
    if not runs:
        return None
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("agents", "ball"), strict=True):
        counts = np.sum([run.heat[name] for run in runs], axis=0)
        mesh = axes.pcolormesh(
            *HEAT_EDGES, 100 * counts.T / max(1, counts.sum()), cmap="magma", norm=PowerNorm(0.5), rasterized=True
        )
        for left, top, right, bottom in MARKINGS:
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="white", linewidth=0.6))
        axes.set(title=name.capitalize(), xlabel="x (m)", aspect="equal", ylim=HEAT_EDGES[1][[-1, 0]])
        figure.colorbar(mesh, ax=axes, label="% of logged steps", shrink=0.8)
    figure.axes[0].set_ylabel("y (m)")
    figure.suptitle(_short(group.label), fontsize=9)
    return figure


def save(figure: Figure, stem: Path) -> Path:
    """Writes a PNG and a PDF, and returns the former."""
    picture = stem.with_name(stem.name + ".png")
    figure.savefig(picture)
    figure.set_layout_engine("none")  # it has been laid out
    figure.savefig(picture.with_suffix(".pdf"))
    return picture

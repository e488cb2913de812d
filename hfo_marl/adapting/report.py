"""What `adapt` shows: a line for each round, a figure of all, and the closing comparison."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from hfo_marl.adapting.rounds import AdaptFolder, Round
from hfo_marl.analysis import figures, fonts
from hfo_marl.analysis.tables import aligned, printable
from hfo_marl.config import Config
from hfo_marl.evaluation.episodes import describe
from hfo_marl.runs.results import describe_conditions
from hfo_marl.system.files import replacing
from hfo_marl.tasks.task import Task

_ROW = "{:>5}  {:>7}  {:>12}  {:>6}  {:>20}  {:>4}  {:>13}  {}"
_HEADING = _ROW.format("round", "time", "steps", "model", "real team (95%)", "lost", "choices right", "").rstrip()
_MODEL_COLOUR, _REAL_COLOURS = "#D55E00", ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def each(summary: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
    """A summary for each team, by its label. One that is alone has none."""
    return summary.get("by_opponent", {"": summary})


def opening(real: Task, folder: AdaptFolder, is_resumed: bool) -> str:
    match = f"{real.name}{describe_conditions(real.conditions)} on the {real.backend} back end"
    return printable(f"{'Resuming' if is_resumed else 'Adapting'} {match}, in {folder.path}") + f"\n{_HEADING}"


def round_lines(rounds: Sequence[Round]) -> str:
    """The last round's, one for each team, under the heading that `opening` ends with."""
    last, lines = rounds[-1], list[str]()
    for label, real in each(last.real).items():
        on_model = f"{each(last.model)[label]['goal_rate']:.2f}" if last.model else "-"
        against_team = "{:.2f} ({:.2f} to {:.2f})".format(real["goal_rate"], *real["goal_rate_interval"])
        predicted = [fit["choices_predicted"] for name, fit in last.fit.items() if name.rpartition("/")[0] == label]
        when = ["", "", ""] if lines else [len(rounds) - 1, tqdm.format_interval(last.seconds), f"{last.step:,}"]
        results = on_model, against_team, real["lost_episodes"], f"{np.mean(predicted):.1%}"
        lines.append(_ROW.format(*when, *results, printable(label)).rstrip())
    return "\n".join(lines)


def closing_lines(result: Mapping[str, Any], rounds: Sequence[Round]) -> str:
    numbers = {one.step: f"round {number}" for number, one in enumerate(rounds)}
    source = numbers.get(result["best_step"], f"step {result['best_step']:,}")  # a kill may have lost its round
    lines = []
    for real, model in zip(each(result["best"]).values(), each(result["best_on_model"]).values(), strict=True):
        shares = [
            [name.replace("_", " "), *(f"{one['outcomes'][name] / one['episodes']:.3f}" for one in (real, model))]
            for name in real["outcomes"]
        ]
        where = printable(describe_conditions(real, name_side=False))
        lines += [f"Best policy, from {source}, on fresh episodes{where}: {describe(dict(real))}."]
        lines += [aligned([["", "real team", "newest model"], *shares])]
    return "\n".join(lines)


def draw_rounds(folder: AdaptFolder, rounds: Sequence[Round], config: Config) -> None:
    first = rounds[0].real
    title = f"{config.lineup.scenario.name}{describe_conditions(first)}"
    minutes = np.array([one.seconds for one in rounds]) / 60
    with figures.styled([title]):
        figure = Figure(figsize=(6.4, 3.4))
        figure.subplots_adjust(0.09, 0.14, 0.98, 0.9)
        axes = figure.subplots()
        for label, colour in zip(each(first), itertools.cycle(_REAL_COLOURS)):
            results = [each(one.real)[label] for one in rounds]
            rate, low, high = np.array([[one["goal_rate"], *one["goal_rate_interval"]] for one in results]).T
            axes.fill_between(minutes, low, high, color=colour, alpha=0.15, linewidth=0)
            name = fonts.drawable(label or "The real team")
            axes.plot(minutes, rate, "o-", color=colour, markersize=3, label=f"{name}, with its 95% interval")
            on_model = [each(one.model)[label]["goal_rate"] if one.model else np.nan for one in rounds]
            axes.plot(
                minutes, on_model, "s--", color=colour if label else _MODEL_COLOUR, markersize=3, label="Its model"
            )
        measure = "Goals let in" if first["side"] == "defense" else "Goal rate"
        axes.set(xlabel="Minutes (a point for each round)", ylabel=measure, xlim=(0, None), ylim=(-0.02, 1.02))
        axes.set_title(fonts.drawable(title))
        axes.grid(axis="y")
        axes.legend()
        with replacing(folder.figure) as file:
            figure.savefig(file, format="png", dpi=130)

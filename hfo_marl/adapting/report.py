"""What `adapt` shows: a line for each round, a figure of all, and the closing comparison."""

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

_ROW = "{:>5}  {:>7}  {:>12}  {:>6}  {:>20}  {:>4}  {:>13}"
_HEADING = _ROW.format("round", "time", "steps", "model", "real team (95%)", "lost", "choices right")
_MODEL_COLOUR, _REAL_COLOUR = "#D55E00", "#0072B2"


def opening(real: Task, folder: AdaptFolder, is_resumed: bool) -> str:
    match = f"{real.name}{describe_conditions(real.conditions)} on the {real.backend} back end"
    return printable(f"{'Resuming' if is_resumed else 'Adapting'} {match}, in {folder.path}") + f"\n{_HEADING}"


def round_line(rounds: Sequence[Round]) -> str:
    """The last round's, under the heading that `opening` ends with."""
    last, real = rounds[-1], rounds[-1].real
    on_model = f"{last.model['goal_rate']:.2f}" if last.model else "-"
    against_team = "{:.2f} ({:.2f} to {:.2f})".format(real["goal_rate"], *real["goal_rate_interval"])
    predicted = f"{np.mean([role['choices_predicted'] for role in last.fit.values()]):.1%}"
    when = tqdm.format_interval(last.seconds)
    return _ROW.format(
        len(rounds) - 1, when, f"{last.step:,}", on_model, against_team, real["lost_episodes"], predicted
    )


def closing_lines(result: Mapping[str, Any], rounds: Sequence[Round]) -> str:
    real, model = result["best"], result["best_on_model"]
    numbers = {one.step: f"round {number}" for number, one in enumerate(rounds)}
    source = numbers.get(result["best_step"], f"step {result['best_step']:,}")  # a kill may have lost its round
    shares = [
        [name.replace("_", " "), *(f"{one['outcomes'][name] / one['episodes']:.3f}" for one in (real, model))]
        for name in real["outcomes"]
    ]
    where = printable(describe_conditions(real, name_side=False))
    return f"Best policy, from {source}, on fresh episodes{where}: {describe(real)}.\n" + aligned(
        [["", "real team", "newest model"], *shares]
    )


def draw_rounds(folder: AdaptFolder, rounds: Sequence[Round], config: Config) -> None:
    first = rounds[0].real
    title = f"{config.lineup.scenario.name}{describe_conditions(first)}"
    minutes = np.array([one.seconds for one in rounds]) / 60
    with figures.styled([title]):
        figure = Figure(figsize=(6.4, 3.4))
        figure.subplots_adjust(0.09, 0.14, 0.98, 0.9)
        axes = figure.subplots()
        real = np.array([[one.real["goal_rate"], *one.real["goal_rate_interval"]] for one in rounds])
        axes.fill_between(minutes, real[:, 1], real[:, 2], color=_REAL_COLOUR, alpha=0.15, linewidth=0)
        axes.plot(
            minutes, real[:, 0], "o-", color=_REAL_COLOUR, markersize=3, label="The real team, with its 95% interval"
        )
        on_model = [one.model["goal_rate"] if one.model else np.nan for one in rounds]
        axes.plot(minutes, on_model, "s--", color=_MODEL_COLOUR, markersize=3, label="Its model")
        measure = "Goals let in" if first["side"] == "defense" else "Goal rate"
        axes.set(xlabel="Minutes (a point for each round)", ylabel=measure, xlim=(0, None), ylim=(-0.02, 1.02))
        axes.set_title(fonts.drawable(title))
        axes.grid(axis="y")
        axes.legend()
        with replacing(folder.figure) as file:
            figure.savefig(file, format="png", dpi=130)

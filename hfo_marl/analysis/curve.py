"""The figure that a run leaves in its folder."""

from matplotlib.figure import Figure

from hfo_marl.analysis import figures, fonts
from hfo_marl.analysis.groups import group_runs
from hfo_marl.analysis.sources import RunCollection
from hfo_marl.runs.folder import RunFolder
from hfo_marl.system.files import replacing

_COLUMNS = ("eval_goal_rate", "eval_steps_to_goal", "episode_reward")
_WITHOUT_GOALS = ("eval_return", "team_return", "steps")
_SMOOTHING = 0.01


def draw_learning_curve(folder: RunFolder) -> bool:
    """Writes the figure, and returns False if the run has no episode to draw."""
    groups = group_runs(RunCollection([folder.path]).runs)
    if not groups or "episodes" not in groups[0].runs[0].series:
        return False
    names = _COLUMNS if _COLUMNS[0] in folder.read_columns()["evaluations"] else _WITHOUT_GOALS
    with figures.styled(figures.texts_in(groups, names)):
        figure = Figure(figsize=(9, 2.8))
        figure.subplots_adjust(0.065, 0.17, 0.98, 0.88, wspace=0.3)  # a layout engine would double the time
        for axes, column in zip(figure.subplots(1, len(names), sharex=True), names, strict=True):
            figures.draw_curves(axes, groups, column, figures.PlotStyle("steps", _SMOOTHING))
        figure.axes[0].autoscale(axis="x")
        conditions = groups[0].conditions(names[0]) or groups[0].conditions(names[-1])
        figure.suptitle(fonts.drawable(", ".join(filter(None, (groups[0].label, conditions)))))
        with replacing(folder.curve) as file:
            figure.savefig(file, format="png", dpi=130)
    return True

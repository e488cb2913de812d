"""How far a run has come, and what its best and last policies truly score. The run may still be going."""

import math
import re
from collections.abc import Mapping
from typing import Any

from hfo_marl.config import Config
from hfo_marl.runs import columns
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.reading import map_log
from hfo_marl.specs import HFO, GameSpec
from hfo_marl.system.files import DamagedFileError

_USED_BY_LIMIT = {"max_steps": "total_steps", "max_episodes": "total_episodes", "max_seconds": "seconds"}
_MOST_CYCLES_LATE = 32  # with several teams, before all of them have heard of a limit
MEASURES = {"eval_goal_rate": "goal rate", "eval_return": "return"}
HOW_TO_MEASURE_THE_BEST = (
    "A best policy is measured on fresh seeds as its run finishes. If an earlier release finished the run, "
    "`hfo-marl train --resume RUN` does that, and trains no further."
)


def last_row(folder: RunFolder, table: str) -> dict[str, float]:
    """A log's last row by column name, or nothing if it has none yet."""
    if not folder.log(0, table).exists():
        return {}
    return {name: float(column[-1]) for name, column in map_log(folder.path, table=table).items() if len(column)}


def share_done(settings: Mapping[str, object], progress: Mapping[str, float]) -> float | None:
    """The share done of the limit that is nearest, if it has one. `progress` is a row of progress.npy."""
    limits = {column: settings.get(name) for name, column in _USED_BY_LIMIT.items()}
    shares = [progress.get(column, 0) / limit for column, limit in limits.items() if isinstance(limit, int | float)]
    return min(1.0, max(shares)) if shares else None


def used_so_far(folder: RunFolder) -> dict[str, float]:
    """The run's steps, episodes and seconds, each under the name of its limit."""
    progress = last_row(folder, "progress")
    used = {limit: progress.get(column, 0.0) for limit, column in _USED_BY_LIMIT.items()}
    return used | {"max_steps": max([used["max_steps"], *folder.checkpoint_steps()])}


def most_overshoot(config: Config, ranks: int) -> int:
    """A run stops fewer than so many steps or episodes past its limit. One that is further has had a higher limit."""
    if config.run.topology == "team":
        return config.run.num_envs
    in_transit = config.apex.send_steps if config.run.topology == "apex" else 0
    return _MOST_CYCLES_LATE * ranks * (config.run.num_envs + in_transit)


def best_evaluation(folder: RunFolder) -> dict[str, float]:
    """The best policy's evaluation on fresh seeds, as a row of evaluations.npy. Is empty if there has been none.

    The evaluation that chose a policy is the highest of many noisy ones, and so is no measure of it.
    """
    result = folder.read_result()
    if not (result.get("chosen_by") and result.get("best") and (spec := folder.read_spec())):
        return {}
    try:
        return {"total_steps": result["best_step"], **as_columns(result["best"], spec)}
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        raise DamagedFileError(
            f"{folder.result} has a damaged 'best'. Resume the run to have it written again."
        ) from None


def last_evaluation(folder: RunFolder) -> dict[str, float]:
    """The last policy's evaluation, as a row of evaluations.npy. Is empty if there has been none."""
    row = last_row(folder, "evaluations")
    result = folder.read_result() if row else {}
    if result.get("stopped_by") == "max_seconds" and row["total_steps"] < result["steps"]:
        return {}  # an earlier release dropped a final evaluation that ran past the clock
    if result.get("stopped_by") == "stop_when" and result.get("best_step") == row["total_steps"]:
        # An evaluation that ends a run by being high has the same bias as one that chooses a policy.
        fresh = best_evaluation(folder)
        return row | {name: value for name, value in fresh.items() if not name.startswith("eval_defense_vs_")}
    return row


def as_columns(summary: Mapping[str, Any], spec: GameSpec) -> dict[str, float]:
    row = {name: summary[name.removeprefix("eval_")] for name in columns.measures_of(spec)}
    for outcome in spec.outcomes[1:]:
        row[f"eval_{outcome.column}"] = summary["outcomes"][outcome.name] / summary["episodes"]
    row |= columns.by_anchor(summary, spec)
    return {name: math.nan if value is None else float(value) for name, value in row.items()}


def game_option(settings: Mapping[str, Any]) -> str:
    """The option whose value says what a run plays. Runs are compared on that, whatever their rewards and actions."""
    return "env" if settings.get("env") else "scenario" if settings.get("game", HFO) == HFO else "game"


def describe_conditions(conditions: Mapping[str, Any], name_side: bool = True) -> str:
    """The words for a result's `Task.conditions`, such as " against base in the full view", or none."""
    if "view" not in conditions:
        return ""
    defends, teammates, opponent = conditions["side"] == "defense", conditions["teammates"], conditions["opponent"]
    words = " in defense" * (defends and name_side) + f" beside {teammates}" * bool(teammates)
    words += f" against {opponent or 'an empty goal'} in the {conditions['view']} view"
    learners = "learning attackers" if defends else "learning defenders"
    words = re.sub("(Helios|WrightEagleBASE) model", r"the \g<0>", words).replace("learners", learners)
    return words + (f" with the starts of {conditions['starts']}" if "starts" in conditions else "")

"""A run's results: what its best and last policies truly score, and under which conditions."""

import math
from collections.abc import Mapping
from typing import Any

from hfo_marl.runs import columns
from hfo_marl.runs.files import DamagedFileError
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.state import last_row
from hfo_marl.specs import GameSpec

HOW_TO_MEASURE_THE_BEST = (
    "A best policy is measured on fresh seeds as its run finishes. If an earlier release finished the run, "
    "`hfo-marl train --resume RUN` does that, and trains no further."
)


def best_evaluation(folder: RunFolder) -> dict[str, float]:
    """The best policy's evaluation on fresh seeds, as a row of evaluations.npy. Is empty if there has been none.

    The evaluation that chose a policy is the highest of many noisy ones, and so is no measure of it.
    """
    result = folder.read_result() if folder.result.exists() else {}
    if not (result.get("chosen_by") and result.get("best") and (spec := folder.read_spec())):
        return {}
    try:
        return {"total_steps": result["best_step"], **_as_columns(result["best"], spec)}
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        raise DamagedFileError(
            f"{folder.result} has a damaged 'best'. Resume the run to have it written again."
        ) from None


def last_evaluation(folder: RunFolder) -> dict[str, float]:
    """The last policy's evaluation, as a row of evaluations.npy. Is empty if there has been none."""
    row = last_row(folder, "evaluations")
    result = folder.read_result() if row and folder.result.exists() else {}
    if result.get("stopped_by") == "max_seconds" and row["total_steps"] < result["steps"]:
        return {}  # an earlier release dropped a final evaluation that ran past the clock
    if result.get("stopped_by") == "stop_when" and result.get("best_step") == row["total_steps"]:
        # An evaluation that ends a run by being high has the same bias as one that chooses a policy.
        fresh = best_evaluation(folder)
        return row | {name: value for name, value in fresh.items() if not name.startswith("eval_defense_vs_")}
    return row


def _as_columns(summary: Mapping[str, Any], spec: GameSpec) -> dict[str, float]:
    row = {name: summary[name.removeprefix("eval_")] for name in columns.measures_of(spec)}
    for outcome in spec.outcomes[1:]:
        row[f"eval_{outcome.column}"] = summary["outcomes"][outcome.name] / summary["episodes"]
    for side in (summary, summary[spec.groups[1].name]) if "anchors" in summary else ():
        row |= zip(columns.of_anchors({side["side"]: side["anchors"]}), side["anchors"].values(), strict=True)
    return {name: math.nan if value is None else float(value) for name, value in row.items()}


def describe_conditions(conditions: Mapping[str, Any], name_side: bool = True) -> str:
    """The words for a result's `Task.conditions`, such as " against base in the full view", or none."""
    if "view" not in conditions:
        return ""
    defends, teammates, opponent = conditions["side"] == "defense", conditions["teammates"], conditions["opponent"]
    words = " in defense" * (defends and name_side) + f" beside {teammates}" * bool(teammates)
    words += f" against {opponent or 'an empty goal'} in the {conditions['view']} view"
    learners = "learning attackers" if defends else "learning defenders"
    return words.replace("Helios model", "the Helios model").replace("learners", learners)

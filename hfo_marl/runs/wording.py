"""The words that go with a result, in the terminal and in figures."""

from collections.abc import Mapping
from typing import Any


def describe_conditions(conditions: Mapping[str, Any], name_side: bool = True) -> str:
    """Such as " against base in the full view", from `Task.conditions`. Is empty if there are none."""
    if "view" not in conditions:
        return ""
    defends, teammates, opponent = conditions["side"] == "defense", conditions["teammates"], conditions["opponent"]
    words = " in defense" * (defends and name_side) + f" beside {teammates}" * bool(teammates)
    words += f" against {opponent or 'an empty goal'} in the {conditions['view']} view"
    learners = "learning attackers" if defends else "learning defenders"
    return words.replace("Helios model", "the Helios model").replace("learners", learners)

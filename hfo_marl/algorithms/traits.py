"""Defaults that depend on the task. A task has *traits*, and tasks and algorithms give defaults for those."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hfo_marl.errors import InputError, suggestion

# From general to specific. Where defaults disagree, the one with the later trait wins.
TRAITS = (
    "hfo",
    "env",  # a game of --env
    "diagnostic",
    "simulator",
    "dense",  # the reward is not the sparse one
    "low_level",  # attackers learn, with low-level features and actions
    "empty_goal",
    "lone",  # one attacker against an empty goal
    "defended",
    "large",  # low-level attackers learn alone on the simulator, at 3v3 or more
    "self_play",
    "memory",  # the policy has a GRU
    "images",
    "small_images",  # of at most 84 x 84 numbers
    "defenders_only",
    "sparse",
    "server",
    "apex",
    "warm_start",
)


class TaskDefaults(NamedTuple):
    """Values of options, for the tasks that have all of some traits."""

    traits: tuple[str, ...]
    values: Mapping[str, Any]

    @property
    def specificity(self) -> int:
        return max(map(TRAITS.index, self.traits), default=-1)


def when(*traits: str, **values: Any) -> TaskDefaults:
    """Defaults for the tasks that have all of `traits`: `when("defended", discount=0.99)` holds against defenders.

    Of those that apply, the one whose last trait is latest in `TRAITS` wins, and one without traits is the weakest.
    In a tie the algorithm's win over the task's, and then the later in a list.
    """
    for trait in traits:
        if trait not in TRAITS:
            raise InputError(f"No task has the trait '{trait}'.{suggestion(trait, TRAITS)}")
    return TaskDefaults(traits, values)

"""Defaults that depend on the task. A task has *traits*, and tasks and algorithms give defaults for those."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hfo_marl.errors import InputError, suggestion

# From general to specific. Where defaults disagree, the one with the later trait wins.
TRAITS = {
    "hfo": "The game is HFO.",
    "env": "The game is one of --env.",
    "diagnostic": "The game is a diagnostic one.",
    "simulator": "HFO is played on the built-in back end.",
    "dense": "HFO's reward is not the sparse one.",
    "low_level": "Attackers learn, with low-level features and actions.",
    "empty_goal": "There is no defender.",
    "lone": "One attacker plays against an empty goal.",
    "defended": "There is a defender.",
    "large": "Low-level attackers learn alone on the simulator, at 3v3 or more.",
    "self_play": "--self-play is given.",
    "memory": "The policy has a GRU.",
    "images": "Agents see images.",
    "small_images": "Those have at most 84 x 84 numbers.",
    "defenders_only": "Only defenders learn.",
    "sparse": "The reward is the sparse one, or a subclass of it.",
    "server": "HFO is played on a server.",
    "apex": "The topology is Ape-X.",
    "warm_start": "--init-from is given.",
}


class TaskDefaults(NamedTuple):
    """Values of options, for the tasks that have all of some traits."""

    traits: tuple[str, ...]
    values: Mapping[str, Any]

    @property
    def specificity(self) -> int:
        return max(map(list(TRAITS).index, self.traits), default=-1)


def when(*traits: str, **values: Any) -> TaskDefaults:
    """Defaults for the tasks that have all of `traits`: `when("defended", discount=0.99)` holds against defenders.

    Of those that apply, the one with the most specific trait wins, and one without traits is the weakest.
    In a tie the algorithm's win over the task's, and then the later in a list.
    """
    for trait in traits:
        if trait not in TRAITS:
            raise InputError(f"No task has the trait '{trait}'.{suggestion(trait, TRAITS)}")
    return TaskDefaults(traits, values)

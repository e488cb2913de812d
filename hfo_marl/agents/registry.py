"""The classes that a run's settings name, and the kinds of policy that a file may hold."""

import pkgutil
from typing import Any

from hfo_marl.agents.acting.heads import DEFINED_HEADS
from hfo_marl.agents.agent import Agent
from hfo_marl.agents.aimed import AimedPolicy, PlannedPolicy
from hfo_marl.agents.bounded import MultiPassPolicy, ScoredParametersPolicy
from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.agents.intrinsic.ngu import Ngu
from hfo_marl.agents.intrinsic.prediction import ForwardModel, Rnd
from hfo_marl.agents.policy import (
    BoxPolicy,
    BranchPolicy,
    HeadDescription,
    Policy,
    ValuePolicy,
    VectorPolicy,
    with_own_head,
)
from hfo_marl.config import Config
from hfo_marl.config.classes import algorithm_named, find_class, is_users
from hfo_marl.errors import InputError
from hfo_marl.game.rewards import REWARDS, Reward
from hfo_marl.game.starts import Starts
from hfo_marl.parts import Part, name_of

INTRINSIC_REWARDS: dict[str, type[IntrinsicReward]] = {"RND": Rnd, "CE": ForwardModel, "NGU": Ngu}
POLICIES: dict[str, type[Policy]] = {
    policy.head_name: policy
    for policy in (
        VectorPolicy,
        AimedPolicy,
        PlannedPolicy,
        BoxPolicy,
        ScoredParametersPolicy,
        MultiPassPolicy,
        ValuePolicy,
        BranchPolicy,
    )
}


def policy_class(head: HeadDescription) -> type[Policy]:
    """It imports nothing, so a user's head must be among the `DEFINED_HEADS`."""
    if isinstance(head, str):
        return POLICIES[head]
    return with_own_head(POLICIES[head["base"]], DEFINED_HEADS[head["class"]], head["arguments"])


def agent_class(config: Config) -> type[Agent]:
    """The class of --algorithm, in its recurrent form if the network has a GRU."""
    algorithm = algorithm_named(config.learning.algorithm)
    agent = algorithm if issubclass(algorithm, Agent) else pkgutil.resolve_name(algorithm.implementation)
    if config.memory.gru_size and algorithm.recurrent_implementation and not algorithm.is_recurrent:
        return _with_memory(agent, pkgutil.resolve_name(algorithm.recurrent_implementation))
    return agent


def _with_memory(subclass: type, recurrent: Any) -> type[Agent]:
    """Puts a built-in algorithm's recurrent form between that algorithm and a subclass of it."""
    if issubclass(recurrent, subclass) or name_of(subclass) == recurrent.implementation:  # the algorithm itself
        return recurrent
    for method in recurrent.uncalled_methods:
        if getattr(subclass, method) is not getattr(recurrent, method):
            raise InputError(
                f"{name_of(subclass)} overrides `{method}`, which is not called with memory. Leave the GRU out, or "
                f"subclass {recurrent.__module__}.{recurrent.__name__}."
            )
    return type(subclass.__name__, (subclass, recurrent), {"__module__": subclass.__module__})


def intrinsic_class(config: Config) -> type[IntrinsicReward] | None:
    name = config.exploration.intrinsic_name
    return find_class(name, INTRINSIC_REWARDS, IntrinsicReward) if name else None


def parts_of(config: Config) -> list[type[Part]]:
    """The classes whose values a run logs."""
    reward, intrinsic = find_class(config.learning.reward, REWARDS, Reward), intrinsic_class(config)
    starts = [find_class(name, {}, Starts) for name in filter(is_users, [str(config.run.starts)])]
    return [agent_class(config), reward, *([intrinsic] if intrinsic else []), *starts]

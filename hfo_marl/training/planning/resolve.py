"""From the options that were given to all settings of a new run, with users' classes, a warm start and --env."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config import presets
from hfo_marl.config.classes import builds_on_the_sparse_reward, find_class, hyperparameter_defaults, is_users, named
from hfo_marl.config.options import HYPERPARAMETERS
from hfo_marl.config.settings import LIMITS, checked, from_settings, grouped, new_settings
from hfo_marl.config.sources import Sourced
from hfo_marl.tasks.choosing import spec_for


def resolve(given: Sourced, ranks: int) -> Sourced:
    """Its values are as `from_settings` takes them."""

    def with_defaults(options: Mapping[str, Any]) -> Sourced:
        inherited = Sourced("warm start", options)
        inherited.sources |= given.sources
        return _with_defaults(inherited, ranks)

    if given.values.get("init_from"):
        from hfo_marl.training.planning.warm_start import (
            inheriting_settings,  # it imports torch, which a launcher seldom needs
        )

        settings = inheriting_settings(given.values, with_defaults)
    else:
        settings = _with_defaults(given, ranks)
    config = from_settings(settings.values)
    if ranks == 1 and config.run.topology == "team" and not config.run.one_process and spec_for(config).seats > 1:
        settings.add("topology (one rank)", {"one_process": True})
    return settings


def _with_defaults(given: Sourced, ranks: int) -> Sourced:
    declared = Sourced("your class", hyperparameter_defaults(given.values))
    hyperparameters = {name: given.values.get(name, default) for name, default in declared.values.items()}
    of_the_class, parents = _of_a_users_algorithm(given.values)
    options = of_the_class | given
    options.drop(*hyperparameters)
    if builds_on_the_sparse_reward(options.values.get("reward")):
        parents["reward"] = "sparse"

    settings = new_settings(options, ranks, parents, _image(options.values))
    # An option whose name a user's class has taken keeps the default that does nothing.
    settings.drop(*hyperparameters)
    settings.values[HYPERPARAMETERS] = hyperparameters
    settings.sources |= {name: (declared | given).sources[name] for name in hyperparameters}
    return settings


def _of_a_users_algorithm(given: Mapping[str, Any]) -> tuple[Sourced, dict[str, Any]]:
    """Returns the defaults that its class sets, and the options that name the built-in one that it builds on."""
    if not is_users(given.get("algorithm")):
        return Sourced(), {}
    from hfo_marl.agents.algorithms import ALGORITHMS, WITH_MEMORY, Agent  # it imports torch
    from hfo_marl.agents.recurrent import RecurrentAgent
    from hfo_marl.agents.td3 import Td3

    algorithm = find_class(given["algorithm"], ALGORITHMS, Agent)
    names = {built_in: name for name, built_in in (*ALGORITHMS.items(), ("td3", Td3), *WITH_MEMORY.items())}
    parent = next((names[base] for base in algorithm.__mro__ if base in names), presets.OFF_POLICY)
    defaults, source = Sourced(), f"algorithm ({given['algorithm']})"
    if algorithm.on_policy:
        parent = "ppo"
        defaults.add(source, {"whole_episodes": not algorithm.learns_from_rollouts})
    if issubclass(algorithm, RecurrentAgent) and not given.get("gru_size"):
        defaults.add(source, {"network": "gru"})
    if not algorithm.can_aim:
        defaults.add(source, {"kicks": "plain"})
    defaults.add(source, checked({name: named(value) for name, value in algorithm.option_defaults.items()}))
    if given.keys() & LIMITS:
        defaults.drop(*LIMITS)
    return defaults, {"algorithm": parent} | ({"network": "gru"} if issubclass(algorithm, RecurrentAgent) else {})


def _image(given: Mapping[str, Any]) -> tuple[int, int, int] | None:
    if not given.get("env"):
        return None
    from hfo_marl.tasks.gym.describing import first_image  # it imports Gymnasium
    from hfo_marl.tasks.gym.task import description_for

    return first_image(description_for(grouped(given).env))

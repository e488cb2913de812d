"""From the options that were given to all settings of a new run.

Later layers win: the options' own defaults < the task's and the algorithm's defaults by trait < the algorithm's
`option_defaults` < what a warm start keeps < a preset < a file < flags.

One option moves another through a trait, with few exceptions. They are `_with_implied`, the three functions at the end,
and the caps after a warm start.
"""

from collections.abc import Mapping
from typing import Any

from hfo_marl.algorithms.algorithm import Algorithm
from hfo_marl.algorithms.traits import TaskDefaults
from hfo_marl.config.classes import algorithm_named, hyperparameter_defaults, option_defaults_of
from hfo_marl.config.learning_options import LONGEST_PIECE
from hfo_marl.config.options import FIELDS, HYPERPARAMETERS, Config
from hfo_marl.config.settings import LIMITS, Sourced, checked, from_settings
from hfo_marl.errors import InputError
from hfo_marl.system.processor import faster_precision
from hfo_marl.tasks.task import task_class, task_for

# A trained policy needs no random play, and large steps would undo it.
_MOST_AFTER_A_WARM_START = {"epsilon_start": 0.1, "hold_back": 0.3, "actor_lr": 3e-4, "critic_lr": 3e-4}
# A clone has far to go. With those rates PPO takes twice as long, and longer than from scratch.
_MOST_FOR_PPO_FROM_A_CLONE = {"critic_warmup_steps": 100_000}
_SMALLEST_REPLAY = 20_000  # transitions, which hold the longest piece


def resolve(given: Sourced, ranks: int) -> Sourced:
    """Returns the checked settings of a new run on so many ranks, as `from_settings` takes them."""
    if given.values.get("init_from"):
        from hfo_marl.training.planning.warm_start import WarmStart  # it imports torch, which a launcher seldom needs

        warm_start = WarmStart(given.values)
        kept = Sourced("warm start", warm_start.kept)
        settings = _with_defaults(kept | given | warm_start.env, ranks, warm_start.is_a_clone)
        warm_start.check_fits(config := checked_config(settings.values))
    else:
        settings = _with_defaults(given, ranks)
        config = checked_config(settings.values)
    if ranks == 1 and config.run.topology == "team" and not config.run.one_process and task_for(config).spec.seats > 1:
        settings.add("topology (one rank)", {"one_process": True})
    if config.learning.precision == "auto":
        settings.add("auto (this machine)", {"precision": faster_precision(config.run.device)})
    return settings


def config_for(given: Mapping[str, Any], ranks: int) -> Config:
    """As `resolve`, for those who need no sources."""
    return from_settings(resolve(Sourced("given", given), ranks).values)


def checked_config(settings: Mapping[str, Any]) -> Config:
    """Refuses whole settings that their task cannot honour."""
    config = from_settings(settings)
    task_class(settings).check_config(config)
    if config.league.self_play and (config.run.topology == "apex" or not config.run.one_process):
        raise InputError(
            "In --self-play each rank holds all seats, and further ranks are data-parallel. Leave --topology apex and "
            "--no-one-process out."
        )
    return config


def check_rank_count(config: Config, ranks: int) -> None:
    task, topology = task_for(config), config.run.topology
    agents = task.spec.seats
    if config.run.one_process and topology != "team":
        if ranks == 1:
            raise InputError(f"--topology {topology} needs two or more ranks. Start it with `hfo-marl train`.")
        return
    if config.run.one_process and ranks > 1:
        if algorithm_named(name := config.learning.algorithm).couples_agents:
            raise InputError(
                f"The update of {name} couples the agents, so it cannot be split over {ranks} ranks. Run it with "
                "`hfo-marl train`, which starts one process."
            )
        raise InputError(f"--one-process holds all seats in one rank, but {ranks} started. Run it without torchrun.")
    if topology == "team" and ranks != agents and not config.run.one_process:
        more = " Further teams need another --topology." if ranks > agents and ranks % agents == 0 else ""
        raise InputError(
            f"{task.name} has {agents} learning agent(s) and needs a rank for each, or one for all, but "
            f"{ranks} started. Run: torchrun --nproc_per_node={agents} -m hfo_marl.train ...{more}"
        )
    if topology != "team" and (ranks % agents or ranks < 2 * agents):
        whole = " With --one-process each rank is a whole team." if ranks > 1 else ""
        raise InputError(
            f"--topology {topology} needs two or more whole teams of {agents}, but {ranks} rank(s) started. "
            f"Run, say, {2 * agents} ranks, or name a --scenario with fewer agents.{whole}"
        )


def _with_defaults(given: Sourced, ranks: int, from_a_clone: bool = False) -> Sourced:
    """It works from the top layer down, as the traits that choose the defaults depend on what was chosen."""
    of_classes = Sourced("your class", hyperparameter_defaults(given.values))
    chosen = given.copy()
    chosen.drop(*of_classes.values)
    if "algorithm" not in chosen.values:
        chosen = _default_algorithm(chosen, ranks) | chosen
    algorithm = algorithm_named(chosen.values["algorithm"])
    declared = algorithm.team_options() | ({"warmup_steps": 0} if algorithm.is_offline else {})
    on_every_task = Sourced(
        f"algorithm ({chosen.values['algorithm']})", checked(declared | option_defaults_of(algorithm))
    )
    chosen = _with_implied(_under(on_every_task, chosen), ranks)

    defaults = _by_trait(chosen.values, algorithm)
    if not algorithm.can_aim:
        defaults.drop("kicks")
    if chosen.values.get("init_from"):
        most = (
            _MOST_FOR_PPO_FROM_A_CLONE if from_a_clone and algorithm.on_policy else _MOST_AFTER_A_WARM_START
        ).items()
        defaults.add("warm start", {name: value for name, value in most if value < defaults.values.get(name, 1)})
    _let_a_piece_hold_a_sequence(defaults, chosen)
    _let_the_replay_hold_the_dataset(defaults, chosen, algorithm)
    settings = _under(defaults, chosen)
    _let_the_decay_span_the_limit(settings, usual_steps=defaults.values["max_steps"])

    hyperparameters = of_classes | given
    settings.values[HYPERPARAMETERS] = {name: hyperparameters.values[name] for name in of_classes.values}
    settings.sources |= {name: hyperparameters.sources[name] for name in of_classes.values}
    return settings


def _default_algorithm(chosen: Sourced, ranks: int) -> Sourced:
    """The task names one, which may depend on its traits."""
    defaults = _by_trait(_with_implied(chosen, ranks).values, Algorithm)
    return Sourced(defaults.sources["algorithm"], {"algorithm": defaults.values["algorithm"]})


def _under(defaults: Sourced, chosen: Sourced) -> Sourced:
    """Any limit that was chosen replaces the default ones."""
    settings = defaults | chosen
    if chosen.values.keys() & LIMITS:
        settings.drop(*set(LIMITS) - chosen.values.keys())
    return settings


def _with_implied(chosen: Sourced, ranks: int) -> Sourced:
    """Adds what follows from the chosen options: who plays, in how many processes, and where evaluations are."""
    settings, task = chosen.copy(), task_class(chosen.values)
    settings.drop(*(name for name in ("scenario", "eval_backend") if chosen.values.get(name) is None))
    values = settings.values
    settings.fill("task (who plays)", task.implied_options(values, ranks))
    if task.is_played_by_one_process or values.get("self_play"):
        more_teams = {"topology": "data-parallel"} if ranks > 1 and "one_process" not in chosen.values else {}
        settings.fill("task (who plays)", {"one_process": True} | more_teams)
    settings.fill(
        "task (back end)", {"eval_backend": "builtin" if values.get("port") else values.get("backend", "builtin")}
    )
    return settings


def _traits(values: Mapping[str, Any], algorithm: type[Algorithm]) -> set[str]:
    """The task's, and those that any task can have."""
    holds = {
        "memory": values.get("gru_size") or values.get("network") == "gru" or algorithm.is_recurrent,
        "self_play": values.get("self_play"),
        "apex": values.get("topology") == "apex",
        "warm_start": values.get("init_from"),
    }
    return task_class(values).traits(values) | {trait for trait, is_true in holds.items() if is_true}


def _by_trait(values: Mapping[str, Any], algorithm: type[Algorithm]) -> Sourced:
    """The task's and the algorithm's defaults that apply, from general to specific."""
    task, traits = task_class(values), _traits(values, algorithm)
    task.check_given(values, traits)
    layers: list[tuple[str, TaskDefaults]] = [("task", layer) for layer in task.defaults(values)]
    layers += [("algorithm", layer) for layer in algorithm.task_defaults]
    defaults = Sourced()
    for owner, layer in sorted(layers, key=lambda pair: pair[1].specificity):
        if traits.issuperset(layer.traits):
            words = [*[values.get("algorithm", "")] * (owner == "algorithm"), *layer.traits]
            defaults.add(f"{owner} ({', '.join(words)})" if words else owner, checked(layer.values))
    return defaults


def _let_a_piece_hold_a_sequence(defaults: Sourced, chosen: Sourced) -> None:
    values = (defaults | chosen).values
    if values.get("gru_size") and "burn_in_length" in defaults.values:
        window = values["burn_in_length"] + values.get("sequence_length", FIELDS["sequence_length"].default)
        if window > defaults.values.get("piece_steps", LONGEST_PIECE):
            defaults.add("memory", {"piece_steps": min(window, LONGEST_PIECE)})


def _let_the_replay_hold_the_dataset(defaults: Sourced, chosen: Sourced, algorithm: type[Algorithm]) -> None:
    """Unless it is for the dataset alone, it has as much room for play as it would have without."""
    if chosen.values.get("dataset") and not algorithm.on_policy:
        from hfo_marl.runs.datasets import transitions_in  # it imports Numba

        usual = "0" if algorithm.is_offline else defaults.values.get("replay_size", FIELDS["replay_size"].default)
        if usual.isdecimal():  # and not in bytes
            size = max(transitions_in(chosen.values["dataset"]) + int(usual), _SMALLEST_REPLAY)
            defaults.add("dataset", {"replay_size": str(size)})


def _let_the_decay_span_the_limit(settings: Sourced, usual_steps: int) -> None:
    """It never goes by the clock, as a run could then be neither repeated nor resumed exactly."""
    values = settings.values
    if values.get("lr_decay_steps") is not None:
        return
    if values.get("lr_decay_episodes"):
        settings.add("--lr-decay-episodes", {"lr_decay_steps": 0})
        return
    if values.get("max_episodes"):  # with both spans, the rates follow whichever is further along
        settings.fill("limit", {"lr_decay_episodes": values["max_episodes"]})
    if values.get("max_steps") or values.get("lr_decay_episodes"):
        settings.add("limit", {"lr_decay_steps": values.get("max_steps") or 0})
    else:
        settings.add("task (its default limit)", {"lr_decay_steps": usual_steps})

"""From what the user gave to a whole, checked Config."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from hfo_marl.config import presets, sides
from hfo_marl.config.declaring import as_text, convert, flag, merged_objects, rule_of
from hfo_marl.config.options import ENV, FIELDS, GROUPS, HYPERPARAMETERS, Config
from hfo_marl.config.sources import Sourced
from hfo_marl.config.upgrade import lacking_options, upgraded
from hfo_marl.errors import InputError, suggestion
from hfo_marl.game.scenario import Scenario
from hfo_marl.specs import HFO

DEFAULT_AGENTS = 2
_RESTART_SECONDS = 10  # what a server or a worker takes to start, with room to spare
LIMITS = ("max_steps", "max_episodes", "max_seconds", "stop_when")


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with the hyper-parameters beside the built-in options, as flags have them."""
    built_in = {name: value for name, value in settings.items() if name != HYPERPARAMETERS}
    return built_in | settings.get(HYPERPARAMETERS, {})


def checked(given: Mapping[str, Any], own: Mapping[str, dataclasses.Field] | None = None) -> dict[str, Any]:
    """Converts and checks each value, and spells out a preset. `own` are the options that users' classes declare."""
    values, fields = dict(given), {**FIELDS, **(own or {})}
    if preset := str(values.pop("preset", "")).lower():
        if preset not in presets.NAMED:
            raise InputError(f"--preset must be one of {', '.join(presets.NAMED)}, not '{preset}'.")
        replaced = LIMITS if values.keys() & LIMITS else ()  # a preset's limit is a default one
        preset_values = {name: value for name, value in presets.NAMED[preset].items() if name not in replaced}
        if "env_args" in preset_values.keys() & values.keys() and "env" not in values:
            both = (convert(FIELDS["env_args"], own["env_args"]) for own in (preset_values, values))
            values["env_args"] = merged_objects(*both)
        values = preset_values | values
    for name in values:
        if name not in fields:
            raise InputError(f"Unknown option '{name}'.{suggestion(name, fields)}")
    return {name: convert(fields[name], value) for name, value in values.items()}


def from_settings(settings: Mapping[str, Any]) -> Config:
    """Takes what `Config.settings` gives, and imports nothing."""
    config = grouped(settings)
    _check_together(config)
    return config


def grouped(settings: Mapping[str, Any]) -> Config:
    """Checks each value, but not that they can be run together."""
    values = checked({name: value for name, value in settings.items() if name != HYPERPARAMETERS})
    groups = {
        name: group(**{field.name: values[field.name] for field in dataclasses.fields(group) if field.name in values})
        for name, group in GROUPS.items()
    }
    return Config(**groups, hyperparameters=checked_hyperparameters(settings))


def checked_hyperparameters(settings: Mapping[str, Any]) -> dict[str, Any]:
    own = settings.get(HYPERPARAMETERS, {})
    if not isinstance(own, dict) or not all(isinstance(value, int | float | str) for value in own.values()):
        raise InputError(f"'{HYPERPARAMETERS}' must hold plain values by name.")
    return own


def stored_config(stored: Mapping[str, Any]) -> Config:
    if lacking := lacking_options(stored):
        raise InputError(f"The stored settings lack '{lacking[0]}', which every run has. Restore config.json.")
    if unknown := [name for name in stored if name not in (*FIELDS, HYPERPARAMETERS)]:
        raise InputError(
            f"The stored settings have the unknown '{unknown[0]}'. Restore config.json, or upgrade hfo_marl."
        )
    try:
        return from_settings(upgraded(stored))
    except InputError as error:
        raise InputError(f"The stored settings cannot be used; was config.json edited? {error}") from None


def new_config(given: Mapping[str, Any], ranks: int) -> Config:
    """For a new run with built-in classes. `training.planning.config_for` is for any."""
    return from_settings(new_settings(Sourced("given", given), ranks).values)


def new_settings(
    given: Sourced, ranks: int, parents: Mapping[str, Any] | None = None, image: tuple[int, int, int] | None = None
) -> Sourced:
    """Fills in the built-in options that were not given, for a new run on so many ranks.

    `parents` are the options that name what a user's classes build on. `image` is as in `defaults_for`.
    """
    settings = Sourced("task (--env)", {"game": ENV} if given.values.get("env") else {}) | given
    values = settings.values
    if values.get("offense_agents") == 0 and not values.get("defense_agents"):
        raise InputError("--offense-agents 0 leaves nobody to learn. Give 1 or more, or add --defense-agents.")
    if values.get("scenario") is None:
        settings.add("task (who plays)", {"scenario": _scenario_for(values, ranks)})
    settings.fill("task (who plays)", sides.implied_by(values, ranks))
    settings.fill("task", {"algorithm": presets.default_algorithm(values)})
    if presets.only_defenders_learn(values) and values.get("feature_set") == "low":
        raise InputError(
            "--feature-set is the attackers', and only defenders learn here. They always get high-level features, "
            "as the low-level ones show a defender no other player. Leave --feature-set low out."
        )
    if values.get("eval_backend") is None:
        backend = "builtin" if values.get("port") else values.get("backend", "builtin")
        settings.add("task (back end)", {"eval_backend": backend})

    defaults = presets.defaults_for({**values, **(parents or {})}, image)
    usual_steps = defaults.values["max_steps"]
    if values.keys() & LIMITS:
        defaults.drop("max_steps")
    settings = defaults | settings
    if settings.values.get("gru_size") and values.get("game", HFO) == HFO and not values.get("init_from"):
        if values.get("inputs") == "compact":
            raise InputError(
                "--inputs compact flips when the ball crosses the middle, and what a GRU remembers would not. Leave "
                "--inputs out, or give unmirrored or raw."
            )
        settings.fill("memory", {"inputs": "unmirrored"})
    _let_the_decay_span_the_limit(settings, usual_steps)
    return settings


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


def _scenario_for(given: Mapping[str, Any], ranks: int) -> str:
    """With defense agents the counts are taken as upstream's launcher takes them: what is not given is 0."""
    agents, npcs, defense_agents, defense_npcs = (
        given.get(f"{side}_{who}") or 0 for side in ("offense", "defense") for who in ("agents", "npcs")
    )
    if defense_agents and not agents + npcs:
        raise InputError(
            "--defense-agents needs attackers. Add --offense-npcs N for scripted ones, or --offense-agents N for ones "
            "that learn too."
        )
    if not defense_agents and not agents:
        one_team = (
            given.get("topology", "team") == "team" and not given.get("one_process") and not given.get("self_play")
        )
        agents = ranks if one_team and given.get("game", HFO) == HFO else DEFAULT_AGENTS
    npcs = npcs or int(bool(agents and given.get("teammate")))
    defenders = defense_agents + defense_npcs or agents * bool(given.get("self_play"))
    return f"{agents + npcs}v{defenders}"


def resumed_config(stored: Mapping[str, Any], given: Mapping[str, Any], default_limits: Collection[str] = ()) -> Config:
    """A run's own settings, with the changes that a resumed run allows. Any new limit lifts its `default_limits`."""
    settings = stored_config(stored).settings()
    built_in = FIELDS.keys() - settings.get(HYPERPARAMETERS, {}).keys()
    given = {name: value for name, value in given.items() if (name, value) != ("lr_decay_steps", None)}
    for name, value in given.items():
        kept = flattened(settings).get(name)
        if value != kept and not (name in built_in and rule_of(FIELDS[name]).resumable):
            raise InputError(
                f"{flag(name)} cannot change on --resume: the run has {as_text(kept)}, not {as_text(value)}. "
                "Leave it out, or start a new run from this one with --init-from."
            )
    if any(given.get(name) is not None for name in LIMITS):
        settings.update(dict.fromkeys(default_limits))
    return from_settings(settings | {name: value for name, value in given.items() if name in built_in})


def _check_together(config: Config) -> None:
    scenario = config.match.build()
    run, server = config.run, config.server
    sides.check(config)
    if run.game == ENV or config.env.env:
        _check_env(config)
    if run.game != HFO:
        _check_without_hfo(config)
    if config.learning.kicks == "aimed" and not presets.allows_aimed_kicks(config.settings()):
        raise InputError(
            "--kicks aimed is for learning attackers with --feature-set low and --action-set low. Leave it out."
        )
    if run.topology == "apex" and scenario.offense_agents and scenario.defense_agents:
        raise InputError("--topology apex trains one side only. Script the other, or use team or data-parallel.")
    if "hfo" in (run.backend, run.eval_backend):
        _check_fits_upstream(scenario)
    if run.backend == "builtin" and (server.port is not None or server.host != FIELDS["host"].default):
        raise InputError("--host and --port join a server. Add --backend hfo or --backend served.")
    if server.port is None and server.host != FIELDS["host"].default:
        raise InputError("--host needs the running server's --port as well.")
    if run.backend != "builtin" and run.rank_timeout < server.server_timeout + _RESTART_SECONDS:
        raise InputError(
            f"--rank-timeout must be at least {_RESTART_SECONDS} s more than --server-timeout, or a rank that waits "
            "for a server would be taken for hung. Raise it."
        )
    if server.viewer and (run.backend != "hfo" or server.port is not None):
        raise InputError("--viewer needs --backend hfo, and a server that the run starts itself (no --port).")


def _check_without_hfo(config: Config) -> None:
    settings = config.settings() | {"eval_backend": config.eval_backend}
    for name, value in {"backend": "builtin", "eval_backend": "builtin", "reward": "shaped", "kicks": "plain"}.items():
        if settings[name] != value:
            raise InputError(f"{flag(name)} {settings[name]} is for HFO, not {config.game_flag}. Leave it out.")


def _check_env(config: Config) -> None:
    run = config.run
    if config.env.env is None:
        raise InputError("--game env needs --env, which names the game.")
    if run.game != ENV:
        raise InputError(f"--env and --game {run.game} name different games. Leave one out.")
    if not run.one_process:
        raise InputError(
            "With --env each rank holds all seats, as only one can play a match. Leave --no-one-process out."
        )
    if run.topology != "team" and run.rank_timeout < config.env.env_timeout + _RESTART_SECONDS:
        raise InputError(
            f"--rank-timeout must be at least {_RESTART_SECONDS} s more than --env-timeout, or a rank that waits for a "
            "worker would be taken for hung. Raise it."
        )


def _check_fits_upstream(scenario: Scenario) -> None:
    """Its launcher lists the players in one message, which its server cuts at 128 characters."""
    if scenario.attackers > 8 or (scenario.attackers == 8 and scenario.defenders > 9):
        raise InputError(
            f"No agent can join upstream's server at {scenario.name}: it cuts its set-up message short with 9 or more "
            "attackers, and at 8v10 and 8v11. Use smaller teams, or --backend builtin or served."
        )

"""From what the user gave to a whole, checked Config."""

import dataclasses
import importlib
import os
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hfo_marl.config import presets
from hfo_marl.config.declaring import Parser, as_text, convert, flag, rule_of
from hfo_marl.config.options import FIELDS, GROUPS, Config
from hfo_marl.errors import InputError, suggestion
from hfo_marl.game.scenario import Scenario
from hfo_marl.places import named_path
from hfo_marl.runs import upgrade

Base = TypeVar("Base")

DEFAULT_AGENTS = 2
_RESTART_SECONDS = 10  # what a server takes to start, with room to spare
LIMITS = ("max_steps", "max_episodes", "max_seconds", "stop_when")


@dataclasses.dataclass(frozen=True)
class Request:
    """A training command: the options that it names, and where the run goes."""

    given: dict[str, Any]  # with a preset spelled out
    run_dir: Path | None = None
    resume: bool = False
    preset: str | None = None
    typed: dict[str, Any] = dataclasses.field(default_factory=dict)  # without the preset's

    @classmethod
    def of(cls, options: Mapping[str, Any], run_dir: Path | None = None, resume: bool = False) -> "Request":
        given = checked(options)
        typed = {name: value for name, value in given.items() if name in options}
        return cls(given, run_dir, resume, str(options.get("preset", "")).lower() or None, typed)


def add_training_options(parser: Parser, several: bool = False) -> None:
    parser.add_argument("--config", metavar="FILE", type=Path, help="A TOML file of options. Flags override it.")
    parser.add_argument("--preset", metavar="{" + ",".join(presets.NAMED) + "}", help="A named set of defaults.")
    for group in GROUPS.values():
        parser.add_options(str(group.__doc__), dataclasses.fields(group), several)


def training_parser() -> Parser:
    parser = Parser(
        prog="python -m hfo_marl.train", usage="[torchrun --nproc_per_node=N | python] -m hfo_marl.train [flags]"
    )
    parser.add_argument("--run-dir", metavar="DIR", help="The run's folder. Default: a new one under agent_log/.")
    parser.add_argument(
        "--resume", nargs="?", const=True, metavar="DIR", help="Go on with the run in --run-dir, on its own settings."
    )
    add_training_options(parser)
    return parser


def parse_request(arguments: Sequence[str]) -> Request:
    flags = {key: value for key, value in vars(training_parser().parse_fully(arguments)).items() if value is not None}
    path = flags.pop("config", None)
    given = {**(read_toml(path) if path else {}), **flags}
    run_dir, resume = given.pop("run_dir", None), given.pop("resume", False)
    if isinstance(resume, str):
        if run_dir is not None and Path(str(run_dir)) != Path(resume):
            raise InputError(f"--resume names {resume} but --run-dir names {run_dir}. Give one folder.")
        run_dir = resume
    if resume and run_dir is None:
        raise InputError("--resume needs the run's folder: --resume --run-dir DIR.")
    if isinstance(run_dir, int | float) and not isinstance(run_dir, bool):
        run_dir = str(run_dir)
    try:
        folder = None if run_dir is None else named_path(run_dir)
    except InputError as error:
        raise InputError(f"--run-dir: {error}") from None
    return Request.of(given, folder, bool(resume))


def read_toml(path: Path, extra_keys: Sequence[str] = ("run_dir",)) -> dict[str, Any]:
    """Reads a file of options, whose keys are the flags' names with hyphens or underscores."""
    try:
        content = path.read_bytes()
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        table = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not in UTF-8. Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path} is not valid TOML: {error}. A line reads like: scenario = "2v0"') from None
    options: dict[str, Any] = {}
    known = [*FIELDS, "preset", *extra_keys]
    for key, value in table.items():
        name = key.replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"{path} has a table [{key}]. Write the options at the top level, without tables.")
        if name not in known:
            raise InputError(f"{path} has the unknown key '{key}'.{suggestion(name, known)}")
        if name in options:
            raise InputError(f"{path} gives {name} twice. Keep one.")
        options[name] = value
    return options


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """Converts and checks each value, and spells out a preset."""
    values = dict(given)
    if preset := str(values.pop("preset", "")).lower():
        if preset not in presets.NAMED:
            raise InputError(f"--preset must be one of {', '.join(presets.NAMED)}, not '{preset}'.")
        values = {**presets.NAMED[preset], **values}
    for name in values:
        if name not in FIELDS:
            raise InputError(f"Unknown option '{name}'.{suggestion(name, FIELDS)}")
    return {name: convert(FIELDS[name], value) for name, value in values.items()}


def from_settings(settings: Mapping[str, Any]) -> Config:
    values = checked(settings)
    groups = {
        name: group(**{field.name: values[field.name] for field in dataclasses.fields(group) if field.name in values})
        for name, group in GROUPS.items()
    }
    config = Config(**groups)
    _check_together(config)
    return config


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run or a policy, with the options that were added since it was stored."""
    return upgrade.settings(stored, {name: field.default for name, field in FIELDS.items()})


def stored_config(stored: Mapping[str, Any]) -> Config:
    if lacking := upgrade.lacking_options(stored):
        raise InputError(f"The stored settings lack '{lacking[0]}', which every run has. Restore config.json.")
    if unknown := [name for name in stored if name not in FIELDS]:
        raise InputError(
            f"The stored settings have the unknown '{unknown[0]}'. Restore config.json, or upgrade hfo_marl."
        )
    try:
        return from_settings(upgraded(stored))
    except InputError as error:
        raise InputError(f"The stored settings cannot be used; was config.json edited? {error}") from None


def new_config(given: Mapping[str, Any], ranks: int) -> Config:
    """Fills in what was not given, for a new run on so many ranks."""
    settings = dict(given)
    if settings.get("scenario") is None:
        one_team = settings.get("topology", "team") == "team"
        attackers = (settings.get("offense_agents") or (ranks if one_team else DEFAULT_AGENTS)) + (
            settings.get("offense_npcs") or 0
        )
        settings["scenario"] = f"{attackers}v{settings.get('defense_npcs') or 0}"
    settings = {**presets.defaults_for(settings), **settings}
    if not any(name in given for name in LIMITS):
        settings.update(presets.DEFAULT_LIMITS)
    if settings.get("eval_backend") is None:
        settings["eval_backend"] = "builtin" if settings.get("port") else settings.get("backend", "builtin")
    return from_settings(settings)


def resumed_config(stored: Mapping[str, Any], given: Mapping[str, Any]) -> Config:
    """A run's own settings, with the changes that a resumed run allows."""
    settings = stored_config(stored).settings()
    for name, value in given.items():
        if value != settings[name] and not rule_of(FIELDS[name]).resumable:
            raise InputError(
                f"{flag(name)} cannot change on --resume: the run has {as_text(settings[name])}, not {as_text(value)}. "
                "Leave it out, or start a new run from this one with --init-from."
            )
    has_default_limits = presets.DEFAULT_LIMITS.items() <= settings.items()
    if has_default_limits and any(given.get(name) is not None for name in LIMITS):
        settings.update(dict.fromkeys(presets.DEFAULT_LIMITS))
    return from_settings({**settings, **given})


def _check_together(config: Config) -> None:
    scenario = config.match.build()
    run, server = config.run, config.server
    if not scenario.fullstate and run.backend != "hfo":
        raise InputError("Only upstream's server has the partial view. Drop --no-fullstate, or add --backend hfo.")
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


def _check_fits_upstream(scenario: Scenario) -> None:
    """Its launcher lists the players in one message, which its server cuts at 128 characters."""
    if scenario.attackers > 8 or (scenario.attackers == 8 and scenario.defense_npcs > 9):
        raise InputError(
            f"No agent can join upstream's server at {scenario.name}: it cuts its set-up message short with 9 or more "
            "attackers, and at 8v10 and 8v11. Use smaller teams, or --backend builtin or served."
        )


def find_class(name: str, built_in: Mapping[str, type[Base]], base: type[Base]) -> type[Base]:
    """Looks up an option that names a built-in class or a user's `module:Class`."""
    if name in built_in:
        return built_in[name]
    module_name, _, class_name = name.partition(":")
    if os.getcwd() not in sys.path:  # `python -m` puts it there for the ranks, but `hfo-marl` does not
        sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module_name), class_name, None)
    except ImportError as error:
        raise InputError(f"Cannot import {name}: {error}. Run from its folder, or add that to PYTHONPATH.") from None
    except SyntaxError as error:
        raise InputError(f"Cannot import {name}: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    return found

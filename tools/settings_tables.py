"""The reference's commands, options and defaults, from the parsers and as training works them out."""

import argparse
import contextlib
import dataclasses
import json
import math
from unittest import mock

from hfo_marl import cli
from hfo_marl.algorithms.traits import TRAITS
from hfo_marl.config.declaring import as_flag, as_text, flag, rule_of, value_type
from hfo_marl.config.options import FIELDS, GROUPS
from hfo_marl.config.parser import Parser
from hfo_marl.config.presets import NAMED
from hfo_marl.config.requests import parse_request, training_parser
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.idle_options import idle_options, reasons_by_option
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.resolve import config_for
from tools.markdown import as_code, prose, table

_CARTPOLE = "--env CartPole-v1"
# By name: the flags that all columns share, and each column's own.
_DEFAULTS = {
    "td3": ("", ["", "--scenario 1v0", "--scenario 2v2", "--reward sparse", "--backend served"]),
    "ppo": ("--algorithm ppo", ["", "--scenario 2v2", "--scenario 3v3", "--self-play", "--backend served"]),
    "others": ("--scenario 2v2", [f"--algorithm {name}" for name in ("paddpg", "mpdqn", "dqn", "qmix", "r2d2")]),
    "env": (_CARTPOLE, [f"--algorithm {name}" for name in ("ppo", "dqn", "qmix", "r2d2", "agent57")]),
}
_SHOWN_ANYWAY = ("max_steps", "num_envs", "hidden", "discount", "actor_lr", "critic_lr")
_FOLLOW_FROM_THE_FLAGS = ("scenario", "offense_agents", "defense_npcs", "defense_agents", "env", "game", "algorithm")
_FOLLOW_FROM_THE_FLAGS += ("backend", "eval_backend", "self_play", "lr_decay_steps", "precision", "env_workers")


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if isinstance(value, int | float):
        return f"{value / 1e6:g}M" if value >= 1e6 else f"{value:,g}"
    return "" if value is None else as_text(value)


def _in_force(flags: str) -> dict[str, object]:
    """A run's settings, without those that have no effect on it."""
    given = parse_request(flags.split()).given
    config = config_for(given, ranks_for(given))
    idle = reasons_by_option(idle_options(config, task_for(config)))
    return {name: value for name, value in config.settings().items() if name in FIELDS and name not in idle}


def defaults(name: str) -> str:
    """It has the options that any column changes."""
    common, variants = _DEFAULTS[name]
    columns = [_in_force(f"{common} {own}") for own in variants]
    rows = [
        [f"`{flag(option)}`", *(_shown(column.get(option)) for column in columns)]
        for option, field in FIELDS.items()
        if option not in _FOLLOW_FROM_THE_FLAGS
        and any(option in own and (option in _SHOWN_ANYWAY or own[option] != field.default) for own in columns)
    ]
    headings = [f"`{own}`" if own else "No further flag" for own in variants]
    return f"`{f'hfo-marl train {common}'.strip()}`, with each column's flags:\n\n" + table(["Option", *headings], rows)


def traits() -> str:
    return table(["Trait", "Holds if"], ([f"`{name}`", prose(text)] for name, text in TRAITS.items()))


def presets() -> str:
    def typed(name: str, value: object) -> str:
        return as_flag(name, f"'{json.dumps(value)}'" if isinstance(value, dict) else value)

    rows = ([f"`{name}`", as_code(typed(*item) for item in values.items())] for name, values in NAMED.items())
    return table(["`--preset`", "Stands for"], rows)


def _description(field: dataclasses.Field) -> str:
    rule, notes = rule_of(field), []
    if rule.choices:
        notes.append(f"One of {as_code([*rule.choices, *['module:Class'] * rule.plugin])}.")
    elif value_type(field) in (int, float) and rule.high < math.inf:
        notes.append(f"From {_shown(rule.low)} to {_shown(rule.high)}.")
    return " ".join([prose(rule.help), *notes])


def options() -> str:
    parts = []
    for group in GROUPS.values():
        title, _, remark = group.__doc__.partition(". ")
        rows = (
            [f"`{flag(field.name)}`{' ↻' * rule_of(field).resumable}", _shown(field.default), _description(field)]
            for field in dataclasses.fields(group)
        )
        parts += [f"## {title.partition(',')[0]}", prose(remark), table(["Option", "Default", ""], rows)]
    return "\n\n".join(filter(None, parts))


def _parser_of(command: str) -> Parser | None:
    """The one that prints its --help."""
    if command in ("train", "legacy"):  # these become another program
        return training_parser() if command == "train" else None
    with mock.patch.object(Parser, "print_help", autospec=True) as print_help, contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
    return print_help.call_args.args[0]


def _usage(action: argparse.Action) -> str:
    values = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    values = "" if action.nargs == 0 else " ".join(values) if isinstance(values, tuple) else values
    # A bar in code is lost in one host's tables, or shown with its backslash in the other's.
    return f"`{' '.join([*action.option_strings[:1], values.replace('|', '/')]).strip()}`"


def commands() -> str:
    parts = []
    for command, (_, purpose) in cli._SUBCOMMANDS.items():
        parser, own, shared = _parser_of(command), [], []
        parts += [f"## {command}", prose((parser and parser.description) or f"{purpose}.")]
        if usage := parser.usage if parser else f"hfo-marl {command} -- COMMAND...":
            parts += [f"`{usage}`"] * usage.startswith("hfo-marl")
        for action in parser._actions[1:] if parser else ():
            if action.dest in FIELDS and (not action.help or action.help.startswith(rule_of(FIELDS[action.dest]).help)):
                shared.append(flag(action.dest))
            elif action.help != argparse.SUPPRESS:
                own.append([_usage(action), prose((action.help or "").replace("%%", "%"))])
        parts += [table(["Argument", ""], own)] * bool(own)
        if len(set(shared)) == len(FIELDS):
            parts.append("It also takes all [options](options.md).")
        elif shared:
            parts.append(f"It also takes the [options](options.md) {as_code(dict.fromkeys(shared))}.")
    return "\n\n".join(parts)

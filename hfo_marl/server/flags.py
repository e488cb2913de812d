"""The flags of upstream's launcher, as `hfo-marl serve` takes them."""

import argparse
import dataclasses
from collections.abc import Sequence

from hfo_marl.config.declaring import flag, whole_number
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import CLIENT_SETTINGS, Scenario, clipped_like_upstream

_DEFAULT_PORT = 6000
_MATCH_FIELDS: list[dataclasses.Field] = [
    field for field in dataclasses.fields(Scenario) if field.name not in CLIENT_SETTINGS
]
_UPSTREAM_DEFAULTS = {"offense_agents": 0, "frames_per_trial": 1000}


def parser() -> Parser:
    flags = Parser(prog="hfo-marl serve", description="Serves the built-in simulator, on upstream's launcher flags.")
    flags.allow_abbrev = True  # as upstream's does
    match = flags.add_argument_group("The match, as in training")
    for field in _MATCH_FIELDS:
        default = _UPSTREAM_DEFAULTS.get(field.name, field.default)
        if field.type is bool:
            match.add_argument(flag(field.name), action="store_true", help="Default: off.")
        else:
            kind = whole_number if field.type is int else field.type
            match.add_argument(flag(field.name), type=kind, default=default, metavar="X", help=f"Default: {default}.")
    flags.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")
    flags.add_argument(
        "--port",
        type=whole_number,
        default=_DEFAULT_PORT,
        help=f"TCP for agents, UDP for viewers. Default: {_DEFAULT_PORT}.",
    )
    flags.add_argument("--trials", type=whole_number, default=-1, help="Stop after so many episodes.")
    flags.add_argument("--frames", type=whole_number, default=-1, help="Stop after so many cycles.")
    flags.add_argument("--seed", type=whole_number, default=-1, help="Default: a random one.")
    flags.add_argument("--no-sync", action="store_true", help="Play ten cycles a second, whoever has acted.")
    flags.add_argument("--message-size", type=whole_number, default=1000, help="Longer messages are not passed on.")
    flags.add_argument("--agent-timeout", type=float, default=125.0, help="Seconds that a cycle waits for an agent.")
    flags.add_argument("--hfo-logging", action="store_true", help="Log each episode to incomplete.hfo in --log-dir.")
    flags.add_argument("--log-dir", help="Write a game log there: .rcg and .rcl. Other logs' default is log.")
    flags.add_argument("--no-logging", action="store_true", help="Write no game log.")
    flags.add_argument("--record", action="store_true", help="Log the scripted players' features and commands there.")
    flags.add_argument("--headless", action="store_true", help="Open no window.")
    flags.add_argument("--verbose", action="store_true", help="Is accepted, and has no effect.")
    return flags


def parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, Scenario]:
    options = parser().parse_fully(arguments)
    if not 1 <= options.port <= 65_535:
        raise InputError(f"--port must be between 1 and 65535, not {options.port}.")
    if not 0 < options.agent_timeout < 1e6:
        raise InputError(f"--agent-timeout must be a positive number of seconds, not {options.agent_timeout}.")
    if options.offense_agents + options.offense_npcs == 0:
        raise InputError("The match has no attacker. Add --offense-agents 1.")
    settings = {field.name: getattr(options, field.name) for field in _MATCH_FIELDS}
    return options, Scenario(**clipped_like_upstream(settings))


def named_port(arguments: Sequence[str]) -> int | None:
    """The port, even among flags that are refused."""
    flags = Parser(add_help=False)
    flags.allow_abbrev = True
    flags.add_argument("--port", type=whole_number, default=_DEFAULT_PORT)
    try:
        return flags.parse_known_args(arguments)[0].port
    except InputError:
        return None

"""Declares an option once, and reads it alike from a flag, a TOML file or a run's config.json."""

import argparse
import dataclasses
import decimal
import math
import re
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from hfo_marl.errors import InputError, suggestion
from hfo_marl.places import named_path

_PLUGIN = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


@dataclasses.dataclass(frozen=True)
class Rule:
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: Sequence[str] = ()
    plugin: bool = False  # also takes `module:Class`
    resumable: bool = False  # may differ when a run is resumed
    parse: Callable[[str], Any] | None = None


def option(default: Any, help: str, **rule: Any) -> Any:
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **rule)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def rule_of(field: dataclasses.Field) -> Rule:
    return field.metadata["rule"]


def value_type(field: dataclasses.Field) -> Any:
    """The field's type without `| None`."""
    members = typing.get_args(field.type)
    return members[0] if type(None) in members else field.type


def whole_number(text: str) -> int:
    """Takes 1000000, 1_000_000 and 1e6."""
    try:
        number = decimal.Decimal(text)
        if number.is_finite() and abs(number) < 2**63 and number == int(number):
            return int(number)
    except decimal.DecimalException:
        pass
    raise ValueError("a whole number, such as 500 or 1e6")


def _real_number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError("a number, such as 0.5")


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("true or false")
    return text.lower() == "true"


_PARSERS: dict[type, Callable[[str], Any]] = {int: whole_number, float: _real_number, bool: _truth, str: str}


def _chosen(text: str, rule: Rule) -> str:
    if rule.plugin and _PLUGIN.fullmatch(text):
        return text
    for choice in rule.choices:
        if choice.lower() == text.lower():
            return choice
    raise ValueError("one of " + ", ".join(rule.choices) + (", or module:Class" if rule.plugin else ""))


def convert(field: dataclasses.Field, value: Any) -> Any:
    """Returns the checked value of an option, from text or from a value of TOML or JSON."""
    rule, kind = rule_of(field), value_type(field)
    text = "-".join(map(str, value)) if rule.parse and isinstance(value, list | tuple) else str(value)
    if kind != field.type and text.lower() == "none":
        return None
    try:
        if isinstance(value, dict) or (isinstance(value, list) and not rule.parse):
            raise ValueError("a single value")
        if rule.choices:
            return _chosen(text.strip(), rule)
        parse = rule.parse or _PARSERS[kind]
        if parse is str and not text.strip():
            raise ValueError("a name")
        result = parse(text if parse is str else text.strip())
        if kind in (int, float) and not rule.low <= result <= rule.high:
            low, high = f"{rule.low:g}", f"{rule.high:g}"
            raise ValueError(f"at least {low}" if rule.high == math.inf else f"between {low} and {high}")
    except InputError:
        raise
    except ValueError as wanted:
        raise InputError(f"{flag(field.name)} must be {wanted}, not '{text}'.") from None
    return result


def as_text(value: Any) -> str:
    """How a value is typed as a flag."""
    if isinstance(value, list | tuple):
        return "-".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _path_argument(text: str) -> Path:
    try:
        return named_path(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error).removesuffix(".")) from None


class Parser(argparse.ArgumentParser):
    """Raises InputError instead of printing its usage and leaving, and takes no abbreviated flags."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse takes -1e3 for a flag
        self.register("type", Path, _path_argument)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def parse_fully(self, arguments: Sequence[str]) -> argparse.Namespace:
        parsed, unknown = self.parse_known_args(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            hint = suggestion(word, self._option_string_actions) if word.startswith("-") else ""
            raise InputError(f"Unknown option '{word}'.{hint} See `{self.prog} --help`.")
        return parsed

    def add_options(self, title: str, fields: Sequence[dataclasses.Field], several: bool = False) -> None:
        """Adds a flag for each field. Only the flags that were typed appear in the result, as text."""
        group = self.add_argument_group(title)
        for field in fields:
            rule = rule_of(field)
            shown = "" if field.default is None else f" Default: {as_text(field.default)}."
            keywords: dict[str, Any] = {"default": argparse.SUPPRESS, "help": (rule.help + shown).replace("%", "%%")}
            metavar = "{" + ",".join(rule.choices) + "}" if rule.choices else "X"
            if value_type(field) is not bool:
                group.add_argument(flag(field.name), metavar=metavar, nargs="+" if several else None, **keywords)
            elif several:
                group.add_argument(flag(field.name), metavar="true|false", nargs="*", **keywords)
                negated = flag("no_" + field.name)
                group.add_argument(negated, dest=field.name, action="store_false", default=argparse.SUPPRESS)
            else:
                group.add_argument(flag(field.name), action=argparse.BooleanOptionalAction, **keywords)

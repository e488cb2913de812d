"""Declares an option once, and reads it alike from a flag, a TOML file or a run's config.json."""

import contextlib
import dataclasses
import decimal
import json
import math
import re
import typing
from collections.abc import Callable, Sequence
from typing import Any

from hfo_marl.errors import InputError
from hfo_marl.parts import Hyperparameter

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


def as_field(name: str, declared: Hyperparameter) -> dataclasses.Field:
    """A class's hyper-parameter, in the form of the other options."""
    parse = str.strip if declared.kind is str else None  # other texts are names, and may not be empty
    field = option(
        declared.default, declared.help, low=declared.low, high=declared.high, choices=declared.choices, parse=parse
    )
    field.name, field.type = name, declared.kind
    field.default = convert(field, declared.default)
    return field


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


def count_of(name: str, given: object) -> int:
    """The value of a command's own flag that counts something."""
    with contextlib.suppress(ValueError):
        if (count := whole_number(str(given))) >= 1:
            return count
    raise InputError(f"{flag(name)} must be at least 1, and a whole number, not '{given}'.")


def _real_number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError("a number, such as 0.5")


def json_object(text: str) -> str:
    """Returns the object in canonical form, so that equal arguments compare as equal."""
    try:
        if isinstance(content := json.loads(text), dict):
            return json.dumps(content, sort_keys=True, allow_nan=False)
    except (ValueError, RecursionError):
        pass
    raise ValueError("""a JSON object in quotes, such as '{"width": 64}'""")


def merged_objects(first: str, second: str) -> str:
    """Merges two texts from `json_object`. The second's keys win."""
    return json_object(json.dumps(json.loads(first) | json.loads(second)))


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("true or false")
    return text.lower() == "true"


_PARSERS: dict[type, Callable[[str], Any]] = {int: whole_number, float: _real_number, bool: _truth, str: str}


def optimizer_name(text: str) -> str:
    if not (_PLUGIN.fullmatch(text) or text.isidentifier()):
        raise ValueError("a class of torch.optim, such as AdamW, or module:Class")
    return text if ":" in text else text.lower()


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
    if rule.parse is json_object and isinstance(value, dict):
        try:
            value = json.dumps(value)
        except (TypeError, ValueError) as error:
            raise InputError(f"{flag(field.name)} is stored as JSON, but: {error}.") from None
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


def as_flag(name: str, value: Any) -> str:
    """How an option is typed with a value."""
    return flag(name if value else f"no_{name}") if isinstance(value, bool) else f"{flag(name)} {as_text(value)}"


def as_text(value: Any) -> str:
    """How a value is typed as a flag."""
    if isinstance(value, list | tuple):
        return "-".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)

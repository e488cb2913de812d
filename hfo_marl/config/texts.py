"""Parsers for the options that have a form of their own. A ValueError says what is wanted."""

import re

from hfo_marl.config.declaring import whole_number
from hfo_marl.game.drill import SHIPPED
from hfo_marl.game.scenario import named_settings

_BYTE_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_BYTES = re.compile(r"(\d+\.?\d*) *([kmg]i?b)", re.IGNORECASE)
_CONDITION = re.compile(r"(\w+) *(>=|<=|>|<) *(-?\d*\.?\d+(?:e[-+]?\d+)?)")


def layer_sizes(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d{0,4}([-,x ]+[1-9]\d{0,4})*", text):
        raise ValueError("layer sizes, such as 256-128")
    return tuple(int(size) for size in re.findall(r"\d+", text))


def byte_count(text: str) -> int | None:
    """The bytes that a text such as 500MB stands for, or None if it has no unit."""
    parts = _BYTES.fullmatch(text)
    return int(float(parts[1]) * _BYTE_UNITS[parts[2].lower()]) if parts else None


def transitions_or_bytes(text: str) -> str:
    try:
        if _BYTES.fullmatch(text):
            return text
        if whole_number(text) > 0:
            return str(whole_number(text))
    except ValueError:
        pass
    raise ValueError("a positive number of transitions, such as 5e5, or of bytes, such as 500MB")


def scenario_name(text: str) -> str:
    named_settings(text)
    return text.lower()


def starts_name(text: str) -> str:
    if (name := text.lower().replace("_", "-")) in (*SHIPPED, "lost-ball"):
        return name
    if not (name.endswith(".toml") or ":" in name):
        raise ValueError(f"{', '.join(SHIPPED)}, lost-ball, a FILE.toml or a module:Class")
    return text


def parse_condition(text: str) -> tuple[str, str, float]:
    parts = _CONDITION.fullmatch(text)
    if not parts:
        raise ValueError("a quantity, a comparison and a number, in quotes, such as 'eval_goal_rate>=0.99'")
    return parts[1], parts[2], float(parts[3])


def condition(text: str) -> str:
    parse_condition(text)
    return text

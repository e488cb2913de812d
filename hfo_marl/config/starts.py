"""Finds what --starts names."""

from hfo_marl.config.classes import find_class
from hfo_marl.config.requests import parse_toml
from hfo_marl.errors import InputError
from hfo_marl.game.drill import SHIPPED, Drill
from hfo_marl.game.starts import LostBall, Starts
from hfo_marl.system.paths import named_path

START_OPTIONS = ("starts", "eval_starts")


def is_drill_file(name: object) -> bool:
    return isinstance(name, str) and name.lower().endswith(".toml")


def read_drill(name: str) -> Drill:
    return Drill(name, parse_toml(SHIPPED.get(name) or named_path(name)))


def is_drill(name: object) -> bool:
    return is_drill_file(name) or name in SHIPPED


def find_starts(name: str) -> Drill | type[Starts]:
    """`name` has passed `texts.starts_name`."""
    if is_drill(name):
        return read_drill(name)
    if (found := find_class(name, {"lost-ball": LostBall}, Starts)).choose is Starts.choose:
        raise InputError(f"{name} must have the method `choose(self, ball, players)`.")
    return found

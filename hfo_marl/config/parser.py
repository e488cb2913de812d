"""argparse, made to raise our errors and to take declared options."""

import argparse
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from hfo_marl.config.declaring import as_text, flag, rule_of, value_type
from hfo_marl.errors import InputError, suggestion
from hfo_marl.system.paths import named_path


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
            metavar = "{" + ",".join([*rule.choices, *["module:Class"] * rule.plugin]) + "}" if rule.choices else "X"
            if value_type(field) is not bool:
                group.add_argument(flag(field.name), metavar=metavar, nargs="+" if several else None, **keywords)
            elif several:
                group.add_argument(flag(field.name), metavar="true|false", nargs="*", **keywords)
                negated = flag("no_" + field.name)
                group.add_argument(negated, dest=field.name, action="store_false", default=argparse.SUPPRESS)
            else:
                group.add_argument(flag(field.name), action=argparse.BooleanOptionalAction, **keywords)

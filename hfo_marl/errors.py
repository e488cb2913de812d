"""Errors whose text is meant for the user: commands print them without a traceback."""

import difflib
from collections.abc import Iterable


class HfoMarlError(Exception):
    """Names a cause and its fix."""

    exit_code = 1


class InputError(HfoMarlError, ValueError):
    """A setting, an action or a file cannot be used."""

    exit_code = 2


class RunError(HfoMarlError, RuntimeError):
    """Something broke while work was under way."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the known word nearest to a mistyped one."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.3)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""

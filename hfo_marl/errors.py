"""Errors whose text is meant for the user: commands print them without a traceback."""

import difflib
import errno
import sys
from collections.abc import Callable, Iterable


class HfoMarlError(Exception):
    """Names a cause and its fix."""

    exit_code = 1


class InputError(HfoMarlError, ValueError):
    """A setting, an action or a file cannot be used."""

    exit_code = 2


class RunError(HfoMarlError, RuntimeError):
    """Something broke while work was under way."""


class SharedError(HfoMarlError):
    """An error that all ranks of a group have heard of, so that one of them can report it."""

    def __init__(self, message: str, exit_code: int, leads: bool = False) -> None:
        super().__init__(message)
        self.leads = leads  # whether this rank is the first of those that have heard
        self.exit_code = exit_code


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the known word nearest to a mistyped one."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.3)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def describe_os_error(error: OSError) -> str:
    where = f" {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"No room on the disk to write{where} ({error.strerror}). Free some space."
    return f"Cannot use{where or ' a file'}: {error.strerror or error}."


def run_command(command: Callable[[], int | None]) -> int:
    """Returns a command's exit code, and prints its error as one message."""
    try:
        return command() or 0
    except (HfoMarlError, OSError) as error:
        print(f"Error: {describe_os_error(error) if isinstance(error, OSError) else error}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        return 130

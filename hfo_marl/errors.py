"""Errors whose text is meant for the user: commands print them without a traceback."""

import contextlib
import difflib
import errno
import os
import sysconfig
import textwrap
import traceback
from collections.abc import Iterable, Iterator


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


class GameLostError(SharedError):
    """The game cannot go on, as when no server can be had any more. All ranks of a team raise it at the same step."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the known word nearest to a mistyped one."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.3)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


@contextlib.contextmanager
def as_input_error(what: str) -> Iterator[None]:
    """Turns whatever a user's code raises into one message, with the last line of that code that was run."""
    try:
        yield
    except (HfoMarlError, MemoryError):
        raise
    except Exception as error:
        libraries = (
            os.path.dirname(__file__) + os.sep,
            "<frozen",
            *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
        )
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)
        ]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        cause = str(error) if isinstance(error, FloatingPointError) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"{what}: {textwrap.shorten(cause.strip().splitlines()[0], 300).rstrip('.')}{where}."
        ) from error


def describe_os_error(error: OSError) -> str:
    where = f" {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"No room on the disk to write{where} ({error.strerror}). Free some space."
    return f"Cannot use{where or ' a file'}: {error.strerror or error}."

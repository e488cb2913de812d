"""Errors whose text is meant for the user: commands print them without a traceback."""

import contextlib
import difflib
import errno
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator

from hfo_marl.streams import unfailing_output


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
def blaming(what: str) -> Iterator[None]:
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
        raise InputError(f"{what}: {cause.strip().splitlines()[0][:300].rstrip('.')}{where}.") from error


def is_cuda_error(error: BaseException) -> bool:
    """Torch raises these as RuntimeError, or a subclass, and often from a later call than the one that failed."""
    is_ours = isinstance(error, HfoMarlError)
    return isinstance(error, RuntimeError) and not is_ours and bool(re.search(r"CUDA|cuDNN|CUBLAS", str(error)))


def from_cuda(error: BaseException) -> RunError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return RunError(f"The GPU failed: {cause}. A run can change to --device cpu, also on --resume.")


def describe_os_error(error: OSError) -> str:
    where = f" {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"No room on the disk to write{where} ({error.strerror}). Free some space."
    return f"Cannot use{where or ' a file'}: {error.strerror or error}."


@contextlib.contextmanager
def explaining_the_system() -> Iterator[None]:
    """Refuses a system that commands cannot run on, and words the failures that a lack of memory causes."""
    try:
        if sys.platform == "win32":
            raise ImportError
        import fcntl  # noqa: F401
        import resource
    except ImportError:
        raise InputError("hfo_marl's commands need Linux. On Windows, run them in WSL.") from None
    try:
        yield
    except (MemoryError, ImportError, OSError, RuntimeError) as error:
        if is_cuda_error(error):
            raise from_cuda(error) from None
        # Under a limit, it is often a library or a thread that fails to start.
        signs = ("failed to map segment", "allocate memory", "can't start new thread", "bad_alloc")
        if not isinstance(error, MemoryError) and not any(sign in str(error) for sign in signs):
            raise
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        fix = "Free some, or ask for less."
        if limit != resource.RLIM_INFINITY:
            fix = f"`ulimit -v` allows a process {limit / 1e9:.2f} GB of address space. Raise it."
        raise RunError(f"Out of memory ({str(error).strip().rpartition(chr(10))[2] or 'MemoryError'}). {fix}") from None


def run_command(command: Callable[[], int | None]) -> int:
    """Returns a command's exit code, and prints its error as one message."""
    with unfailing_output():
        try:
            with explaining_the_system():
                return command() or 0
        except (HfoMarlError, OSError) as error:
            print(f"Error: {describe_os_error(error) if isinstance(error, OSError) else error}", file=sys.stderr)
            return getattr(error, "exit_code", 1)
        except KeyboardInterrupt:
            return 130

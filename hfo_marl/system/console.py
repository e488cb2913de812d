"""What a command tells its user: warnings, notes and errors."""

import contextlib
import errno
import functools
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from hfo_marl.errors import HfoMarlError, InputError, RunError, describe_os_error

log = logging.getLogger("hfo_marl")  # `log.warning` prints "Warning: ...", and `log.info` "Note: ..."


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        word = "Warning" if record.levelno >= logging.WARNING else "Note"
        print(f"{word}: {record.getMessage()}", file=sys.stderr, flush=True)


log.addHandler(_ToStderr())
log.setLevel(logging.INFO)
log.propagate = False


@contextlib.contextmanager
def collected_messages(shown: bool = True) -> Iterator[None]:
    """Holds back what is logged meanwhile, and then shows each message once. After an error it shows none."""
    records: dict[str, logging.LogRecord] = {}

    def hold(record: logging.LogRecord) -> bool:
        records.setdefault(record.getMessage(), record)
        return False

    log.addFilter(hold)
    try:
        yield
    finally:
        log.removeFilter(hold)
    for record in records.values() if shown else ():
        log.handle(record)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Meanwhile only warnings are shown: no notes, no progress, and nothing that is given to `say`."""
    before = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(before)


def is_quiet() -> bool:
    return not log.isEnabledFor(logging.INFO)


def say(*lines: str) -> None:
    if not is_quiet():
        print(*lines, sep="\n", flush=True)


class _OutlivingItsReader:
    """An output stream that drops what nobody reads any more: after `| head`, or on a terminal that was closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.write = functools.partial(self._attempt, stream.write)
        self.flush = functools.partial(self._attempt, stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, method: Callable[..., int | None], *text: str) -> int | None:
        try:
            return method(*text)
        except OSError as error:
            # A closed terminal no longer says that it is one, but it is still a device, unlike a file on a bad disk.
            if error.errno != errno.EPIPE and not (error.errno == errno.EIO and os.fstat(self.fileno()).st_rdev):
                raise
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            return method(*text)


@contextlib.contextmanager
def explaining_the_system() -> Iterator[None]:
    """Refuses a system that commands cannot run on, and words the failures that a lack of RAM causes."""
    try:
        import fcntl  # noqa: F401
        import resource
    except ImportError:
        raise InputError("hfo_marl's commands need Linux. On Windows, run them in WSL.") from None
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    is_limited = limit != resource.RLIM_INFINITY
    try:
        yield
    except (MemoryError, ImportError) as error:  # under a limit, it is often a library that fails to load
        if isinstance(error, ModuleNotFoundError) or (isinstance(error, ImportError) and not is_limited):
            raise
        cause = str(error).strip().rpartition("\n")[2] or "Out of memory"
        fix = f"`ulimit -v` allows a process only {limit / 1e9:.2f} GB" if is_limited else "Free some memory"
        raise RunError(f"{cause}. {fix}.") from None


def run_command(command: Callable[[], int | None], error_label: str = "Error") -> int:
    """Returns a command's exit code, and prints its error as one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a path that is not UTF-8 is printed as it was typed
    output: Any = sys.stdout and _OutlivingItsReader(sys.stdout)
    errors: Any = sys.stderr and _OutlivingItsReader(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            with explaining_the_system():
                return command() or 0
        except (HfoMarlError, OSError) as error:
            message = describe_os_error(error) if isinstance(error, OSError) else error
            print(f"{error_label}: {message}", file=sys.stderr, flush=True)
            return getattr(error, "exit_code", 1)
        except KeyboardInterrupt:
            return 130
        finally:
            with contextlib.suppress(OSError):  # it has been reported, or Python will at its exit
                print(end="", flush=True)

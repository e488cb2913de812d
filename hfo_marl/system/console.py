"""What a command tells its user: warnings, notes and errors."""

import contextlib
import errno
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from hfo_marl.errors import HfoMarlError, InputError, RunError, describe_os_error, from_cuda, is_cuda_error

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


class _UnfailingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._dropping_unread_output():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._dropping_unread_output():
            self._stream.flush()

    @contextlib.contextmanager
    def _dropping_unread_output(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno != errno.EPIPE and not (error.errno == errno.EIO and _is_device(self._stream)):
                raise
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def _is_device(stream: TextIO) -> bool:
    """A terminal that has hung up no longer says that it is one."""
    return os.fstat(stream.fileno()).st_rdev != 0


@contextlib.contextmanager
def unfailing_output() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a path that is not UTF-8 is printed as it was typed
    output: Any = sys.stdout and _UnfailingStream(sys.stdout)
    errors: Any = sys.stderr and _UnfailingStream(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # it has been reported, or Python will at its exit
                print(end="", flush=True)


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

"""Keeps a command working when nobody reads its output any more, as after `| head -1` or a closed terminal."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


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

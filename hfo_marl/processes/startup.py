"""Makes a command start and end sooner."""

import contextlib
import gc
import os
from collections.abc import Iterator


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def importing_for_good() -> Iterator[None]:
    """Keeps the garbage collector off what is imported meanwhile. Going over torch again and again takes seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

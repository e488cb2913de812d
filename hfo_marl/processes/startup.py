"""Makes a command start and end sooner."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def importing_for_good() -> Iterator[None]:
    """Keeps the garbage collector off what is imported meanwhile. Going over torch again and again takes seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

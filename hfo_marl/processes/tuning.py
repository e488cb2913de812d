"""Settings of the whole process that make small networks fast."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_CONVOLUTIONS = 32


def limit_convolution_caches() -> None:
    """It must come before the process's first convolution.

    On the CPU, torch keeps machine code for up to 1,024 shapes of convolution. Where agents die, batches come in ever
    new sizes, and a run would grow by hundreds of megabytes.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_KEPT_CONVOLUTIONS))


def tune_process(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc hands an update's activations back to the system, and faults them in again for the next.
        mallopt(_M_MMAP_THRESHOLD, 8 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 16 * 2**20)
        mallopt(_M_ARENA_MAX, 1)  # or each short-lived thread may leave a heap of its own


@contextlib.contextmanager
def tuned_process(threads: int) -> Iterator[None]:
    """Gives a caller, such as a notebook, its threads and its exact arithmetic back afterwards."""
    before = torch.get_num_threads()
    tune_process(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)

"""Settings of the whole process that make small networks fast."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

import numpy as np
import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_USUAL_MMAP_MAX, _NEVER = 65_536, 2**31 - 1
_KEPT_CONVOLUTIONS = 32
_IN_FORCE: list[tuple[int, bool]] = []  # of each `tuned_process`: a run's callback may evaluate


def limit_convolution_caches() -> None:
    """Limits the machine code that torch keeps. It must be called before the process's first convolution.

    On the CPU, torch keeps machine code for up to 1,024 shapes of convolution. Where agents die, batches come in ever
    new sizes, and a run would grow by hundreds of megabytes.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_KEPT_CONVOLUTIONS))


def _tune_allocator(keeps_ram: bool) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc hands an update's activations back to the system, and faults them in again for the next.
        mallopt(_M_MMAP_THRESHOLD, 8 * 2**20)
        mallopt(_M_MMAP_MAX, 0 if keeps_ram else _USUAL_MMAP_MAX)
        mallopt(_M_TRIM_THRESHOLD, _NEVER if keeps_ram else 16 * 2**20)
        mallopt(_M_ARENA_MAX, 1)  # or each short-lived thread may leave a heap of its own


def tune_process(threads: int, keeps_ram: bool = False) -> None:
    """Sets torch's threads and the allocator. With `keeps_ram`, malloc keeps what is freed, for sequences of images."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    _tune_allocator(keeps_ram)


def claim_heap(size: int) -> None:
    """Grows the heap by allocating and freeing an array. With `keeps_ram`, later arrays reuse that room."""
    np.ones(size, dtype=np.uint8)


@contextlib.contextmanager
def tuned_process(threads: int, keeps_ram: bool = False) -> Iterator[None]:
    """As `tune_process`, but a caller such as a notebook gets its threads and its arithmetic back afterwards."""
    before = torch.get_num_threads()
    tune_process(threads, keeps_ram)
    _IN_FORCE.append((threads, keeps_ram))
    try:
        # Left to itself, cuDNN rounds float32 to 10 bits and sums in any order, so that no run on a GPU would repeat.
        with torch.backends.cudnn.flags(torch.backends.cudnn.enabled, deterministic=True, allow_tf32=False):
            yield
    finally:
        _IN_FORCE.pop()
        tune_process(*_IN_FORCE[-1] if _IN_FORCE else (before, False))
        torch.set_flush_denormal(bool(_IN_FORCE))

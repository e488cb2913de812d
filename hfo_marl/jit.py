"""Numba's compiler with a disk cache that stays right."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from hfo_marl.kernel_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Freedom to reorder arithmetic, but not to assume that there is no NaN.
_RELAXED_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_FLOATS_PER_CACHE_LINE = 16


class _CompileWatch(event.Listener):
    """Times Numba's compiling, and says once that ours has begun. Loading from the cache is no compiling."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: list[float] = []  # a kernel's callees are compiled within its own compiling
        self._announced = os.environ.get("LOCAL_RANK", "0") != "0"

    def on_start(self, compiling: Any) -> None:
        self._starts.append(time.perf_counter())
        if not self._announced and compiling.data["dispatcher"].py_func.__module__.startswith("hfo_marl."):
            self._announced = True
            print("Compiling kernels for this machine. It takes up to a minute, once.", file=sys.stderr, flush=True)

    def on_end(self, compiling: Any) -> None:
        started = self._starts.pop()
        if not self._starts:
            self.seconds += time.perf_counter() - started


_WATCH = _CompileWatch()
event.register("numba:compile", _WATCH)


def compile_seconds() -> float:
    """The time that this process has spent compiling."""
    return _WATCH.seconds


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    if folder := cache_folder(Path(str(sys.modules[function.__module__].__file__))):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            with contextlib.suppress(RuntimeError):  # Numba can write nowhere
                cached = numba.njit(cache=True, **options)(function)
                # If it cannot write to our folder it picks one of its own, in which kernels would go stale.
                if Path(cached.stats.cache_path).is_relative_to(folder):
                    return cast(Function, cached)
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compiles with exact IEEE arithmetic, so that copies of a match agree between machines."""
    return _compile(function)


def relaxed_kernel(function: Function) -> Function:
    """Compiles with arithmetic that may be reordered and vectorized."""
    return _compile(function, fastmath=_RELAXED_MATH)


def subroutine(function: Function) -> Function:
    """Compiles an exact helper that allocates nothing, and so can do without counting references to its arrays."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """As `subroutine`, and copied into its callers."""
    return _compile(function, forceinline=True, _nrt=False)


def relaxed_inlined(function: Function) -> Function:
    """As `inlined`, with arithmetic that may be reordered."""
    return _compile(function, forceinline=True, _nrt=False, fastmath=_RELAXED_MATH)


@kernel
def aligned_empty(rows: int, width: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line: a vector that straddles two costs two loads."""
    room = np.empty(rows * width + _FLOATS_PER_CACHE_LINE, dtype=np.float32)
    start = (-(np.int64(room.ctypes.data) // 4)) % _FLOATS_PER_CACHE_LINE
    return room[start : start + rows * width].reshape(rows, width)

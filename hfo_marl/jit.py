"""Numba's compiler with a disk cache that stays right."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

from hfo_marl.system.console import is_quiet
from hfo_marl.system.kernel_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Freedom to reorder arithmetic, but not to assume that there is no NaN.
_RELAXED_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
CACHE_LINE = 64  # bytes
_FLOATS_PER_CACHE_LINE = CACHE_LINE // 4


class _CompileWatch(event.Listener):
    """Times Numba's compiling, and says once that ours has begun. Loading from the cache is no compiling."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: list[float] = []  # a kernel's callees are compiled within its own compiling
        self._was_collecting = False
        self._announced = os.environ.get("LOCAL_RANK", "0") != "0"

    def on_start(self, compiling: Any) -> None:
        if not self._starts:  # the garbage collector would keep going over the compiler's many objects
            self._was_collecting = gc.isenabled()
            gc.disable()
        self._starts.append(time.perf_counter())
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("hfo_marl.")
        if is_ours and not self._announced and not is_quiet():
            self._announced = True
            print(
                "Compiling kernels. It takes up to a minute, and later commands reuse them.",
                file=sys.stderr,
                flush=True,
            )

    def on_end(self, compiling: Any) -> None:
        started = self._starts.pop()
        if not self._starts:
            self.seconds += time.perf_counter() - started
            if self._was_collecting:
                gc.enable()


_WATCH = _CompileWatch()
event.register("numba:compile", _WATCH)


def compile_seconds() -> float:
    """The time that this process has spent compiling."""
    return _WATCH.seconds


def will_be_cached(function: Any) -> bool:
    """Whether a kernel is not in the cache yet, and will be once any process has compiled it."""
    folder = function.stats.cache_path
    return folder is not None and not any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = _dispatcher(function, {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options})
    # Numba would compile a function anew for each constant that another kernel passes to it.
    typed_call = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, keywords: typed_call(tuple(map(types.unliteral, kinds)), keywords)
    return cast(Function, dispatcher)


def _dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    if folder := cache_folder(Path(str(sys.modules[function.__module__].__file__))):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            with contextlib.suppress(RuntimeError):  # Numba can write nowhere
                cached = numba.njit(cache=True, **options)(function)
                # If it cannot write to our folder it picks one of its own, in which kernels would go stale.
                if Path(cached.stats.cache_path).is_relative_to(folder):
                    return cached
        finally:
            numba.config.CACHE_DIR = users_folder
    return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compiles with exact IEEE arithmetic, so that copies of a match agree between machines."""
    return _compile(function)


def relaxed_kernel(function: Function) -> Function:
    """Compiles with arithmetic that may be reordered and vectorized.

    Write a square as a product. Numba compiles `** 2` once a process, relaxed or not, so its rounding would vary.
    """
    return _compile(function, fastmath=_RELAXED_MATH)


def subroutine(function: Function) -> Function:
    """Compiles an exact helper that allocates nothing, and so can do without counting references to its arrays."""
    return _compile(function, _nrt=False)


def relaxed_subroutine(function: Function) -> Function:
    """As `subroutine`, with arithmetic that may be reordered."""
    return _compile(function, _nrt=False, fastmath=_RELAXED_MATH)


def inlined(function: Function) -> Function:
    """As `subroutine`, and copied into its callers. Only kernels can call it."""
    return _compile(function, forceinline=True, _nrt=False, no_cpython_wrapper=True)


def relaxed_inlined(function: Function) -> Function:
    """As `inlined`, with arithmetic that may be reordered."""
    return _compile(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, fastmath=_RELAXED_MATH)


@kernel
def aligned_empty(rows: int, width: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line: a vector that straddles two costs two loads."""
    room = np.empty(rows * width + _FLOATS_PER_CACHE_LINE, dtype=np.float32)
    start = (-(np.int64(room.ctypes.data) // 4)) % _FLOATS_PER_CACHE_LINE
    return room[start : start + rows * width].reshape(rows, width)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Asks the processor to bring array[index] into its cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        whole = context.make_array(array)(context, builder, arguments[0])
        size = builder.extract_value(whole.strides, 0)
        start = builder.gep(builder.bitcast(whole.data, address), [builder.mul(arguments[1], size)])
        kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(CACHE_LINE)) as (offset, _):
            # For reading, into the second-level cache, as data.
            builder.call(hint, [builder.gep(start, [offset]), word(0), word(2), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate

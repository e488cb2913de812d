"""Numba's compiler with a disk cache that stays right."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from hfo_marl.places import cache_home

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_OWN_IMPORT = re.compile(r"^from (hfo_marl[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
# Freedom to reorder arithmetic, but not to assume that there is no NaN.
_RELAXED_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_FLOATS_PER_CACHE_LINE = 16


@functools.cache
def _imported_sources(source: Path) -> list[Path]:
    found = []
    for module, in_brackets, in_line in _OWN_IMPORT.findall(source.read_text(encoding="utf-8")):
        place = _PACKAGE.joinpath(*module.split(".")[1:])
        names = re.findall(r"\w+", in_brackets + in_line)
        found += [place.with_suffix(".py"), *(place / f"{name}.py" for name in names)]
    return [path for path in found if path.is_file()]


@functools.cache
def _cache_folder(source: Path) -> str:
    # Numba notices a change in a kernel's own file only, not in the kernels and constants that it imports.
    sources, unread = set(), [source]
    while unread:
        sources.add(path := unread.pop())
        unread += set(_imported_sources(path)) - sources
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    return str(Path(os.environ.get("NUMBA_CACHE_DIR") or cache_home()) / digest.hexdigest()[:16])


def _compile(function: Function, **options: Any) -> Function:
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(str(sys.modules[function.__module__].__file__)))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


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

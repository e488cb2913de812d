"""Numba's compiler with a disk cache that stays right."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
# Freedom to reorder arithmetic, but not to assume that there is no NaN.
_RELAXED_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hfo_marl"


@functools.cache
def _cache_folder(subpackage: Path) -> str:
    # Numba notices a change in a kernel's own file only, not in the kernels and constants that it takes from others.
    digest = hashlib.sha256()
    for source in sorted({Path(__file__), *subpackage.glob("*.py"), *(_PACKAGE / "game").glob("*.py")}):
        digest.update(source.read_bytes())
    return str(Path(os.environ.get("NUMBA_CACHE_DIR") or cache_home()) / digest.hexdigest()[:16])


def _compile(function: Function, **options: Any) -> Function:
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(str(sys.modules[function.__module__].__file__)).parent)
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


def inlined(function: Function) -> Function:
    """Compiles an exact helper that allocates nothing, and so can do without counting references to its arrays."""
    return _compile(function, forceinline=True, _nrt=False)


def relaxed_inlined(function: Function) -> Function:
    """As `inlined`, with arithmetic that may be reordered."""
    return _compile(function, forceinline=True, _nrt=False, fastmath=_RELAXED_MATH)

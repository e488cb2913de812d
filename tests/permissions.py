"""File modes that hold even when the tests run as root."""

import contextlib
import ctypes


@contextlib.contextmanager
def bound_by_permissions():
    """Makes file modes count for root too, in this thread and in those that it starts."""
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


@contextlib.contextmanager
def with_mode(path, mode):
    before = path.stat().st_mode
    path.chmod(mode)
    try:
        with bound_by_permissions():
            yield
    finally:
        with contextlib.suppress(FileNotFoundError):
            path.chmod(before)

"""Paths: those that users name, and where hfo_marl keeps what belongs to no run."""

import functools
import os
import stat
import tempfile
from pathlib import Path

from hfo_marl.errors import InputError
from hfo_marl.system.console import log


def named_path(name: object) -> Path:
    """An empty name is refused, as `Path` would take it for the current folder. It often comes from an unset $NAME."""
    if not isinstance(name, str | os.PathLike) or not str(name).strip() or "\0" in str(name):
        raise InputError(f"{name!r} is no path. Name a file or a folder, or '.' for the current folder.")
    return Path(os.path.expanduser(name))


def cache_home() -> Path:
    """Compiled kernels, the `legacy` stand-ins, and the notes of detached servers. It exists, and is writable."""
    return writable_cache(Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hfo_marl"))


@functools.cache
def writable_cache(wanted: Path) -> Path:
    """Returns `wanted` if it can be written, and else says so and returns a private temporary folder."""
    if wanted.parts[0] != "~" and _can_write(wanted):  # a ~ is left if the user has no home
        return wanted
    spare = Path(tempfile.gettempdir(), f"hfo_marl-{os.getuid()}")
    spare.mkdir(mode=0o700, exist_ok=True)
    found = spare.lstat()
    # Numba runs what it finds in its cache, so nobody else may be able to write there.
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o022 or not _can_write(spare):
        raise InputError(f"Cannot keep a cache in {wanted} or in {spare}. Set XDG_CACHE_HOME to a folder of your own.")
    log.info(f"cannot write to {wanted}, so the cache is in {spare}. XDG_CACHE_HOME moves it.")
    return spare


def write_once(path: Path, content: bytes, executable: bool = False) -> None:
    """Makes a file of the cache, unless it is there. Processes may do so side by side, and none sees half of it."""
    if not path.exists():
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_bytes(content)
        if executable:
            draft.chmod(0o755)
        draft.replace(path)


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True

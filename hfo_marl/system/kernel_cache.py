"""The folders that compiled kernels are cached in: one for each state of the sources that a kernel is made from."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import time
from pathlib import Path

from hfo_marl.errors import InputError
from hfo_marl.system.console import log
from hfo_marl.system.paths import cache_home, writable_cache

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from (hfo_marl[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
_DIGEST_LENGTH = 16
_KEPT_SECONDS = 30 * 24 * 3600  # after a folder's last use


@functools.cache
def _imported_sources(source: Path) -> list[Path]:
    found = []
    for module, in_brackets, in_line in _OWN_IMPORT.findall(source.read_text(encoding="utf-8")):
        place = _PACKAGE.joinpath(*module.split(".")[1:])
        names = re.findall(r"\w+", in_brackets + in_line)
        found += [place.with_suffix(".py"), *(place / f"{name}.py" for name in names)]
    return [path for path in found if path.is_file()]


@functools.cache
def _root() -> Path | None:
    try:
        chosen = os.environ.get("NUMBA_CACHE_DIR")
        root = writable_cache(Path(chosen, "hfo_marl")) if chosen else cache_home()
    except (InputError, OSError) as error:
        log.warning(f"kernels will be compiled anew at every start. {error}")
        return None
    for folder in root.glob("[0-9a-f]" * _DIGEST_LENGTH):
        with contextlib.suppress(OSError):  # another process may be pruning too
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder)
    return root


def sources_of(source: Path) -> set[Path]:
    """A file, and all that it imports of the package, directly or not."""
    sources, unread = set(), [source]
    while unread:
        sources.add(path := unread.pop())
        unread += set(_imported_sources(path)) - sources
    return sources


@functools.cache
def cache_folder(source: Path) -> Path | None:
    """The folder for a source file's kernels, or None if none can be written."""
    # Numba notices a change in a kernel's own file only, not in the kernels and constants that it imports.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources_of(source))))
    if (root := _root()) is None:
        return None
    folder = root.absolute() / digest.hexdigest()[:_DIGEST_LENGTH]
    with contextlib.suppress(OSError):  # it may not exist yet
        os.utime(folder)
    return folder

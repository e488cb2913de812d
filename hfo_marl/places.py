"""Where hfo_marl keeps what belongs to no run."""

import os
from pathlib import Path


def cache_home() -> Path:
    """Compiled kernels, the `legacy` stand-ins, and the notes of detached servers."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hfo_marl"

"""Upstream HFO's Python API, for the built-in server.

`hfo-marl legacy` offers this package under the names `hfo` and `hfo_py`, perhaps to another Python than ours. So it
imports only NumPy, the standard library and itself, by relative imports.
"""

import os

from .hfo import *  # noqa: F403

HOME_VARIABLE = "HFO_MARL_LEGACY_HOME"


def _home() -> str:
    if HOME_VARIABLE in os.environ:
        return os.environ[HOME_VARIABLE]
    from hfo_marl.server.legacy import legacy_home

    return str(legacy_home())


def get_hfo_path() -> str:
    """An executable that takes the flags of upstream's bin/HFO and runs `hfo-marl serve`."""
    return os.path.join(_home(), "bin", "HFO")


def get_config_path() -> str:
    """A folder to pass as `config_dir`. The built-in server reads nothing from it."""
    return os.path.join(_home(), "bin", "teams", "base", "config", "formations-dt")


def get_viewer_path() -> str:
    raise NotImplementedError("The built-in server has no viewer. To watch a policy, use `hfo-marl replay`.")

"""Upstream HFO's Python API, for the built-in server.

`hfo-marl legacy` offers this package under the names `hfo` and `hfo_py`, perhaps to a Python as old as 2.7. So it
keeps to that syntax, with its types in comments, and imports only NumPy, the standard library and itself.
"""

from __future__ import absolute_import

from . import hfo
from .hfo import *  # noqa: F403
from .stand_ins import get_config_path, get_hfo_path, get_viewer_path

__all__ = hfo.__all__ + ["hfo", "get_config_path", "get_hfo_path", "get_viewer_path"]

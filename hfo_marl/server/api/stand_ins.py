"""The paths into the folder that stands in for upstream's checkout. `server/legacy.py` lays it out."""

from __future__ import absolute_import

import io
import os
import time

_REFUSAL_SECONDS = 600  # an older refusal is taken for another program's


def _home():
    # type: () -> str
    if not __name__.startswith("hfo_marl."):  # imported as `hfo` or `hfo_py`, from a link in that folder
        return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    from hfo_marl.server.legacy import legacy_home

    return str(legacy_home())


def get_hfo_path():
    # type: () -> str
    """An executable that takes the flags of upstream's bin/HFO and runs `hfo-marl serve`."""
    return os.path.join(_home(), "bin", "HFO")


def get_config_path():
    # type: () -> str
    """A folder to pass as `config_dir`. The built-in server reads nothing from it."""
    return os.path.join(_home(), "bin", "teams", "base", "config", "formations-dt")


def get_viewer_path():
    # type: () -> str
    """An executable that takes soccerwindow2's --connect, --host and --port, and runs `hfo-marl view`."""
    return os.path.join(_home(), "bin", "soccerwindow2")


def refusal_path(port):
    # type: (int) -> str
    """Where a server that refuses to start says why. The program that started it often hides its output."""
    return os.path.join(_home(), ".refusals", "%d.txt" % port)


def read_refusal(port, since):
    # type: (int, float) -> str
    """Why a server has refused to start on a port since some time, and lately. It is empty if none has."""
    try:
        path = refusal_path(port)
        if os.path.getmtime(path) < max(since, time.time() - _REFUSAL_SECONDS):
            return ""
        with io.open(path, encoding="ascii") as file:
            return str(file.read())
    except EnvironmentError:
        return ""

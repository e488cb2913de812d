"""Runs a command, and leaves none of its processes behind. It must be started as the leader of a new session.

Usage: guard.py tied|detached COMMAND... It ends the command when told to by SIGTERM or, if tied, when its standard
input closes, which the system does however the starter dies. Upstream's launcher alone would orphan its children.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

_GRACE_SECONDS = 1.5  # for the launcher to print its totals
_ADOPT_ORPHANS = 36  # Linux's PR_SET_CHILD_SUBREAPER


def _end_descendants() -> None:
    """A team's script may start players in a session of their own. They become children here as their parents end."""
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def guard(tied: bool, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1)
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        with contextlib.suppress(KeyboardInterrupt):
            while child.poll() is None and not select.select([sys.stdin] if tied else [], [], [], 0.1)[0]:
                pass
        child.terminate()
        child.wait(_GRACE_SECONDS)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with contextlib.suppress(OSError):  # outside Linux
            _end_descendants()
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    guard(sys.argv[1] == "tied", sys.argv[2:])

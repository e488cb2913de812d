"""`hfo-marl view`: a window on a running server, ours or upstream's."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from hfo_marl.config.declaring import whole_number
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.game import window
from hfo_marl.game.drawing import draw_match
from hfo_marl.game.frames import blank
from hfo_marl.robocup.log_reading import hfo_scenario
from hfo_marl.robocup.monitor import MonitorClient
from hfo_marl.robocup.shows import ShowReader, roster_in, rows_of

_PATIENCE_SECONDS = 2.0  # of silence, before it asks the server again
_FRAMES_PER_SECOND = 25


@contextlib.contextmanager
def viewer_of(host: str, port: int) -> Iterator[None]:
    """Keeps a window open on this process's server. Drawing has a process of its own, so the match never waits."""
    command = [
        sys.executable,
        "-m",
        "hfo_marl.cli",
        "view",
        f"--host={host}",
        f"--port={port}",
        f"--tied={os.getpid()}",
    ]
    # A program that was written for upstream may have put another Python's libraries on the path.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl view", description="Opens a window on a running server, ours or upstream's.")
    parser.add_argument("--host", default="127.0.0.1", help="Default: loopback.")
    parser.add_argument("--port", type=whole_number, default=6000, help="The players' port. Default: 6000.")
    parser.add_argument("--tied", type=int, metavar="PID", help="End when this process, its parent, has ended.")
    parser.add_argument("--connect", "-c", action="store_true", help="As soccerwindow2 takes it. It has no effect.")
    options = parser.parse_fully(arguments)
    if not 1 <= options.port <= 65_535:
        raise InputError(f"--port must be between 1 and 65535, not {options.port}.")
    try:
        screen = window.Window(_FRAMES_PER_SECOND)
        screen.show(image := draw_match(blank(1), [], f"Waiting for port {options.port}"))
    except window.NoWindowError as error:
        print(f"Note: no viewer opens, as {error.reason}.", flush=True)
        return
    asked = 0.0
    with contextlib.closing(screen), contextlib.closing(MonitorClient(options.host, options.port)) as server:
        while not screen.is_dismissed and options.tied in (None, os.getppid()):
            if shows := server.shows(0):
                asked = time.monotonic()
                with contextlib.suppress(ValueError):
                    cycle, frame = ShowReader().read(shows[-1])
                    roster = roster_in(frame)
                    image = draw_match(frame[rows_of(roster)], roster, f"Cycle {cycle:,}", not hfo_scenario(roster))
            elif time.monotonic() > asked + _PATIENCE_SECONDS:
                server.ask()
                asked = time.monotonic()
            screen.show(image)

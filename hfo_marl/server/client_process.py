"""One client, in a process of its own.

Upstream's client blocks without a time limit, ends its whole process when it fails to join, and cannot join twice.
Behind a socket it can be timed, killed and replaced. The built-in server's client is held in the same way.
"""

import contextlib
import dataclasses
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.errors import RunError
from hfo_marl.game import actions, rules
from hfo_marl.robocup.monitor import MonitorClient
from hfo_marl.server import network
from hfo_marl.server.api import wire
from hfo_marl.server.api.hfo import NOOP, PARAMETER_COUNTS
from hfo_marl.server.installation import Installation
from hfo_marl.server.process import Address

_POLL_SECONDS = 0.2
_SHOW_SECONDS = 2.0  # after which a server counts as one that shows nothing, as behind a TCP tunnel


class ClientState(NamedTuple):
    """What a client is shown after a step."""

    status: int
    holder_side: int
    holder_shirt: int
    observation: np.ndarray
    heard: str
    shows: list[str]  # the first and the last that the server has sent since the state before, if the client watches


class ClientProcess:
    """The trainer's handle on one such process."""

    def __init__(
        self,
        installation: Installation,
        address: Address,
        log: Path,
        role: dict[str, Any],
        server_may_answer: Callable[[], bool] = lambda: True,
        watches: bool = False,
    ) -> None:
        """Starts the process, which begins to join. `role` comes from `seating.connect_keywords`.

        One that `watches` is also the server's viewer, as only it may be in the server's network.
        """
        self._watches = watches
        self._server_may_answer = server_may_answer
        host, port, private_network = address
        self._where = f"{host}:{port}"
        self._log = log
        ours, theirs = socket.socketpair()
        joining = {"config_dir": installation.config_dir, "server_addr": host, "server_port": port, **role}
        of_the_seat = {"joining": joining, "socket": theirs.fileno(), "watches": watches}
        arguments = json.dumps(dataclasses.asdict(installation) | of_the_seat)
        command = [sys.executable, "-m", __name__, arguments]
        with theirs, log.open("ab") as output:
            self._process = subprocess.Popen(
                network.in_network_of(private_network, command) if private_network else command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the trainer, which then closes its clients
            )
        self._stream = wire.MessageStream(ours)

    def await_start(self, deadline: float) -> tuple[dict[str, int], ClientState]:
        """Returns the seat's shirt and team sizes, and its first state."""
        welcome = self._receive(deadline)
        state = self.receive_state(deadline) if welcome else None
        if welcome is None or state is None:
            raise RunError(
                f"Could not join the server at {self._where}. Is it running, with a free seat for each agent and no "
                f"more? See {self._log}."
            )
        return wire.read_json(welcome), state

    def send(self, command: np.ndarray, saying: str = "") -> None:
        body = wire.ACT_HEAD.pack(*command.tolist(), *[0.0] * (actions.COMMAND_SIZE - len(command)))
        with contextlib.suppress(OSError):  # the missing answer will tell
            self._stream.socket.sendall(wire.frame(wire.ACT, body + saying.encode()))

    def receive_state(self, deadline: float) -> ClientState | None:
        """Waits for the step's result. None means that the server or the client is lost."""
        body = self._receive(deadline)
        shows = self._receive(deadline) if self._watches and body else b""
        if body is None or shows is None:
            return None
        status, side, shirt, heard, features = wire.read_state(body)
        state = ClientState(
            status, side, shirt, np.frombuffer(features, "<f4"), heard.decode(), shows.decode().splitlines()
        )
        return None if status == rules.SERVER_DOWN else state

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._stream.socket.close()

    def _receive(self, deadline: float) -> bytes | None:
        self._stream.socket.settimeout(_POLL_SECONDS)
        while True:
            try:
                return self._stream.receive()[1]
            except TimeoutError:
                if time.monotonic() > deadline or not self._server_may_answer():
                    return None
            except OSError:
                return None


def _exit_when_stdin_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _run_client(arguments: dict) -> None:
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    sys.path.insert(0, arguments["client_path"])
    client = importlib.import_module(arguments["client_module"]).HFOEnvironment()
    client.connectToServer(**(joining := arguments["joining"]))
    viewer = MonitorClient(joining["server_addr"], joining["server_port"]) if arguments["watches"] else None
    if viewer:
        viewer.ask()
    for _ in range(arguments["early_cycles"]):
        client.act(NOOP)
        if client.step() != rules.IN_GAME:
            break
    stream = wire.MessageStream(socket.socket(fileno=arguments["socket"]))
    facts = {"unum": client.getUnum(), "teammates": client.getNumTeammates(), "opponents": client.getNumOpponents()}
    stream.socket.sendall(wire.json_frame(wire.WELCOME, **facts))
    status, patience = rules.IN_GAME, _SHOW_SECONDS
    while True:
        holder = client.playerOnBall()
        # Until the ball is first touched, upstream's client may report whatever was in RAM.
        side, shirt = (holder.side, holder.unum) if abs(holder.side) == 1 and 0 < holder.unum < 12 else (0, 0)
        stream.socket.sendall(
            wire.state_frame(status, side, shirt, client.hear().encode(), client.getState().tobytes())
        )
        if viewer:  # a server shows a cycle before it tells its players
            shows = viewer.shows(patience)
            patience = _SHOW_SECONDS * bool(shows)
            stream.socket.sendall(wire.frame(wire.STATE, "\n".join(shows[:1] + shows[1:][-1:]).encode()))
        number, *parameters = wire.ACT_HEAD.unpack_from(body := stream.receive()[1])
        if saying := body[wire.ACT_HEAD.size :]:
            client.say(saying.decode())
        client.act(int(number), *parameters[: PARAMETER_COUNTS[int(number)]])
        status = client.step()


if __name__ == "__main__":
    _run_client(json.loads(sys.argv[1]))

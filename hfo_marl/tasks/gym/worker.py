"""A worker's own side. It describes a game or plays matches of it, as the trainer's first message asks.

Every message is plain bytes: JSON, or an array. A reply begins with a byte that says whether it is an error's text.
An empty message asks it to close its games and end.
"""

import contextlib
import json
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil

from hfo_marl.errors import HfoMarlError, InputError
from hfo_marl.specs import GameSpec
from hfo_marl.system.processes import end_all
from hfo_marl.tasks.gym.describing import Description, describe
from hfo_marl.tasks.gym.making import factory_of, report_game_errors
from hfo_marl.tasks.gym.matches import Matches, MatchSettings
from hfo_marl.tasks.gym.registries import registration

RESULT = b"\0"  # any other first byte is an error's exit code
_WATCH_SECONDS = 0.5
_CLOSING_SECONDS = 4.0  # that its games get once the trainer is gone


def _kill_process_tree() -> None:
    """Ends this process, and whatever its game has started. It is for when no trainer is left to do so."""
    end_all(psutil.Process().children())
    os.killpg(os.getpid(), signal.SIGKILL)


def _end_with_parent(parent: int) -> None:
    """A game that hangs would never notice that its trainer has been killed."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    time.sleep(_CLOSING_SECONDS)
    _kill_process_tree()


def _description(name: str, env_args: str, trainers: str | None) -> Description | None:
    """The game's description, or None if the trainer's process has registered another game under that name."""
    with report_game_errors(name, "to start", InputError):
        factory_of(name)
    return describe(name, env_args) if trainers in (None, registration(name)) else None


def _play(connection: Connection, request: dict[str, Any]) -> None:
    spec, seeds = GameSpec.from_json(request["spec"]), request["seeds"]
    random.seed(str(seeds))  # for a game that draws from the global generators
    np.random.seed(random.getrandbits(32))
    matches = Matches(MatchSettings(spec, request["env_args"], request["most_steps"]), seeds)

    def sign_of_life() -> None:
        with contextlib.suppress(ConnectionError):
            connection.send_bytes(RESULT)

    try:
        _reply(connection, lambda: matches.begin().tobytes())
        while content := connection.recv_bytes():
            moves = np.frombuffer(content, np.float32).reshape(len(seeds), spec.seats, spec.move_size)
            _reply(connection, lambda moves=moves: matches.step(moves).tobytes())  # type: ignore[misc]
    finally:
        matches.close(sign_of_life)


def _reply(connection: Connection, work: Callable[[], bytes]) -> None:
    try:
        reply = RESULT + work()
    except HfoMarlError as error:
        reply = bytes([error.exit_code]) + str(error).encode(errors="replace")
    connection.send_bytes(reply)


def main(descriptor: int, parent: int) -> None:
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    os.set_inheritable(descriptor, False)  # or a child of the game would keep it open after a crash
    connection = Connection(descriptor)
    os.register_at_fork(after_in_child=connection.close)
    try:
        request = json.loads(connection.recv_bytes())
        sys.path[:] = request["path"]
        if "describe" in request:
            _reply(connection, lambda: json.dumps(_description(*request["describe"])).encode())
            connection.recv_bytes()
        else:
            _play(connection, request)
    except (EOFError, ConnectionError):
        _kill_process_tree()
    end_all(psutil.Process().children())
    connection.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

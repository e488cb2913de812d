"""A worker's own side. It describes a game or plays matches of it, as the trainer's first message asks.

Every message is plain bytes: JSON, or an array. A reply begins with a byte that says whether it is an error's text.
"""

import contextlib
import json
import os
import random
import sys
import threading
import time
from multiprocessing.connection import Connection

import numpy as np

from hfo_marl.backends.external.describing import describe
from hfo_marl.backends.external.matches import Matches, Recipe
from hfo_marl.errors import HfoMarlError
from hfo_marl.specs import GameSpec

RESULT = b"\0"  # any other first byte is an error's exit code
_WATCH_SECONDS = 0.5


def _end_with_parent(parent: int) -> None:
    """A game that hangs would never notice that its trainer has been killed."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _serve(connection: Connection) -> None:
    request = json.loads(connection.recv_bytes())
    sys.path[:] = request["path"]
    if "describe" in request:
        connection.send_bytes(RESULT + json.dumps(describe(*request["describe"])).encode())
        return
    spec, seeds = GameSpec.from_json(request["spec"]), request["seeds"]
    random.seed(str(seeds))  # for a game that draws from the global generators
    np.random.seed(random.getrandbits(32))
    matches = Matches(Recipe(spec, request["env_args"], request["most_steps"]), seeds)
    with contextlib.suppress(EOFError, ConnectionError):  # the trainer has hung up
        connection.send_bytes(RESULT + matches.begin().tobytes())
        while True:
            moves = np.frombuffer(connection.recv_bytes(), np.float32).reshape(len(seeds), spec.seats, spec.move_size)
            connection.send_bytes(RESULT + matches.step(moves).tobytes())
    matches.close()


def main(descriptor: int, parent: int) -> None:
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    os.set_inheritable(descriptor, False)  # or a child of the game would keep it open after a crash
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            _serve(connection)
        except HfoMarlError as error:
            connection.send_bytes(bytes([error.exit_code]) + str(error).encode(errors="replace"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

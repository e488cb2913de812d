"""Both ends of the monitor protocol, by which a viewer watches a server over UDP."""

import contextlib
import re
import select
import socket
from collections.abc import Callable, Mapping

import numpy as np

from hfo_marl.game.frames import Roster
from hfo_marl.robocup.shows import PARAMETERS, ShowWriter

_HELLO, _BYE = b"(dispinit version 4)\0", b"(dispbye)\0"
_ANY_HELLO = re.compile(rb"\(dispinit version [3-5]\)")  # the versions that read these shows
_PLAY_ON = 3  # the play mode's number
_LONGEST_DATAGRAM = 8192
_MOST_VIEWERS = 16  # beyond these the oldest is dropped, as a viewer may end without a word


class MonitorServer:
    """Shows a match to whoever asks. It never waits for a viewer."""

    def __init__(self, host: str, port: int, roster: Roster, names: Mapping[int, str]) -> None:
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self.socket.bind((host, port))
        except OSError:
            self.socket.close()
            raise
        self.socket.setblocking(False)
        self.viewers: list[tuple] = []
        # The cycle, the goals and the frame that a new viewer begins with, once the match has begun.
        self.present: Callable[[], tuple[int, int, np.ndarray]] | None = None
        self._shows, self._last = ShowWriter(roster, names), (-1, "")

    def answer(self) -> None:
        """Call it when the socket can be read."""
        with contextlib.suppress(OSError):
            message, viewer = self.socket.recvfrom(_LONGEST_DATAGRAM)
            is_hello = bool(_ANY_HELLO.match(message))
            if is_hello or message.startswith(_BYE[:-1]):
                self.viewers = [*(other for other in self.viewers if other != viewer), *[viewer] * is_hello]
                del self.viewers[:-_MOST_VIEWERS]
            if is_hello:
                for record in (*PARAMETERS, *([self._record(*self.present())] if self.present else [])):
                    self._send(record, viewer)

    def show(self, cycle: int, goals: int, frame: np.ndarray) -> None:
        for viewer in self.viewers:
            self._send(self._record(cycle, goals, frame), viewer)

    def close(self) -> None:
        self.socket.close()

    def _record(self, cycle: int, goals: int, frame: np.ndarray) -> str:
        """Each cycle is worded once, as that counts its commands."""
        if cycle != self._last[0]:
            head = f"show {cycle} (pm {_PLAY_ON}) (tm {self._shows.teams(goals)})"
            self._last = cycle, f"({head} {self._shows.objects(frame)})"
        return self._last[1]

    def _send(self, record: str, viewer: tuple) -> None:
        with contextlib.suppress(OSError):  # which loses one datagram, as UDP may
            self.socket.sendto(record.encode() + b"\0", viewer)


class MonitorClient:
    """Watches a server, ours or upstream's."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self._address = self._sender = host, port  # upstream answers from another port

    def ask(self) -> None:
        """Asks for shows. It may ask again, as the server may not have been there."""
        self._send(_BYE, self._sender)
        self._send(_HELLO, self._address)

    def shows(self, seconds: float) -> list[str]:
        """Those that have come since the last call. If there are none, it waits for some seconds."""
        shows: list[str] = []
        while select.select([self._socket], [], [], 0 if shows else seconds)[0]:
            record, self._sender = self._socket.recvfrom(_LONGEST_DATAGRAM)
            shows += [record.rstrip(b"\0").decode(errors="replace")] if record.startswith(b"(show ") else []
        return shows

    def close(self) -> None:
        self._send(_BYE, self._sender)
        self._socket.close()

    def _send(self, message: bytes, address: tuple) -> None:
        with contextlib.suppress(OSError):  # the missing answer will tell
            self._socket.sendto(message, address)

"""The messages between a client and the built-in server: a length, a type, and a body of limited size."""

from __future__ import annotations

import json
import socket
import struct
import sys
from typing import Any

VERSION = 1
MAX_BODY_BYTES = 16_384
MAX_SAY_BYTES = 8_192

HELLO, WELCOME, REFUSED, ACT, STATE = range(1, 6)  # the bodies of the first three are JSON objects

HEAD = struct.Struct("<HB")
ACT_HEAD = struct.Struct("<fff")  # the command's number and parameters; what the agent says follows
STATE_HEAD = struct.Struct(
    "<bbbH"
)  # status, the side and number on the ball, bytes heard; those and the features follow


class ProtocolError(ConnectionError):
    """The other end has left, or does not keep to the protocol."""


def shortcut(host: str, port: int) -> str | None:
    """The name of the Unix socket that a server on loopback listens on as well: a message costs a third of TCP's."""
    return f"\0hfo_marl-{port}" if sys.platform == "linux" and host in ("localhost", "127.0.0.1") else None


def frame(kind: int, body: bytes) -> bytes:
    return HEAD.pack(len(body), kind) + body


def json_frame(kind: int, **fields: Any) -> bytes:
    return frame(kind, json.dumps({"version": VERSION, **fields}).encode())


def state_frame(status: int, side: int, number: int, heard: bytes, features: bytes) -> bytes:
    return frame(STATE, STATE_HEAD.pack(status, side, number, len(heard)) + heard + features)


def read_state(body: bytes) -> tuple[int, int, int, bytes, bytes]:
    status, side, number, heard_bytes = STATE_HEAD.unpack_from(body)
    start = STATE_HEAD.size + heard_bytes
    return status, side, number, body[STATE_HEAD.size : start], body[start:]


def read_json(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
        version = fields["version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ProtocolError("the message is not from hfo_marl") from None
    if version != VERSION:
        raise ProtocolError(f"protocol version {version!r:.20} is not {VERSION}; use one hfo_marl on both ends")
    return fields


class Channel:
    """Cuts a stream socket into messages."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._unread = b""

    def fill(self) -> None:
        """Reads once from the socket."""
        received = self.socket.recv(MAX_BODY_BYTES)
        if not received:
            raise ProtocolError("the connection was closed")
        self._unread += received

    def take(self) -> tuple[int, bytes] | None:
        """Returns the next message, if all of it has been read."""
        unread = self._unread
        if len(unread) < HEAD.size:
            return None
        size, kind = HEAD.unpack_from(unread)
        if size > MAX_BODY_BYTES or not HELLO <= kind <= STATE:
            raise ProtocolError("the message is too long or of no known type")
        end = HEAD.size + size
        if len(unread) < end:
            return None
        self._unread = unread[end:]
        return kind, unread[HEAD.size : end]

    def receive(self) -> tuple[int, bytes]:
        """Waits for the next message."""
        message = self.take() if self._unread else None
        while message is None:
            self.fill()
            message = self.take()
        return message

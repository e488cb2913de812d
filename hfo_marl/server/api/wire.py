"""The messages between a client and the built-in server: a length, a type, and a body of limited size."""

from __future__ import absolute_import

import json
import socket
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

if sys.version_info >= (3,):
    from builtins import ConnectionError as LostConnection
else:
    LostConnection = socket.error

VERSION = 2
MAX_BODY_BYTES = 36864
MAX_SAY_BYTES = 32768

HELLO, WELCOME, REFUSED, ACT, STATE = range(1, 6)  # the bodies of the first three are JSON objects

HEAD = struct.Struct("<HB")
ACT_HEAD = struct.Struct("<ffff")  # the command's number and three parameters; what the agent says follows
# The status, the side and number on the ball, and the count of bytes heard. Those bytes and the features follow.
STATE_HEAD = struct.Struct("<bbbH")


class ProtocolError(LostConnection):
    """The other end has left, or does not keep to the protocol."""


def shortcut(host, port):
    # type: (str, int) -> str | None
    """The name of the Unix socket that a server on loopback listens on as well: a message costs a third of TCP's."""
    is_local = sys.platform.startswith("linux") and host in ("localhost", "127.0.0.1")
    return "\0hfo_marl-%d" % port if is_local else None


def frame(kind, body):
    # type: (int, bytes) -> bytes
    return HEAD.pack(len(body), kind) + body


def json_frame(kind, **fields):
    # type: (int, **Any) -> bytes
    return frame(kind, json.dumps(dict(fields, version=VERSION)).encode())


def state_frame(status, side, number, heard, features):
    # type: (int, int, int, bytes, bytes) -> bytes
    return frame(STATE, STATE_HEAD.pack(status, side, number, len(heard)) + heard + features)


def read_state(body):
    # type: (bytes) -> tuple[int, int, int, bytes, bytes]
    status, side, number, heard_bytes = STATE_HEAD.unpack_from(body)
    start = STATE_HEAD.size + heard_bytes
    return status, side, number, body[STATE_HEAD.size : start], body[start:]


def read_json(body):
    # type: (bytes) -> dict[str, Any]
    try:
        fields = json.loads(body.decode("utf-8"))
        version = fields["version"]
    except (ValueError, TypeError, KeyError, RuntimeError):  # the last is for one that is nested too deeply
        raise ProtocolError("the message is not from hfo_marl")
    if version != VERSION:
        raise ProtocolError("protocol version %.20r is not %d; use one hfo_marl on both ends" % (version, VERSION))
    return fields


class MessageStream(object):
    """Cuts a stream socket into messages."""

    def __init__(self, connection):
        # type: (socket.socket) -> None
        self.socket = connection
        self._unread = b""

    def fill(self):
        # type: () -> None
        """Reads once from the socket."""
        received = self.socket.recv(MAX_BODY_BYTES)
        if not received:
            raise ProtocolError("the connection was closed")
        self._unread += received

    def take(self):
        # type: () -> tuple[int, bytes] | None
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

    def receive(self):
        # type: () -> tuple[int, bytes]
        """Waits for the next message."""
        message = self.take() if self._unread else None
        while message is None:
            self.fill()
            message = self.take()
        return message

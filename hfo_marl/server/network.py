"""A private network for upstream's server and its clients, which all listen on every interface that they can see.

It is a network namespace with a loopback interface and nothing else. The functions that return a command line run
this file as a script, which moves into the namespace and then becomes the command. It imports only the standard
library, as a process with threads cannot change its user namespace.
"""

import contextlib
import ctypes
import os
import selectors
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

_NAMESPACES = {"user": 0x10000000, "net": 0x40000000}  # CLONE_NEWUSER and CLONE_NEWNET
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
_LOOPBACK = "127.0.0.1"
_LONGEST_DATAGRAM = 65_535
_SCRIPT = (sys.executable, "-I", "-S", __file__)


def in_new_network(command: Sequence[str], relayed_port: int | None = None) -> list[str]:
    """Programs outside reach the UDP port `relayed_port` through their own loopback interface."""
    return [*_SCRIPT, "new", str(relayed_port or 0), *command]


def in_network_of(pid: int, command: Sequence[str]) -> list[str]:
    return [*_SCRIPT, "join", str(pid), *command]


def why_unavailable() -> str:
    """The reason why this system allows no private network, or "" if it allows one."""
    if sys.platform != "linux":
        return "only Linux has them"
    attempt = subprocess.run(in_new_network([]), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return (attempt.stderr.strip() or f"exit code {attempt.returncode}") if attempt.returncode else ""


def _call(function: str, *arguments: int) -> None:
    """Python has `os.unshare` and `os.setns` only from 3.12 on."""
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _create_network() -> None:
    import fcntl  # not on Windows, where the environments import this module too

    _call("unshare", _NAMESPACES["net"])
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _create() -> None:
    """Root needs no user namespace, and in one would lose its access to other users' files."""
    try:
        _create_network()
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        _call("unshare", _NAMESPACES["user"])
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
        _create_network()


def _join(pid: int) -> None:
    for kind, flag in _NAMESPACES.items():
        with open(f"/proc/{pid}/ns/{kind}", "rb") as namespace:
            if not os.path.samestat(os.fstat(namespace.fileno()), os.stat(f"/proc/self/ns/{kind}")):
                _call("setns", namespace.fileno(), flag)


def _relay(outside: socket.socket) -> NoReturn:
    """Each client outside gets a socket inside. The server answers it from a new port, and then expects it there."""
    sockets: dict[tuple, socket.socket] = {}  # by the client's address, as is the next
    server_addresses: dict[tuple, tuple] = {}
    selector = selectors.DefaultSelector()
    selector.register(outside, selectors.EVENT_READ)
    while True:
        for ready, _ in selector.select():
            with contextlib.suppress(OSError):  # which loses one datagram, as UDP may
                if ready.data:
                    client = ready.data
                    datagram, server_addresses[client] = sockets[client].recvfrom(_LONGEST_DATAGRAM)
                    outside.sendto(datagram, client)
                    continue
                datagram, client = outside.recvfrom(_LONGEST_DATAGRAM)
                if client not in sockets:
                    sockets[client] = socket.socket(type=socket.SOCK_DGRAM)
                    selector.register(sockets[client], selectors.EVENT_READ, client)
                sockets[client].sendto(datagram, server_addresses.setdefault(client, outside.getsockname()))


def _move(how: str, number: int) -> None:
    if how == "join":
        _join(number)
    elif not number:
        _create()
    else:
        outside = socket.socket(type=socket.SOCK_DGRAM)  # a socket stays in the network in which it was made
        outside.bind((_LOOPBACK, number))
        _create()
        if os.fork() == 0:
            _relay(outside)


if __name__ == "__main__":
    try:
        _move(sys.argv[1], int(sys.argv[2]))
    except OSError as error:
        sys.exit(error.strerror if not sys.argv[3:] else f"Cannot enter a private network: {error}")
    if sys.argv[3:]:
        os.execvp(sys.argv[3], sys.argv[3:])

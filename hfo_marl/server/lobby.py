"""The built-in server's sockets. No peer, whatever it sends or fails to send, can block it.

Clients connect by TCP, or by a Unix socket on the same machine, and send messages of at most 36 kB. They may join in
any order. A `team_name` that ends in `_left` joins the offense, and one in `_right` the defense. Shirts go by the order
of joining, but the defender with `play_goalie` gets the keeper's. That needs --agent-play-goalie, or a defense without
scripted players.

A client that:
    Sends QUIT: Stands still while the others play the episode out. Then they get `SERVER_DOWN`.
    Vanishes, or breaks the protocol: Is disconnected. If it had joined, the others get `SERVER_DOWN`.
    Is silent: Is waited for as long as upstream does, 125 s a step.
    Says more than --message-size bytes: Is heard by nobody. Over 32,768 bytes, `say` refuses.
    Finds no place, or a server with bad flags: Gets an error with the cause from `connectToServer`.
"""

import contextlib
import math
import select
import socket
import time
from collections.abc import Callable

from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario
from hfo_marl.robocup.monitor import MonitorServer
from hfo_marl.server import seating
from hfo_marl.server.api import wire
from hfo_marl.server.api.hfo import PARAMETER_COUNTS, QUIT

_MOST_STRANGERS = 32  # connections that have sent no hello yet; beyond these the oldest is closed


class AgentLeft(Exception):
    """A seated agent has vanished or broken the protocol."""


class Client(wire.MessageStream):
    """The server's end of one connection, with what its agent has sent this cycle."""

    is_seated = False
    request: seating.SeatRequest  # once it is seated
    has_quit = False
    command: tuple[float, ...] | None = None  # set while it waits for the cycle's result
    saying = b""
    missed_status = 0  # the end of an episode that came while it was silent


class Lobby:
    """Accepts connections, seats their agents, and collects each cycle's commands. Viewers are the `monitor`'s."""

    def __init__(self, host: str, port: int, scenario: Scenario) -> None:
        self.agents: list[Client] = []  # in the order of their seats
        self._scenario = scenario
        self._seats = scenario.agents
        self._clients: dict[int, Client] = {}
        self._poller = select.poll()
        try:
            self.monitor = MonitorServer(host, port, scenario.roster, seating.team_names(scenario))
            listeners = [socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)]
            if shortcut := wire.shortcut(host, port):
                listeners.append(socket.create_server(shortcut, family=socket.AF_UNIX))
        except OSError as error:
            raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
        self._listeners = {listener.fileno(): listener for listener in listeners}
        for listener in listeners:
            listener.setblocking(False)
            self._poller.register(listener, select.POLLIN)
        self._poller.register(self.monitor.socket, select.POLLIN)
        self._acted = 0
        self.playing = self._seats  # those that have not quit

    def fill(self, announce_seat: Callable[[int], None]) -> None:
        """Announces the seats in turn, whoever comes first. An agent that leaves before the match frees its seat."""
        announced = -1
        while True:
            free = seating.first_free_seat(self._scenario, self._requests())
            if free != announced:
                for seat in range(min(announced + 1, free), min(free + 1, self._seats)):
                    announce_seat(seat)
                announced = free
            if free == self._seats:
                return
            with contextlib.suppress(AgentLeft):
                self._poll(None)

    def collect(self, seconds: float, whole_time: bool) -> None:
        """Waits until every agent has a command, for at most some seconds; or for all of them."""
        deadline = time.monotonic() + seconds
        if not self.playing:  # viewers may still come
            self._poll(0)
        while (whole_time or self._acted < self.playing) and seconds > 0:
            self._poll(math.ceil(seconds * 1000))
            seconds = deadline - time.monotonic()
        self._acted = 0

    def send(self, client: Client, message: bytes) -> None:
        try:
            client.socket.sendall(message)
        except OSError as error:  # a full buffer too: it does not read what it is sent
            raise AgentLeft(f"an agent cannot be reached ({error})") from None

    def close(self) -> None:
        self.monitor.close()
        for connection in (*self._listeners.values(), *(client.socket for client in self._clients.values())):
            connection.close()

    def _requests(self) -> list[seating.SeatRequest]:
        return [agent.request for agent in self.agents]

    def _poll(self, milliseconds: int | None) -> None:
        for descriptor, _ in self._poller.poll(milliseconds):
            client = self._clients.get(descriptor)
            if client is None:
                if descriptor in self._listeners:  # or it was pushed out since the poll
                    self._accept(self._listeners[descriptor])
                elif descriptor == self.monitor.socket.fileno():
                    self.monitor.answer()
                continue
            try:
                client.fill()
                while not client.has_quit and (message := client.take()):
                    self._handle(client, *message)
            except BlockingIOError:
                continue
            except OSError as error:
                self._dismiss(client, str(error))

    def _accept(self, listener: socket.socket) -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        connection.setblocking(False)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        strangers = [client for client in self._clients.values() if not client.is_seated]
        if len(strangers) >= _MOST_STRANGERS:
            self._dismiss(strangers[0], "no hello")
        self._clients[connection.fileno()] = Client(connection)
        self._poller.register(connection, select.POLLIN)

    def _handle(self, client: Client, kind: int, body: bytes) -> None:
        if not client.is_seated:
            if kind != wire.HELLO:
                raise wire.ProtocolError("the first message must be a hello")
            client.request = seating.admit(self._scenario, wire.read_json(body), self._requests())
            client.is_seated = True
            self.agents.append(client)
            self.agents.sort(key=lambda agent: seating.seat_order(agent.request))
            return
        if kind != wire.ACT or len(body) < wire.ACT_HEAD.size or client.command or len(self.agents) < self._seats:
            raise wire.ProtocolError("a message came out of turn")
        number, first, second, third = wire.ACT_HEAD.unpack_from(body)
        if number == QUIT:
            client.has_quit = True
            self.playing -= 1
            self._hang_up(client)
            return
        if number not in PARAMETER_COUNTS or not math.isfinite(first + second + third):
            raise wire.ProtocolError("the command is unknown or not finite")
        client.command, client.saying = (number, first, second, third), body[wire.ACT_HEAD.size :]
        self._acted += 1

    def _hang_up(self, client: Client) -> None:
        self._poller.unregister(client.socket)
        del self._clients[client.socket.fileno()]
        client.socket.close()

    def _dismiss(self, client: Client, reason: str) -> None:
        if not client.is_seated:
            with contextlib.suppress(OSError):
                client.socket.send(wire.json_frame(wire.REFUSED, reason=reason))
        self._hang_up(client)
        if client.is_seated:
            seat = self.agents.index(client)
            del self.agents[seat]
            raise AgentLeft(f"agent {seat} has left: {reason}")

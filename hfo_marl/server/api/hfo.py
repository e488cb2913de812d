"""`HFOEnvironment` and its constants, under upstream's names."""

from __future__ import annotations

import math
import socket
import time
from typing import NamedTuple

import numpy as np

from . import wire

LOW_LEVEL_FEATURE_SET, HIGH_LEVEL_FEATURE_SET = 0, 1
NUM_FEATURE_SETS = 2

DASH, TURN, TACKLE, KICK = 0, 1, 2, 3
KICK_TO, MOVE_TO, DRIBBLE_TO, INTERCEPT = 4, 5, 6, 7
MOVE, SHOOT, PASS, DRIBBLE, CATCH, NOOP, QUIT = 8, 9, 10, 11, 12, 13, 14
REDUCE_ANGLE_TO_GOAL, MARK_PLAYER, DEFEND_GOAL, GO_TO_BALL, REORIENT = 15, 16, 17, 18, 19
_ACTION_NAMES = """Dash Turn Tackle Kick KickTo MoveTo DribbleTo Intercept Move Shoot Pass Dribble Catch No-op Quit
    Reduce_Angle_To_Goal Mark_Player Defend_Goal Go_To_Ball Reorient"""
ACTION_STRINGS = dict(enumerate(_ACTION_NAMES.split()))
NUM_HFO_ACTIONS = len(ACTION_STRINGS)

IN_GAME, GOAL, CAPTURED_BY_DEFENSE, OUT_OF_BOUNDS, OUT_OF_TIME, SERVER_DOWN = 0, 1, 2, 3, 4, 5
STATUS_STRINGS = dict(enumerate(["InGame", "Goal", "CapturedByDefense", "OutOfBounds", "OutOfTime", "ServerDown"]))
NUM_GAME_STATUS_STATES = len(STATUS_STRINGS)

LEFT, NEUTRAL, RIGHT = 1, 0, -1

PARAMETER_COUNTS = {DASH: 2, TURN: 1, TACKLE: 1, KICK: 2, NOOP: 0, QUIT: 0}  # of the actions that are simulated
_CONNECT_SECONDS = 10.0
_LARGEST_PARAMETER = 1e30  # a float32 holds it


class Player(NamedTuple):
    side: int
    unum: int


class HFOEnvironment:
    """One agent's client. As upstream's, it shows the next episode as soon as the step that ends one has returned."""

    def __init__(self) -> None:
        self._channel: wire.Channel | None = None
        self._seat = {"unum": -1, "teammates": 0, "opponents": 0}
        self._command = (NOOP, 0.0, 0.0)
        self._saying = self._heard = self._features = b""
        self._on_ball = (NEUTRAL, 0)

    def connectToServer(
        self,
        feature_set: int = LOW_LEVEL_FEATURE_SET,
        config_dir: str = "bin/teams/base/config/formations-dt",
        server_port: int = 6000,
        server_addr: str = "localhost",
        team_name: str = "base_left",
        play_goalie: bool = False,
        record_dir: str = "",
    ) -> None:
        """Takes the next free seat, and returns once all agents have joined."""
        for refused, what in (
            (feature_set != LOW_LEVEL_FEATURE_SET, "HIGH_LEVEL_FEATURE_SET; pass LOW_LEVEL_FEATURE_SET"),
            (play_goalie or team_name.endswith("right"), "defense agents (play_goalie, base_right); join base_left"),
            (record_dir, "record_dir; leave it empty"),
        ):
            if refused:
                raise NotImplementedError(f"The built-in server does not simulate {what}, or use upstream's server.")
        channel = wire.Channel(_dial(server_addr, int(server_port)))
        try:
            channel.socket.sendall(wire.json_frame(wire.HELLO))
            kind, body = channel.receive()
            answer = wire.read_json(body)
            if kind != wire.WELCOME:
                raise wire.ProtocolError(answer.get("reason"))
            self._show(channel.receive()[1])
        except OSError as error:
            channel.socket.close()
            raise ConnectionError(f"Cannot join the server at {server_addr}:{server_port}: {error}.") from None
        self._channel, self._seat = channel, answer

    def getStateSize(self) -> int:
        return len(self._features) // 4

    def getState(self, state_data: np.ndarray | None = None) -> np.ndarray:
        if state_data is None:
            return np.frombuffer(bytearray(self._features), "<f4")
        state_data[: self.getStateSize()] = np.frombuffer(self._features, "<f4")
        return state_data

    def act(self, action_type: int, *args: float) -> None:
        """Chooses what the next `step` does. Until an episode ends, later steps repeat it."""
        count = PARAMETER_COUNTS.get(action_type)
        if count is None:
            raise NotImplementedError(
                f"The built-in server does not simulate the action {ACTION_STRINGS.get(action_type, action_type)}. "
                "It has DASH, TURN, TACKLE, KICK, NOOP and QUIT; for the others, use upstream's server."
            )
        if len(args) != count:
            raise AssertionError(f"{ACTION_STRINGS[action_type]} takes {count} parameter(s), not {len(args)}.")
        first, second = _number(args[0]) if count else 0.0, _number(args[1]) if count > 1 else 0.0
        if not math.fabs(first) + math.fabs(second) < _LARGEST_PARAMETER:
            raise ValueError(f"{ACTION_STRINGS[action_type]} has a NaN or infinite parameter: {args}.")
        self._command = (action_type, first, second)

    def say(self, message: str) -> None:
        """Teammates hear it after the next step."""
        if len(message.encode()) > wire.MAX_SAY_BYTES:
            raise ValueError(f"A message may have at most {wire.MAX_SAY_BYTES} bytes.")
        self._saying = message.encode()

    def hear(self) -> str:
        return self._heard.decode(errors="replace")

    def playerOnBall(self) -> Player:
        return Player(*self._on_ball)

    def step(self) -> int:
        """Waits until every agent has acted, and returns the status."""
        channel = self._channel
        if channel is None:
            if not self._features:
                raise ConnectionError("Call connectToServer before step.")
            return SERVER_DOWN
        try:
            channel.socket.sendall(wire.frame(wire.ACT, wire.ACT_HEAD.pack(*self._command) + self._saying))
            status = self._show(channel.receive()[1])
        except OSError:
            channel.socket.close()
            self._channel = None
            return SERVER_DOWN
        self._saying = b""
        if status != IN_GAME:
            self._command = (NOOP, 0.0, 0.0)
        return status

    def actionToString(self, action: int) -> str:
        return ACTION_STRINGS[action]

    def statusToString(self, status: int) -> str:
        return STATUS_STRINGS[status]

    def getUnum(self) -> int:
        return self._seat["unum"]

    def getNumTeammates(self) -> int:
        return self._seat["teammates"]

    def getNumOpponents(self) -> int:
        return self._seat["opponents"]

    def _show(self, body: bytes) -> int:
        status, side, number, self._heard, self._features = wire.read_state(body)
        self._on_ball = (side, number)
        return status


def _number(value: float) -> float:
    try:
        return float(value)
    except TypeError:  # upstream takes an array of one element too
        return np.asarray(value, dtype=float).item()


def _connect(host: str, port: int) -> socket.socket:
    shortcut = wire.shortcut(host, port)
    if shortcut:
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(shortcut) == 0:
            return connection
        connection.close()  # the port may be a tunnel, or a server that listens on every interface
    connection = socket.create_connection((host, port), timeout=_CONNECT_SECONDS)
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _dial(host: str, port: int) -> socket.socket:
    """Waits a little for a server that is just starting."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return _connect(host, port)
        except OSError as error:
            if not isinstance(error, ConnectionRefusedError) or time.monotonic() > deadline:
                raise ConnectionError(
                    f"No built-in server at {host}:{port} ({error}). Start `hfo-marl serve`."
                ) from None
            time.sleep(0.05)

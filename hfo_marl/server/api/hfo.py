"""`HFOEnvironment` and its constants, under upstream's names.

As on upstream:
    No action before a step: The last one is repeated, until the episode ends.
    An unknown action, or wrong parameters: `act` raises `AssertionError`.
    A field player's catch, or a mark of nobody: Does nothing, and the feature for success shows a failure.
    A shirt number: Its fraction is dropped. A pass ignores it anyway.
    An infinite power: Is clipped. NaN in any parameter but a shirt makes the step return `SERVER_DOWN`.

Unlike upstream:
    What `hear` gives: Only what an agent has passed to `say`, and no scripted teammate's codes.
    The teams: Are `base`, `helios`, a model's file or a sparring defense. Others in `bin/teams` are refused.
    C++ agents, and what forks add: Are not available.
    The viewer: Is our own window. Of soccerwindow2's flags it takes --connect, --host and --port.
    Game logs: Are written only with --log-dir, and `incomplete.hfo` only with --hfo-logging. They leave out the cycles
        between episodes.
    Records of players: `TEAM-SHIRT.log` has upstream's lines, and an older file is kept as `.log.1`. --record logs the
        scripted players, with high-level features of the true state. `record_dir` logs a skill by its name.
    A process named rcssserver: There is none to kill. The server ends when its agents leave.
"""

from __future__ import absolute_import

import ctypes
import errno
import math
import operator
import os
import socket
import sys
import time

import numpy as np

from . import stand_ins, wire
from .records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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

# What `from hfo import *` gives: the constants so far, the classes, and two modules that programs get from upstream's.
__all__ = [name for name in dir() if name.isupper() and not name.startswith(("_", "TYPE_"))]
__all__ += ["HFOEnvironment", "Player", "np", "os"]

PARAMETER_COUNTS = dict.fromkeys(ACTION_STRINGS, 0)
PARAMETER_COUNTS.update({DASH: 2, TURN: 1, TACKLE: 1, KICK: 2, KICK_TO: 3, MOVE_TO: 2, DRIBBLE_TO: 2})
PARAMETER_COUNTS.update({PASS: 1, MARK_PLAYER: 1})
_NO_COMMAND = (NOOP, 0.0, 0.0, 0.0)
_CONNECT_SECONDS = 10.0
_RETRY_SECONDS = 0.05
_LARGEST_PARAMETER = 1e30  # a float32 holds it
_IMPORTED_AT = time.time()


class Player(ctypes.Structure):
    """A C structure, as upstream's is. It also serves as the pair (side, unum)."""

    _fields_ = [("side", ctypes.c_int), ("unum", ctypes.c_int)]

    def __getitem__(self, index):
        # type: (Any) -> Any
        return (self.side, self.unum)[index]

    def __len__(self):
        # type: () -> int
        return 2

    def __eq__(self, other):
        # type: (object) -> bool
        return isinstance(other, (Player, tuple)) and self[:] == other[:]

    def __ne__(self, other):  # Python 2 does not derive it
        # type: (object) -> bool
        return not self == other

    def __hash__(self):
        # type: () -> int
        return hash(self[:])

    def __repr__(self):
        # type: () -> str
        return "Player(side=%d, unum=%d)" % self[:]


class HFOEnvironment(object):
    """One agent's client. As upstream's, it shows the next episode as soon as the step that ends one has returned."""

    def __init__(self):
        # type: () -> None
        self._stream = None  # type: wire.MessageStream | None
        self._seat = {"unum": -1, "teammates": 0, "opponents": 0}
        self._command = _NO_COMMAND
        self._saying = self._heard = self._features = b""
        self._on_ball = (NEUTRAL, 0)
        self._record = None  # type: Record | None
        self._cycle = 0

    def connectToServer(
        self,
        feature_set=LOW_LEVEL_FEATURE_SET,  # type: int
        config_dir="bin/teams/base/config/formations-dt",  # type: str
        server_port=6000,  # type: int
        server_addr="localhost",  # type: str
        team_name="base_left",  # type: str
        play_goalie=False,  # type: bool
        record_dir="",  # type: str
    ):
        # type: (...) -> None
        """Takes the team's next free seat, and returns once all agents have joined."""
        hello = wire.json_frame(
            wire.HELLO, feature_set=_whole_number(feature_set), team_name=team_name, play_goalie=bool(play_goalie)
        )
        stream = wire.MessageStream(_dial(server_addr, int(server_port)))
        try:
            stream.socket.sendall(hello)
            kind, body = stream.receive()
            answer = wire.read_json(body)
            if kind != wire.WELCOME:
                raise wire.ProtocolError(answer.get("reason"))
            self._show(stream.receive()[1])
        except EnvironmentError as error:
            stream.socket.close()
            raise wire.LostConnection("Cannot join the server at %s:%s: %s." % (server_addr, server_port, error))
        self._stream, self._seat = stream, answer
        if record_dir:
            self._record = Record(record_dir, team_name, answer["unum"])
            self._record.add_state(self._cycle, IN_GAME, self.getState())

    def getStateSize(self):
        # type: () -> int
        return len(self._features) // 4

    def getState(self, state_data=None):
        # type: (np.ndarray | None) -> np.ndarray
        if state_data is None:
            return np.frombuffer(bytearray(self._features), "<f4")
        state_data[: self.getStateSize()] = np.frombuffer(self._features, "<f4")
        return state_data

    def act(self, action_type, *args):
        # type: (Any, *Any) -> None
        """Chooses what the next `step` does. Until an episode ends, later steps repeat it."""
        action = action_type if isinstance(action_type, int) else _whole_number(action_type)
        count = PARAMETER_COUNTS.get(action)
        if count is None:  # upstream's asserts too
            raise AssertionError("%d is no action. They are numbered 0 to %d." % (action, NUM_HFO_ACTIONS - 1))
        if len(args) != count:
            raise AssertionError("%s takes %d parameter(s), not %d." % (ACTION_STRINGS[action], count, len(args)))
        first, second = _number(args[0]) if count else 0.0, _number(args[1]) if count > 1 else 0.0
        third = _number(args[2]) if count > 2 else 0.0
        if action in (PASS, MARK_PLAYER):  # upstream drops a shirt's fraction, and takes NaN for nobody's
            first = int(first) if math.fabs(first) < _LARGEST_PARAMETER else 0
        if not math.fabs(first) + math.fabs(second) + math.fabs(third) < _LARGEST_PARAMETER:
            first, second, third = np.clip([first, second, third], -_LARGEST_PARAMETER, _LARGEST_PARAMETER)
            if math.isnan(first + second + third):
                sys.stderr.write("%s has a NaN parameter, so its step ends the match.\n" % ACTION_STRINGS[action])
        self._command = (action, first, second, third)

    def say(self, message):
        # type: (str) -> None
        """Teammates hear it after the next step."""
        encoded = message.encode("utf-8")
        if len(encoded) > wire.MAX_SAY_BYTES:
            raise ValueError("A message may have at most %d bytes." % wire.MAX_SAY_BYTES)
        self._saying = encoded

    def hear(self):
        # type: () -> str
        return self._heard.decode("utf-8", "replace")

    def playerOnBall(self):
        # type: () -> Player
        return Player(*self._on_ball)

    def step(self):
        # type: () -> int
        """Waits until every agent has acted, and returns the status."""
        stream = self._stream
        if stream is None:
            if not self._features:
                raise wire.LostConnection("Call connectToServer before step.")
            return SERVER_DOWN
        try:
            stream.socket.sendall(wire.frame(wire.ACT, wire.ACT_HEAD.pack(*self._command) + self._saying))
            status = self._show(stream.receive()[1])
        except EnvironmentError:
            stream.socket.close()
            self._stream = None
            return SERVER_DOWN
        self._saying = b""
        if self._record:
            action = int(self._command[0])
            self._record.add_command(self._cycle, ACTION_STRINGS[action], self._command[1:][: PARAMETER_COUNTS[action]])
            self._cycle += 1
            self._record.add_state(self._cycle, status, self.getState())
        if status != IN_GAME:
            self._command = _NO_COMMAND
        return status

    def actionToString(self, action):
        # type: (Any) -> str
        return ACTION_STRINGS[_whole_number(action)]

    def statusToString(self, status):
        # type: (Any) -> str
        return STATUS_STRINGS[_whole_number(status)]

    def getUnum(self):
        # type: () -> int
        return self._seat["unum"]

    def getNumTeammates(self):
        # type: () -> int
        return self._seat["teammates"]

    def getNumOpponents(self):
        # type: () -> int
        return self._seat["opponents"]

    def _show(self, body):
        # type: (bytes) -> int
        status, side, number, self._heard, self._features = wire.read_state(body)
        self._on_ball = (side, number)
        return status


def _whole_number(value):
    # type: (Any) -> int
    """Takes anything integer-like, such as an array or a tensor of one element."""
    plain = value.item() if hasattr(value, "item") else getattr(value, "value", value)  # the last for ctypes
    return int(plain) if isinstance(plain, float) and plain.is_integer() else operator.index(plain)


def _number(value):
    # type: (Any) -> float
    try:
        return float(value)
    except TypeError:  # upstream takes an array of one element too
        return np.asarray(value, dtype=float).item()


def _connect(host, port):
    # type: (str, int) -> socket.socket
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


def _dial(host, port):
    # type: (str, int) -> socket.socket
    """Waits a little for a server that is just starting."""
    tries_left = int(_CONNECT_SECONDS / _RETRY_SECONDS)
    while True:
        try:
            return _connect(host, port)
        except EnvironmentError as error:
            cause, tries_left = str(error), tries_left - 1 if error.errno == errno.ECONNREFUSED else 0
        # A refusal from before this program began may be of an earlier attempt, so it counts only in the end.
        refusal = stand_ins.read_refusal(port, _IMPORTED_AT if tries_left else 0.0)
        if refusal:
            raise wire.LostConnection("The built-in server for port %d refused to start: %s" % (port, refusal))
        if not tries_left:
            raise wire.LostConnection("No built-in server at %s:%d (%s). Start `hfo-marl serve`." % (host, port, cause))
        time.sleep(_RETRY_SECONDS)

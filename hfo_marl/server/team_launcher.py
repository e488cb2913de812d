"""Runs upstream's launcher with real teams, and watches over them. Upstream's own files are only imported.

Usage: team_launcher.py PATH/bin/HFO TEAMS FLAGS... TEAMS is JSON: the offense's and the defense's `TeamFile`, or null
for the team that the flags name. It imports nothing of the package, so that it starts at once.
"""

import collections
import importlib
import importlib.machinery
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import threading
import time
import types
from collections.abc import Callable
from typing import Any, NoReturn

# What it tells the process that reads its output.
FAULT, CRASH = "A team cannot play: ", "A player has crashed: "  # each followed by the story, as JSON
ALL_PLAY = "Every player of the teams has moved."

_HOST = "127.0.0.1"
_JOIN_SECONDS = 30.0
FIRST_CYCLE_SECONDS = 4.0  # upstream's client leaves after five
_POLL_SECONDS = 0.01
_LISTEN_SECONDS = 0.2  # between looks at the players' processes, while the server is silent
_LAST_LINES, _LONGEST_LINE = 12, 300  # of a player's output
# The server polls for its players' commands. At its own pace, of a microsecond, that takes the time that they need.
_SERVER_FLAGS = " server::synch_micro_sleep=200"
_HELIOS_FLAGS = " --server_wait_seconds 3600"  # or it leaves when its agents pause for 5 s, as they do to evaluate


class Program(subprocess.Popen):
    """One player of a team file. Only the end of its output is kept, as teams complain of HFO's referee every cycle."""

    def __init__(self, team: dict[str, Any], shirt: int, port: int) -> None:
        ports = {"port": port, "coach_port": port + 1, "online_coach_port": port + 2}
        values = {"host": _HOST, "team": team["name"], **ports}
        placeholder = re.compile(r"\{(" + "|".join(values) + r")\}")
        words = team["keeper" if shirt == 1 else "player"]
        self.command = [placeholder.sub(lambda found: str(values[found[1]]), word) for word in words]
        self.title = f"The {'keeper' if shirt == 1 else f'player with shirt {shirt}'} of {team['path']}"
        self._lines: collections.deque[bytes] = collections.deque(maxlen=_LAST_LINES)
        env = os.environ | {"PWD": team["folder"]} | team["env"]
        try:
            super().__init__(
                self.command, cwd=team["folder"], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except OSError as error:
            _give_up(f"{self.title} did not start: {error.strerror}.\nIts command: {shlex.join(self.command)}")
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self.stdout is not None
        while line := self.stdout.readline(_LONGEST_LINE):
            self._lines.append(line)

    def report(self, fault: str) -> str:
        self.terminate()  # which may make it flush its output
        self._reader.join(_LISTEN_SECONDS)
        lines = b"".join(list(self._lines)).decode(errors="replace").splitlines()
        shown = "".join("\n  " + "".join(filter(str.isprintable, line.expandtabs())) for line in lines)
        output = f"Its last output:{shown}" if lines else "It printed nothing."
        return f"{self.title} {fault}\nIts command: {shlex.join(self.command)}\n{output}"

    def ending(self) -> str:
        return f"by signal {-self.returncode}" if self.returncode < 0 else f"with exit code {self.returncode}"


class ShirtHolder:
    """Takes a shirt that nobody plays, as the server hands them out in order. A real player would take far longer."""

    def __init__(self, team: str, port: int) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.sendto(f"(init {team} (version 15))\0".encode(), (_HOST, port))

    def close(self) -> None:
        self._socket.close()


def _give_up(story: str, label: str = FAULT) -> NoReturn:
    print(f"{label}{json.dumps(story)}\n", end="")  # in one piece, as the agents write to the same file
    sys.exit(1)


def _with_teams(upstreams_trainer: Any, files: list[dict[str, Any] | None]) -> type:
    """Upstream's `Trainer` seats the players and starts the game. The methods in camel case override its own."""

    class Trainer(upstreams_trainer):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self.programs: dict[tuple[str, str], Program] = {}  # by team and shirt, as are the next three
            self.holders: dict[tuple[str, str], ShirtHolder] = {}
            self.motions: dict[tuple[str, str], list[float]] = {}  # the velocity and the body angle
            self.unmoved: dict[tuple[str, str], list[float]] = {}
            self.kick_off = 0.0

        def createTeam(self, name: str, play_offense: bool) -> Any:
            team, file = super().createTeam(name, play_offense), files[not play_offense]
            team._name = file["name"] if file else team._name
            team._options += _HELIOS_FLAGS * (name == "helios")
            order = team._offense_order if play_offense else [1, *team._defense_order]
            playing, launch_upstreams = order[: self._numOffense if play_offense else self._numDefense], team.launch_npc

            def launch(shirt: int) -> Any:
                if shirt not in playing:
                    self.holders[team._name, str(shirt)] = holder = ShirtHolder(team._name, self._serverPort)
                    return holder
                if file is None:
                    return launch_upstreams(shirt)
                self.programs[team._name, str(shirt)] = program = Program(file, shirt, self._serverPort)
                return program

            team.launch_npc = launch
            return team

        def getConnectedPlayers(self) -> None:
            answers: list[list] = []
            self.registerMsgHandler(answers.append, "ok", "look", quiet=True)
            while not answers:
                self.send("(look)")
                self.listenAndProcess()
            self.ignoreMsg("ok", "look", quiet=True)
            players = [entry for entry in answers[-1][1:] if entry[0][0] == "p"]
            self.motions = {(name[1], name[2]): list(map(float, numbers[2:5])) for name, *numbers in players}
            self._connectedPlayers = list(self.motions)

        def waitOnPlayer(self, shirt: int, on_offense: bool) -> None:
            player = self._offenseTeamName if on_offense else self._defenseTeamName, str(shirt)
            program, deadline = self.programs.get(player), time.monotonic() + _JOIN_SECONDS
            if player in self.holders:  # the server seats players in the order of their requests
                return
            self._dismiss_holders()
            self.getConnectedPlayers()
            while player not in self.motions:
                if program:
                    self._check_may_join(program, player[0], deadline)
                time.sleep(_POLL_SECONDS)
                self.getConnectedPlayers()

        def disconnectPlayer(self, player: ShirtHolder, shirt: int, on_offense: bool) -> None:
            """Is left to `_dismiss_holders`, which takes all at once: each answer of the server takes its time."""

        def _dismiss_holders(self) -> None:
            while self.holders.keys() - self.motions:
                self.getConnectedPlayers()
            while seated := self.holders.keys() & self.motions:
                for team, shirt in seated:
                    self.send(f"(disconnect_player {team} {shirt})")
                self.getConnectedPlayers()
            while self.holders:
                self.holders.popitem()[1].close()

        def _check_may_join(self, program: Program, name: str, deadline: float) -> None:
            fix = "Give its command {team} as the team's name, or set `name` to the one that it uses."
            if others := {team for team, _ in self.motions} - {self._offenseTeamName, self._defenseTeamName}:
                _give_up(program.report(f"joined as {min(others)}, not as {name}. {fix}"))
            if program.poll() is not None:
                _give_up(program.report(f"ended {program.ending()} before it had joined as {name}."), CRASH)
            if time.monotonic() > deadline:
                fault = (
                    f"has not joined as {name} in {_JOIN_SECONDS:.0f} s. Does its command have {{port}} and {{team}}?"
                )
                _give_up(program.report(fault))

        def allPlayersConnected(self) -> bool:
            self._dismiss_holders()
            for program in () if self._isPlaying else self.programs.values():
                if program.poll() is not None:
                    _give_up(program.report(f"ended {program.ending()} before the kick-off."), CRASH)
            return super().allPlayersConnected()

        def startGame(self) -> None:
            self.getConnectedPlayers()
            self.unmoved = {player: self.motions[player] for player in self.programs if player in self.motions}
            self.kick_off = time.monotonic()
            self._comm._sock.settimeout(_LISTEN_SECONDS)
            super().startGame()

        def checkLive(self, processes: list) -> bool:
            for program in self.programs.values():
                if program.poll() is not None:
                    _give_up(program.report(f"ended {program.ending()} in cycle {self._frame}."), CRASH)
            if self.unmoved:
                self._check_moving()
            return super().checkLive(processes)

        def _check_moving(self) -> None:
            """A goal rate against players who stand still would look like a result."""
            has_ended = self._numTrials > 0
            self.getConnectedPlayers()
            self.unmoved = {player: old for player, old in self.unmoved.items() if self.motions.get(player, old) == old}
            if not self.unmoved:
                print(ALL_PLAY)
                return
            program = self.programs[min(self.unmoved)]
            if has_ended:
                _give_up(program.report("joined, but sent no command that moved or turned it in a whole episode."))
            if not self._frame and time.monotonic() > self.kick_off + FIRST_CYCLE_SECONDS:
                _give_up(program.report("joined, but sends no commands. It must answer each (think) with (done)."))

    return Trainer


def _launch(path: str, files: list[dict[str, Any] | None]) -> None:
    sys.dont_write_bytecode = True
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    trainers: Any = importlib.import_module("Trainer")
    trainers.Trainer = _with_teams(trainers.Trainer, files)
    upstream: Any = types.ModuleType("upstream")
    upstream.__file__ = path
    importlib.machinery.SourceFileLoader("upstream", path).exec_module(upstream)
    start: Callable[..., subprocess.Popen] = upstream.launch
    upstream.launch = lambda command, name, **more: start(command + _SERVER_FLAGS * (name == "server"), name, **more)
    upstream.main(upstream.parseArgs())


if __name__ == "__main__":
    _launch(sys.argv.pop(1), json.loads(sys.argv.pop(1)))

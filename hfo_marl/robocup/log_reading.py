"""Reads RoboCup's logs a cycle at a time: states (.rcg, versions 4 to 6) and commands (.rcl). Either may be gzipped."""

import contextlib
import gzip
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.frames import Roster
from hfo_marl.game.scenario import Scenario
from hfo_marl.robocup.shows import SIDES, ShowReader

_VERSIONS = ("ULG4", "ULG5", "ULG6")
_LONGEST_LINE = 100_000  # a show has up to 5,000 characters
_NAME = re.compile(r"(.*)\.rc[gl](\.gz)?", re.IGNORECASE)
_TEAMS = re.compile(r"\(team \d+ (\S+) (\S+) ")
_MODE = re.compile(r"\(playmode \d+ (\w+)\)")
_CALL = re.compile(r"\(referee ([A-Z_]+)")
_LINE = re.compile(r"(\d+)(?:,\d+)?\t(?:Recv (\S+): )?")
_COMMAND = re.compile(r"\((dash|turn|kick|tackle|catch) ([^)]*)\)")
_FLAGS = {"on": "1", "true": "1", "off": "0", "false": "0"}  # whether a tackle may be a foul


def is_log(name: object) -> bool:
    return bool(_NAME.fullmatch(str(name)))


def partner(path: Path, suffix: str) -> Path:
    """The log of a pair with a suffix, plain or gzipped. It may not exist."""
    if path.name.lower().removesuffix(".gz").endswith(suffix):
        return path
    parts = _NAME.fullmatch(path.name)
    plain = path.with_name((parts[1] if parts else path.stem) + suffix)
    gzipped = plain.with_name(f"{plain.name}.gz")
    return gzipped if gzipped.is_file() and not plain.is_file() else plain


def logs_in(folder: Path) -> list[Path]:
    """The logs of states in a folder and below it."""
    return sorted(path for path in folder.rglob("*") if is_log(path.name) and partner(path, ".rcg") == path)


def hfo_scenario(roster: Roster) -> Scenario | None:
    """The match without agents that has these players, if their shirts are HFO's."""
    attackers = sum(side == rules.OFFENSE for side, _ in roster)
    if not 0 < attackers <= len(rules.OFFENSE_SHIRTS):
        return None
    scenario = Scenario(offense_agents=0, offense_npcs=attackers, defense_npcs=len(roster) - attackers)
    return scenario if scenario.roster == roster else None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """With their numbers. A file that is cut short ends without an error."""
    number, opener = 0, gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file, contextlib.suppress(EOFError):
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE and number > 1:
                    raise InputError(f"{path} is damaged in line {number:,}, which is far too long.")
                yield number, line
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged after line {number:,}: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _status_in(line: str) -> int:
    call = _CALL.search(line)
    return rules.Status[call[1]] if call and call[1] in rules.Status.__members__ else rules.IN_GAME


class Cycle(NamedTuple):
    number: int
    frame: np.ndarray  # of a `Show`
    mode: str  # such as play_on
    status: int  # if the log has the calls of HFO's referee, as ours do


class StateLog:
    """Iterates over an .rcg file's cycles. While the clock stands, only a show that stops play counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: dict[int, str] = {}  # the teams', by side, once they have been read
        self.is_complete = False  # whether its closing record has been read

    def __iter__(self) -> Iterator[Cycle]:
        shows, last, mode, shown_mode, status = ShowReader(), 0, "", "", rules.IN_GAME
        for number, line in _lines(self.path):
            if number == 1:
                if line.strip() not in _VERSIONS:
                    raise InputError(
                        f"{self.path} is not a game log of version 4 to 6, which begins with ULG4, ULG5 or ULG6."
                    )
            elif line.startswith("(show "):
                try:
                    cycle, frame = shows.read(line)
                except ValueError:
                    if not line.endswith("\n"):
                        return
                    raise InputError(f"{self.path} is damaged in line {number:,}.") from None
                if cycle not in (0, last) or shown_mode == "play_on" != mode:
                    yield Cycle(cycle, frame, mode, status)
                last, shown_mode, status = cycle, mode, rules.IN_GAME
            elif teams := _TEAMS.match(line):
                self.names = dict(zip(SIDES.values(), teams.groups(), strict=True))
            elif changed := _MODE.match(line):
                mode = changed[1]
            elif line.startswith("(msg "):
                self.is_complete |= '"(result ' in line
                status = _status_in(line) or status
            elif line.endswith("\n") and line.strip() and not line.lstrip().startswith(("(", '"')):
                raise InputError(f"{self.path} is damaged in line {number:,}.")


class Received(NamedTuple):
    """What a server has received in one cycle."""

    cycle: int
    # By TEAM_SHIRT, of those that it has heard: a command's number and parameters, as the client has sent them.
    commands: dict[str, tuple[float, float, float]]
    status: int  # that HFO's referee has called


def _command_in(line: str) -> tuple[float, float, float]:
    with contextlib.suppress(ValueError):  # the server refuses it too
        if command := _COMMAND.search(line):
            first, second, *_ = *(float(_FLAGS.get(word, word)) for word in command[2].split()[:2]), 0.0, 0.0
            if math.isfinite(first + second):
                return actions.COMMANDS[command[1]], first, second
    return actions.NOOP_COMMAND, 0.0, 0.0


def read_commands(path: Path) -> Iterator[Received]:
    """Iterates over an .rcl file's cycles."""
    received = Received(0, {}, rules.IN_GAME)
    for number, line in _lines(path):
        if not (parts := _LINE.match(line)):
            if number == 1:
                raise InputError(f"{path} is not a server's log of commands.")
            continue  # a player's message may have line breaks
        if not line.endswith("\n"):
            break
        if int(parts[1]) != received.cycle:
            yield received
            received = Received(int(parts[1]), {}, rules.IN_GAME)
        if not (sender := parts[2]):
            received = received._replace(status=max(received.status, _status_in(line)))
        elif received.commands.get(sender, (actions.NOOP_COMMAND,))[0] == actions.NOOP_COMMAND:
            received.commands[sender] = _command_in(line)
    yield received

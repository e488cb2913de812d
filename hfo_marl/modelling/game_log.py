"""Reads the states (.rcg) and the commands (.rcl) that a server logs."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.modelling.recorded_game import RecordedGame

_VERSIONS = ("ULG4", "ULG5", "ULG6")
_SHOW = re.compile(r"\(show (\d+) \(\(b\) (\S+) (\S+) (\S+) ([^)]+)\)")
_PLAYER = re.compile(  # one that is on the pitch
    r"\(\(([lr]) (\d+)\) \d+ (0x\w+) (\S+) (\S+) (\S+) (\S+) (\S+) [^(]*(?:\([^s][^)]*\) )*\(s (\S+) (\S+) ([^ )]+)"
)
_TEAMS = re.compile(r"\(team \d+ (\S+) (\S+) ")
_LINE = re.compile(r"(\d+),\d+\t(?:Recv (\S+): |\(referee ([A-Z_]+))?")
_COMMAND = re.compile(r"\((dash|turn|kick|tackle|catch) ([^)]*)\)")
_SIDES = {"l": rules.OFFENSE, "r": rules.DEFENSE}
_FLAGS = {"on": "1", "true": "1", "off": "0", "false": "0"}  # whether a tackle may be a foul
_TACKLING = 0x3000  # the bits of a player's state that show a tackle, also while it is frozen


class _States(NamedTuple):
    scenario: Scenario
    names: dict[int, str]  # the teams', by side
    cycles: list[int]
    ball: np.ndarray
    players: np.ndarray
    is_tackling: np.ndarray
    is_complete: bool


def _damaged(path: Path, line: int) -> InputError:
    return InputError(f"{path} is damaged in line {line:,}.")


def _scenario_of(path: Path, roster: list[tuple[int, int]]) -> Scenario:
    attackers = sum(side == rules.OFFENSE for side, _ in roster)
    if 0 < attackers <= len(rules.OFFENSE_SHIRTS) and len(roster) - attackers <= len(rules.DEFENSE_SHIRTS):
        scenario = Scenario(offense_agents=0, offense_npcs=attackers, defense_npcs=len(roster) - attackers)
        if scenario.roster == roster:
            return scenario
    raise InputError(f"{path} is not of Half Field Offense: it has {len(roster)} players, in other shirts than HFO's.")


def _read_states(path: Path) -> _States | None:
    """Up to the cycle in which a player has left, if one has. None if the game never began."""
    names: dict[int, str] = {}
    cycles: list[int] = []
    balls, rows, tackling, scenario, is_complete = [], [], [], None, False
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        if (version := lines.readline(8)) and version.strip() not in _VERSIONS:
            raise InputError(f"{path} is not a game log of version 4 to 6, which begins with ULG4, ULG5 or ULG6.")
        for number, line in enumerate(lines, 2):
            if not line.startswith("(show "):
                is_complete |= '"(result ' in line
                names = (
                    dict(zip(_SIDES.values(), teams.groups(), strict=True)) if (teams := _TEAMS.match(line)) else names
                )
                continue
            if not line.endswith("\n"):
                break
            if not (show := _SHOW.match(line)) or line.count("(") != line.count(")"):
                raise _damaged(path, number)
            players = _PLAYER.findall(line)
            if (cycle := int(show[1])) == 0 or cycle in cycles[-1:]:  # the clock stands
                continue
            scenario = scenario or _scenario_of(path, [(_SIDES[side], int(shirt)) for side, shirt, *_ in players])
            if len(players) != scenario.players:
                is_complete = True
                break
            try:
                balls.append(list(map(float, show.groups()[1:])))
                rows.append([list(map(float, player[3:])) for player in players])
                tackling.append([int(player[2], 16) & _TACKLING for player in players])
            except ValueError:
                raise _damaged(path, number) from None
            cycles.append(cycle)
    if scenario is None:
        return None
    ball, states = np.array(balls, np.float32), np.array(rows, np.float32)
    if not (names and np.isfinite(ball).all() and np.isfinite(states).all()):
        raise InputError(f"{path} is damaged: it names no teams, or has a number that is not finite.")
    return _States(scenario, names, cycles, ball, states, np.array(tackling, dtype=bool), is_complete)


def _read_commands(path: Path, states: _States) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each cycle's commands and status, and for each player the last row in which the server heard it."""
    rows = {cycle: row for row, cycle in enumerate(states.cycles)}
    senders = {f"{states.names[side]}_{shirt}": index for index, (side, shirt) in enumerate(states.scenario.roster)}
    commands = np.zeros((*states.players.shape[:2], actions.LOW_COMMAND_SIZE), dtype=np.float32)
    commands[..., 0] = actions.NOOP_COMMAND
    status, last_heard = np.zeros(len(rows), dtype=np.int8), np.full(len(senders), -1)
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not (parts := _LINE.match(line)):
                if number == 1:
                    raise InputError(f"{path} is not a server's log of commands.")
                continue  # a player's message may have line breaks
            if (row := rows.get(int(parts[1]))) is None or not line.endswith("\n"):
                continue
            if parts[3] in rules.Status.__members__:
                status[row] = max(status[row], rules.Status[parts[3]])
            if (player := senders.get(parts[2])) is None:
                continue
            last_heard[player] = row
            if (command := _COMMAND.search(line)) and commands[row, player, 0] == actions.NOOP_COMMAND:
                try:
                    numbers = [float(_FLAGS.get(word, word)) for word in command[2].split()[:2]]
                except ValueError:  # the server refuses it too
                    continue
                if np.isfinite(sum(numbers)):
                    commands[row, player, : 1 + len(numbers)] = actions.COMMANDS[command[1]], *numbers
    return commands, status, last_heard


def _frozen(commands: np.ndarray, is_tackling: np.ndarray) -> np.ndarray:
    """The cycles that each player has still to wait after a tackle. After a foul that worked there are none."""
    frozen = np.zeros(is_tackling.shape, dtype=np.int8)
    waits = np.arange(rules.TACKLE_FREEZE_CYCLES, 0, -1)
    for row, player in np.argwhere(commands[:-2, :, 0] == actions.TACKLE_COMMAND):
        tackles_again = commands[row + 1, player, 0] == actions.TACKLE_COMMAND and commands[row, player, 2]
        if not frozen[row, player] and is_tackling[row + 2, player] and not tackles_again:
            frozen[row + 1 : row + 1 + len(waits), player] = waits[: len(frozen) - row - 1]
    return frozen


def read_game_log(path: Path) -> tuple[RecordedGame | None, bool]:
    """Returns the whole episodes of a pair of logs, if there are any, and whether the logs are cut short.

    An episode is not whole once a player has crashed. `path` is either of the two files.
    """
    states_path, commands_path = path.with_suffix(".rcg"), path.with_suffix(".rcl")
    if not states_path.is_file():
        raise InputError(f"{path} needs its log of states, {states_path}, beside it.")
    if (states := _read_states(states_path)) is None:
        return None, True
    if not commands_path.is_file():
        raise InputError(f"{path} needs its log of commands, {commands_path}, beside it.")
    commands, status, last_heard = _read_commands(commands_path, states)
    if last_heard.max() >= 0 > last_heard.min():
        side, shirt = states.scenario.roster[last_heard.argmin()]
        raise InputError(
            f"{commands_path} has no command of {states.names[side]}'s player {shirt}. Is it of the same game as "
            f"{states_path.name}?"
        )
    is_cut = not states.is_complete or bool(last_heard.max() < len(status) - 3)
    if not len(ends := np.flatnonzero(status[: last_heard.min() + 2])):
        return None, is_cut
    arrays = states.ball, states.players, commands, _frozen(commands, states.is_tackling), status
    return RecordedGame(states.scenario, states.names, *(array[: ends[-1] + 1] for array in arrays)), is_cut

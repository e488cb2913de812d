"""Reads the states (.rcg) and the commands (.rcl) that upstream's server logs, and stores them."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.runs.files import replacing

RecordedGame = dict[str, np.ndarray]  # each array has a row for each cycle

_FORMAT = 1
_SHOW = re.compile(r"\(show (\d+) \(\(b\) ([^)]*)\)")
_COMMAND = re.compile(r"(\d+),0\tRecv \w+_(left|right)_(\d+): \((dash|turn|kick|tackle|catch) ([^)]*)\)")


def read_game(states: Path, commands: Path, scenario: Scenario) -> RecordedGame:
    """Returns, by cycle: `ball` [4], `players` [player, 8] and `commands` [player, 3] as the server received them."""
    names = [("l" if side == rules.OFFENSE else "r", shirt) for side, shirt in scenario.roster]
    patterns = [
        re.compile(
            rf"\(\({side} {shirt}\) \d+ 0x\w+ (\S+) (\S+) (\S+) (\S+) (\S+) [^(]*\(v[^)]*\) \(s (\S+) (\S+) (\S+)"
        )
        for side, shirt in names
    ]
    by_cycle = {}
    with states.open() as lines:
        for line in lines:
            if (show := _SHOW.match(line)) and all(players := [pattern.search(line) for pattern in patterns]):
                by_cycle[int(show[1])] = (show[2].split(), [player.groups() for player in players if player])
    by_cycle.pop(0, None)  # before the kick-off
    rows = {cycle: row for row, cycle in enumerate(by_cycle)}
    given = np.zeros((len(rows), len(names), 3), dtype=np.float32)
    given[..., 0] = actions.NOOP_COMMAND
    with commands.open(errors="replace") as lines:
        for line in lines:
            if (command := _COMMAND.match(line)) and int(command[1]) in rows:
                words = [word for word in command[5].split() if word not in ("on", "off")]
                row, player = rows[int(command[1])], names.index((command[2][0], int(command[3])))
                given[row, player, : 1 + len(words)] = actions.COMMANDS[command[4]], *words
    balls, players_by_cycle = zip(*by_cycle.values(), strict=True)
    return {"ball": np.array(balls, np.float32), "players": np.array(players_by_cycle, np.float32), "commands": given}


def save_recording(path: Path, scenario: Scenario, game: RecordedGame) -> None:
    described = json.dumps(dataclasses.asdict(scenario))
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, format=_FORMAT, scenario=described, **game)


def load_recording(path: Path) -> tuple[Scenario, RecordedGame]:
    with np.load(path, allow_pickle=False) as stored:
        game = {name: stored[name] for name in stored if name not in ("format", "scenario")}
        return Scenario(**json.loads(stored["scenario"].item())), game

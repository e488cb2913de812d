"""Makes a recording of a server's pair of logs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.modelling.recorded_game import RecordedGame
from hfo_marl.robocup.log_reading import StateLog, hfo_scenario, partner, read_commands
from hfo_marl.robocup.shows import roster_in, rows_of


class _States(NamedTuple):
    scenario: Scenario
    names: dict[int, str]  # the teams', by side
    cycles: list[int]
    frames: np.ndarray
    is_complete: bool


def _read_states(path: Path) -> _States | None:
    """Up to the cycle in which a player has left, if one has. None if the game never began."""
    log, cycles, shown, scenario = StateLog(path), [], [], None
    for cycle in log:
        roster = roster_in(cycle.frame)
        if scenario is None:
            scenario, rows = hfo_scenario(roster), rows_of(roster)
        if scenario is None:
            raise InputError(
                f"{path} is not of Half Field Offense: it has {len(roster)} players, in other shirts than HFO's."
            )
        if len(roster) != len(rows) - 1:
            log.is_complete = True
            break
        cycles.append(cycle.number)
        shown.append(cycle.frame[rows])
    if scenario is None:
        return None
    if not log.names:
        raise InputError(f"{path} is damaged: it names no teams.")
    return _States(scenario, log.names, cycles, np.array(shown), log.is_complete)


def _read_commands(path: Path, states: _States) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each cycle's commands and status, and for each player the last row in which the server heard it."""
    rows = {cycle: row for row, cycle in enumerate(states.cycles)}
    senders = {f"{states.names[side]}_{shirt}": index for index, (side, shirt) in enumerate(states.scenario.roster)}
    commands = np.zeros((len(rows), len(senders), actions.LOW_COMMAND_SIZE), dtype=np.float32)
    commands[..., 0] = actions.NOOP_COMMAND
    status, last_heard = np.zeros(len(rows), dtype=np.int8), np.full(len(senders), -1)
    for received in read_commands(path):
        if (row := rows.get(received.cycle)) is not None:
            status[row] = received.status
            for sender in received.commands.keys() & senders.keys():
                commands[row, senders[sender]], last_heard[senders[sender]] = received.commands[sender], row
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
    states_path, commands_path = partner(path, ".rcg"), partner(path, ".rcl")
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
    ball, players = states.frames[:, frames.BALL, : frames.BODY], states.frames[:, 1:]
    frozen, contacts = _frozen(commands, players[..., frames.FROZEN] > 0), players[..., frames.CONTACT]
    arrays = ball, players[..., : frames.COMMAND], commands, frozen, status, contacts
    return RecordedGame(states.scenario, states.names, *(array[: ends[-1] + 1].copy() for array in arrays)), is_cut

"""The `show` record, which has one cycle of a match. Game logs and the monitor protocol both consist of these."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hfo_marl.game import actions, frames, rules
from hfo_marl.game.frames import BALL, COMMAND, CONTACT, FROZEN, Roster

SIDES = {"l": rules.OFFENSE, "r": rules.DEFENSE}
EVERYONE = [(side, shirt) for side in SIDES.values() for shirt in range(1, 12)]  # the roster of a show that is read
# A viewer has defaults for all other parameters.
PARAMETERS = (
    f"(server_param (goal_width {2 * rules.GOAL_HALF_WIDTH})(ball_size {rules.BALL_RADIUS})"
    f"(ball_decay {rules.BALL_DECAY})(stamina_max {rules.MAX_STAMINA:g})(half_time -1))",
    "(player_param (player_types 1))",
    f"(player_type (id 0)(player_speed_max {rules.PLAYER_MAX_SPEED})(player_decay {rules.PLAYER_DECAY})"
    f"(player_size {rules.PLAYER_RADIUS})(kickable_margin {rules.KICKABLE_MARGIN}))",
)

# The bits of a player's state. A tackle's stay while the player is frozen.
_PRESENT, _KICK, _FAILED_KICK, _KEEPER, _CATCH, _FAILED_CATCH = 0x1, 0x2, 0x4, 0x8, 0x10, 0x20
_TACKLE, _FAILED_TACKLE = 0x1000, 0x2000
_COUNTED = [actions.COMMANDS[name] for name in ("kick", "dash", "turn", "catch", "tackle")]  # in a show's order
_BITS = {  # of a command that works, and of one that fails
    actions.KICK_COMMAND: (_KICK, _KICK | _FAILED_KICK),
    actions.CATCH_COMMAND: (_CATCH, _CATCH | _FAILED_CATCH),
    actions.TACKLE_COMMAND: (_TACKLE, _FAILED_TACKLE),
}
_LETTERS = {side: letter for letter, side in SIDES.items()}
# Viewers insist on all 22 players.
_ABSENT = [
    f"(({_LETTERS[side]} {shirt}) 0 0 {-3 * side * shirt} -37 0 0 0 0 (v h 90) (s 0 1 1 0) (c{' 0' * 11}))"
    for side, shirt in EVERYONE
]
_HEAD = re.compile(r"\(show (\d+) (?:\((?:pm|tm) [^)]*\) )*\(\(b\) (\S+) (\S+) (\S+) ([^)]+)\)")
_PLAYER = re.compile(  # one that is on the pitch
    r"\(\(([lr]) (\d+)\) -?\d+ (0x\w+) (\S+) (\S+) (\S+) (\S+) (\S+) [^(]*(?:\([^s][^)]*\) )*\(s (\S+) (\S+) ([^ )]+)"
    r"[^)]*\) ?(?:\(f [^)]*\) ?)?\(c (\d+) (\d+) (\d+) (\d+) \d+ \d+ \d+ \d+ (\d+)"
)
_LISTED = re.compile(r"\(\([lr] \d+\) -?\d+ (?!0 )")


class Show(NamedTuple):
    cycle: int
    frame: np.ndarray  # with a row for each of EVERYONE. Its commands have no parameters


def rows_of(roster: Roster) -> list[int]:
    """Where the ball and a roster's players are in the frame of a `Show`."""
    return [BALL, *(1 + EVERYONE.index(player) for player in roster)]


def roster_in(frame: np.ndarray) -> list[tuple[int, int]]:
    """Those of EVERYONE who are on the pitch."""
    return [EVERYONE[index] for index in np.flatnonzero(~np.isnan(frame[1:, frames.X]))]


class ShowReader:
    """Reads a match's shows in their order. A player's command is the one whose count has grown since the last."""

    def __init__(self) -> None:
        self._counts: dict[int, list[str]] = {}  # by row

    def read(self, record: str) -> Show:
        """Raises ValueError if the record is damaged."""
        head, players = _HEAD.match(record), _PLAYER.findall(record)
        if not head or record.count("(") != record.count(")") or len(players) != len(_LISTED.findall(record)):
            raise ValueError("it is no show")
        rows, values = [BALL], [[*map(float, head.groups()[1:]), *[0.0] * (frames.COLUMNS - frames.BODY)]]
        for side, shirt, state, *numbers in players:
            if (bits := int(state, 16)) & _PRESENT:
                rows.append(row := 1 + EVERYONE.index((SIDES[side], int(shirt))))
                command, is_frozen = self._command(row, numbers[COMMAND:]), bool(bits & (_TACKLE | _FAILED_TACKLE))
                values.append([*map(float, numbers[:COMMAND]), command, 0, 0, _contact(command, bits), is_frozen])
        if not (np.abs(table := np.array(values)) < 1e9).all():
            raise ValueError("a number is not finite")
        frame = frames.blank(1 + len(EVERYONE))
        frame[rows] = table
        frame[:, frames.FIRST : frames.SECOND + 1] = np.nan
        return Show(int(head[1]), frame)

    def _command(self, row: int, counts: list[str]) -> int:
        earlier, self._counts[row] = self._counts.get(row, counts), counts
        grown = (command for command, old, new in zip(_COUNTED, earlier, counts, strict=True) if old != new)
        return next(grown, actions.NOOP_COMMAND)


def _contact(command: int, bits: int) -> int:
    if bits & (_KICK | _FAILED_KICK) == _KICK:
        return frames.KICKED
    if bits & (_CATCH | _FAILED_CATCH) == _CATCH:
        return frames.CAUGHT
    return frames.TACKLED if command == actions.TACKLE_COMMAND and not bits & _FAILED_TACKLE else frames.NO_CONTACT


class ShowWriter:
    """Words a match's frames in their order. `names` are the teams', by side."""

    def __init__(self, roster: Roster, names: Mapping[int, str]) -> None:
        self._names = " ".join(names[side] for side in SIDES.values())
        self._players = list(zip(range(1, len(roster) + 1), rows_of(roster)[1:], roster, strict=True))
        self._counts = [dict.fromkeys(_COUNTED, 0) for _ in range(1 + len(roster))]
        self._tackles = [_TACKLE] * (1 + len(roster))  # the bits of each one's last

    def teams(self, goals: int) -> str:
        return f"{self._names} {goals} 0"

    def objects(self, frame: np.ndarray) -> str:
        """What follows a show's head."""
        rows = np.nan_to_num(frame).tolist()
        shown = ["((b) {:.4f} {:.4f} {:.4f} {:.4f})".format(*rows[BALL]), *_ABSENT]
        for row, place, (side, shirt) in self._players:
            command, counts = int(rows[row][COMMAND]), self._counts[row]
            if command in counts:
                counts[command] += 1
            state = _BITS.get(command, (0, 0))[not rows[row][CONTACT]]
            if command == actions.TACKLE_COMMAND:
                self._tackles[row] = state
            state |= _PRESENT | _KEEPER * ((side, shirt) == (rules.DEFENSE, rules.KEEPER_SHIRT))
            state |= self._tackles[row] * bool(rows[row][FROZEN])
            motion = "{:.4f} {:.4f} {:.4f} {:.4f} {:.3f} 0 (v h 90) (s {:g} {:g} {:g} {reserve:g})".format(
                *rows[row], reserve=rules.STAMINA_RESERVE
            )
            counted = "(c {} {} {} {} 0 0 0 0 {} 0 0)".format(*counts.values())
            shown[place] = f"(({_LETTERS[side]} {shirt}) 0 {state:#x} {motion} {counted})"
        return " ".join(shown)

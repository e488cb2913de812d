"""A recording: the whole episodes of a game log, in arrays that take a twentieth of its room."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfo_marl.game import actions, frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.commands import DASH_RATES
from hfo_marl.sim.state import BALL_COLUMNS, PLAYER_COLUMNS
from hfo_marl.system.files import DamagedFileError, open_archive, write_archive

_FORMAT = 2
_ARRAYS = ("ball", "players", "commands", "frozen", "status")


@dataclasses.dataclass(frozen=True)
class RecordedGame:
    """Each array has a row for each cycle. The players are in the order of the scenario's roster."""

    scenario: Scenario
    names: dict[int, str]  # the teams', by side
    ball: np.ndarray  # [cycle, 4]
    players: np.ndarray  # [cycle, player, 8]
    commands: np.ndarray  # [cycle, player, 3], as the server received them. A tackle's last says if it may be a foul
    frozen: np.ndarray  # [cycle, player]: the cycles still to wait after a tackle
    status: np.ndarray  # [cycle]: how the episode ended in it, or IN_GAME. The next cycle begins another
    contacts: np.ndarray | None = None  # [cycle, player], as in a frame. A file does not keep them

    @property
    def episodes(self) -> int:
        return int(np.count_nonzero(self.status))

    @property
    def is_start(self) -> np.ndarray:
        """[cycle]: whether it is an episode's first."""
        return np.r_[True, self.status[:-1] != rules.IN_GAME]

    def frames(self) -> np.ndarray:
        """[cycle, object, column]"""
        shown = np.zeros((len(self.ball), 1 + self.scenario.players, frames.COLUMNS), dtype=np.float32)
        commands, players = self.commands.copy(), shown[:, 1:]
        turns = commands[..., 0] == actions.TURN_COMMAND
        commands[turns, 1] = commands[turns, 1].clip(-180, 180) / frames.inertia(self.players)[turns]
        commands[(self.frozen > 0) | (self.status != rules.IN_GAME)[:, None]] = actions.NOOP_COMMAND, 0, 0
        shown[:, frames.BALL, : frames.BODY], players[..., : frames.COMMAND] = self.ball, self.players
        players[..., frames.COMMAND : frames.CONTACT] = np.roll(commands, 1, axis=0)
        players[..., frames.CONTACT], players[..., frames.FROZEN] = self.contacts, self.frozen
        return shown

    def mirrored(self) -> "RecordedGame":
        """With y turned into -y."""
        commands = self.commands.copy()
        has_power = np.isin(commands[..., 0], (actions.DASH_COMMAND, actions.KICK_COMMAND))
        commands[..., 1:] *= np.where(has_power[..., None], (1, -1), (-1, 1))
        ball, players = self.ball * frames.MIRROR_SIGNS[: frames.BODY], self.players * frames.MIRROR_SIGNS
        return dataclasses.replace(self, ball=ball, players=players, commands=commands)

    def save(self, path: Path) -> None:
        header = {"format": _FORMAT, "recording": dataclasses.asdict(self.scenario), "names": list(self.names.items())}
        write_archive(path, header, {name: getattr(self, name) for name in _ARRAYS}, compress=True)


def load_recording(path: Path) -> RecordedGame:
    with open_archive(path, _FORMAT) as (header, arrays):
        try:
            scenario, stored = Scenario(**header["recording"]), [arrays[name] for name in _ARRAYS]
            cycles, players = len(stored[0]), scenario.players
            shapes = [(4,), (players, 8), (players, 3), (players,), ()]
            if [array.shape for array in stored] != [(cycles, *shape) for shape in shapes]:
                raise ValueError
            return RecordedGame(scenario, dict(header["names"]), *stored)
        except (KeyError, TypeError, ValueError):
            raise DamagedFileError(
                f"{path} is not a recording. Name .rcg logs, or the recordings of `adapt`."
            ) from None


class Effects(NamedTuple):
    """What commands do without noise. Vectors are complex numbers."""

    dash: np.ndarray  # the player's acceleration
    turn: np.ndarray  # degrees
    ball: np.ndarray  # its velocity
    tackle: np.ndarray  # its direction, or NaN


def effects(commands: np.ndarray, ball: np.ndarray, players: np.ndarray, by_client: bool) -> Effects:
    """`by_client` is for commands from a log, whose turns the client has already corrected for inertia."""
    number, first, second = np.moveaxis(commands.astype(np.float64), -1, 0)
    player, rolling = (
        dict(zip(names, np.moveaxis(state, -1, 0), strict=True))
        for names, state in ((PLAYER_COLUMNS, players), (BALL_COLUMNS, ball[:, None]))
    )
    facing, power = np.exp(1j * np.radians(player["body"])), first.clip(-rules.MAX_POWER, rules.MAX_POWER)

    eighth = np.rint(np.nan_to_num(second) / 45).astype(int) % 8
    dash = power * rules.DASH_RATE * player["effort"] * DASH_RATES[eighth] * np.exp(1j * np.pi / 4 * eighth)
    inertia = frames.inertia(players)
    turn = first / inertia if by_client else ((first + 180) % 360 - 180).clip(-180 / inertia, 180 / inertia)
    to_ball = (rolling["x"] - player["x"] + 1j * (rolling["y"] - player["y"])) / facing
    gap = (abs(to_ball) - rules.PLAYER_RADIUS - rules.BALL_RADIUS) / rules.KICKABLE_MARGIN
    rate = rules.KICK_RATE * (1 - (abs(np.angle(to_ball)) / np.pi + gap) / 4)
    kick = power * rate * facing * np.exp(1j * np.radians(second))
    return Effects(
        np.where(number == actions.DASH_COMMAND, dash, 0),
        np.where(number == actions.TURN_COMMAND, turn, 0),
        rolling["vx"] + 1j * rolling["vy"] + np.where(number == actions.KICK_COMMAND, kick, 0),
        np.where(number == actions.TACKLE_COMMAND, first, np.nan),
    )

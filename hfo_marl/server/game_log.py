"""Writes a served match as RoboCup's pair of logs: states (.rcg, version 5) and commands (.rcl)."""

import math
import time
from pathlib import Path

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.server.seating import team_name

_PRESENT, _KEEPER, _TACKLING = 0x1, 0x8, 0x1000  # bits of a player's state


def _as_received(command: np.ndarray, speed: float) -> str:
    """A command in the words of a client, which has corrected a turn for inertia."""
    number, first, second = command
    if number == actions.TURN_COMMAND:
        turn = ((first + 180) % 360 - 180) * (1 + rules.TURN_INERTIA * speed)
        return f"(turn {min(max(turn, -180), 180):.3f})"
    return {
        actions.DASH_COMMAND: f"(dash {first:.3f} {second:.3f})",
        actions.KICK_COMMAND: f"(kick {first:.3f} {second:.3f})",
        actions.TACKLE_COMMAND: f"(tackle {first:.3f} {'on' if second else 'off'})",
        actions.CATCH_COMMAND: "(catch 0)",
    }.get(number, "(turn 0)")


class GameLog:
    """The pair of files. Their cycles are those that the agents see, and each episode's last."""

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        self._teams = {side: team_name(scenario, side) for side in (rules.OFFENSE, rules.DEFENSE)}
        self._roster = scenario.roster
        self._order = sorted(
            range(scenario.players), key=lambda player: (-scenario.sides[player], scenario.shirts[player])
        )
        self._cycle = 0
        self._speeds = [0.0] * scenario.players
        stem = f"{time.strftime('%Y%m%d%H%M%S')}-{'-vs-'.join(self._teams.values())}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._states, self._commands = ((folder / f"{stem}{suffix}").open("a") for suffix in (".rcg", ".rcl"))
        except OSError as error:
            raise InputError(f"Cannot log to {folder}: {error.strerror}. Choose another --log-dir.") from None
        print(
            "ULG5",
            "(playmode 1 play_on)",
            f"(team 1 {' '.join(self._teams.values())} 0 0)",
            sep="\n",
            file=self._states,
        )

    def add_state(self, match: np.ndarray, players: np.ndarray) -> None:
        """Begins a cycle, from the simulator's records of a match."""
        self._cycle += 1
        self._speeds = [math.hypot(player["vx"], player["vy"]) for player in players]
        shown = [f"((b) {match['x']:.4f} {match['y']:.4f} {match['vx']:.4f} {match['vy']:.4f})"]
        for player in players[self._order]:
            is_keeper = (player["side"], player["shirt"]) == (rules.DEFENSE, rules.KEEPER_SHIRT)
            state = _PRESENT | _KEEPER * is_keeper | _TACKLING * bool(player["frozen"])
            motion = " ".join(f"{player[name]:.4f}" for name in ("x", "y", "vx", "vy", "body"))
            stamina = " ".join(f"{player[name]:g}" for name in ("stamina", "effort", "recovery", "reserve"))
            name = f"{'l' if player['side'] == rules.OFFENSE else 'r'} {player['shirt']}"
            shown.append(f"(({name}) 0 {state:#x} {motion} 0 (v h 90) (s {stamina}) (c{' 0' * 11}))")
        print(f"(show {self._cycle} {' '.join(shown)})", file=self._states)
        print(f"{self._cycle},0\t(referee {rules.Status(int(match['status'])).name})", file=self._commands)

    def add_commands(self, players: np.ndarray) -> None:
        """Those of the cycle that was begun last, from the players' records after it."""
        for (side, shirt), command, speed in zip(self._roster, players["command"], self._speeds, strict=True):
            print(
                f"{self._cycle},0\tRecv {self._teams[side]}_{shirt}: {_as_received(command, speed)}",
                file=self._commands,
            )

    def close(self) -> None:
        print(f'(msg {self._cycle} 1 "(result {"-vs-".join(self._teams.values())})")', file=self._states)
        self._states.close()
        self._commands.close()

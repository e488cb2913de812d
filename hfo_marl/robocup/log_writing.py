"""Writes a match as RoboCup's pair of logs: states (.rcg, version 5) and commands (.rcl)."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import numpy as np

from hfo_marl.game import actions, frames, rules
from hfo_marl.game.frames import COMMAND, SECOND, Roster
from hfo_marl.robocup.shows import PARAMETERS, ShowWriter


def free_logs(folder: Path) -> Iterator[Path]:
    """The names game0001.rcg and so on that no pair of logs in a folder has."""
    paths = (folder / f"game{number:04d}.rcg" for number in itertools.count(1))
    return (path for path in paths if not (path.exists() or path.with_suffix(".rcl").exists()))


def as_sent(number: float, first: float, second: float, inertia: float) -> tuple[str, list[float]]:
    """A command's name and parameters as a client sends them, which has corrected a turn for inertia."""
    if number == actions.TURN_COMMAND:
        return "turn", [min(max(((first + 180) % 360 - 180) * inertia, -180), 180)]
    return {
        actions.DASH_COMMAND: ("dash", [first, second]),
        actions.KICK_COMMAND: ("kick", [first, second]),
        actions.TACKLE_COMMAND: ("tackle", [first]),
        actions.CATCH_COMMAND: ("catch", [0.0]),
    }.get(int(number), ("turn", [0.0]))


class LogWriter:
    """The cycles are those that the agents see, and each episode's last. `names` are the teams', by side."""

    def __init__(self, states: Path, commands: Path, roster: Roster, names: Mapping[int, str]) -> None:
        self._shows = ShowWriter(roster, names)
        self._senders = [f"{names[side]}_{shirt}" for side, shirt in roster]
        self._result = "-vs-".join(names.values())
        self._cycle = self._goals = 0
        self._is_under_way = False
        states.parent.mkdir(parents=True, exist_ok=True)
        self._states, self._commands = states.open("w"), commands.open("w")
        head = "ULG5", *PARAMETERS, "(playmode 1 play_on)", f"(team 1 {self._shows.teams(0)})"
        print(*head, sep="\n", file=self._states)

    @classmethod
    def in_folder(cls, folder: Path, roster: Roster, names: Mapping[int, str]) -> Self:
        """Writes the folder's next pair of logs."""
        path = next(free_logs(folder))
        return cls(path, path.with_suffix(".rcl"), roster, names)

    def add_step(self, before: np.ndarray, after: np.ndarray, status: int) -> None:
        """Takes the frames around a step. A command whose parameters are not known is left out."""
        if not self._is_under_way:
            self._add_frame(before, rules.IN_GAME)
        commands, inertias = after[1:, COMMAND : SECOND + 1].tolist(), frames.inertia(before[1:]).tolist()
        for sender, (number, first, second), inertia in zip(self._senders, commands, inertias, strict=True):
            if not math.isnan(first):
                name, parameters = as_sent(number, first, second, inertia)
                words = [name, *map("{:.3f}".format, parameters), *["on" if second else "off"] * (name == "tackle")]
                print(f"{self._cycle},0\tRecv {sender}: ({' '.join(words)})", file=self._commands)
        self._add_frame(after, status)
        self._is_under_way = status == rules.IN_GAME

    def add_episode(self, episode: np.ndarray, status: int) -> None:
        """Takes all its frames."""
        for step in range(1, len(episode)):
            self.add_step(episode[step - 1], episode[step], status if step == len(episode) - 1 else rules.IN_GAME)

    def close(self) -> None:
        with self._states, self._commands:
            print(f'(msg {self._cycle} 1 "(result {self._result})")', file=self._states)

    def _add_frame(self, frame: np.ndarray, status: int) -> None:
        self._cycle += 1
        call = f"(referee {rules.Status(status).name})"
        if status == rules.GOAL:
            self._goals += 1
            print(f"(team {self._cycle} {self._shows.teams(self._goals)})", file=self._states)
        if status != rules.IN_GAME:
            print(f'(msg {self._cycle} 1 "{call}")', file=self._states)
        print(f"(show {self._cycle} {self._shows.objects(frame)})", file=self._states)
        print(f"{self._cycle},0\t{call}", file=self._commands)

"""Makes frames of what servers show their viewers. Agents never see an episode's last cycle, nor others' commands."""

from collections.abc import Sequence

import numpy as np

from hfo_marl.game import frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.robocup.shows import ShowReader, rows_of


class Spectator:
    """`frames` [match, object, column] are those of now. They are blank where a server shows nothing."""

    def __init__(self, scenario: Scenario, matches: int) -> None:
        self.frames = frames.blank(matches, 1 + scenario.players)
        self._rows, self._readers = rows_of(scenario.roster), [ShowReader() for _ in range(matches)]

    def join(self, match: int, shows: Sequence[str]) -> None:
        """Begins with a new server."""
        self._readers[match] = ShowReader()
        self.frames[match] = self._read(match, shows)[-1]

    def step(self, shows: Sequence[Sequence[str]], status: np.ndarray, commands: np.ndarray) -> np.ndarray:
        """Takes each match's new shows and its agents' commands. Returns frames [before or after, match, ...]."""
        around = np.stack([self.frames, self.frames])
        for match, of_match in enumerate(shows):
            shown = self._read(match, of_match)  # after an episode's last come those of the next one's start
            around[1, match], self.frames[match] = shown[-1 if status[match] == rules.IN_GAME else 0], shown[-1]
        # A show has no parameters, but the agents' own are known.
        agents = around[1, :, 1 : 1 + commands.shape[1], frames.COMMAND : frames.CONTACT]
        was_sent = agents[..., 0] == commands[..., 0]
        agents[was_sent] = commands[was_sent][:, : agents.shape[2]]
        return around

    def _read(self, match: int, shows: Sequence[str]) -> list[np.ndarray]:
        try:
            shown = [self._readers[match].read(show).frame[self._rows] for show in shows]
        except ValueError:
            shown = []
        return shown or [frames.blank(len(self._rows))]

"""`serve --record`: each scripted player's high-level features and commands, in the lines that upstream writes."""

import dataclasses
from pathlib import Path

import numpy as np

from hfo_marl.game import frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.robocup.log_writing import as_sent
from hfo_marl.server.api.records import Record
from hfo_marl.server.seating import team_name


class ScriptedRecords:
    def __init__(self, folder: Path, scenario: Scenario) -> None:
        from hfo_marl.sim.simulator import Simulator  # as in serve.py

        sizes = {"offense_agents": scenario.attackers, "defense_agents": scenario.defenders}
        everyone = Scenario(**sizes, feature_set="high", defense_feature_set="high")  # type: ignore[arg-type]
        self._eyes = Simulator(dataclasses.replace(everyone, agent_play_goalie=bool(scenario.defenders)))
        self._rows = [1 + scenario.roster.index(player) for player in everyone.roster]
        self._records = {
            seat: Record(str(folder), team_name(scenario, side), shirt)
            for seat, (side, shirt) in enumerate(everyone.roster)
            if (side, shirt) not in scenario.agent_shirts
        }

    def add_step(self, cycle: int, before: np.ndarray, after: np.ndarray, status: int) -> None:
        self._add_state(cycle, before, rules.IN_GAME)
        for seat, record in self._records.items():
            row = self._rows[seat]
            number, first, second = after[row, frames.COMMAND : frames.CONTACT]
            name, parameters = as_sent(number, first, second, float(frames.inertia(before[row])))
            record.add_command(cycle, name.title(), parameters)
        if status != rules.IN_GAME:
            self._add_state(cycle + 1, after, status)

    def close(self) -> None:
        for record in self._records.values():
            record.close()

    def _add_state(self, cycle: int, frame: np.ndarray, status: int) -> None:
        self._eyes.show(frame[None, [frames.BALL, *self._rows]], np.ones(1, dtype=bool))
        for seat, record in self._records.items():
            record.add_state(cycle, status, self._eyes.observations[0, seat, : self._eyes.feature_counts[seat]])

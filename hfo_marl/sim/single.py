"""One match, as a server plays it."""

from collections.abc import Sequence

import numpy as np

from hfo_marl.game import actions
from hfo_marl.game.scenario import FEATURE_SETS, Scenario
from hfo_marl.sim.simulator import Seed, Simulator


class SingleMatch:
    """Fill `commands` [agent, 4], then step. `observations` has an array for each agent, of its own feature set."""

    def __init__(self, scenario: Scenario, seed: Seed, feature_sets: Sequence[str] | None = None) -> None:
        self._simulator = simulator = Simulator(scenario, 1, seed, feature_sets=feature_sets, new_server=True)
        self._commands = np.zeros((1, scenario.agents, actions.COMMAND_SIZE), dtype=np.float32)
        self.commands = self._commands[0]
        rows = zip(simulator.observations[0], simulator.feature_counts, strict=True)
        self.observations = [row[:count] for row, count in rows]
        self._side, self._shirt = simulator.holders()

    def step(self) -> int:
        return self._simulator.step(self._commands).item()

    def restart(self) -> None:
        self._simulator.restart(np.ones(1, dtype=bool))

    def holder(self) -> tuple[int, int]:
        return self._side.item(), self._shirt.item()


def compile_kernels(scenario: Scenario) -> None:
    """Readies whatever a scenario's agents may ask for, so that no later step waits for the compiler."""
    for feature_set in FEATURE_SETS:
        SingleMatch(scenario, 0, [feature_set] * scenario.agents).step()

"""The curriculum of --grow-goals: each match begins as 2v2, and its teams grow as the attackers score."""

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.game import rules
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.game import Game, GameWrapper, Step, View

FIRST_TEAM_SIZE = 2
# The side backs come first. Attackers who begin against a centre back learn to go round it, which they close off.
_FIRST_DEFENDERS = (rules.KEEPER_SHIRT, 4, 5)
_ORDERS = {
    rules.OFFENSE: rules.OFFENSE_SHIRTS,
    rules.DEFENSE: tuple(dict.fromkeys((*_FIRST_DEFENDERS, *rules.DEFENSE_SHIRTS))),
}


class GrowingGame(GameWrapper):
    """After every `goals_each` goals in a match, each of its sides gains a player. A seat is inactive until then.

    A large team seldom gets near the goal by chance, so it never finds how to beat the keeper. Two attackers do.
    """

    def __init__(self, game: Game, simulator: Simulator, goals_each: int) -> None:
        super().__init__(game)
        self._simulator, self._goals_each = simulator, goals_each
        roster = simulator.scenario.roster
        orders = {side: [shirt for shirt in order if (side, shirt) in roster] for side, order in _ORDERS.items()}
        turns = np.array([orders[side].index(shirt) for side, shirt in roster])  # at which each player joins
        self._goals = np.zeros(len(simulator.matches), dtype=np.int64)
        self._benched_by_growth = turns >= FIRST_TEAM_SIZE + np.arange(len(roster))[:, None]
        simulator.bench(np.ones(len(self._goals), dtype=bool), self._benched())

    @property
    def view(self) -> View:
        return self._game.view._replace(active=self._active())

    def step(self, moves: np.ndarray) -> Step:
        step = self._game.step(moves)
        step = step._replace(after=step.after._replace(active=self._active()))
        self._goals += step.status == rules.GOAL
        self._simulator.bench(step.status != rules.IN_GAME, self._benched())
        return step

    def progress(self) -> dict[str, float]:
        return {"players": float((~self._benched()).sum(axis=1).mean())}

    def state(self) -> State:
        return self._game.state() | {"goals": self._goals}

    def _benched(self) -> np.ndarray:
        """[match, player]: who has not joined yet."""
        return self._benched_by_growth.take(self._goals // self._goals_each, axis=0, mode="clip")

    def _active(self) -> np.ndarray:
        return ~self._benched()[:, self.seats.start : self.seats.stop]

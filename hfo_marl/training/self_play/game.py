"""A game in which a league's members play some of the sides."""

from typing import Any

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.distributed.group import RankGroup
from hfo_marl.memories import blank_memory, carry_over
from hfo_marl.specs import IN_PLAY
from hfo_marl.tasks.game import Game, GameWrapper, Step, View
from hfo_marl.training.schedules import crossed
from hfo_marl.training.self_play.league import LEARNER, League


class LeagueGame(GameWrapper):
    """Each episode has a pairing of its own. The seats that a member plays are shown as inactive.

    `game` has two groups and all their seats, so no other rank has a copy that the members' moves must reach.
    """

    def __init__(self, game: Game, league: League) -> None:
        super().__init__(game)
        self.league = league
        self._sides = [self.spec.groups.index(self.spec.group_of(seat)) for seat in self.seats]
        self._pairings = league.draw(len(game.view.observations))
        self._counts = np.ones(len(self._pairings), dtype=bool)  # it began as usual, and no member was replaced
        self._memory = blank_memory(
            len(self._pairings), len(self.seats), max(pool.memory_size for pool in league.pools)
        )
        # By member, and last for the learner: the number of its script, or -1.
        self._scripts = [
            np.array([*pool.scripts.values(), *[-1] * (len(pool.steps) - len(pool.scripts) + 1)])
            for pool in league.pools
        ]

    @property
    def view(self) -> View:
        return self._for_learners(self._game.view)

    def step(self, moves: np.ndarray) -> Step:
        moves, observations = moves.copy(), self._game.view.rows()
        for pool, members in zip(self.league.pools, self._pairings.T, strict=True):
            seats = self.spec.seats_of(pool.group)
            for member in np.unique(members[members >= len(pool.scripts)]).tolist():
                place = np.flatnonzero(members == member), slice(seats.start, seats.stop)
                memory = self._memory[place]
                moves[*place, : pool.group.actions.move_size] = pool.moves(member, observations[place], memory)
                self._memory[place] = memory
        scripts = [numbers[members] for numbers, members in zip(self._scripts, self._pairings.T, strict=True)]
        self._game.hand_over(np.stack(scripts, axis=1))
        step = self._game.step(moves)
        carry_over(self._memory, step.rewards, step.status == IN_PLAY)
        step = step._replace(after=self._for_learners(step.after))
        if (ended := step.status != IN_PLAY).any():
            self.league.record(self._pairings[ended & self._counts], step.status[ended & self._counts])
            self._pairings[ended] = self.league.draw(int(ended.sum()))
            near = ended & self.league.draw_near_starts(len(ended))
            self._counts[ended] = ~near[ended]
            self._game.restart_easier(near)
        return step

    def lr_shares(self) -> dict[str, float]:
        return dict(zip((group.name for group in self.spec.groups), self.league.update_shares().tolist(), strict=True))

    def review(self, earlier_step: int, step: int, ranks: RankGroup) -> None:
        super().review(earlier_step, step, ranks)
        if crossed(self.league.options.pool_every, earlier_step, step):
            self.end_round(step, ranks)

    def standings(self) -> dict[str, Any]:
        return {"pools": self.league.standings()}

    def end_round(self, step: int, ranks: RankGroup) -> None:
        replaced = self.league.end_round(step, self._game.view.rows(), ranks)
        self._counts &= (self._pairings != replaced).all(axis=1)

    def progress(self) -> dict[str, float]:
        return self.league.progress()

    def state(self) -> State:
        state = {"league": self.league.state(), "pairings": self._pairings, "pairing_counts": self._counts}
        return self._game.state() | state | ({"members_memory": self._memory} if self._memory.size else {})

    def _for_learners(self, view: View) -> View:
        return view._replace(active=(self._pairings == LEARNER)[:, self._sides] & ~view.inactive())

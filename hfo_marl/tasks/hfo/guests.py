"""Guests: fixed players who take the places of a side's scripted ones, as --opponent and --teammate ask."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config.lineup import Lineup
from hfo_marl.distributed.group import RankGroup
from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.game.teams import SCRIPTS, SPARRING
from hfo_marl.memories import blank_memory
from hfo_marl.tasks.hfo.connections import Connection, SimulatorConnection, StepResult


class GuestConnection:
    """Shows a match with guests as if they were scripted players.

    `whole` has all seats of the match as it is `played`. `teams` has each side's `TeamPolicy`, if it has one. Without
    that its guests stand still, unless a script of the simulator plays the whole side. The team's first rank chooses
    the guests' moves and sends them, as rounding could make ranks choose differently.
    """

    def __init__(
        self,
        whole: Connection,
        lineup: Lineup,
        played: Scenario,
        teams: Mapping[int, Any],
        seats: range,
        team: RankGroup,
    ) -> None:
        everyone, spec, learners_spec = played.agent_shirts, spec_of(played), spec_of(lineup.scenario)
        self._whole, self._team = whole, team
        self._learners = [everyone.index(shirt) for shirt in lineup.scenario.agent_shirts]
        self._held = self._learners[seats.start : seats.stop]
        self._row_size, self._move_size = learners_spec.row_size, learners_spec.move_size
        self._moves = np.zeros((len(whole.observations), len(everyone), spec.move_size), dtype=np.float32)
        memory_size = max((policies.memory_size for policies in teams.values()), default=0)
        self._memory = blank_memory(*self._moves.shape[:2], memory_size)
        self._is_guest = np.ones(self._moves.shape[:2], dtype=bool)
        self._is_guest[:, self._learners] = False
        self._teams = [(everyone.index(policies.scenario.agent_shirts[0]), policies) for policies in teams.values()]
        if (defender := lineup.beside_the_learners(rules.DEFENSE)) and defender.name in SPARRING:
            assert isinstance(whole, SimulatorConnection), "a script is refused on servers"
            whole.simulator.hand_over(np.tile([-1, SCRIPTS[rules.DEFENSE].index(defender.name)], (len(self._moves), 1)))

    @property
    def observations(self) -> np.ndarray:
        return self._whole.observations[:, self._held, : self._row_size]

    @property
    def true_states(self) -> np.ndarray | None:
        return self._of_held(self._whole.true_states)

    def step(self, moves: np.ndarray) -> StepResult:
        for first, policies in self._teams if self._team.rank == 0 else ():
            shirts = np.s_[:, first : first + len(policies)]  # the learners' moves among them are replaced
            chosen = policies.moves(self._whole.observations[shirts], self._memory[shirts], self._is_guest[shirts])
            self._moves[shirts][..., : chosen.shape[2]] = chosen
        everyones = self._team.gather(self._moves)[0]
        everyones[:, self._learners, : self._move_size] = moves[..., : self._move_size]
        after, status, on_ball, true_states, frames = self._whole.step(everyones)
        self._memory[status != rules.IN_GAME] = 0
        return StepResult(
            after[:, self._held, : self._row_size], status, on_ball[:, self._held], self._of_held(true_states), frames
        )

    def retire(self, chosen: np.ndarray) -> None:
        self._whole.retire(chosen)

    def checksum(self) -> int:
        return self._whole.checksum()

    def state(self) -> State:
        matches = self._whole.state()
        return matches and matches | ({"guest_memory": self._memory} if self._memory.size else {})

    def close(self) -> None:
        self._whole.close()

    def _of_held(self, true_states: np.ndarray | None) -> np.ndarray | None:
        return None if true_states is None else true_states[:, self._held]

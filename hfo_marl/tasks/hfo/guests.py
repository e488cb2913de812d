"""Guests: fixed players who take the places of a side's scripted ones, as --opponent and --teammate ask."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.distributed.group import Group
from hfo_marl.game import rules
from hfo_marl.game.scenario import SCRIPTS, SPARRING, MixedScenario, Scenario
from hfo_marl.game.spec import GROUP_NAMES, spec_of
from hfo_marl.memories import blank_memory
from hfo_marl.tasks.hfo.connections import Connection, SimulatorConnection, StepResult

# From observations [row, feature] and a memory, which it changes, to moves [row, move_size].
Player = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Guest:
    """A shirt without a player does nothing, unless a `script` of the simulator plays the whole side."""

    players: Mapping[int, Player] = dataclasses.field(default_factory=dict)  # by shirt
    feature_set: str = "low"
    action_set: str = "low"
    script: str | None = None
    memory_size: int = 0


Guests = Mapping[int, Guest]  # by side


def guest_of(name: str, team: Any) -> Guest:
    """`team` is a `TeamPolicy` for all shirts of one side, or None for a built-in guest."""
    if team is None:
        return Guest(script=name if name in SPARRING else None)
    match = team.scenario
    players = {shirt: policy.moves_by_memory for shirt, policy in zip(match.shirts, team, strict=False)}
    return Guest(players, match.feature_sets[0], match.action_sets[0], memory_size=team.memory_size)


def with_guests(scenario: Scenario, guests: Guests) -> Scenario:
    """The match as a back end plays it: the guests are agents too."""
    if not guests:
        return scenario
    settings: dict[str, Any] = dataclasses.asdict(scenario)
    for name in (GROUP_NAMES[side] for side in guests):
        settings[f"{name}_agents"] += settings[f"{name}_npcs"]
        settings |= {f"{name}_npcs": 0, f"{name}_team": "base"}
    settings["agent_play_goalie"] |= rules.DEFENSE in guests
    own = dict(zip(_agents_of(scenario), zip(scenario.feature_sets, scenario.action_sets, strict=True), strict=True))
    levels = [
        own.get((side, shirt)) or (guests[side].feature_set, guests[side].action_set)
        for side, shirt in _agents_of(Scenario(**settings))
    ]
    return MixedScenario(**settings, levels=tuple(levels))


def _agents_of(scenario: Scenario) -> list[tuple[int, int]]:
    """Each one's side and shirt."""
    return list(zip(scenario.sides, scenario.shirts, strict=True))[: scenario.agents]


class GuestConnection:
    """Shows a match with guests as if they were scripted players. `whole` has all seats of `with_guests`'s match.

    The team's first rank chooses the guests' moves and sends them, as rounding could make ranks choose differently.
    """

    def __init__(self, whole: Connection, scenario: Scenario, guests: Guests, seats: range, team: Group) -> None:
        played = with_guests(scenario, guests)
        everyone, spec = _agents_of(played), spec_of(played)
        self._whole, self._team = whole, team
        self._learners = [everyone.index(agent) for agent in _agents_of(scenario)]
        self._held = self._learners[seats.start : seats.stop]
        self._row_size, self._move_size = spec_of(scenario).row_size, spec_of(scenario).move_size
        self._moves = np.zeros((len(whole.observations), len(everyone), spec.move_size), dtype=np.float32)
        self._memory = blank_memory(*self._moves.shape[:2], max(guest.memory_size for guest in guests.values()))
        self._players = [
            (seat, spec.group_of(seat).row_size, guests[side].players[shirt])
            for seat, (side, shirt) in enumerate(everyone)
            if seat not in self._learners and shirt in guests[side].players
        ]
        scripts = [guests[side].script if side in guests else None for side in SCRIPTS]
        if any(scripts):
            numbers = [names.index(own) if own else -1 for own, names in zip(scripts, SCRIPTS.values(), strict=True)]
            assert isinstance(whole, SimulatorConnection), "a script is refused on servers"
            whole.simulator.hand_over(np.tile(numbers, (len(self._moves), 1)))

    @property
    def observations(self) -> np.ndarray:
        return self._whole.observations[:, self._held, : self._row_size]

    @property
    def true_states(self) -> np.ndarray | None:
        return self._of_held(self._whole.true_states)

    def step(self, moves: np.ndarray) -> StepResult:
        for seat, row_size, player in self._players if self._team.rank == 0 else ():
            own = player(self._whole.observations[:, seat, :row_size], self._memory[:, seat])
            self._moves[:, seat, : own.shape[1]] = own
        everyones = self._team.gather(self._moves)[0]
        everyones[:, self._learners, : self._move_size] = moves[..., : self._move_size]
        after, status, on_ball, true_states = self._whole.step(everyones)
        self._memory[status != rules.IN_GAME] = 0
        return StepResult(
            after[:, self._held, : self._row_size], status, on_ball[:, self._held], self._of_held(true_states)
        )

    def checksum(self) -> int:
        return self._whole.checksum()

    def state(self) -> State:
        matches = self._whole.state()
        return matches and matches | ({"guest_memory": self._memory} if self._memory.size else {})

    def close(self) -> None:
        self._whole.close()

    def _of_held(self, true_states: np.ndarray | None) -> np.ndarray | None:
        return None if true_states is None else true_states[:, self._held]

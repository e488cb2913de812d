"""One side's pool: who may play for it against the other side's learner.

A full pool drops the past policy that is redundant or nearly always loses: the one with the highest agreement + loss
rate^8. Its agreement is the share of observations on which it picks the same kind as the others. The newest quarter
always stay.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from hfo_marl.agents.policy import Policy
from hfo_marl.checkpointing import State
from hfo_marl.memories import blank_memory
from hfo_marl.seeds import seeded
from hfo_marl.training.bundle import AgentBundle

_MEMORY = 0.5  # the share of its earlier games that a member's recent record keeps at each round
_NEW_SHARE = 0.25  # of the past policies: the newest, which are never dropped
_LEAST_WEIGHT = 0.01
_HOPELESSNESS = 8  # an exponent: it makes a loss rate count only near 1
WINS, GAMES = range(2)


class Pool:
    """A *member* is a scripted team, or a past policy, which plays greedily. The scripted ones come first.

    A member's record is [WINS or GAMES] of the other side's learner against it.
    """

    def __init__(self, bundles: Sequence[AgentBundle], scripts: Mapping[str, int], size: int) -> None:
        self.group, self.scripts = bundles[0].spec.first_group, scripts
        self._bundles = bundles
        self._encoder = bundles[0].setup.encoder
        self.memory_size = bundles[0].agents[0].policy.memory_size + self._encoder.heard_size
        self._past = [[_blank_copy(bundle.agents[0].policy) for bundle in bundles] for _ in range(size)]
        members = len(scripts) + size
        self.steps = np.r_[np.zeros(len(scripts), np.int64), np.full(size, -1)]  # at which each joined; -1 if vacant
        self.ratings = np.zeros(members)
        self.recent_record, self._whole_record = np.zeros((2, members, 2))

    def names(self) -> list[str]:
        return [*self.scripts, *(f"step {step}" for step in self.steps[len(self.scripts) :] if step >= 0)]

    def win_rates(self) -> np.ndarray:
        """The other side's win rate against each member, or 0.5 before any game."""
        return _rates(self.recent_record)

    def add_games(self, record: np.ndarray) -> None:
        self.recent_record[:] = _MEMORY * self.recent_record + record
        self._whole_record += record

    def probabilities(self, exponent: float, scripted_share: float) -> np.ndarray:
        """Prioritized fictitious self-play (Vinyals et al. 2019): a member's weight is p x (1 - p)^exponent.

        p is the win rate against it. The first factor spares a learner the games that it cannot win yet. The scripted
        teams also share a fixed part evenly, so that none is forgotten.
        """
        rates = self.win_rates()
        weights = (rates * (1 - rates) ** exponent + _LEAST_WEIGHT) * (self.steps >= 0)
        scripted = np.arange(len(weights)) < len(self.scripts)
        return scripted_share * scripted / scripted.sum() + (1 - scripted_share) * weights / weights.sum()

    def moves(self, member: int, observations: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        """A past policy's moves, from observations [match, seat, feature] to [match, seat, move_size].

        It changes `memory` [match, seat, column] in place. Without one it plays as at an episode's start.
        """
        moves, memory = [], blank_memory(*observations.shape[:2], self.memory_size) if memory is None else memory
        observations = self._encoder.rows_of_team(observations, np.ones(observations.shape[:2], dtype=bool), memory)
        for policy, bundle in zip(self._past[member - len(self.scripts)], self._bundles, strict=True):
            seats = np.s_[:, bundle.seats.start : bundle.seats.stop]
            seen, shape = observations[seats], memory[seats].shape
            rows = memory[seats].reshape(shape[0] * shape[1], shape[2])
            moves.append(policy.moves_by_memory(seen.reshape(len(rows), -1), rows).reshape(*shape[:2], -1))
            memory[seats] = rows.reshape(shape)
        return np.concatenate(moves, axis=1)

    def agreements(self, observations: np.ndarray) -> np.ndarray:
        """[past policy]: how often each chooses the same kind of action as another, on some observations."""
        kinds = np.stack([self.moves(member, observations)[..., 0] for member in self._past_members()])
        return np.array([(kinds == chosen).mean() for chosen in kinds])

    def place_for_a_newcomer(self, agreements: np.ndarray) -> int:
        """A vacant place, or that of the least useful policy: it is much like the others, or nearly always loses."""
        members = self._past_members()
        if len(vacant := members[self.steps[members] < 0]):
            return int(vacant[0])
        older = np.argsort(self.steps[members])[: len(members) - int(_NEW_SHARE * len(members))]
        redundancy = agreements + _rates(self._whole_record[members]) ** _HOPELESSNESS
        return int(members[older[redundancy[older].argmax()]])

    def admit(self, member: int, step: int, rating: float, record: np.ndarray) -> None:
        """Puts a copy of the learner in a member's place. `record` is the other side's against the learner."""
        for policy, bundle in zip(self._past[member - len(self.scripts)], self._bundles, strict=True):
            policy.load_state_dict(bundle.agents[0].policy.state_dict())
        self.steps[member], self.ratings[member] = step, rating
        self.recent_record[member] = self._whole_record[member] = record

    def state(self) -> State:
        return {
            "steps": self.steps,
            "ratings": self.ratings,
            "recent_record": self.recent_record,
            "whole_record": self._whole_record,
            "policies": {
                f"{place}/{index}": policy.state_dict()
                for place, team in enumerate(self._past)
                for index, policy in enumerate(team)
            },
        }

    def _past_members(self) -> np.ndarray:
        return np.arange(len(self.scripts), len(self.steps))


def _rates(record: np.ndarray) -> np.ndarray:
    return (record[..., WINS] + 0.5) / (record[..., GAMES] + 1)


def _blank_copy(policy: Policy) -> Policy:
    with seeded([0]):  # which leaves the run's random numbers alone
        return type(policy)(policy.encoder, policy.hidden, policy.compiled, policy.torso).requires_grad_(False)

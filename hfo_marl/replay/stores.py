"""Stores: replay buffers that make an off-policy algorithm's batches."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hfo_marl.replay.batch import Batch, RewardMix
from hfo_marl.replay.buffer import ReplayBuffer, active_steps, transitions
from hfo_marl.replay.episodes import INACTIVE, Layout
from hfo_marl.replay.priorities import Priorities


class Windows(NamedTuple):
    """The windows of sequence replay, in steps."""

    length: int
    burn_in_length: int
    period: int


@dataclasses.dataclass(frozen=True)
class StorePlan:
    """The shape and size of one learner's stored experience. It takes no RAM yet."""

    store_class: type["Store"]
    layout: Layout
    stored_seats: slice  # of the team
    learned_from: Sequence[int]  # of the stored seats
    capacity: int  # in rows, which have a step of each stored seat
    longest_stretch: int  # the steps of an episode, or of a piece of a longer one
    batch_size: int
    n_step: int
    discount: float
    priority_exponents: tuple[float, float] | None  # of the errors and of the importance weights; None for uniform
    retention: bool
    windows: Windows | None = None

    @property
    def sequence_steps(self) -> int:
        """The transitions in a batch of sequences, with their burn-in; 0 for any other batch."""
        steps = min(self.windows.burn_in_length + self.windows.length, self.longest_stretch) if self.windows else 0
        return self.batch_size * steps * (self.layout.agents if self.store_class.whole_team else 1)


class Store(ReplayBuffer):
    """Takes episodes by `add`, and draws a `batch` for each update. This one has n-step transitions of single seats."""

    whole_team = False  # whether a seat that is drawn brings its teammates

    def __init__(self, plan: StorePlan, random: np.random.Generator) -> None:
        exponents = plan.priority_exponents
        priorities = exponents and Priorities(plan.capacity * plan.layout.agents, *exponents)
        super().__init__(
            plan.layout, plan.capacity, plan.learned_from, plan.discount, random, priorities, plan.retention
        )
        self.plan = plan

    @classmethod
    def drawable(cls, plan: StorePlan, episode: np.ndarray) -> np.ndarray:
        """[step, seat that is learned from]: the indices of an episode that a batch may have."""
        return active_steps(episode, plan.learned_from)

    @staticmethod
    def batch_at(plan: StorePlan, rows: np.ndarray, indices: np.ndarray, weights: np.ndarray, mix: RewardMix) -> Batch:
        """The batch for some indices of rows that hold whole episodes. Ape-X's actors use it too."""
        return transitions(plan.layout, rows, indices, weights, plan.n_step, plan.discount, mix)

    def batch(self, mix: RewardMix) -> Batch:
        return self.batch_at(self.plan, self.rows, *self.draw(self.plan.batch_size), mix)

    def _drawable(self, episode: np.ndarray) -> np.ndarray:
        return self.drawable(self.plan, episode)


class TeamTransitions(Store):
    """Whole steps: a transition that is drawn brings those of all seats with it, in the seats' order."""

    whole_team = True

    @staticmethod
    def batch_at(plan: StorePlan, rows: np.ndarray, indices: np.ndarray, weights: np.ndarray, mix: RewardMix) -> Batch:
        seats, steps = plan.layout.agents, indices // plan.layout.agents
        of_all = (seats * steps[:, None] + np.arange(seats)).ravel()
        batch = transitions(
            plan.layout, rows, of_all, weights.repeat(seats), plan.n_step, plan.discount, mix, as_a_team=True
        )
        return batch._replace(active=(rows[steps, :, INACTIVE] == 0).ravel())

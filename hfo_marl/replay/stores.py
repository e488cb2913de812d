"""Stores: what keeps an algorithm's experience, and makes its batches."""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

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
    """The shape and size of one learner's stored experience. It claims no memory."""

    kind: type["Store"]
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


class Store(ReplayBuffer):
    """Takes whole episodes by `add`. A round of updates asks for a `batch` for each, and then calls `end_round`."""

    on_policy: ClassVar[bool] = False  # whether a round uses up all that is stored
    keeps_sequences: ClassVar[bool] = False  # if so its plan has `windows`, and it needs no Monte-Carlo returns

    def __init__(self, plan: StorePlan, random: np.random.Generator) -> None:
        exponents = plan.priority_exponents
        priorities = exponents and Priorities(plan.capacity * plan.layout.agents, *exponents)
        super().__init__(
            plan.layout, plan.capacity, plan.learned_from, plan.discount, random, priorities, plan.retention
        )
        self.plan = plan

    @staticmethod
    def capacity(replay_rows: int, steps_per_update: float, matches: int, longest_stretch: int) -> int:
        """The rows that it needs. `replay_rows` is what --replay-size asks for."""
        return replay_rows

    @classmethod
    def drawable(cls, plan: StorePlan, episode: np.ndarray) -> np.ndarray:
        """[step, seat that is learned from]: the indices of an episode that a batch may have."""
        return active_steps(episode, plan.learned_from)

    @staticmethod
    def batch_at(plan: StorePlan, rows: np.ndarray, indices: np.ndarray, weights: np.ndarray, mix: RewardMix) -> Batch:
        """The batch for some indices of rows that hold whole episodes. Ape-X's actors use it too."""
        return transitions(plan.layout, rows, indices, weights, plan.n_step, plan.discount, mix)

    def batch(self, mix: RewardMix) -> Batch:
        raise NotImplementedError

    def end_round(self) -> None:
        pass

    def after_restoring(self) -> None:
        pass

    def _drawable(self, episode: np.ndarray) -> np.ndarray:
        return self.drawable(self.plan, episode)


class Transitions(Store):
    """Random n-step transitions, for off-policy algorithms."""

    def batch(self, mix: RewardMix) -> Batch:
        return self.batch_at(self.plan, self.rows, *self.draw(self.plan.batch_size), mix)


class TeamTransitions(Transitions):
    """Whole steps: a transition that is drawn brings those of all seats with it, in the seats' order."""

    @staticmethod
    def batch_at(plan: StorePlan, rows: np.ndarray, indices: np.ndarray, weights: np.ndarray, mix: RewardMix) -> Batch:
        seats, steps = plan.layout.agents, indices // plan.layout.agents
        of_all = (seats * steps[:, None] + np.arange(seats)).ravel()
        batch = transitions(
            plan.layout, rows, of_all, weights.repeat(seats), plan.n_step, plan.discount, mix, as_a_team=True
        )
        return batch._replace(active=(rows[steps, :, INACTIVE] == 0).ravel())


class FreshEpisodes(Store):
    """Every step since the last update, seat by seat and in the order of play, for on-policy algorithms."""

    on_policy = True

    @staticmethod
    def capacity(replay_rows: int, steps_per_update: float, matches: int, longest_stretch: int) -> int:
        """The most rows that can come in between two updates, so that no step is overwritten."""
        unfinished = matches * longest_stretch  # at the last update; it is also the longest wait for any episode to end
        played = max(math.ceil(steps_per_update), unfinished) + 3 * matches
        return unfinished + 2 * played  # an episode takes one row more than it has steps

    def batch(self, mix: RewardMix) -> Batch:
        return self.everything(mix)

    def end_round(self) -> None:
        self.clear()

    def after_restoring(self) -> None:
        self.unwrap()  # an older run's ring may have been smaller, and have wrapped around

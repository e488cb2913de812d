"""The store of an algorithm that learns from *rollouts*: the same number of steps from every match.

A *row* is one seat in one match, seat by seat. What the agent saw and chose stays on its device. What the game
answered is collected on the host, and is uploaded once for each update.
"""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.replay.episodes import Layout

# When an agent learns from a rollout, it has chosen so many steps beyond it: each cycle chooses the next actions before
# its step is stored, and a full rollout is learned from in the cycle after.
_STEPS_AHEAD = 2


@dataclasses.dataclass(frozen=True)
class RolloutPlan:
    """The shape of one learner's rollout. It takes no RAM yet."""

    layout: Layout  # of the whole team's steps
    seats: range  # those that it learns from
    matches: int
    steps: int
    input_size: int
    context_size: int  # what a centralized critic sees beside the inputs
    device: str

    # As in a `StorePlan`. A rollout waits for no episode's end, and replays no sequences.
    longest_stretch = sequence_steps = 0

    @property
    def rows(self) -> int:
        return len(self.seats) * self.matches


class Feedback(NamedTuple):
    """What the game answered, each [row] for one step and [step, row] for a rollout. Flags are 0 or 1."""

    rewards: np.ndarray
    goes_on: np.ndarray  # the next step belongs to the same episode, and the seat is still in it
    is_valid: np.ndarray  # the seat was active, and the step did not break off


class RolloutBatch(NamedTuple):
    """A whole rollout on the agent's device. An *index* is step x rows + row.

    A step is *cut off* if its return goes on beyond what is stored: at a time-out, and at the rollout's end.
    """

    inputs: Tensor  # [step, row, input]
    critic_inputs: Tensor  # [step, row, input + context]
    choices: Tensor  # [step, row, column]: what the agent recorded with its inputs
    rewards: Tensor  # [step, row]
    goes_on: Tensor  # [step, row]: 1 where the next step's value completes the return, and else 0
    is_valid: Tensor  # [step, row]: 1 for a step to learn from, and else 0
    cut_indices: Tensor  # [cut]
    cut_inputs: Tensor  # [cut, input + context]: what the critic would have seen next
    valid_indices: np.ndarray  # on the host
    weights: Tensor | None = None  # [index]: factors on the standardized advantages, which an update may be given


@dataclasses.dataclass
class _Counts:
    chosen: int = 0  # steps
    completed: int = 0
    cuts: int = 0


class RolloutStore:
    """The agent records each step as it chooses. The learner completes it once it has been played."""

    def __init__(self, plan: RolloutPlan, choice_size: int) -> None:
        self.plan = plan
        self.counts = _Counts()
        self._inputs, self._choices = (  # NumPy asks for huge pages, in which rows at random are found sooner
            torch.from_numpy(np.zeros((plan.steps + _STEPS_AHEAD, plan.rows, size), np.float32)).to(plan.device)
            for size in (plan.input_size, choice_size)
        )
        self._staged = self._inputs[0].clone(), self._choices[0].clone()  # a step of only some rows
        self._places: tuple[Tensor, ...] = ()  # of the step that is being recorded
        self._acting_rows: int | None = None  # how many, if not all
        self._answers = np.zeros((plan.steps, plan.rows, len(Feedback._fields) + plan.context_size), dtype=np.float32)
        # Any step may be cut off. Few are, and rows that are never written take no RAM.
        self._cut_indices = np.zeros(plan.steps * plan.rows, dtype=np.int64)
        self._cut_inputs = np.zeros((plan.steps * plan.rows, plan.input_size + plan.context_size), dtype=np.float32)

    @property
    def is_full(self) -> bool:
        return self.counts.completed == self.plan.steps

    @property
    def feedback(self) -> Feedback:
        return Feedback(*np.moveaxis(self._answers[: self.counts.completed, :, : len(Feedback._fields)], 2, 0))

    def next_step(self) -> tuple[Tensor, Tensor]:
        """Returns the places for a step's inputs [row, input] and choices [row, column], for the agent to fill."""
        inputs, choices = self._inputs[self.counts.chosen], self._choices[self.counts.chosen]
        if self._acting_rows is not None:
            inputs, choices = (staged[: self._acting_rows] for staged in self._staged)
        self.counts.chosen += 1
        self._places = inputs, choices
        return inputs, choices

    @property
    def last_choices(self) -> Tensor:
        """What `next_step` gave last."""
        return self._places[1]

    @contextlib.contextmanager
    def only_for(self, rows: np.ndarray) -> Iterator[None]:
        """The step that is recorded meanwhile has only these rows. The others must be inactive."""
        self._acting_rows = len(rows)
        yield
        self._acting_rows = None
        for stored, staged in zip((self._inputs, self._choices), self._places, strict=True):
            if stored.is_cpu:  # NumPy copies whole rows, and torch number by number
                stored.numpy()[self.counts.chosen - 1, rows] = staged.numpy()
            else:
                stored[self.counts.chosen - 1, torch.from_numpy(rows).to(stored.device)] = staged

    def complete(self, feedback: Feedback, context: np.ndarray | None) -> None:
        """Stores the feedback and the critic's context [row, context] of the oldest step that has none yet."""
        answers = self._answers[self.counts.completed]
        for column, values in enumerate(feedback):
            answers[:, column] = values
        if context is not None:
            answers[:, len(feedback) :] = context
        self.counts.completed += 1

    def cut_off(self, rows: np.ndarray, critic_inputs: np.ndarray) -> None:
        """Marks some rows of the step that was completed last."""
        counts = self.counts
        places = slice(counts.cuts, counts.cuts + len(rows))
        self._cut_indices[places] = (counts.completed - 1) * self.plan.rows + rows
        self._cut_inputs[places] = critic_inputs
        counts.cuts += len(rows)

    def batch(self) -> RolloutBatch:
        steps, cuts = self.counts.completed, self.counts.cuts
        answers, cut_indices, cut_inputs = (
            torch.from_numpy(array).to(self.plan.device)
            for array in (self._answers[:steps], self._cut_indices[:cuts], self._cut_inputs[:cuts])
        )
        inputs, context = self._inputs[:steps], answers[..., len(Feedback._fields) :]
        rewards, goes_on, is_valid = answers[..., : len(Feedback._fields)].permute(2, 0, 1).contiguous()
        return RolloutBatch(
            inputs,
            torch.cat([inputs, context], dim=2) if self.plan.context_size else inputs,
            self._choices[:steps],
            rewards,
            goes_on,
            is_valid,
            cut_indices,
            cut_inputs,
            np.flatnonzero(self.feedback.is_valid),
        )

    def begin_next(self) -> None:
        """The steps that are chosen but not completed begin the next rollout."""
        ahead = slice(self.counts.completed, self.counts.chosen)
        self.counts.chosen, self.counts.completed, self.counts.cuts = ahead.stop - ahead.start, 0, 0
        for stored in (self._inputs, self._choices):
            stored[: self.counts.chosen] = stored[ahead].clone()

    def clear(self) -> None:
        self.counts.chosen = self.counts.completed = self.counts.cuts = 0

    def state(self) -> State:
        return {
            "counts": self.counts,
            "inputs": self._inputs,
            "choices": self._choices,
            "answers": Prefix(self._answers, self.counts.completed),
            "cut_indices": Prefix(self._cut_indices, self.counts.cuts),
            "cut_inputs": Prefix(self._cut_inputs, self.counts.cuts),
        }

"""Sequence replay (Kapturowski et al. 2019). Each step is stored once, and a *window* is only the index of its first.

An action row ends with the memory that its step was played with, so a window can begin at any step.

- A window ends early with its episode or its seat, and the padding is masked out of the loss.
- An episode's first window has no burn-in, so every step is learned from. The returns of a window's last steps have
  fewer than --n-step rewards.
- No window spans two pieces of an episode, but the GRU is not reset between them.
- Beside its observation, a stored step takes 4 bytes for each unit of the GRU, or 8 in Agent57.
"""

from typing import NamedTuple

import numpy as np

from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.episodes import CUT_SHORT, INACTIVE, INTRINSIC, OBSERVATION, REWARD, STEPS_LEFT, TRUNCATED, Layout
from hfo_marl.replay.stores import Store, StorePlan


class Stretch(NamedTuple):
    """Steps in the order of play. A sequence that is shorter than the others repeats its last."""

    observations: np.ndarray  # [step, sequence, feature]
    actions: np.ndarray  # [step, sequence, action_size]: zeros after an episode's last step
    joins: np.ndarray  # [step, sequence]: the seat enters the game here, after its teammates
    states: np.ndarray  # [step, sequence, number]: the game's true state for a mixer, or no numbers


class SequenceBatch(NamedTuple):
    """A *sequence* is one seat's steps in a window. A team's window has one for each seat, side by side."""

    burn_in: Stretch  # the steps before each window. With none, its first row is the window's first
    burn_in_lengths: np.ndarray  # [sequence]
    steps: Stretch  # one row more than the arrays below: the last step leads to it
    rewards: np.ndarray  # [step, sequence], as are the arrays up to `is_last`
    intrinsic_rewards: np.ndarray
    active: np.ndarray  # the step is in its window, and the seat took part in it
    goes_on: np.ndarray  # the next row's value completes the return: the seat's game was at most cut short
    is_last: np.ndarray  # of its episode, of its piece of one, or before the seat is cut short
    weights: np.ndarray  # [window]: importance weights
    places: np.ndarray  # [window]: its index in the replay


class Sequences(Store):
    """Windows begin every `period` steps, and end with their episode at the latest."""

    @classmethod
    def drawable(cls, plan: StorePlan, episode: np.ndarray) -> np.ndarray:
        assert plan.windows is not None
        length, _, period = plan.windows
        active = super().drawable(plan, episode)
        if cls.whole_team:  # its first seat's index stands for all
            active = active.any(axis=1, keepdims=True) & (np.arange(active.shape[1]) == 0)
        age, steps_after = _active_before(active), _active_before(active[::-1])[::-1]
        # A window is left out if the one before already covers all its steps.
        return active & (age % period == 0) & ((age == 0) | (length - period <= steps_after))

    @classmethod
    def batch_at(  # type: ignore[override]
        cls, plan: StorePlan, rows: np.ndarray, indices: np.ndarray, weights: np.ndarray, mix: RewardMix
    ) -> SequenceBatch:
        assert plan.windows is not None
        layout, (length, burn_in_length, _) = plan.layout, plan.windows
        starts, seats = np.divmod(indices, layout.agents)
        if cls.whole_team:
            starts, seats = starts.repeat(layout.agents), np.tile(np.arange(layout.agents), len(starts))
        lengths = cls._run_lengths(rows, starts, seats, np.arange(length))
        burn_in_lengths = cls._run_lengths(rows, starts, seats, -np.arange(1, burn_in_length + 1))

        firsts, clock = starts - burn_in_lengths, np.arange(lengths.max() + 1)[:, None]
        earlier = firsts + np.minimum(np.arange(max(1, burn_in_lengths.max()))[:, None], burn_in_lengths)
        within = starts + np.minimum(clock, lengths)
        marks = rows[within % len(rows), seats, :OBSERVATION]
        now, inside = marks[:-1], clock[:-1] < lengths
        active, is_last = inside & (now[..., INACTIVE] == 0), now[..., STEPS_LEFT] == 1
        is_cut = active & (marks[1:, :, INACTIVE] == CUT_SHORT)
        return SequenceBatch(
            _stretch(layout, rows, earlier, seats, firsts),
            burn_in_lengths,
            _stretch(layout, rows, within, seats, firsts),
            mix.extrinsic * now[..., REWARD] * inside,  # a team counts what a seat earns as it appears
            mix.intrinsic * now[..., INTRINSIC] * active,
            active,
            is_cut | (inside & (marks[1:, :, INACTIVE] == 0) & (~is_last | (now[..., TRUNCATED] > 0))),
            is_cut | is_last,
            weights,
            indices,
        )

    @classmethod
    def _run_lengths(cls, rows: np.ndarray, starts: np.ndarray, seats: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[sequence]: for how many of the `offsets` from its start, in a row, it stays in its episode and in play."""
        places = (starts + offsets[:, None]) % len(rows)
        inactive = rows[..., INACTIVE][places].all(axis=2) if cls.whole_team else rows[places, seats, INACTIVE] > 0
        # Between two episodes lies the first one's last row, which has no steps left.
        return np.logical_and.accumulate((rows[places, 0, STEPS_LEFT] > 0) & ~inactive).sum(axis=0)


class TeamSequences(Sequences):
    """A window has all seats, and lasts while any of them plays."""

    whole_team = True


def _active_before(active: np.ndarray) -> np.ndarray:
    """[step, seat]: for how many steps in a row the seat has been in the game. It may have left, and come back."""
    steps = np.arange(len(active))[:, None]
    return steps - 1 - np.maximum.accumulate(np.where(active, -1, steps))


def _stretch(layout: Layout, rows: np.ndarray, places: np.ndarray, seats: np.ndarray, firsts: np.ndarray) -> Stretch:
    now, before = places % len(rows), (places - 1) % len(rows)
    joins = (places > firsts) & (rows[before, seats, INACTIVE] > 0) & (rows[now, seats, INACTIVE] == 0)
    actions, states = layout.actions(rows)[now, seats], layout.states(rows)[now, seats]
    return Stretch(layout.seen(rows, now, seats), actions, joins, states)

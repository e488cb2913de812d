"""What an algorithm learns from."""

from typing import NamedTuple

import numpy as np


class Teammates(NamedTuple):
    """What the others saw and did at the same step, each [row, teammate, column]."""

    observations: np.ndarray
    actions: np.ndarray


class Batch(NamedTuple):
    """Transitions, a row each. Rewards and returns are already the mix that the receiving agent is to maximize."""

    observations: np.ndarray  # [row, feature]
    actions: np.ndarray  # [row, action_size]: the action rows of the seat that made those observations
    rewards: (
        np.ndarray
    )  # [row], as are the numbers below: the discounted sum over n steps, or up to the end of the piece
    next_observations: np.ndarray  # [row, feature], after those steps
    discounts: np.ndarray  # of the value of next_observations: 0 if the seat's game ended there, but not for a time-out
    returns: np.ndarray  # the discounted Monte-Carlo return, completed by a value estimate after a time-out or a piece
    weights: np.ndarray  # importance weights
    steps_left: np.ndarray  # in the episode or piece, this step included
    places: np.ndarray  # indices in the replay: row x stored seats + seat
    teammates: Teammates | None = None  # for a centralized critic only
    next_teammates: Teammates | None = None
    active: np.ndarray | None = None  # in a batch of whole steps: whether the row's seat took part in its step
    states: np.ndarray | None = None  # [row, number]: the game's true state, for a mixer, if the game has one
    next_states: np.ndarray | None = None


class RewardMix(NamedTuple):
    """How much one of a rank's policies cares for each reward."""

    extrinsic: float
    intrinsic: float
    policy: int  # 0 for the evaluated policy, 1 for the explorer: whose value estimate completes a return

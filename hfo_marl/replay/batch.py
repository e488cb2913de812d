"""What an algorithm learns from."""

from typing import NamedTuple

import numpy as np


class Teammates(NamedTuple):
    """What the others saw and did at the same step, beginning with the next seat."""

    observations: np.ndarray  # [row, teammate, feature]
    actions: np.ndarray  # [row, teammate, action_size]


class Batch(NamedTuple):
    """Transitions, a row each. Rewards and returns are already the mix that the receiving agent is to maximize."""

    observations: np.ndarray  # [row, feature]
    actions: np.ndarray  # [row, action_size]: the action rows of the seat that made those observations
    rewards: np.ndarray  # [row]: the discounted sum over --n-step steps, or up to the end of the piece
    next_observations: np.ndarray  # [row, feature], after those steps
    discounts: np.ndarray  # [row]: the factor on their value. It is 0 if the game ended there, but not for a time-out
    returns: np.ndarray  # [row]: the discounted Monte-Carlo return, completed by `value` after a time-out or a piece
    weights: np.ndarray  # [row]: importance weights for the loss, which are 1 without --prioritized
    steps_left: np.ndarray  # [row]: in the episode or piece, this step included
    places: np.ndarray  # indices in the replay: row x stored seats + seat
    teammates: Teammates | None = None  # for a centralized critic only
    next_teammates: Teammates | None = None  # likewise, at `next_observations`
    active: np.ndarray | None = None  # in a batch of whole steps: whether the row's seat took part in its step
    states: np.ndarray | None = None  # [row, number]: the game's true state, if there is one and the algorithm reads it
    next_states: np.ndarray | None = None  # likewise


class RewardMix(NamedTuple):
    """How much one of a rank's policies cares for each reward."""

    extrinsic: float
    intrinsic: float
    policy: int  # 0 for the evaluated policy, 1 for the explorer: whose value estimate completes a return

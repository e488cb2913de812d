"""What the training loop asks of an intrinsic reward."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import nn

from hfo_marl.agents.agent import Setup
from hfo_marl.agents.intrinsic.episodic import Visits
from hfo_marl.config import ExplorationOptions
from hfo_marl.errors import InputError
from hfo_marl.parts import Part


class TeammateSteps(NamedTuple):
    """The other seats at the same step, in joining order from the one after a row's own."""

    observations: np.ndarray  # [row, teammate, feature]
    moves: np.ndarray  # [row, teammate, column]
    intrinsic_rewards: np.ndarray  # [row, teammate]: of the step before, as this one's are still being worked out
    active: np.ndarray  # [row, teammate]: false for a seat that is out of the game


class _Unseen:
    def __getattr__(self, name: str) -> Any:
        if name in TeammateSteps._fields:
            raise InputError("An intrinsic reward that reads `steps.teammates` needs `sees_teammates = True`.")
        raise AttributeError(name)


UNSEEN: Any = _Unseen()


@dataclasses.dataclass(frozen=True)
class Steps:
    """Single steps, a row each, in no order. The loop always fills in `seats`, `ended` and `truncated`."""

    observations: np.ndarray  # [row, feature]
    moves: np.ndarray  # [row, column]: action rows, which in HFO begin with kind, power and direction
    rewards: np.ndarray  # [row]: the game's, or from the replay with --team-reward the team's mean
    next_observations: np.ndarray  # [row, feature], of the same episode
    seats: np.ndarray | None = None  # [row]: whose step it is, counted from 0 in joining order
    ended: np.ndarray | None = None  # [row]: whether it was the last of the seat's episode
    truncated: np.ndarray | None = None  # [row]: whether that end was a time-out
    teammates: TeammateSteps = UNSEEN  # only with `sees_teammates`
    visits: Visits | None = None  # for the `novelty` of NGU


class IntrinsicReward(Part, nn.Module):
    """The base of --intrinsic. Checkpoints save what they save of an `Agent`, and it must keep no other state.

    With --share-experience, a seat's instance also refreshes the rewards of its teammates' stored steps.
    """

    sees_teammates: ClassVar[bool] = False  # if true, `steps.teammates` is filled in, and the replay stores all seats

    def __init__(self, setup: Setup, options: ExplorationOptions) -> None:
        """Keeps both as attributes. `options` are those of exploration."""
        super().__init__()
        self.setup = setup
        self.options = options

    def novelty(self, steps: Steps) -> np.ndarray:
        """Returns a number for each step [row], which the caller multiplies by ro. It must change no state.

        It is called in play, and again on stored steps to refresh their rewards. The latter calls log nothing.
        """
        raise NotImplementedError

    def update(self, steps: Steps) -> float:
        """Learns from steps drawn from the replay, and returns `predictor_loss`. A fixed reward leaves it out."""
        return 0.0

"""A policy with aimed kicks."""

import numpy as np

from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.game.aimed_kicks import PASS, SHOT, TOUCH, aimed_moves

__all__ = ["BY_KICKS", "PASS", "SHOT", "TOUCH", "AimedPolicy"]  # algorithms, and users' copies, take the kinds here


class AimedPolicy(VectorPolicy):
    head = "aimed-vectors"
    kinds = PASS + 1
    encoder: Encoder

    def to_moves(
        self, kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray, observations: np.ndarray
    ) -> np.ndarray:
        return aimed_moves(kinds, vectors, frames, observations, self.encoder.teammates)


BY_KICKS: dict[str, type[VectorPolicy]] = {"plain": VectorPolicy, "aimed": AimedPolicy}

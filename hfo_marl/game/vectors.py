"""Low-level moves from vectors, which have no seam at 180 degrees.

A vector's length is its move's share of full power, and its direction counts from its kind's reference: the body for a
dash, the ball for a turn and the goal for a kick. A row of *frames* has those three references, as unit vectors from
the body, and then the mirror sign.
"""

import numpy as np

from hfo_marl.game import actions, geometry, rules
from hfo_marl.jit import relaxed_kernel


@relaxed_kernel
def to_moves(kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """From an attacker's kinds [row], vectors [row, 2] and frames [row, 4] to moves [row, 3]."""
    moves = np.empty((len(kinds), actions.MOVE_SIZE), dtype=np.float32)
    for row in range(len(kinds)):
        kind, vector = kinds[row], complex(vectors[row, 0], vectors[row, 1] * frames[row, actions.KINDS].real)
        aimed = vector * frames[row, kind]
        moves[row, 0] = kind
        moves[row, 1] = 0.0 if kind == actions.TURN else rules.MAX_POWER * np.minimum(1.0, geometry.length(vector))
        moves[row, 2] = np.degrees(np.arctan2(aimed.imag, aimed.real))
    return moves


def to_vectors(moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The inverse of `low_level_moves`. A dash with negative power becomes one the other way."""
    kinds = moves[:, 0].astype(np.int64)
    lengths = np.where((kinds == actions.TURN) | (kinds > actions.KICK), 1, moves[:, 1] / rules.MAX_POWER)
    references = frames[np.arange(len(kinds)), np.where(kinds > actions.KICK, actions.DASH, kinds)]
    vectors = lengths * np.exp(1j * np.radians(moves[:, 2])) / references
    return np.stack([vectors.real, vectors.imag * frames[:, actions.KINDS].real], axis=1, dtype=np.float32)


def low_level_moves(kinds: np.ndarray, vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """`to_moves` for either side. A tackle's direction is taken as a dash's."""
    is_defensive = kinds > actions.KICK
    moves = to_moves(np.where(is_defensive, actions.DASH, kinds), vectors, frames)
    moves[:, 0], moves[is_defensive, 1] = kinds, 0
    return moves

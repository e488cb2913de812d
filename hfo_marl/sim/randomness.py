"""Random numbers from a match's own state (SplitMix64), so that a match does not depend on its batch."""

import numpy as np

from hfo_marl.jit import inlined
from hfo_marl.sim.state import Record

# A table is several times faster than a sine and a cosine, and a tenth of a degree is lost in any noise.
_ANGLES = (np.arange(4096) + 0.5) * (2 * np.pi / 4096)
# Rounded, as the last bit of a sine differs between machines.
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(9)
_GUMBEL = (-np.log(-np.log((np.arange(256) + 0.5) / 256))).round(6)  # its quantiles


@inlined
def next_bits(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Returns a stream's next state, and its random bits."""
    state += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, mixed ^ (mixed >> np.uint64(31))


@inlined
def _bits(match: Record) -> np.uint64:
    match.random, bits = next_bits(match.random)
    return bits


@inlined
def share_of(bits: np.uint64) -> float:
    """Uniform between 0 and 1."""
    return np.int64(bits >> np.uint64(12)) * 2.0**-52


@inlined
def uniform(match: Record, low: float, high: float) -> float:
    return low + (high - low) * share_of(_bits(match))


@inlined
def noise_vector(match: Record, max_length: float) -> tuple[float, float]:
    """A vector of uniform direction and uniform length."""
    bits = _bits(match)
    share, angle = share_of(bits), np.int64(bits & np.uint64(4095))
    return max_length * (share * _DIRECTIONS[angle, 0]), max_length * (share * _DIRECTIONS[angle, 1])


@inlined
def add_gumbel_noise(match: Record, scores: np.ndarray, count: int, scale: float) -> None:
    """The highest of up to eight scores is then a draw from their softmax, with `scale` as its temperature."""
    bits = _bits(match)
    for index in range(count):
        scores[index] += scale * _GUMBEL[np.int64(bits >> np.uint64(8 * index) & np.uint64(255))]


@inlined
def draw_cast(match: Record) -> None:
    """It leaves the match's stream where it is, so that a seed gives the same starts whoever plays."""
    state, bits = next_bits(~match.random)
    match.cast[0], match.cast[1] = share_of(bits), share_of(next_bits(state)[1])

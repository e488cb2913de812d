"""Independent streams of randomness from a run's one seed."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    # From 1, as a seed sequence ignores trailing zeros and would match a user's plain seed.
    MATCHES = 1
    FIRST_WEIGHTS = 2
    LEARNING = 3
    PERIODIC_EVALUATION = 4
    EVALUATION = 5


def entropy(seed: int, stream: Stream, *keys: int) -> tuple[int, ...]:
    return (int(stream), *divmod(seed, 2**32), *keys)


def generator(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng(entropy(seed, stream, *keys))

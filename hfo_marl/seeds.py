"""Independent streams of randomness from a run's one seed."""

import contextlib
import enum
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from hfo_marl.checkpointing import Snapshot


class Stream(enum.IntEnum):
    # From 1, as a seed sequence ignores trailing zeros and would match a user's plain seed.
    MATCHES = 1
    FIRST_WEIGHTS = 2
    LEARNING = 3
    PERIODIC_EVALUATION = 4
    EVALUATION = 5
    PAIRINGS = 6
    BEST_POLICY = 7
    SCOUTING = 8


def entropy(seed: int, stream: Stream, *keys: int) -> tuple[int, ...]:
    return (int(stream), *divmod(seed, 2**32), *keys)


def generator(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng(entropy(seed, stream, *keys))


def _take_global_state() -> dict[str, Any]:
    version, words, spare = random.getstate()
    return {
        "python": (version, np.array(words), spare),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state(),
        "cuda": [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [],
    }


def _restore_global_state(state: dict[str, Any]) -> None:
    version, words, spare = state["python"]
    random.setstate((version, tuple(words.tolist()), spare))
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if state["cuda"] and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(state["cuda"][0])


# The generators that a user's code draws from without naming one, as torch's layers and dropout do.
GLOBAL_GENERATORS = Snapshot(_take_global_state, _restore_global_state)


@contextlib.contextmanager
def seeded(source: Sequence[int]) -> Iterator[None]:
    """Seeds the global generators of torch, NumPy and Python, and afterwards puts them back as they were."""
    before = _take_global_state()
    for_python, for_numpy, for_torch = np.random.SeedSequence(source).spawn(1)[0].generate_state(3).tolist()
    random.seed(for_python)
    np.random.seed(for_numpy)
    torch.default_generator.manual_seed(for_torch)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(for_torch)
    try:
        yield
    finally:
        _restore_global_state(before)

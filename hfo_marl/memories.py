"""A *memory* is what a seat carries from one step of an episode to the next: one row of float32 numbers.

Whoever plays the game keeps it. A policy changes it in place as it acts, and `carry_over` follows each step.
"""

import numpy as np

LAST_REWARD = 0  # its column. The others are the policy's own


def blank_memory(*shape: int) -> np.ndarray:
    """As at an episode's start. The last number of `shape` is the policy's `memory_size`, which may be 0."""
    return np.zeros(shape, dtype=np.float32)


def carry_over(memory: np.ndarray, rewards: np.ndarray, goes_on: np.ndarray) -> None:
    """Notes a step's rewards, and blanks the rows of the seats that took no part in it or whose episode it ended."""
    if memory.size:
        memory[..., LAST_REWARD] = rewards
        memory[~goes_on] = 0

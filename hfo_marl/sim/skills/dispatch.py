"""From the agents' commands of any level to those that the physics take."""

import numpy as np

from hfo_marl.jit import subroutine


@subroutine
def use_skills(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    commands: np.ndarray,
    plain: np.ndarray,
) -> None:
    for index in chosen:
        for agent in range(commands.shape[1]):
            for column in range(3):
                plain[index, agent, column] = commands[index, agent, column]

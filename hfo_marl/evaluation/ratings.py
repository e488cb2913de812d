"""Elo ratings from the games between two sides (Bradley and Terry 1952).

An offense rated A scores against a defense rated D with the probability 1 / (1 + 10^((D - A) / 400)). A tournament
fixes the `base` defense at 0, and gives the maximum a posteriori ratings under a normal prior with a deviation of 1,000
points, which keeps an unbeaten team's finite.
"""

import math

import numpy as np

_POINTS = 400 / math.log(10)  # for each unit of log-odds
_NEWTON_STEPS = 50


def fit_ratings(
    wins: np.ndarray, games: np.ndarray, expected: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the most probable ratings and their standard errors, those of the rows before those of the columns.

    `wins` and `games` are [row, column], and a row wins with probability 1 / (1 + 10^((column's - its own) / 400)).
    Before these games a rating was normal with an `expected` value and a spread. That keeps it finite without a loss.
    """
    rows, columns = games.shape
    signs = np.hstack([np.eye(rows).repeat(columns, axis=0), -np.tile(np.eye(columns), (rows, 1))])  # [pair, rating]
    prior, precisions = expected / _POINTS, (_POINTS / spreads) ** 2
    ratings = prior.copy()
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(signs @ ratings / 2)) / 2
        gradient = signs.T @ (wins.ravel() - games.ravel() * chances) - precisions * (ratings - prior)
        curvature = (signs.T * (games.ravel() * chances * (1 - chances))) @ signs + np.diag(precisions)
        step = np.linalg.solve(curvature, gradient)
        ratings += step / max(1.0, np.abs(step).max())  # a long step would overshoot
    return ratings * _POINTS, np.sqrt(np.diag(np.linalg.inv(curvature))) * _POINTS

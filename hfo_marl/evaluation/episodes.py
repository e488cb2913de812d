"""Plays whole episodes greedily and sums them up."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.backends.connections import Connection, Outcome
from hfo_marl.game import rules
from hfo_marl.game.actions import MOVE_SIZE
from hfo_marl.game.scenario import Scenario

Team = Callable[[np.ndarray], np.ndarray]  # observations [match, agent, feature] to moves

_Z_95 = 1.959964
_MOST_FRAMES = 10_000
_EPISODES_PER_MATCH = 4  # few, for speed; more than one, so that most inherit their body angles as upstream's do


def simulated_matches(episodes: int) -> int:
    return min(1024, math.ceil(episodes / _EPISODES_PER_MATCH))


def with_an_end(scenario: Scenario) -> Scenario:
    """Without a time limit a greedy policy may never end an episode."""
    return scenario if scenario.frames_per_trial > 0 else dataclasses.replace(scenario, frames_per_trial=_MOST_FRAMES)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a rate, which stays honest at 0 and 1."""
    centre = (successes + _Z_95**2 / 2) / (trials + _Z_95**2)
    radius = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
    return (centre - radius if successes else 0.0), (centre + radius if successes < trials else 1.0)


@dataclasses.dataclass(frozen=True)
class Evaluation:
    statuses: np.ndarray
    lengths: np.ndarray

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. `steps_to_goal` is None without a goal."""
        goals = self.statuses == rules.GOAL
        return {
            "episodes": len(goals),
            "goal_rate": float(goals.mean()),
            "goal_rate_interval": wilson_interval(int(goals.sum()), len(goals)),
            "steps_to_goal": float(self.lengths[goals].mean()) if goals.any() else None,
            "outcomes": {status.name.lower(): int((self.statuses == status).sum()) for status in rules.OUTCOMES},
        }


def describe(summary: dict[str, Any]) -> str:
    low, high = summary["goal_rate_interval"]
    speed = "" if summary["steps_to_goal"] is None else f", {summary['steps_to_goal']:.1f} steps to goal"
    rate = f"{summary['goal_rate']:.3f} (95%: {low:.3f} to {high:.3f})"
    return f"goal rate {rate}{speed}, over {summary['episodes']:,} episodes"


class PlayedStep(NamedTuple):
    counted: np.ndarray  # which matches still owe an episode
    observations: np.ndarray
    moves: np.ndarray
    outcome: Outcome


def play(team: Team, connection: Connection, episodes: int) -> Iterator[PlayedStep]:
    """Each match owes a fixed number of episodes. Taking the first to finish would favour short ones."""
    matches, agents = connection.observations.shape[:2]
    owed = episodes // matches + (np.arange(matches) < episodes % matches)
    moves = np.zeros((matches, agents, MOVE_SIZE), dtype=np.float32)
    while (counted := owed > 0).any():
        observations = connection.observations.copy()
        moves[counted] = team(observations[counted])
        outcome = connection.step(moves)
        owed -= counted & (outcome.status != rules.IN_GAME) & (outcome.status != rules.SERVER_DOWN)
        yield PlayedStep(counted, observations, moves.copy(), outcome)


def evaluate(
    team: Team, connection: Connection, episodes: int, carry_on: Callable[[int], bool] = lambda played: True
) -> Evaluation | None:
    """`carry_on` is told after every step how many episodes have been played. If it says no, there is no result."""
    statuses: list[int] = []
    lengths: list[int] = []
    ages = np.zeros(len(connection.observations), dtype=int)
    for step in play(team, connection, episodes):
        ages += 1
        ended = step.outcome.status != rules.IN_GAME
        whole = ended & step.counted & (step.outcome.status != rules.SERVER_DOWN)
        statuses.extend(step.outcome.status[whole])
        lengths.extend(ages[whole])
        ages[ended] = 0
        if not carry_on(len(statuses)):
            return None
    return Evaluation(np.array(statuses), np.array(lengths))

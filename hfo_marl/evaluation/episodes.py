"""Plays whole episodes greedily and sums them up."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hfo_marl.memories import blank_memory, carry_over
from hfo_marl.specs import IN_PLAY, GameSpec
from hfo_marl.tasks.game import Game, Step
from hfo_marl.tasks.task import Task

Team = Callable[[np.ndarray], np.ndarray]  # from observations [match, seat, feature] to moves [match, seat, move_size]

_Z_95 = 1.959964
_GOAL = 1
_EPISODES_PER_MATCH = 4  # few, for speed; more than one, so that most inherit their body angles as upstream's do


class StoredTeam(Protocol):
    """A team that may have memory, such as a `TeamPolicy`."""

    memory_size: int

    def moves(self, observations: np.ndarray, memory: np.ndarray, active: np.ndarray) -> np.ndarray: ...


def matches_for(episodes: int, task: Task, episodes_each: int = _EPISODES_PER_MATCH) -> int:
    """The number of matches to play at once."""
    return min(task.most_matches, math.ceil(episodes / episodes_each))


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a rate, which stays honest at 0 and 1. SciPy has it, but takes most of a second to import."""
    centre = (successes + _Z_95**2 / 2) / (trials + _Z_95**2)
    radius = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
    return (centre - radius if successes else 0.0), (centre + radius if successes < trials else 1.0)


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The results of some episodes. Each array has an entry for each whole episode, or for each lost one."""

    spec: GameSpec
    statuses: np.ndarray
    lengths: np.ndarray
    returns: np.ndarray  # [episode, group]: the sum of its seats' rewards
    statistics: np.ndarray  # [episode, statistic]: the sum over the first group's seats
    lost_lengths: np.ndarray  # of the episodes that broke off with their server or worker, and count for nothing

    @classmethod
    def joined(cls, parts: Sequence["Evaluation"]) -> "Evaluation":
        return cls(parts[0].spec, *map(np.concatenate, zip(*(part.arrays() for part in parts), strict=True)))

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.statuses, self.lengths, self.returns, self.statistics, self.lost_lengths

    def rows(self) -> Iterator[dict[str, Any]]:
        """Plain values for each episode. `return` is as in `summary`."""
        spec, groups = self.spec, [f"{group.name}_return" for group in self.spec.groups]
        episodes = zip(self.statuses, self.lengths, self.returns, self.statistics, strict=True)
        for episode, (status, length, returns, statistics) in enumerate(episodes):
            row = {"episode": episode, "outcome": spec.outcomes[status - 1].name, "steps": int(length)}
            row |= {"goal": int(status == _GOAL), "return": returns[0]} if spec.has_goals else {"return": returns.sum()}
            by_group = list(zip(groups, returns, strict=True))[spec.has_goals :] if len(groups) > 1 else []
            yield row | dict(by_group) | (dict(zip(spec.statistics, statistics, strict=True)) if spec.has_goals else {})

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. `steps_to_goal` is None without a goal."""
        goals, returns = self.statuses == _GOAL, self.returns.mean(axis=0).tolist()
        outcomes = {
            outcome.name: int((self.statuses == status).sum()) for status, outcome in enumerate(self.spec.outcomes, 1)
        }
        if not self.spec.has_goals:
            totals = self.returns.sum(axis=1)
            return {
                "episodes": len(totals),
                "lost_episodes": len(self.lost_lengths),
                "return": float(totals.mean()),
                "return_std": float(totals.std()),
                "group_returns": {group.name: mean for group, mean in zip(self.spec.groups, returns, strict=True)},
                "steps": float(self.lengths.mean()),
                "outcomes": outcomes,
            }
        return {
            "episodes": len(goals),
            "lost_episodes": len(self.lost_lengths),
            "goal_rate": float(goals.mean()),
            "goal_rate_interval": list(wilson_interval(int(goals.sum()), len(goals))),
            "steps_to_goal": float(self.lengths[goals].mean()) if goals.any() else None,
            "outcomes": outcomes,
            "return": returns[0],
            **{f"{group.name}_return": mean for group, mean in zip(self.spec.groups[1:], returns[1:], strict=True)},
            **dict(zip(self.spec.statistics, self.statistics.mean(axis=0).tolist(), strict=True)),
        }


def without_returns(values: Mapping[str, Any]) -> dict[str, Any]:
    """A summary or a row without its returns, for when the rewards were a stand-in's and not the run's."""
    return {name: value for name, value in values.items() if not name.endswith("return")}


def with_reward(summary: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    """It names the reward that its returns sum. None says that this was a stand-in, and drops them."""
    return {**(summary if name else without_returns(summary)), "reward": name}


def idle_team(spec: GameSpec) -> Team:
    """It plays the first kind without any power, for a match whose agents do not matter."""
    return lambda observations: np.zeros((*observations.shape[:2], spec.move_size), dtype=np.float32)


def with_opponents(summary: dict[str, Any], by_opponent: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """A summary of the episodes against several opponents, with those against each by its label."""
    if not by_opponent:
        return summary
    names = " and ".join(one["opponent"] for one in by_opponent.values())
    return summary | {"opponent": names.replace(" and ", ", ", len(by_opponent) - 2), "by_opponent": dict(by_opponent)}


def describe_opponents(summary: Mapping[str, Any]) -> str:
    """A sentence to follow another, if there were several."""
    rates = ", ".join(f"{label} {one['goal_rate']:.3f}" for label, one in summary.get("by_opponent", {}).items())
    return rates and f" Against each: {rates}."


def describe(summary: dict[str, Any]) -> str:
    episodes = f"over {summary['episodes']:,} episodes"
    if lost := summary.get("lost_episodes"):
        episodes += f", not counting {lost:,} lost"
    if "goal_rate" not in summary:
        result = f"return {summary['return']:.2f} (standard deviation {summary['return_std']:.2f})"
        return f"{result} in {summary['steps']:.1f} steps, {episodes}"
    low, high = summary["goal_rate_interval"]
    speed = "" if summary["steps_to_goal"] is None else f", {summary['steps_to_goal']:.1f} steps to goal"
    rate = f"{summary['goal_rate']:.3f} (95%: {low:.3f} to {high:.3f})"
    result = f"lets in {rate} of the attacks" if summary.get("side") == "defense" else f"goal rate {rate}"
    return f"{result}{speed}, {episodes}"


class PlayedStep(NamedTuple):
    counted: np.ndarray  # [match]: which still owe an episode
    observations: np.ndarray  # [match, seat, feature]
    inactive: np.ndarray  # [match, seat]
    moves: np.ndarray
    result: Step


def play(team: Team | StoredTeam, game: Game, episodes: int) -> Iterator[PlayedStep]:
    """Yields each step. Each match owes a fixed number of episodes: the first to finish would be short ones."""
    matches, seats = game.view.observations.shape[:2]
    owed = episodes // matches + (np.arange(matches) < episodes % matches)
    moves = np.zeros((matches, seats, game.spec.move_size), dtype=np.float32)
    memory = blank_memory(matches, seats, 0 if callable(team) else team.memory_size)
    while (counted := owed > 0).any():
        game.retire(~counted)
        view = game.view
        observations, inactive = view.rows().copy(), view.inactive()
        if view.masks is not None:  # a match that owes nothing still needs moves that are allowed
            moves[:, :, 0] = view.masks.argmax(axis=2)
        seen, remembered = observations[counted], memory[counted]
        moves[counted] = team(seen) if callable(team) else team.moves(seen, remembered, ~inactive[counted])
        memory[counted] = remembered
        result = game.step(moves)
        carry_over(memory, result.rewards, ~inactive & (result.status == IN_PLAY)[:, None])
        owed -= counted & (result.status != IN_PLAY) & (result.status != game.spec.dropped)
        yield PlayedStep(
            counted, observations, inactive, moves.copy() if result.moves is None else result.moves, result
        )


def evaluate(
    team: Team | StoredTeam,
    game: Game,
    episodes: int,
    carry_on: Callable[[int], bool] = lambda played: True,
    watch: Callable[[PlayedStep], None] | None = None,
) -> Evaluation | None:
    """Plays so many episodes, and returns their results. `watch` sees every step.

    `carry_on` is told after every step how many episodes have been played. If it says no, there is no result.
    """
    statuses: list[int] = []
    lengths: list[int] = []
    lost_lengths: list[int] = []
    totals: list[np.ndarray] = []  # each group's return, then the statistics
    matches, first_seats = len(game.view.observations), [game.spec.seats_of(group).start for group in game.spec.groups]
    ages, sums = np.zeros(matches), np.zeros((matches, len(first_seats) + len(game.spec.statistics)))
    returns, statistics = np.split(sums, [len(first_seats)], axis=1)
    for step in play(team, game, episodes):
        if watch:
            watch(step)
        status = step.result.status
        ages += 1
        returns += np.add.reduceat(step.result.earned(step.inactive), first_seats, axis=1)
        statistics += step.result.statistics[:, : len(game.spec.first_group.seats)].sum(axis=1)
        ended = status != IN_PLAY
        whole = ended & step.counted & (status != game.spec.dropped)
        statuses.extend(status[whole])
        lengths.extend(ages[whole])
        lost_lengths.extend(ages[ended & step.counted & ~whole])
        totals.extend(sums[whole])
        ages[ended] = sums[ended] = 0
        if not carry_on(len(statuses)):
            return None
    returns, statistics = np.split(np.array(totals), [len(first_seats)], axis=1)
    return Evaluation(game.spec, np.array(statuses), np.array(lengths), returns, statistics, np.array(lost_lengths))

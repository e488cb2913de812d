"""Who meets whom in self-play, and what is known of their strengths.

Attackers *win* an episode by scoring, and defenders by any other ending. Each episode's pairing is drawn in turn:

1. *Practice*: the attacking learner against `base`, with the probability 2 (--practice-until - its goal rate there), at
   most 0.85. Without it the attackers stay weak against `base`.
2. Otherwise learner against learner, with the probability --latest-share.
3. Otherwise one learner, drawn by its update share, against the other side's pool. With the probability
   --scripted-share it meets a scripted member. Else a member that it beats at the rate p has the weight p (1 - p)^k +
   0.01, where k is --pfsp-exponent. That favours opponents who are hard but beatable.

Two rules keep one side from outrunning the other. Both go by the win rates of learner against learner.

- A learner that wins at a rate w over 0.5 has the *update share* max(0.1, (2 - 2w)^b), where b is --balance. Its
  learning rates are multiplied by that.
- With the probability --near-starts times the defenders' win rate, at most 0.95, an attacker starts on the ball, 14 to
  29 m from the goal line. Otherwise defenders learn to rush at the ball. Evaluations never start so, and win rates and
  ratings leave these episodes out.

After a round of --pool-every steps, a copy of each learner joins its pool. In a win rate each round counts half as much
as the next. Ratings are fitted to the round's games with the last ones as their prior, in which a learner's can move
fast and a member's only slowly.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config.learning_options import SelfPlayOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.ratings import fit_ratings
from hfo_marl.runs.columns import of_a_league
from hfo_marl.tasks.task import Task
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.self_play.pool import GAMES, WINS, Pool

LEARNER = -1  # in place of a pool's member. As an index it is the last
_LEAST_SHARE = 0.1
_MOST_NEAR_STARTS = 0.95  # only the other episodes can tell that fewer are needed
_PRACTICE_PER_SHORTFALL, _MOST_PRACTICE = 2.0, 0.85
# How far a rating may move in a round. The second side's first scripted team stays at 0.
_LEARNERS_SPREAD, _MEMBERS_SPREAD, _ANCHORS_SPREAD = 200.0, 20.0, 1e-3


class League:
    """A *pairing* is [side]: a member of that side's pool, or LEARNER. At least one side is its learner.

    Pools and ratings change only between *rounds*, when the ranks add up their results, so all ranks agree on them.
    """

    def __init__(
        self, options: SelfPlayOptions, task: Task, bundles: Sequence[AgentBundle], random: np.random.Generator
    ) -> None:
        self.options, self._task, self._random = options, task, random
        self.pools = [
            Pool([bundle for bundle in bundles if bundle.group == group], task.scripts(group), options.pool_size)
            for group in task.spec.groups
        ]
        # The first side's record in this round, by pairing.
        self._round = np.zeros((*(len(pool.steps) + 1 for pool in self.pools), 2))
        self._ratings = np.zeros(2)  # the learners'
        self._latest_win_rate = np.array(0.5)  # the first side's learner's against the second's
        self._win_rates = np.full(2, np.nan)  # each learner's against the other side's pool, in the last round

    def update_shares(self) -> np.ndarray:
        """[side]: a factor on the learning rates. It is below 1 for a learner that mostly beats the other side's."""
        losses = np.array([1 - self._latest_win_rate, self._latest_win_rate])
        return ((2 * losses) ** self.options.balance).clip(_LEAST_SHARE, 1)

    def practice_share(self) -> float:
        """The share of episodes in which the first side meets the first script, until it wins --practice-until."""
        wins, games = self.pools[1].recent_record[0]
        shortfall = self.options.practice_until - wins / max(games, 1)
        return float(np.clip(_PRACTICE_PER_SHORTFALL * shortfall, 0, _MOST_PRACTICE))

    def draw(self, count: int) -> np.ndarray:
        """Returns pairings [count, side]."""
        options, shares = self.options, self.update_shares()
        pairings = np.full((count, 2), LEARNER)
        kind_draws, member_draws, practice_draws = self._random.random((3, count))
        against_pool = (1 - options.latest_share) * shares[::-1] / shares.sum()  # [the pool's side]
        pools_side = np.searchsorted(against_pool.cumsum(), kind_draws, side="right")
        for side, pool in enumerate(self.pools):
            so_far = pool.probabilities(options.pfsp_exponent, options.scripted_share).cumsum()
            drawn = pools_side == side
            pairings[drawn, side] = np.searchsorted(so_far, member_draws[drawn] * so_far[-1], side="right")
        pairings[practice_draws < self.practice_share()] = LEARNER, 0
        return pairings

    def near_share(self) -> float:
        """The share of episodes that start near the goal. It falls as the first side's learner beats the second's."""
        return min(self.options.near_starts * float(1 - self._latest_win_rate), _MOST_NEAR_STARTS)

    def draw_near_starts(self, count: int) -> np.ndarray:
        return self._random.random(count) < self.near_share()

    def record(self, pairings: np.ndarray, status: np.ndarray) -> None:
        """Adds the results of episodes that have ended to this round's."""
        np.add.at(self._round, tuple(pairings.T), np.stack([self._task.wins(status), np.ones(len(status))], axis=1))

    def end_round(self, step: int, observations: np.ndarray, ranks: RankGroup) -> list[int]:
        """Each learner joins its pool. Returns the members whose places they took. All ranks must call it."""
        played = ranks.gather(self._round).sum(axis=0)
        self._round[:] = 0
        self._rate(played)
        # The other side's learner's record against each of a side's members, and last against its learner.
        first_sides = played[:, LEARNER]
        records = np.stack([first_sides[:, GAMES] - first_sides[:, WINS], first_sides[:, GAMES]], 1), played[LEARNER]
        if played[LEARNER, LEARNER, GAMES]:
            self._latest_win_rate[...] = played[LEARNER, LEARNER, WINS] / played[LEARNER, LEARNER, GAMES]
        replaced = []
        for side, (pool, record) in enumerate(zip(self.pools, records, strict=True)):
            pool.add_games(record[:LEARNER])
            wins, games = record[:LEARNER].sum(axis=0)
            self._win_rates[1 - side] = wins / games if games else np.nan
            seats = self._task.spec.seats_of(pool.group)
            agreements = ranks.gather(pool.agreements(observations[:, seats.start : seats.stop])).mean(axis=0)
            replaced.append(pool.place_for_a_newcomer(agreements))
            pool.admit(replaced[-1], step, self._ratings[side], record[LEARNER])
        return replaced

    def progress(self) -> dict[str, float]:
        values = [self.practice_share(), self.near_share(), float(self._latest_win_rate)]
        values += [*self._win_rates, *self._ratings, *self.update_shares()]
        return dict(zip(of_a_league(self._task.spec), values, strict=True))

    def standings(self) -> dict[str, list[dict[str, Any]]]:
        """Each side's members, as plain values for JSON."""
        return {
            pool.group.name: [
                {"name": name, "rating": round(rating), "loses": round(rate, 3)}
                for name, rating, rate in zip(
                    pool.names(), pool.ratings.tolist(), pool.win_rates().tolist(), strict=False
                )
            ]
            for pool in self.pools
        }

    def state(self) -> State:
        return {
            "random": self._random,
            "round": self._round,
            "ratings": self._ratings,
            "latest_win_rate": self._latest_win_rate,
            "win_rates": self._win_rates,
            "pools": {pool.group.name: pool.state() for pool in self.pools},
        }

    def _rate(self, played: np.ndarray) -> None:
        expected = [np.r_[pool.ratings, of_side] for pool, of_side in zip(self.pools, self._ratings, strict=True)]
        spreads = [np.r_[np.full(len(pool.ratings), _MEMBERS_SPREAD), _LEARNERS_SPREAD] for pool in self.pools]
        spreads[1][0] = _ANCHORS_SPREAD
        ratings, _ = fit_ratings(played[..., WINS], played[..., GAMES], np.hstack(expected), np.hstack(spreads))
        for side, of_side in enumerate(np.split(ratings, [len(played)])):
            self.pools[side].ratings[:], self._ratings[side] = of_side[:LEARNER], of_side[LEARNER]

"""Turns finished episodes into replay, and replay into updates."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from hfo_marl.agents.intrinsic import Steps
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.buffer import Replay
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.priorities import Priorities
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch

# What `learn` returns: sums over its updates, and the counts that they are sums of.
CURRENT_Q, MIXED_Q, CRITIC_LOSS, UPDATES, PREDICTOR_LOSS, PREDICTOR_UPDATES = range(6)
LEARNING_SUMS = 6

_UPDATES_PER_PREDICTOR_UPDATE = 4
_REFRESHED_SHARE = 0.25  # of a batch, per update: so many intrinsic rewards are recomputed
_LONGEST_STRETCH = 1000  # steps; a longer episode is stored in pieces, each like one that timed out


@dataclasses.dataclass(frozen=True)
class Storage:
    """The shape and size of a rank's stored experience."""

    layout: Layout
    stored_agents: slice  # of the team
    learned_from: Sequence[int]  # of the stored agents
    capacity: int
    longest_stretch: int
    on_policy: bool

    @classmethod
    def plan(cls, config: Config, agent: int, action_size: int, on_policy: bool = False) -> "Storage":
        scenario, options = config.match.build(), config.learning
        whole_team = options.share_experience or options.central_critic
        stored = range(scenario.offense_agents) if whole_team else range(agent, agent + 1)
        # To an on-policy learner, a teammate's steps are of use only if the same weights played them.
        from_all = options.share_experience and (options.share_weights or not on_policy)
        learned_from = range(len(stored)) if from_all else [stored.index(agent)]
        layout = Layout(len(stored), scenario.feature_count, action_size, options.central_critic and len(stored) > 1)
        longest = int(min(scenario.longest_episode, _LONGEST_STRETCH))
        if on_policy:
            capacity = _rows_between_updates(options.steps_per_update, config.run.num_envs, longest)
        else:
            capacity = options.replay_rows(layout.row_bytes, layout.agents)
        if capacity <= longest:
            raise InputError(
                f"--replay-size {options.replay_size} cannot hold one episode. "
                f"Give at least {(longest + 1) * layout.agents} transitions."
            )
        return cls(layout, slice(stored.start, stored.stop), learned_from, capacity, longest, on_policy)


def _rows_between_updates(steps_per_update: float, matches: int, longest: int) -> int:
    """The most rows that can come in, so that an on-policy learner never has a step overwritten."""
    unfinished = matches * longest  # at the last update; it is also the longest wait for any episode to end
    played = max(math.ceil(steps_per_update), unfinished) + 3 * matches
    return unfinished + 2 * played  # an episode takes one row more than it has steps


@dataclasses.dataclass
class _Counts:
    updates: int = 0
    refreshes_owed: float = 0.0


class Learner:
    def __init__(self, config: Config, mind: AgentModules, storage: Storage, stopwatch: Stopwatch) -> None:
        self.counts = _Counts()
        self._options = options = config.learning
        self._refreshes = config.exploration.refresh_intrinsic and not mind.agents[0].on_policy
        self._mind = mind
        self._storage = storage
        self._stopwatch = stopwatch
        priorities = None
        if options.prioritized:
            places = storage.capacity * storage.layout.agents
            priorities = Priorities(places, options.priority_exponent, options.importance_exponent)
        self.replay = Replay(
            storage.layout,
            storage.capacity,
            storage.learned_from,
            options.discount,
            mind.setup.random,
            priorities,
            options.retention,
        )

    def store(self, episode: np.ndarray) -> None:
        self.replay.add(prepared(episode, self._mind, self._storage))

    def learn(self, updates: int, pace: float) -> np.ndarray:
        """Makes some updates, and returns the sums that are named above."""
        sums = np.zeros(LEARNING_SUMS)
        on_policy = self._mind.agents[0].on_policy
        for _ in range(updates):
            for agent, mix in zip(self._mind.agents, self._mind.mixes, strict=True):
                if on_policy:
                    batch = self.replay.everything(mix)
                else:
                    batch = self.replay.sample(self._options.batch_size, self._options.n_step, mix)
                self._stopwatch.lap("sample")
                report = agent.update(batch, pace)
                if mix.policy == 0:
                    sums[: UPDATES + 1] += report.current_q, report.mixed_q, report.critic_loss, 1
                    self.replay.reprioritize(batch.places, report.errors)
                self._stopwatch.lap("learn")
            if self._mind.intrinsic is not None:
                sums[PREDICTOR_LOSS:] += self._train_predictor()
                self._stopwatch.lap("learn")
            self.counts.updates += 1
        if on_policy and updates:
            self.replay.clear()
        if not np.isfinite(sums).all():
            raise FloatingPointError("a loss is NaN or infinite")
        return sums

    def after_restoring(self) -> None:
        if self._storage.on_policy:  # an older run's ring may have been smaller, and have wrapped around
            self.replay.unwrap()

    def state(self) -> State:
        return {"counts": self.counts, "replay": self.replay.state()}

    def _train_predictor(self) -> tuple[float, int]:
        assert self._mind.intrinsic is not None
        options = self._options
        if self._refreshes:
            self.counts.refreshes_owed += _REFRESHED_SHARE * options.batch_size
            while self.counts.refreshes_owed > 0:
                self.counts.refreshes_owed -= self._storage.layout.agents * self.replay.revise(self._refresh)
        if self._mind.agents[0].on_policy:  # its updates are few and large
            count = max(1, round(options.steps_per_update / options.batch_size))
        else:
            count = int(self.counts.updates % _UPDATES_PER_PREDICTOR_UPDATE == 0)
        total = 0.0
        for _ in range(count):
            batch = self.replay.sample(options.batch_size, 1, RewardMix(1.0, 0.0, 0), uniform=True)
            steps = Steps(batch.observations, batch.actions, batch.rewards, batch.next_observations)
            total += self._mind.intrinsic.update(steps)
        return total, count

    def _refresh(self, episode: np.ndarray) -> None:
        """What was new when it was stored may be familiar by now."""
        layout, rows = self._storage.layout, episode.reshape(-1, episode.shape[2])
        before, after = rows[: -layout.agents], rows[layout.agents :]
        steps = Steps(
            layout.observations(before), layout.actions(before), before[:, episodes.REWARD], layout.observations(after)
        )
        before[:, episodes.INTRINSIC] = self._mind.intrinsic_rewards(steps)


def prepared(episode: np.ndarray, mind: AgentModules, storage: Storage) -> np.ndarray:
    """Takes a team's finished episode, and returns what this rank stores of it, with its returns."""
    options = mind.setup.options
    if options.team_reward:
        episode[..., episodes.REWARD] = episode[..., episodes.REWARD].mean(axis=1, keepdims=True)
    episode = np.ascontiguousarray(episode[:, storage.stored_agents])
    if episode[-1, 0, episodes.TRUNCATED]:
        layout = storage.layout
        teammates = layout.teammates(episode, np.full(layout.agents, -1), np.arange(layout.agents))
        for agent, mix in zip(mind.agents, mind.mixes, strict=True):
            episode[-1, :, episodes.TAIL_VALUE + mix.policy] = agent.value(layout.observations(episode[-1]), teammates)
    episodes.write_returns(episode, options.discount)
    return episode

"""The learner of off-policy algorithms. Its replay takes finished episodes, and pieces of long ones."""

import dataclasses
import math

import numpy as np

from hfo_marl.agents.agent import Agent, Report
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.intrinsic.episodic import EpisodicMemory, Visits
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.distributed.exchange import ControlFlags
from hfo_marl.parts import checked_result, recorder_of
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import Batch, RewardMix
from hfo_marl.replay.buffer import indices_of
from hfo_marl.replay.stores import StorePlan
from hfo_marl.runs.datasets import Dataset
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import CompletedStep
from hfo_marl.training.curiosity import stored_steps
from hfo_marl.training.demonstrations import as_stored, demonstrated_episodes
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.returns import with_returns

_REFRESHED_SHARE = 0.25  # intrinsic rewards that are recomputed at each update, as a share of the batch size
_REFRESHED_STEPS = 8  # the same with sequence replay, for each sequence of a batch
_REFRESHED_IMAGES = 64  # at once, as they take far more RAM when they are stacked
_PREDICTED_STEPS = 5  # for each sequence of a batch, as in NGU


class ReplayLearner(Learner):
    """After the warm-up it makes one update for every --steps-per-update steps, or two in the --early-steps."""

    def __init__(self, config: Config, bundle: AgentBundle, plan: StorePlan, stopwatch: Stopwatch) -> None:
        super().__init__(config, bundle, stopwatch)
        self.store = plan.store_class(plan, bundle.setup.random)
        self._plan = plan
        self._refreshes = config.exploration.refresh_intrinsic
        self._predictor_every = config.exploration.predictor_every
        self._updates_a_cycle = config.run.num_envs / config.learning.steps_per_update
        self._all_have_data = False
        self._has_only_a_dataset = bundle.agents[0].is_offline and bool(config.run.dataset)  # a trial has none

    @property
    def has_data(self) -> bool:
        return len(self.store) > 0

    def schedule_updates(self, total_steps: int, flags: ControlFlags) -> None:
        """The replay ratio is kept by a debt: each cycle adds its share of an update, and `learn` pays whole ones."""
        is_ready = total_steps >= self._options.warmup_steps and not flags.replay_empty
        is_early = total_steps < self._options.early_steps
        self.counts.updates_owed += self._updates_a_cycle * is_ready * (2 if is_early else 1)
        self.counts.may_update = is_ready and (flags.episodes > 0 or not self._options.update_after_episode)

    def take_due_updates(self) -> int:
        due = int(self.counts.updates_owed) if self.counts.may_update else 0
        self.counts.updates_owed -= due
        if due and not self._can_update():  # its agents have not played yet, and others have
            self.counts.updates += due
            return 0
        return due

    def keep(self, step: CompletedStep) -> None:
        if not self._has_only_a_dataset:
            super().keep(step)

    def fill(self, dataset: Dataset) -> None:
        """Stores a dataset's episodes. Every rank does, so they need not share the statistics of its observations."""
        for episode in demonstrated_episodes(dataset, self.bundle):
            self._standardize_by(episode[:-1], share=lambda sums: None)
            self.store.add(*with_returns([as_stored(episode, self.bundle)], self.bundle, self._plan))

    def claim_ram(self) -> None:
        if self._plan.layout.frames:  # a slow game would otherwise run out of RAM only hours later
            self.store.claim_ram()

    def state(self) -> State:
        return {"counts": self.counts, "replay": self.store.state()}

    def _can_update(self) -> bool:
        """Whether all ranks that share its weights have data. One group of a game may have none long after another."""
        if not self._all_have_data:
            self._share(lacking := np.array([float(not self.has_data)]))
            self._all_have_data = not lacking[0]
        return self._all_have_data

    def _store(self, step: CompletedStep) -> None:
        # In self-play, these seats sit out the episodes that a pool's member plays for their side.
        finished = [episode for episode in step.finished if not episode[..., episodes.INACTIVE].all()]
        for stored in with_returns(finished, self.bundle, self._plan):
            self.store.add(stored)

    def batch(self, mix: RewardMix) -> Batch:
        return self.store.batch(mix)

    def note(self, agent: Agent, batch: Batch, report: Report) -> None:
        if self._plan.priority_exponents:
            errors = checked_result(agent, "update's errors", report.errors, len(batch.places), finite=None)
            self.store.reprioritize(batch.places, errors)

    def _predictor_steps(self, count: int) -> Steps:
        plan, batch = self._plan, self.store.sample(count, 1, RewardMix(1.0, 0.0, 0), uniform=True)
        return stored_steps(
            self.bundle, plan.layout, self.store.rows, batch.places, batch.rewards, plan.stored_seats.start
        )

    def _predictor_batches(self) -> tuple[int, int]:
        if self._plan.windows:
            return 1, _PREDICTED_STEPS * self._options.batch_size
        return int(self.counts.updates % self._predictor_every == 0), self._options.batch_size

    def _train_predictor(self) -> tuple[float, int]:
        assert self.bundle.intrinsic is not None
        if self._refreshes:
            share = _REFRESHED_STEPS if self._plan.windows else _REFRESHED_SHARE
            self.counts.refreshes_owed += share * self._options.batch_size
            with recorder_of(self.bundle.intrinsic).muted():
                while self.counts.refreshes_owed > 0:
                    self.counts.refreshes_owed -= self._plan.layout.agents * self.store.revise(self._refresh)
        return super()._train_predictor()

    def _refresh(self, episode: np.ndarray) -> None:
        """Recomputes an episode's intrinsic rewards: what was novel when it was stored may be familiar by now."""
        if self.bundle.has_episodic_memory and episode[-1, :, episodes.INTRINSIC].any():
            return  # a later piece, which lacks what its episode had seen by then
        layout, rows = self._plan.layout, episode.reshape(-1, episode.shape[2])
        indices = np.sort(indices_of(np.arange(len(episode) - 1), layout.agents, np.array(self._plan.learned_from)))
        indices = indices[rows[indices, episodes.INACTIVE] == 0]
        seen = EpisodicMemory(layout.agents, len(episode)) if self.bundle.has_episodic_memory else None
        for part in np.array_split(indices, math.ceil(len(indices) / _REFRESHED_IMAGES) if layout.frames else 1):
            rewards, first_seat = rows[part, episodes.REWARD], self._plan.stored_seats.start
            steps = stored_steps(self.bundle, layout, episode, part, rewards, first_seat)
            if seen:
                steps = dataclasses.replace(steps, visits=Visits(seen, part % layout.agents))
            rows[part, episodes.INTRINSIC] = self.bundle.intrinsic_rewards(steps)

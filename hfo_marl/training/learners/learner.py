"""What every learner does: it keeps what was played in its store, and makes updates from that."""

import dataclasses
import math
from typing import Any

import numpy as np
import torch

from hfo_marl.agents.agent import Agent, Report
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.distributed.exchange import ControlFlags
from hfo_marl.errors import InputError
from hfo_marl.parts import name_of
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import CompletedStep
from hfo_marl.training.reporting.episode_stats import Metrics
from hfo_marl.training.reporting.stopwatch import Stopwatch


@dataclasses.dataclass
class _Counts:
    updates: int = 0
    # The rest pace a learner with a replay.
    updates_owed: float = 0.0
    may_update: bool = False  # now, which --update-after-episode makes rare
    refreshes_owed: float = 0.0  # transitions whose intrinsic rewards are to be recomputed


class Learner:
    """Trains one `AgentBundle`. A subclass has the store, a replay or a rollout, and says when updates are due.

    Ranks that share weights must make the same calls, as each update averages their gradients.
    """

    def __init__(self, config: Config, bundle: AgentBundle, stopwatch: Stopwatch) -> None:
        self.counts = _Counts()
        self._options = config.learning
        self._bundle = bundle
        self._stopwatch = stopwatch
        if bundle.setup.encoder.standardizer:
            from hfo_marl.tasks.spaces.seats import measurements_of  # it imports Gymnasium

            self._measurements = measurements_of(bundle.group)

    @property
    def has_data(self) -> bool:
        """Whether an update can be made."""
        raise NotImplementedError

    def keep(self, step: CompletedStep) -> None:
        """Stores a step of all matches."""
        self._update_statistics(step)
        self._store(step)

    def schedule_updates(self, total_steps: int, flags: ControlFlags) -> None:
        """Notes after each step what all ranks know, so that they agree on the updates that fall due."""

    def learn(self, lr_scale: float) -> Metrics:
        """Makes the updates that are due, at `lr_scale` times the learning rates."""
        raise NotImplementedError

    def update(self, lr_scale: float) -> Metrics:
        """Makes one update of the agent, of any explorer, and of any intrinsic reward."""
        reports = [
            self._update_agent(agent, mix, lr_scale)
            for agent, mix in zip(self._bundle.agents, self._bundle.mixes, strict=True)
        ]
        predictor_loss, predictor_updates = 0.0, 0
        if self._bundle.intrinsic is not None:
            predictor_loss, predictor_updates = self._train_predictor()
            self._stopwatch.lap("learn")
        self._bundle.average_policy(self.counts.updates)
        self.counts.updates += 1
        current_q, mixed_q, critic_loss = map(float, (reports[0].current_q, reports[0].mixed_q, reports[0].critic_loss))
        if not math.isfinite(current_q + mixed_q + critic_loss + predictor_loss):
            raise FloatingPointError("a loss is NaN or infinite")
        return Metrics(current_q, mixed_q, critic_loss, 1, predictor_loss, predictor_updates)

    def claim_ram(self) -> None:
        """Takes now what the store would take only as it fills."""

    def state(self) -> State:
        raise NotImplementedError

    def forget_matches(self) -> None:
        """Is called if a run resumes with new episodes, in place of those that were under way."""

    def _store(self, step: CompletedStep) -> None:
        raise NotImplementedError

    def _update_agent(self, agent: Agent, mix: RewardMix, lr_scale: float) -> Report:
        batch = self._batch(mix)
        self._stopwatch.lap("sample")
        report = agent.update(batch, lr_scale)
        if not hasattr(report, "critic_loss"):
            raise InputError(f"{name_of(type(agent))}.update must return a Report, not {type(report).__name__}.")
        if mix.policy == 0:
            self._note(agent, batch, report)
        self._stopwatch.lap("learn")
        return report

    def _update_statistics(self, step: CompletedStep) -> None:
        setup, rows, seen = self._bundle.setup, step.team.rows, self._bundle.group.observations
        if setup.encoder.standardizer:
            stop = episodes.OBSERVATION + seen.numbers.stop
            newest = rows[..., stop - seen.numbers_a_frame : stop][rows[..., episodes.INACTIVE] == 0]
            setup.encoder.standardizer.update(newest, self._measurements, self._share)
        if setup.state_standardizer and step.true_states is not None:
            setup.state_standardizer.update(step.true_states[:, 0], np.s_[:], self._share)

    def _share(self, values: np.ndarray) -> None:
        """Replaces them by their mean over the ranks that share weights."""
        if average := self._bundle.setup.average:
            average(torch.from_numpy(values))

    def _batch(self, mix: RewardMix) -> Any:
        raise NotImplementedError

    def _note(self, agent: Agent, batch: Any, report: Report) -> None:
        """Is called after each update of the evaluated policy, though not of the explorer."""

    def _predictor_steps(self, count: int) -> Steps:
        """Stored steps, drawn uniformly."""
        raise NotImplementedError

    def _predictor_batches(self) -> tuple[int, int]:
        """How many batches the intrinsic reward learns from after this update, and their size."""
        raise NotImplementedError

    def _train_predictor(self) -> tuple[float, int]:
        intrinsic, (count, size), total = self._bundle.intrinsic, self._predictor_batches(), 0.0
        assert intrinsic is not None
        for _ in range(count):
            if (loss := intrinsic.update(self._predictor_steps(size))) is None:
                raise InputError(f"{name_of(type(intrinsic))}.update must return its loss, or 0.0.")
            total += float(loss)
        return total, count

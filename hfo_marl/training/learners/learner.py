"""What every learner does: it keeps what was played in its store, and makes updates from that."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import torch

from hfo_marl.agents.agent import Agent, Report
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.parts import name_of
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.training.collector import CompletedStep
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.episode_stats import LEARNING_SUMS, PREDICTOR_LOSS, UPDATES
from hfo_marl.training.reporting.stopwatch import Stopwatch

_UPDATES_PER_PREDICTOR_UPDATE = 4


@dataclasses.dataclass
class _Counts:
    updates: int = 0
    refreshes_owed: float = 0.0


class Learner:
    """Trains one `AgentModules`. A subclass has the store: of episodes, or of rollouts."""

    learns_when_full: ClassVar[bool] = False  # or else at the pace of --steps-per-update

    def __init__(self, config: Config, modules: AgentModules, stopwatch: Stopwatch) -> None:
        self.counts = _Counts()
        self.on_policy = modules.agents[0].on_policy
        self._options = config.learning
        self._modules = modules
        self._stopwatch = stopwatch
        self._all_have_data = False
        if modules.setup.encoder.standardizer:
            from hfo_marl.tasks.spaces.seats import measurements_of  # it imports Gymnasium

            self._measurements = measurements_of(modules.spec.team)

    @property
    def has_data(self) -> bool:
        """Whether an update can be made."""
        raise NotImplementedError

    def keep(self, played: CompletedStep) -> None:
        """Ranks that share weights must call it together."""
        if self._modules.spec.is_external:
            self._update_statistics(played)
        self._store(played)

    def learn(self, updates: int, lr_scale: float) -> np.ndarray:
        """Makes some updates, and returns the sums of their values and losses, in the order of stats.py."""
        sums = np.zeros(LEARNING_SUMS)
        if updates and not self._can_update():  # its agents have not played yet, and others have
            self.counts.updates += updates
            return sums
        for _ in range(updates):
            for agent, mix in zip(self._modules.agents, self._modules.mixes, strict=True):
                batch = self._batch(mix)
                self._stopwatch.lap("sample")
                report = agent.update(batch, lr_scale)
                if mix.policy == 0:
                    if not hasattr(report, "critic_loss"):
                        raise InputError(
                            f"{name_of(type(agent))}.update must return a Report, not {type(report).__name__}."
                        )
                    sums[: UPDATES + 1] += report.current_q, report.mixed_q, report.critic_loss, 1
                    self._note(agent, batch, report)
                self._stopwatch.lap("learn")
            if self._modules.intrinsic is not None:
                sums[PREDICTOR_LOSS:] += self._train_predictor()
                self._stopwatch.lap("learn")
            self._modules.average_policy(self.counts.updates)
            self.counts.updates += 1
        if updates:
            self._end_round()
        if not np.isfinite(sums).all():
            raise FloatingPointError("a loss is NaN or infinite")
        return sums

    def state(self) -> State:
        raise NotImplementedError

    def after_restoring(self, has_matches: bool) -> None:
        """`has_matches` says whether the episodes that were under way go on."""
        raise NotImplementedError

    def _store(self, played: CompletedStep) -> None:
        raise NotImplementedError

    def _can_update(self) -> bool:
        """Whether all ranks that share its weights have data. Only an on-policy store runs empty again."""
        if self.learns_when_full:  # which is at the same step on all ranks
            return True
        if self.on_policy or not self._all_have_data:
            self._share(lacking := np.array([float(not self.has_data)]))
            self._all_have_data = not lacking[0]
        return self._all_have_data

    def _update_statistics(self, played: CompletedStep) -> None:
        setup, rows, seen = self._modules.setup, played.team.rows, self._modules.spec.team.observations
        if setup.encoder.standardizer:
            stop = episodes.OBSERVATION + seen.numbers.stop
            newest = rows[..., stop - seen.numbers_a_frame : stop][rows[..., episodes.INACTIVE] == 0]
            setup.encoder.standardizer.update(newest, self._measurements, self._share)
        if setup.state_standardizer and played.true_states is not None:
            setup.state_standardizer.update(played.true_states[:, 0], np.s_[:], self._share)

    def _share(self, values: np.ndarray) -> None:
        """Replaces them by their mean over the ranks that share weights."""
        if average := self._modules.setup.average:
            average(torch.from_numpy(values))

    def _batch(self, mix: RewardMix) -> Any:
        raise NotImplementedError

    def _note(self, agent: Agent, batch: Any, report: Report) -> None:
        """Is called after each update of the evaluated policy, though not of the explorer."""

    def _end_round(self) -> None:
        raise NotImplementedError

    def _predictor_steps(self, count: int) -> Steps:
        """Stored steps, drawn uniformly."""
        raise NotImplementedError

    def _predictor_batches(self) -> tuple[int, int]:
        """How many batches the intrinsic reward learns from after this update, and their size."""
        options = self._options
        if self.on_policy:  # its updates are few and large
            return max(1, round(options.steps_per_update / options.batch_size)), options.batch_size
        return int(self.counts.updates % _UPDATES_PER_PREDICTOR_UPDATE == 0), options.batch_size

    def _train_predictor(self) -> tuple[float, int]:
        intrinsic, (count, size), total = self._modules.intrinsic, self._predictor_batches(), 0.0
        assert intrinsic is not None
        for _ in range(count):
            if (loss := intrinsic.update(self._predictor_steps(size))) is None:
                raise InputError(f"{name_of(type(intrinsic))}.update must return its loss, or 0.0.")
            total += float(loss)
        return total, count

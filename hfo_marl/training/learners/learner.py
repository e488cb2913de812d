"""What every learner does: it keeps what was played in its store, and makes updates from that."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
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
    warmup_updates: int = 0  # the first ones, which leave the actor as it is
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
        if bundle.has_fresh_critic:
            self.counts.warmup_updates = math.ceil(
                config.learning.critic_warmup_steps / config.learning.steps_per_update
            )
        self._options = config.learning
        self.bundle = bundle
        self.stopwatch = stopwatch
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

    def take_due_updates(self) -> int:
        """How many updates to make now."""
        raise NotImplementedError

    def finish_update(self, reports: Sequence[Report]) -> Metrics:
        """Follows the updates of the agent and of any explorer, and trains any intrinsic reward."""
        predictor_loss, predictor_updates = 0.0, 0
        if self.bundle.intrinsic is not None:
            predictor_loss, predictor_updates = self._train_predictor()
            self.stopwatch.lap("learn")
        self.bundle.average_policy(self.counts.updates)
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

    def _update_statistics(self, step: CompletedStep) -> None:
        self._standardize_by(step.team.rows, self._share)
        if (standardizer := self.bundle.setup.state_standardizer) and step.true_states is not None:
            standardizer.update(step.true_states[:, 0], np.s_[:], self._share)

    def _standardize_by(self, rows: np.ndarray, share: Callable[[np.ndarray], None]) -> None:
        """Takes [step or match, seat, column]."""
        if standardizer := self.bundle.setup.encoder.standardizer:
            seen = self.bundle.group.observations
            stop = episodes.OBSERVATION + seen.numbers.stop
            newest = rows[..., stop - seen.numbers_a_frame : stop][rows[..., episodes.INACTIVE] == 0]
            standardizer.update(newest, self._measurements, share)

    def _share(self, values: np.ndarray) -> None:
        """Replaces them by their mean over the ranks that share weights."""
        if average := self.bundle.setup.average:
            average(torch.from_numpy(values))

    def batch(self, mix: RewardMix) -> Any:
        raise NotImplementedError

    def note(self, agent: Agent, batch: Any, report: Report) -> None:
        """Is called after each update of the evaluated policy, though not of the explorer."""

    def _predictor_steps(self, count: int) -> Steps:
        """Stored steps, drawn uniformly."""
        raise NotImplementedError

    def _predictor_batches(self) -> tuple[int, int]:
        """How many batches the intrinsic reward learns from after this update, and their size."""
        raise NotImplementedError

    def _train_predictor(self) -> tuple[float, int]:
        intrinsic, (count, size), total = self.bundle.intrinsic, self._predictor_batches(), 0.0
        assert intrinsic is not None
        for _ in range(count):
            if (loss := intrinsic.update(self._predictor_steps(size))) is None:
                raise InputError(f"{name_of(type(intrinsic))}.update must return its loss, or 0.0.")
            total += float(loss)
        return total, count


def learn(team: Sequence[Learner], lr_scale: float) -> list[Metrics]:
    """Makes the updates that are due, at `lr_scale` times the learning rates. The arguments are as for `update`."""
    due = min([learner.take_due_updates() for learner in team])
    updates = [update(team, lr_scale) for _ in range(due)] or [[Metrics()] * len(team)]
    return [Metrics(*map(sum, zip(*of_one, strict=True))) for of_one in zip(*updates, strict=True)]


def update(team: Sequence[Learner], lr_scale: float) -> list[Metrics]:
    """Makes one update. `team` is one learner, or all of a group's if the algorithm couples its agents."""
    held = [
        (actor, actor.to_arrays())
        for learner in team
        if learner.counts.updates < learner.counts.warmup_updates
        for actor in learner.bundle.actors
    ]
    reports = [_update_agents(team, mix, lr_scale) for mix in team[0].bundle.mixes]
    for actor, weights in held:  # put back, as a user's algorithm may move them in any way
        actor.load_arrays(weights)
    return [learner.finish_update(of_one) for learner, of_one in zip(team, zip(*reports, strict=True), strict=True)]


def _update_agents(team: Sequence[Learner], mix: RewardMix, lr_scale: float) -> Sequence[Report]:
    agents, batches = [one.bundle.agents[mix.policy] for one in team], [one.batch(mix) for one in team]
    team[0].stopwatch.lap("sample")
    reports, owner = type(agents[0]).update_team(agents, batches, lr_scale), name_of(type(agents[0]))
    if not isinstance(reports, list | tuple) or len(reports) != len(team):
        raise InputError(f"{owner}.update_team must return a list with a Report for each agent.")
    for learner, agent, batch, report in zip(team, agents, batches, reports, strict=True):
        if not hasattr(report, "critic_loss"):
            raise InputError(f"{owner}.update must return a Report, not {type(report).__name__}.")
        if mix.policy == 0:
            learner.note(agent, batch, report)
    team[0].stopwatch.lap("learn")
    return reports


def teams_of(learners: Sequence[Learner]) -> list[list[Learner]]:
    """Those that are updated together, in their order."""
    if not learners[0].bundle.agents[0].couples_agents:
        return [[learner] for learner in learners]
    return [list(team) for _, team in itertools.groupby(learners, lambda learner: learner.bundle.group.name)]

"""Turns finished episodes into a store's content, and that into updates."""

import dataclasses

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.parts import checked_result, name_of, recorder_of
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.buffer import indices_of
from hfo_marl.replay.stores import StorePlan
from hfo_marl.training.curiosity import stored_steps
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.reporting.tally import LEARNING_SUMS, PREDICTOR_LOSS, UPDATES
from hfo_marl.training.storage import prepared

_UPDATES_PER_PREDICTOR_UPDATE = 4
_REFRESHED_SHARE = 0.25  # of a batch, per update: so many intrinsic rewards are recomputed


@dataclasses.dataclass
class _Counts:
    updates: int = 0
    refreshes_owed: float = 0.0


class Learner:
    """Trains one `AgentModules` from its own store."""

    def __init__(self, config: Config, modules: AgentModules, plan: StorePlan, stopwatch: Stopwatch) -> None:
        self.counts = _Counts()
        self.store = plan.kind(plan, modules.setup.random)
        self._options = config.learning
        self._refreshes = config.exploration.refresh_intrinsic and not self.store.on_policy
        self._modules = modules
        self._plan = plan
        self._stopwatch = stopwatch

    def keep(self, episode: np.ndarray) -> None:
        """Takes a finished episode [step, seat, column] of the whole team."""
        self.store.add(prepared(episode, self._modules, self._plan))

    def learn(self, updates: int, lr_scale: float) -> np.ndarray:
        """Makes some updates, and returns the sums that tally.py names."""
        sums = np.zeros(LEARNING_SUMS)
        for _ in range(updates):
            for agent, mix in zip(self._modules.agents, self._modules.mixes, strict=True):
                batch = self.store.batch(mix)
                self._stopwatch.lap("sample")
                report = agent.update(batch, lr_scale)
                if mix.policy == 0:
                    if not hasattr(report, "critic_loss"):
                        raise InputError(
                            f"{name_of(type(agent))}.update must return a Report, not {type(report).__name__}."
                        )
                    sums[: UPDATES + 1] += report.current_q, report.mixed_q, report.critic_loss, 1
                    if self._plan.priority_exponents:
                        errors = checked_result(agent, "update's errors", report.errors, len(batch.places), finite=None)
                        self.store.reprioritize(batch.places, errors)
                self._stopwatch.lap("learn")
            if self._modules.intrinsic is not None:
                sums[PREDICTOR_LOSS:] += self._train_predictor()
                self._stopwatch.lap("learn")
            self.counts.updates += 1
        if updates:
            self.store.end_round()
        if not np.isfinite(sums).all():
            raise FloatingPointError("a loss is NaN or infinite")
        return sums

    def state(self) -> State:
        return {"counts": self.counts, "replay": self.store.state()}

    def _train_predictor(self) -> tuple[float, int]:
        options, plan, intrinsic = self._options, self._plan, self._modules.intrinsic
        assert intrinsic is not None
        if self._refreshes:
            self.counts.refreshes_owed += _REFRESHED_SHARE * options.batch_size
            with recorder_of(intrinsic).muted():
                while self.counts.refreshes_owed > 0:
                    self.counts.refreshes_owed -= plan.layout.agents * self.store.revise(self._refresh)
        if self.store.on_policy:  # its updates are few and large
            count = max(1, round(options.steps_per_update / options.batch_size))
        else:
            count = int(self.counts.updates % _UPDATES_PER_PREDICTOR_UPDATE == 0)
        total = 0.0
        for _ in range(count):
            batch = self.store.sample(options.batch_size, 1, RewardMix(1.0, 0.0, 0), uniform=True)
            steps = stored_steps(
                self._modules, plan.layout, self.store.rows, batch.places, batch.rewards, plan.stored_seats.start
            )
            if (loss := intrinsic.update(steps)) is None:
                raise InputError(f"{name_of(type(intrinsic))}.update must return its loss, or 0.0.")
            total += float(loss)
        return total, count

    def _refresh(self, episode: np.ndarray) -> None:
        """What was new when it was stored may be familiar by now."""
        layout, rows = self._plan.layout, episode.reshape(-1, episode.shape[2])
        indices = np.sort(indices_of(np.arange(len(episode) - 1), layout.agents, np.array(self._plan.learned_from)))
        indices = indices[rows[indices, episodes.INACTIVE] == 0]
        rewards, first_seat = rows[indices, episodes.REWARD], self._plan.stored_seats.start
        steps = stored_steps(self._modules, layout, episode, indices, rewards, first_seat)
        rows[indices, episodes.INTRINSIC] = self._modules.intrinsic_rewards(steps)

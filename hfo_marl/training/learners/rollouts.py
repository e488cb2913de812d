"""The learner of on-policy algorithms. It learns from its own seats' steps, whether or not their episodes end."""

from collections.abc import Sequence

import numpy as np

from hfo_marl.agents.agent import Report
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.checkpointing import Prefix, State
from hfo_marl.config import Config
from hfo_marl.replay import episodes
from hfo_marl.replay.batch import RewardMix
from hfo_marl.replay.rollouts import Feedback, RolloutBatch, RolloutPlan
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import CompletedStep, TeamStep
from hfo_marl.training.curiosity import steps_between
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.reporting.episode_stats import Metrics
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.returns import team_rewards


class RolloutLearner(Learner):
    """It makes one update whenever its rollout is full, which is at the same step on all ranks."""

    def __init__(self, config: Config, bundle: AgentBundle, plan: RolloutPlan, stopwatch: Stopwatch) -> None:
        super().__init__(config, bundle, stopwatch)
        self.store = bundle.agents[0].rollouts
        self._plan = plan
        self._seats = slice(plan.seats.start, plan.seats.stop)
        self._dropped = bundle.spec.dropped
        self._teammates = plan.layout.others(np.array(plan.seats))
        # An intrinsic reward learns from observations, and the store has only inputs.
        self._history = TeamStep.empty(plan.layout, plan.steps * (bundle.intrinsic is not None), plan.matches)

    @property
    def has_data(self) -> bool:
        return self.store.is_full

    def take_due_updates(self) -> int:
        return int(self.store.is_full)

    def finish_update(self, reports: Sequence[Report]) -> Metrics:
        metrics = super().finish_update(reports)
        self.store.begin_next()
        return metrics

    def _store(self, step: CompletedStep) -> None:
        store, team, seats = self.store, step.team, self._seats
        if self.bundle.intrinsic is not None:
            for kept, values in zip(self._history, team, strict=True):
                kept[store.counts.completed] = values
        rewards = team_rewards(team.rows) if self._options.team_reward else team.rows[..., episodes.REWARD]
        rewards = rewards[:, seats].T + team.rows[:, seats, episodes.INTRINSIC].T
        # Each flag is [seat, match]. A step's return goes on in the next step, is cut off and bootstrapped, or ends.
        is_valid = (team.rows[:, seats, episodes.INACTIVE].T == 0) & (step.status != self._dropped)
        stays = is_valid & (team.last_inactive[:, seats].T == 0)  # the seat has not died
        is_last = store.counts.completed + 1 == self._plan.steps
        goes_on = stays & ~team.ended & (not is_last)
        is_cut = stays & (team.truncated | (is_last & ~team.ended))
        is_cut |= is_valid & (team.last_inactive[:, seats].T == episodes.CUT_SHORT)

        observations = self._plan.layout.observations(team.rows)
        context = self._context(observations, step.true_states, step.held, np.s_[:])
        store.complete(Feedback(rewards.ravel(), goes_on.ravel(), is_valid.ravel()), context)
        if len(rows := np.flatnonzero(is_cut)):
            inputs = self.bundle.setup.encoder(team.last_observations[:, seats].swapaxes(0, 1)[is_cut]).inputs
            context = self._context(team.last_observations, step.last_true_states, step.held, rows)
            store.cut_off(rows, inputs if context is None else np.concatenate([inputs, context], axis=1))

    def state(self) -> State:
        kept = self.store.counts.completed if self.bundle.intrinsic is not None else None
        history = {} if kept is None else {name: Prefix(array, kept) for name, array in self._history._asdict().items()}
        return {"counts": self.counts, "rollouts": self.store.state(), "history": history}

    def forget_matches(self) -> None:
        self.store.clear()

    def _context(
        self, observations: np.ndarray, true_states: np.ndarray | None, held: range, rows: np.ndarray | slice
    ) -> np.ndarray | None:
        """What a centralized critic sees in some rows: the true state, or else each teammate's own inputs."""
        plan, encoder = self._plan, self.bundle.setup.encoder
        if not plan.context_size:
            return None
        if true_states is not None:
            states = true_states[:, plan.seats.start - held.start : plan.seats.stop - held.start]
            return self.bundle.setup.state_inputs(states.swapaxes(0, 1).reshape(plan.rows, -1)[rows])
        theirs = observations[:, self._teammates].swapaxes(0, 1).reshape(plan.rows, -1)[rows]
        return encoder(theirs.reshape(-1, encoder.feature_count)).inputs[:, : encoder.own_size].reshape(len(theirs), -1)

    def batch(self, mix: RewardMix) -> RolloutBatch:
        return self.store.batch()

    def _predictor_batches(self) -> tuple[int, int]:
        options = self._options  # its own updates are few and large
        return max(1, round(options.steps_per_update / options.batch_size)), options.batch_size

    def _predictor_steps(self, count: int) -> Steps:
        plan, history = self._plan, self._history
        valid = np.flatnonzero(self.store.feedback.is_valid)
        drawn = self.bundle.setup.random.choice(valid if len(valid) else [0], count)
        steps, offsets, matches = np.unravel_index(drawn, (plan.steps, len(plan.seats), plan.matches))
        seats, when = plan.seats.start + offsets, (steps, matches)
        return steps_between(
            self.bundle,
            plan.layout,
            history.rows[when],
            seats,
            rewards=history.rows[steps, matches, seats, episodes.REWARD],
            after=(history.last_observations[steps, matches, seats], history.last_inactive[steps, matches, seats]),
            ending=(history.ended[when], history.truncated[when]),
            earlier_intrinsic=history.earlier_intrinsic[when],
        )

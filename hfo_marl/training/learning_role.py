"""The role of a rank that learns: it has the learners, evaluates, writes checkpoints, and decides when to stop."""

import copy
import dataclasses
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hfo_marl.checkpointing import State, by_seat
from hfo_marl.distributed.exchange import ControlFlags
from hfo_marl.errors import SharedError
from hfo_marl.evaluation.periodic import PeriodicEvaluator
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.system.console import log
from hfo_marl.training import schedules
from hfo_marl.training.apex.learner_server import LearnerServer
from hfo_marl.training.collector import CompletedStep
from hfo_marl.training.learners.learner import Learner, learn, teams_of
from hfo_marl.training.learners.replay import ReplayLearner
from hfo_marl.training.loop import INTERRUPTED, RankContext
from hfo_marl.training.reporting.episode_stats import Metrics

_CHECKPOINT_SECONDS = 60.0
_WORK_PER_SAVE = 60  # training between checkpoints lasts at least this many times as long as saving one


Callback = Callable[[dict[str, Any]], object]  # gets an evaluation's summary and `step`. A true result stops the run


@dataclasses.dataclass
class _Pacing:
    evaluation_owed: bool = False  # one is due, and has not been played to its end


class LearningRole:
    """The `Role` of every rank but Ape-X's actors.

    Ranks that average gradients must update and stop together, so each decides from the flags that all share.
    """

    def __init__(
        self,
        context: RankContext,
        learners: Sequence[Learner],
        evaluator: PeriodicEvaluator,
        checkpoints: Checkpoints,
        server: LearnerServer | None,
    ) -> None:
        self.evaluator = evaluator
        self.best: dict[str, Any] | None = None  # the best policy's result on fresh seeds, once the run has finished
        self.lr_share = 1.0  # a further factor on the learning rates, for a caller with a schedule of its own
        self.callback: Callback | None = None  # only for a run of one rank
        self._context = context
        self._config = context.config
        self._learners, self._teams = learners, teams_of(learners)
        self._counts = learners[0].counts  # all make the same number of updates
        self._checkpoints = checkpoints
        self._server = server
        self._game = context.collector.game
        self._leads = context.ranks.lockstep.rank == 0
        self._pacing = _Pacing()
        self._has_next_moves = False  # which a checkpoint has, unless its matches could not be saved
        self._has_warned = self._is_told_to_stop = False
        self._saved_step, self._saved_at, self._save_seconds = -1, 0.0, 0.0

    def restore(self, saved_step: int) -> None:
        is_whole = self._checkpoints.restore(saved_step, self._state())
        self._context.collector.after_restoring()
        self._has_next_moves = is_whole and bool(self._context.collector.state())
        for learner in () if self._has_next_moves else self._learners:
            learner.forget_matches()
        if not is_whole and self._context.ranks.world.rank == 0:
            log.info("this run learned from whole episodes. It goes on with rollouts, and keeps its weights and logs.")
        self._saved_step, self._saved_at = saved_step, self._context.stopwatch.seconds

    def start(self, saved_step: int | None) -> None:
        context = self._context

        def open_files() -> None:
            for logbook in context.logbooks:
                logbook.open(context.counters.steps)
            self.evaluator.return_to(context.counters.steps)

        context.ranks.world.together(open_files)
        context.stopwatch.restart()
        if self._server:
            self._server.open(self._counts.updates)
        if not self._has_next_moves:
            context.decide_first_step(self.epsilon())
        if saved_step is None:
            if self._config.run.init_from:
                # So that fine-tuning keeps the policy that it began with unless it finds a better one.
                self._pacing.evaluation_owed = True
            self._write_checkpoint()
        else:
            self.evaluator.save_last(saved_step)

    def epsilon(self) -> float:
        return schedules.epsilon(self._config, self._context.counters.steps)

    def flags(self) -> ControlFlags:
        context, run, server = self._context, self._config.run, self._server
        interval = run.checkpoint_seconds
        if interval is None:
            interval = max(_CHECKPOINT_SECONDS, _WORK_PER_SAVE * self._save_seconds)
        seconds = context.stopwatch.seconds if self._leads else -math.inf  # one rank's clock decides
        steps, episodes = server.take_totals() if server else (0, 0)
        return ControlFlags(
            interrupted=context.interrupted() or (server is not None and server.stop_requested),
            out_of_time=seconds >= (run.max_seconds or math.inf),
            condition_met=self._leads and schedules.stop_condition_holds(run, context.logbook.latest),
            due=seconds - self._saved_at >= interval,
            replay_empty=not any(learner.has_data for learner in self._learners),
            steps=steps * self._leads,
            episodes=episodes * self._leads,
        )

    def learn(self) -> list[Metrics]:
        lr_scale, shares = schedules.lr_scale(self._config, self._context.counters), self._game.lr_shares()
        return [
            metrics
            for team in self._teams
            for metrics in learn(team, lr_scale * self.lr_share * shares.get(team[0].bundle.group.name, 1.0))
        ]

    def keep(self, steps: Mapping[str, CompletedStep], flags: ControlFlags) -> None:
        for learner, bundle in zip(self._learners, self._context.bundles, strict=True):
            learner.keep(steps[bundle.group.name])
            learner.schedule_updates(self._context.counters.steps, flags)
        for index, episode, errors in self._server.deliver(self._counts.updates) if self._server else ():
            learner = self._learners[index]
            assert isinstance(learner, ReplayLearner), "Ape-X is refused for on-policy algorithms"
            learner.store.add(episode, errors)

    def progress(self) -> dict[str, float]:
        return {"updates": self._counts.updates, "weight_age": 0}

    def review(self, earlier_step: int, flags: ControlFlags) -> str | None:
        counters, run = self._context.counters, self._config.run
        self._game.review(earlier_step, counters.steps, self._context.ranks.lockstep)
        self._context.stopwatch.lap("store")
        if schedules.crossed(run.snapshot_every, earlier_step, counters.steps):
            self.evaluator.save_snapshot(counters.steps - counters.steps % run.snapshot_every, counters.steps)
            self._context.stopwatch.lap("checkpoint")
        if self._pacing.evaluation_owed or schedules.evaluation_is_due(run, earlier_step, counters.steps):
            self._evaluate_in_turn()
        if self._pacing.evaluation_owed:
            return INTERRUPTED
        if flags.due:
            self._write_checkpoint()
        reasons = {
            **{limit: share >= 1 for limit, share in schedules.limit_shares(run, counters, 0.0).items()},
            "max_seconds": flags.out_of_time,
            "stop_when": flags.condition_met,
            INTERRUPTED: flags.interrupted or self._is_told_to_stop,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def save(self) -> None:
        if self._server:
            self._context.ranks.lockstep.together(self._server.dismiss)
        self._write_checkpoint(again=self._server is not None)

    def finish(self, reason: str) -> str:
        step = self._context.counters.steps
        if reason != INTERRUPTED and (self.evaluator.record.last_step == step or self._evaluate()):
            self.best = self.evaluator.evaluate_best(self._context.interrupted)
        self.evaluator.save_unevaluated(step)
        if self._server:
            self._server.close()
        return INTERRUPTED if self.best is None else reason

    def leave_evaluations_to_others(self) -> None:
        """For a run without --eval-every, whose caller has its policies played and brings the results."""
        self._pacing.evaluation_owed = False

    def take_evaluation(self, policy: TeamPolicy, summary: dict[str, Any], score: float) -> None:
        """Of one of the run's snapshots. The one with the highest `score` is kept as the best."""
        self.evaluator.take_result(policy, summary, score)
        self._context.logbook.add_evaluation(policy.about["step"], summary)
        self._context.stopwatch.restart()
        self._write_checkpoint(again=True)

    def _evaluate_in_turn(self) -> None:
        self._pacing.evaluation_owed = True
        try:
            self._pacing.evaluation_owed = not self._evaluate()
        except SharedError:  # its server is lost, and all ranks know
            self._write_checkpoint()
            raise

    def _evaluate(self) -> bool:
        """Returns whether it was played to the end, which only an interrupt prevents."""
        context = self._context
        if summary := self.evaluator.evaluate(context.counters.steps, context.interrupted):
            context.logbook.add_evaluation(context.counters.steps, summary)
        context.stopwatch.lap("evaluate")
        if summary and self.callback:
            self._is_told_to_stop = bool(self.callback(copy.deepcopy(summary) | {"step": context.counters.steps}))
            context.stopwatch.restart()
        return summary is not None

    def _warn_of_unequal_weights(self) -> None:
        """Only gradients are averaged, so weights drift apart if a user's class changes them in any other way."""
        group, weights = self._context.ranks.weight_group, dict(self._context.bundles[0].named_parameters())
        if group.size == 1 or self._has_warned:
            return
        checksums = group.gather(np.array([zlib.crc32(one.numpy(force=True).tobytes()) for one in weights.values()]))
        unequal = [name for name, gap in zip(weights, np.ptp(checksums, axis=0), strict=True) if gap]
        self._has_warned = bool(unequal)
        if unequal and group.rank == 0:
            log.warning(
                f"'{unequal[0]}' differs between ranks that share weights. Change it only through an "
                "optimizer that is made in __init__, or pass it to setup.average."
            )

    def _state(self) -> State:
        return {
            **self._context.state(),
            "pacing": self._pacing,
            **by_seat("learner", [learner.state() for learner in self._learners]),
            # Stored runs know these two by their keys.
            "judge": self.evaluator.state(),
            "hub": self._server.state() if self._server else {},
        }

    def _write_checkpoint(self, again: bool = False) -> None:
        """Older checkpoints are deleted only once all ranks have written this one."""
        context, step = self._context, self._context.counters.steps
        if step == self._saved_step and not again:
            return

        def write() -> None:
            if not all(weights.isfinite().all() for bundle in context.bundles for weights in bundle.parameters()):
                raise FloatingPointError("a weight is NaN or infinite")
            for logbook in context.logbooks:
                logbook.sync()
            world = context.ranks.world
            run = {"settings": self._config.settings(), "columns": context.logbook.columns}
            self._checkpoints.save(step, self._state(), {"rank": context.ranks.home, "ranks": world.size, **run})

        context.ranks.lockstep.together(write)
        self._checkpoints.keep_only(self._config.run.keep_checkpoints)
        self.evaluator.save_last(step)
        self._warn_of_unequal_weights()
        self._save_seconds = context.stopwatch.lap("checkpoint")
        self._saved_step, self._saved_at = step, context.stopwatch.seconds

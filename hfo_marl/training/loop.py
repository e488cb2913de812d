"""The training loop. One serves every algorithm, back end and topology."""

import dataclasses
from collections.abc import Callable

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.game import rules
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.training import schedules
from hfo_marl.training.connections import Connection
from hfo_marl.training.display import ProgressBar
from hfo_marl.training.exchange import Notice, start_exchange
from hfo_marl.training.judge import Judge
from hfo_marl.training.learner import Learner
from hfo_marl.training.logbook import Logbook
from hfo_marl.training.minds import Mind
from hfo_marl.training.ranks import Ranks
from hfo_marl.training.rollout import Rollout
from hfo_marl.training.schedules import Counters
from hfo_marl.training.server_connection import ServersLostError
from hfo_marl.training.stopwatch import Stopwatch
from hfo_marl.training.tally import count_step

INTERRUPTED = "interrupted"

_CHECKSUM_EVERY = 64  # cycles
_CHECKPOINT_SECONDS = 60.0
_WORK_PER_SAVE = 60  # times what a checkpoint takes, at least


@dataclasses.dataclass
class Trainer:
    """One rank's parts. `assembly.py` builds them."""

    config: Config
    ranks: Ranks
    connection: Connection
    mind: Mind
    rollout: Rollout
    learner: Learner
    judge: Judge
    logbook: Logbook
    checkpoints: Checkpoints
    stopwatch: Stopwatch
    tallies: np.ndarray
    interrupted: Callable[[], bool]
    counters: Counters = dataclasses.field(default_factory=Counters)
    _saved_step: int = -1
    _saved_at: float = 0.0

    def run(self, bar: ProgressBar) -> str:
        """Trains until a limit or a signal, saves, and returns the limit's option or INTERRUPTED."""
        self.stopwatch.restart()
        reason = self._limit_reached(self._agree(Notice(out_of_time=self._out_of_time())))
        cycle = 0
        while reason is None:
            earlier = self.counters.steps
            try:
                notice = self._step(with_checksum=cycle % _CHECKSUM_EVERY == 0)
            except ServersLostError:
                if self.ranks.lockstep.size == self.ranks.team.size:  # other teams would not know to save
                    self.save()
                raise
            self._report(earlier)
            bar.update(self.counters, self.stopwatch.seconds, self.logbook.latest)
            self.stopwatch.lap("log")
            if notice.wants_checkpoint:
                self.save()
            reason = self._limit_reached(notice)
            cycle += 1
        self.save()
        # After the checkpoint: a run that is resumed goes on as if it had not stopped here.
        self._log_progress(only_if_new=True)
        if reason != INTERRUPTED and self.judge.verdicts.last_step != self.counters.steps:
            self.evaluate()
        self.judge.save_unjudged(self.counters.steps)
        return reason

    def _step(self, with_checksum: bool) -> Notice:
        counters, ranks = self.counters, self.ranks
        turn = self.rollout.play(schedules.epsilon(self.config, counters.steps))
        status = turn[:, self.rollout.layout.width]
        ended = np.count_nonzero((status != rules.IN_GAME) & (status != rules.SERVER_DOWN))
        wait = start_exchange(ranks, turn, self._notice(ended, with_checksum))
        self.stopwatch.lap("exchange")

        # The all-gather runs in the background while this rank learns.
        learning = self.learner.learn(self._take_updates(), schedules.learning_pace(self.config, counters.steps))
        turns, notice = wait()
        self.stopwatch.lap("exchange")

        played = self.rollout.absorb(turns)
        for episode in played.finished:
            self.learner.store(episode)
        self.stopwatch.lap("store")

        counters.steps += len(turn) * (ranks.lockstep.size // ranks.team.size)
        counters.episodes += int(notice.episodes_ended)
        self._earn_updates(len(turn), notice, has_learned=bool(learning.any()))
        kind_column = self.rollout.layout.width - self.rollout.layout.action_size
        rows = count_step(self.tallies, played.rows, kind_column, played.status, learning, counters.steps)
        self.logbook.add_step(played, rows, counters.steps)
        return notice

    def _notice(self, episodes_ended: int, with_checksum: bool) -> Notice:
        leads = self.ranks.lockstep.rank == 0
        return Notice(
            interrupted=self.interrupted(),
            out_of_time=self._out_of_time(),
            condition_met=leads and schedules.stop_condition_holds(self.config.run, self.logbook.latest),
            wants_checkpoint=leads and self._checkpoint_is_due(),
            replay_empty=len(self.learner.replay) == 0,
            episodes_ended=episodes_ended if self.ranks.agent == 0 else 0,
            checksum=self.connection.checksum() & 0xFFFFFF if with_checksum else 0,
        )

    def _agree(self, notice: Notice) -> Notice:
        return start_exchange(self.ranks, np.zeros((1, 1), dtype=np.float32), notice)()[1]

    def _earn_updates(self, team_steps: int, notice: Notice, has_learned: bool) -> None:
        """All ranks in lockstep reach the same decision, as they may be averaging gradients."""
        counters, options = self.counters, self.config.learning
        on_policy = self.mind.agents[0].on_policy
        has_data = not notice.replay_empty and not (on_policy and has_learned)
        warm = counters.steps >= options.warmup_steps
        if warm and (has_data or on_policy):
            counters.updates_owed += team_steps / options.steps_per_update
        counters.may_update = warm and has_data and (notice.episodes_ended > 0 or not options.update_after_episode)

    def _take_updates(self) -> int:
        counters = self.counters
        due = int(counters.updates_owed) if counters.may_update else 0
        counters.updates_owed -= due
        return min(due, 1) if self.mind.agents[0].on_policy else due

    def _report(self, earlier_step: int) -> None:
        run = self.config.run
        if schedules.crossed(run.log_every, earlier_step, self.counters.steps):
            self._log_progress()
        if schedules.crossed(run.eval_every, earlier_step, self.counters.steps):
            self.stopwatch.lap("log")
            self.evaluate()

    def _log_progress(self, only_if_new: bool = False) -> None:
        counters = self.counters
        if not only_if_new or counters.steps > self.logbook.last_progress_step():
            self.logbook.add_progress(
                counters.steps,
                total_episodes=counters.episodes,
                updates=self.learner.counts.updates,
                epsilon=schedules.epsilon(self.config, counters.steps),
                weight_age=0,
            )

    def evaluate(self) -> None:
        if summary := self.judge.evaluate(self.counters.steps, self.interrupted):
            self.logbook.add_evaluation(self.counters.steps, summary)
        self.stopwatch.lap("evaluate")

    def _out_of_time(self) -> bool:
        return self.ranks.lockstep.rank == 0 and self.stopwatch.seconds >= (self.config.run.max_seconds or np.inf)

    def _limit_reached(self, notice: Notice) -> str | None:
        shares = schedules.limit_shares(self.config.run, self.counters, 0.0)
        reasons = {
            **{limit: share >= 1 for limit, share in shares.items()},
            "max_seconds": notice.out_of_time,
            "stop_when": notice.condition_met,
            INTERRUPTED: notice.interrupted,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def _checkpoint_is_due(self) -> bool:
        interval = self.config.run.checkpoint_seconds
        if interval is None:
            interval = max(_CHECKPOINT_SECONDS, _WORK_PER_SAVE * self.counters.save_seconds)
        return self.stopwatch.seconds - self._saved_at >= interval

    def state(self) -> State:
        playing = self.rollout.state()
        return {
            "counters": self.counters,
            "seconds": self.stopwatch.by_phase,
            "random": self.mind.setup.random,
            "networks": self.mind.state_dict(),
            "learner": self.learner.state(),
            "judge": self.judge.state(),
            "logs": self.logbook.state(),
            "playing": playing and {**playing, "tallies": self.tallies},
        }

    def save(self) -> None:
        """All ranks in lockstep must call it. Older checkpoints go only once all have written this one."""
        step = self.counters.steps
        if step == self._saved_step:
            return

        def write() -> None:
            if not all(weights.isfinite().all() for weights in self.mind.parameters()):
                raise FloatingPointError("a weight is NaN or infinite")
            self.logbook.sync()
            self.checkpoints.save(step, self.state())

        self.ranks.lockstep.together(write)
        self.checkpoints.keep_only(self.config.run.keep_checkpoints, step)
        self.counters.save_seconds = self.stopwatch.lap("checkpoint")
        self._saved_step, self._saved_at = step, self.stopwatch.seconds

    def restore(self, step: int) -> None:
        self.checkpoints.restore(step, self.state())
        self._saved_step, self._saved_at = step, self.stopwatch.seconds

    def take_first_turn(self) -> None:
        turn = self.rollout.first_turn(schedules.epsilon(self.config, self.counters.steps))
        self.rollout.begin(self.ranks.team.gather(turn))

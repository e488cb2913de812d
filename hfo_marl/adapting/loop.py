"""The rounds of `adapt`. In each, the scout plays the newest policy while the trainer goes on against the model."""

import concurrent.futures
import time
from collections.abc import Callable
from typing import Any

from hfo_marl.adapting import report
from hfo_marl.adapting.rounds import AdaptFolder, Progress, Round
from hfo_marl.adapting.scout import Scout
from hfo_marl.game.team_model import read_model
from hfo_marl.game.teams import TEAM_OPTIONS, TEAMS, teams_in
from hfo_marl.runs.folder import FORMAT, write_json
from hfo_marl.runs.policies import load_for_run
from hfo_marl.system.processes import usable_cores
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.tasks.task import score_against_all
from hfo_marl.training import schedules
from hfo_marl.training.learning_role import LearningRole
from hfo_marl.training.loop import RankContext

_POLL_SECONDS = 0.1
_FEWEST_SERVERS, _MOST_SERVERS = 2, 8
_PACE_ALONE = 0.6  # the share of a round's time that the scout needs for its episodes when nothing trains
_ROUND, _CLOSING = range(2)  # for the seeds

Until = Callable[[], bool]


class Stopped(Exception):
    """The user has asked to stop."""


class Adaptation:
    """A run's rounds, from where `progress` says that they are. `train` trains until its argument says to stop."""

    def __init__(
        self,
        context: RankContext,
        role: LearningRole,
        folder: AdaptFolder,
        progress: Progress,
        scout: Scout,
        train: Callable[[Until], object],
        interrupted: Until,
        began: float,
    ) -> None:
        assert isinstance(context.task, HfoTask), "only HFO has real teams"
        self._context, self._role, self._folder, self._progress, self._scout = context, role, folder, progress, scout
        self._train, self._interrupted = train, interrupted
        self._began = began - progress.seconds  # on the monotonic clock
        self._side = context.config.lineup.side_of("opponent")
        self._model = context.task.models[self._side]  # which the simulator plays
        self._servers = progress.options.servers or min(max(usable_cores(), _FEWEST_SERVERS), _MOST_SERVERS)

    def run(self) -> dict[str, Any]:
        """Plays the rounds that are left and then the best policy, and returns what result.json has."""
        rounds, counters = self._progress.rounds, self._context.counters
        try:
            limit = self._limit(len(rounds))
            while not (limit and rounds and rounds[-1].step == counters.steps):
                if rounds and rounds[-1].step == counters.steps:  # the scout has nothing new to play
                    self._train_for(rounds[-1].seconds / len(rounds))
                limit = self._limit(len(rounds) + 1)
                self._play_round(is_last=bool(limit))
                limit = limit or self._limit(len(rounds))
            return self._close(limit)
        finally:
            self._write_progress()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _shares_done(self, played: int) -> dict[str, float]:
        """Of each limit, after so many rounds. The time's leaves room for a last round and the fresh episodes."""
        options, rounds, shares = self._progress.options, self._progress.rounds, {}
        if options.rounds:
            shares["rounds"] = played / (options.rounds + 1)
        if options.max_seconds and rounds:
            recent = [0.0, *(one.seconds for one in rounds)][-4:]
            a_round = (recent[-1] - recent[0]) / (len(recent) - 1)
            episodes = options.round_episodes + self._context.config.run.eval_episodes
            closing = a_round * (1 + _PACE_ALONE * episodes / options.round_episodes)
            shares["max_seconds"] = self._seconds / max(options.max_seconds - closing, 1e-9)
        return shares

    def _limit(self, played: int) -> str | None:
        return next((name for name, share in self._shares_done(played).items() if share >= 1), None)

    def _train_until(self, done: Until) -> None:
        share = min(1.0, max(self._shares_done(len(self._progress.rounds) + 1).values(), default=0.0))
        self._role.lr_share = schedules.decayed(self._context.config.learning.lr_final_share, share)
        first_step = self._context.counters.steps
        self._train(lambda: self._interrupted() or (done() and self._context.counters.steps > first_step))
        if self._interrupted():
            raise Stopped

    def _train_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._train_until(lambda: time.monotonic() > end)

    def _await(self, job: concurrent.futures.Future[dict[str, Any]]) -> dict[str, Any]:
        while concurrent.futures.wait([job], _POLL_SECONDS).not_done:
            if self._interrupted():
                raise Stopped
        return job.result()

    def _play_round(self, is_last: bool) -> None:
        context, options, rounds = self._context, self._progress.options, self._progress.rounds
        step = context.counters.steps
        self._role.evaluator.save_snapshot(step, step)
        job = self._scout.start(
            policy=str(self._folder.snapshot(step).relative_to(self._folder.path)),
            episodes=options.round_episodes,
            servers=self._servers,
            fit_updates=options.fit_updates,
            seed=[_ROUND, len(rounds), step % 2**32],
        )
        # Until its first fit, a new team's model is another team's.
        has_a_model = bool(rounds) or set(teams_in(context.config.lineup.teams[self._side])) <= set(TEAMS)
        if has_a_model and not is_last:
            self._train_until(job.done)
        answer = self._await(job)
        self._model.networks[:] = read_model(self._folder.copy_of(TEAM_OPTIONS[self._side])).networks
        played = load_for_run(self._folder.snapshot(step), context.config.settings())
        rates = [one["goal_rate"] for one in report.each(answer["real"]).values()]
        score = score_against_all([context.task.goal_sign * rate for rate in rates])
        self._role.take_evaluation(played, answer["real"], score)
        on_model = answer["model"] if has_a_model else None
        rounds.append(Round(step, self._seconds, answer["real"], on_model, answer["fit"]))
        self._write_progress()
        print(report.round_lines(rounds), flush=True)
        report.draw_rounds(self._folder, rounds, context.config)

    def _close(self, limit: str) -> dict[str, Any]:
        """The round that chose the best policy was the luckiest of many, so that plays fresh episodes."""
        context, record = self._context, self._role.evaluator.record
        job = self._scout.start(
            policy=self._folder.policy.name,
            episodes=context.config.run.eval_episodes,
            servers=self._servers,
            fit_updates=0,
            seed=[_CLOSING, len(self._progress.rounds), record.best_step % 2**32],
        )
        answer = self._await(job)
        totals = {"steps": context.counters.steps, "episodes": context.counters.episodes, "seconds": self._seconds}
        chosen = {"best": answer["real"], "best_step": record.best_step, "chosen_by": record.best}
        result = {"format": FORMAT, "stopped_by": limit, **totals, **chosen, "best_on_model": answer["model"]}
        write_json(self._folder.result, result)
        return result

    def _write_progress(self) -> None:
        self._progress.seconds = self._seconds
        self._folder.write_progress(self._progress)

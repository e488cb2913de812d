"""What `evaluate` makes of HFO's episodes beside their results: events, a match report and game logs."""

import contextlib
import functools
from pathlib import Path

from hfo_marl.commands.playing import EvalSetup
from hfo_marl.evaluation.episodes import PlayedStep
from hfo_marl.review.commentary import Commentator
from hfo_marl.review.episode import Episode
from hfo_marl.review.following import EventCounter, Recorder
from hfo_marl.review.player import replay_of
from hfo_marl.review.survey import Survey
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.server.seating import team_names
from hfo_marl.tasks.hfo.task import HfoTask


class Review:
    """With a `title` it makes a survey. On the simulator it writes `game_logs`, which `files` closes."""

    def __init__(
        self, setup: EvalSetup, title: str | None, game_logs: Path | None, files: contextlib.ExitStack
    ) -> None:
        task = setup.task
        assert isinstance(task, HfoTask)
        roster = task.played.roster
        self.counter = EventCounter(roster, setup.matches)
        self.survey = Survey(title, is_whole=False) if title else None
        self._commentator = Commentator(task.scenario, setup.team, not setup.unnamed_reward) if title else None
        self._log = None
        if game_logs and task.backend == "builtin":
            self._log = LogWriter.in_folder(game_logs, roster, team_names(task.played))
            files.callback(self._log.close)
        self._recorder = Recorder(roster, self._keep) if self.survey or self._log else None

    def add(self, step: PlayedStep) -> None:
        self.counter.add(step)
        if self._recorder:
            self._recorder.add(step)

    def _keep(self, episode: Episode) -> None:
        if self.survey:
            self.survey.add(episode, functools.partial(replay_of, episode, commentator=self._commentator))
        if self._log:
            self._log.add_episode(episode.frames, episode.status)

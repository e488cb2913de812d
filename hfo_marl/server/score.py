"""Counts episodes, and prints them in upstream's format, as scripts parse these lines."""

import collections
import math
from pathlib import Path
from typing import TextIO

from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.rules import Status


def say(line: str) -> None:
    print(line, flush=True)


def open_episode_log(folder: Path) -> TextIO:
    """Upstream's `--hfo-logging` file, which keeps this name when it is complete."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        log = (folder / "incomplete.hfo").open("w", buffering=1)
    except OSError as error:
        raise InputError(f"Cannot log to {folder}: {error.strerror}. Choose another --log-dir.") from None
    log.write("# episode, first cycle, last cycle, cycles, outcome\n")
    return log


class Score:
    """The totals of a server's episodes, which upstream calls trials."""

    def __init__(self, episode_log: TextIO | None) -> None:
        self.frame = 0
        self.trials = 0
        self._episode_log = episode_log
        self._by_status: collections.Counter[int] = collections.Counter()
        self._goal_frames = 0
        self._last_end = -1

    @property
    def goals(self) -> int:
        return self._by_status[rules.GOAL]

    def end_trial(self, status: int, shirt_on_ball: int) -> None:
        self.trials += 1
        self._by_status[status] += 1
        self._goal_frames += (self.frame - self._last_end) * (status == rules.GOAL)
        named = f"-{shirt_on_ball}" if status in (rules.GOAL, rules.CAPTURED_BY_DEFENSE) else ""
        outcome, start = Status(status).name + named, self._last_end + 1
        self._last_end = self.frame
        say(f"EndOfTrial: {self.goals} / {self.trials} {self.frame} {outcome}")
        if self._episode_log:
            print(self.trials, start, self.frame, self.frame - start, outcome, sep="\t", file=self._episode_log)

    def report(self) -> None:
        frames, goals = self._last_end + 1, self.goals
        per_trial = frames / self.trials if self.trials else math.nan
        per_goal = self._goal_frames / goals if goals else math.nan
        say(f"TotalFrames = {frames}, AvgFramesPerTrial = {per_trial:.1f}, AvgFramesPerGoal = {per_goal:.1f}")
        say(f"{'Trials':19}: {self.trials}")
        labels = ("Goals", "Defense Captured", "Balls Out of Bounds", "Out of Time")
        for label, status in zip(labels, rules.OUTCOMES, strict=True):
            say(f"{label:19}: {self._by_status[status]}")

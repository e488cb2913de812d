"""What the user sees while a sweep goes."""

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from hfo_marl.errors import InputError
from hfo_marl.runs.results import MEASURES, last_evaluation, last_row, share_done
from hfo_marl.sweeps.jobs import Job

_TERMINAL_SECONDS = 1.0
_FIRST_LINE_SECONDS, _LOG_FILE_SECONDS = 10.0, 30.0
_MOST_RUNS_SHOWN = 20


class SweepProgress:
    """On a terminal, a bar for the sweep and one for each run that is going. Elsewhere, plain lines now and then."""

    def __init__(self, runs: int) -> None:
        self._runs = runs
        self._on_terminal = sys.stderr.isatty()
        self._bars: list[tqdm] = []
        self._paused: dict[Path, float] = {}  # how far each queued run had come; it is read once
        self._said: set[str] = set()
        self._next = time.monotonic() + (0 if self._on_terminal else _FIRST_LINE_SECONDS)

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)

    def say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def show(self, running: Sequence[Job], queued: Sequence[tuple[Job, str]], ended: int, failed: int) -> None:
        """`queued` has each run that waits in a cluster's queue, with the reason."""
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + (_TERMINAL_SECONDS if self._on_terminal else _LOG_FILE_SECONDS)
        lines = [_line_of(job) for job in running]
        counts = f"{ended} of {self._runs} runs ended, {len(running)} running, {failed} failed"
        if queued:
            reasons = ", ".join(sorted({reason for _, reason in queued} - {"None"}))
            counts += f", {len(queued)} queued" + f" ({reasons})" * bool(reasons)
        self._paused = {
            job.folder.path: self._paused[job.folder.path] if job.folder.path in self._paused else _line_of(job)[0]
            for job, _ in queued
        }
        done = ended + sum(share for share, _ in lines) + sum(self._paused.values())
        lines.insert(0, (done / self._runs, counts))
        del lines[1 + _MOST_RUNS_SHOWN :]
        if not self._on_terminal:
            self.say("\n  ".join(f"{share:4.0%} {text}" for share, text in lines))
            return
        while len(self._bars) > len(lines):
            self._bars.pop().close()
        while len(self._bars) < len(lines):
            layout = "{percentage:3.0f}%|{bar:20}| {desc}" + ", {remaining} left" * (not self._bars)
            self._bars.append(tqdm(total=1.0, bar_format=layout, leave=False, dynamic_ncols=True, smoothing=0))
        for bar, (share, text) in zip(self._bars, lines, strict=True):
            bar.n = share
            bar.set_description_str(text)

    def close(self) -> None:
        while self._bars:
            self._bars.pop().close()


def describe_job(job: Job) -> str:
    """A job's name, with its latest evaluation."""
    with contextlib.suppress(InputError):  # a log may be half made, and a damaged one is the trainer's to report
        row = last_evaluation(job.folder)
        for column in MEASURES.keys() & row.keys():
            return f"{job.folder.path.name} ({MEASURES[column]} {row[column]:.3f})"
    return job.folder.path.name


def _line_of(job: Job) -> tuple[float, str]:
    with contextlib.suppress(InputError):
        return share_done(vars(job.config.run), last_row(job.folder, "progress")) or 0.0, describe_job(job)
    return 0.0, describe_job(job)

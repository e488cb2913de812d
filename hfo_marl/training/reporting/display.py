"""What the user sees on the terminal: a run's progress, and what to type next."""

import dataclasses
import math
import os
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil
from tqdm import tqdm

from hfo_marl.config import Config, RunOptions
from hfo_marl.config.classes import is_users, must_be_named
from hfo_marl.config.declaring import flag
from hfo_marl.distributed.signals import STORE_VARIABLE
from hfo_marl.tasks.task import Task, task_class
from hfo_marl.training.schedules import Counters, limit_shares

_TERMINAL_SECONDS = 0.25
_LOG_FILE_SECONDS = 10.0


class ProgressBar:
    """A bar on a terminal; elsewhere a plain line now and then. Only rank 0's is shown."""

    def __init__(self, run: RunOptions, counters: Counters, seconds: float, shown: bool, task: Task) -> None:
        self._measure = "lets in" if task.goal_sign < 0 else "goal rate", "eval_goal_rate", "goal_rate"
        if not task.spec.has_goals:
            self._measure = "return", "eval_return", "team_return"
        self._run = run
        self._start = (seconds, limit_shares(run, counters, seconds), counters.steps)
        self._bar = None
        if shown and sys.stderr.isatty():
            self._bar = tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}| {desc}", dynamic_ncols=True)
        self._interval = _TERMINAL_SECONDS if self._bar is not None else _LOG_FILE_SECONDS
        self._next = time.monotonic() + min(self._interval, 1.0) if shown else math.inf

    def update(self, counters: Counters, seconds: float, latest: Mapping[str, float]) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + self._interval
        first_seconds, first_shares, first_step = self._start
        elapsed, shares = seconds - first_seconds, limit_shares(self._run, counters, seconds)
        left = [
            elapsed * (1 - now) / (now - first_shares[name]) for name, now in shares.items() if now > first_shares[name]
        ]
        name, greedy, exploring = self._measure
        result = latest.get(greedy, latest.get(exploring, math.nan))
        parts = (
            f"{counters.episodes:,} episodes",
            f"{name} " + ("-" if math.isnan(result) else f"{result:.3f}"),
            f"{(counters.steps - first_step) / elapsed:,.0f} steps/s",
            f"{psutil.Process().memory_info().rss / 1e6:.0f} MB",
            f"{tqdm.format_interval(max(0, min(left))) if left else '?'} left",
        )
        done = min(1.0, max(shares.values(), default=0.0))
        if self._bar is None:
            print(f"{done:4.0%} {', '.join(parts)}", file=sys.stderr, flush=True)
        else:
            self._bar.n = done
            self._bar.set_description_str(", ".join(parts))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.leave = False
            self._bar.close()


def _as_keywords(options: Mapping[str, str]) -> str:
    return "".join(f", {name}={value!r}" for name, value in options.items())


def _as_flags(options: Mapping[str, str]) -> list[str]:
    return [word for name, value in options.items() for word in (flag(name), value)]


@dataclasses.dataclass(frozen=True)
class Hints:
    """What to type next, in the form in which the run was started: as commands, or in Python."""

    config: Config
    folder: Path
    ranks: int
    in_python: bool
    is_adapting: bool = False

    @property
    def _folder_word(self) -> str:
        """The folder, as a word that no command takes for a flag."""
        return f"./{self.folder}" if str(self.folder).startswith("-") else str(self.folder)

    @property
    def _team_files(self) -> dict[str, str]:
        """A command must name them again."""
        return self.config.lineup.team_files

    def option(self, name: str) -> str:
        return name if self.in_python else flag(name)

    def resuming(self) -> str:
        if self.in_python:
            return f"hfo_marl.run_training(resume={str(self.folder)!r}{_as_keywords(self._team_files)})"
        local = int(os.environ.get("LOCAL_WORLD_SIZE", self.ranks))
        if self.is_adapting:
            command = "hfo-marl adapt"
        elif self.ranks == 1:
            command = "python -m hfo_marl.train"
        elif STORE_VARIABLE in os.environ:
            command = "hfo-marl train"
        else:  # without an address, torchrun hangs where the host's name does not resolve
            where = "--local-addr=127.0.0.1" if local == self.ranks else "<the same node flags>"
            command = f"torchrun --nproc_per_node={local} {where} -m hfo_marl.train"
        return f"{command} --resume --run-dir {shlex.join([self._folder_word, *_as_flags(self._team_files)])}"

    def playing(self, own_heads: Sequence[str] = ()) -> list[str]:
        named = {name: value for name in ("network", "env") if must_be_named(value := self.config.settings()[name])}
        named |= self.config.lineup.first_team_files
        if self.in_python:
            return [f"hfo_marl.evaluate({str(self.folder)!r}{_as_keywords(named)})"]
        if heads := dict.fromkeys([*own_heads, *filter(is_users, [str(self.config.learning.head)])]):
            named["head"] = ",".join(heads)
        named |= {"backend": self.config.eval_backend} if self.is_adapting else {}
        run = shlex.join([self._folder_word, *_as_flags(named)])
        out = task_class(self.config.settings()).replay_file
        commands = [f"hfo-marl evaluate {run}", *[f"hfo-marl replay {run} --out {out}"] * bool(out)]
        if starts := self.config.run.eval_starts or self.config.run.starts:
            commands.append(f"hfo-marl evaluate {run} --starts {shlex.quote(starts)}")
        return commands

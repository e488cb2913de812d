"""Everything that one rank logs, and how far each log had got at a checkpoint."""

import dataclasses
import math
import time
from typing import Any

import numpy as np
import psutil

from hfo_marl.checkpointing import State
from hfo_marl.game import geometry, rules
from hfo_marl.game.actions import KIND_NAMES, MOVE_SIZE
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.runs import columns
from hfo_marl.runs.events import EventLog
from hfo_marl.runs.files import replacing
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.reading import read_table
from hfo_marl.runs.tables import Table
from hfo_marl.training.rollout import Played
from hfo_marl.training.stopwatch import Stopwatch

_EPISODE = {name: index for index, name in enumerate(columns.EPISODE)}
_LATEST_COLUMNS = {"progress": columns.PROGRESS, "evaluations": columns.EVALUATION}
_SYSTEM = ("seconds", "steps_per_second", "cpu_percent", "memory_mb")


@dataclasses.dataclass
class Positions:
    episodes: int = 0
    progress: int = 0
    evaluations: int = 0
    event_files: int = 0
    event_bytes: int = 0
    states: int = 0
    averaged_episodes: int = 0  # those that a progress row has covered


class Logbook:
    def __init__(self, folder: RunFolder, rank: int, layout: Layout, state_log_size: int, stopwatch: Stopwatch) -> None:
        self.positions = Positions()
        self.latest: dict[str, float] = {}  # each progress and evaluation quantity's last value
        self._folder = folder
        self._rank = rank
        self._layout = layout
        self._stopwatch = stopwatch
        self._states = np.zeros((state_log_size, len(columns.STATE) + layout.features), dtype=np.float64)
        self._process = psutil.Process()
        self._tables: dict[str, Table] = {}
        self._events: EventLog | None = None

    def open(self, step: int, may_be_shorter: bool = False) -> None:
        """Cuts the logs back to their positions, and goes on from there."""
        own, positions = self._folder.rank(self._rank), self.positions
        if may_be_shorter:  # an acting rank may have moved to another machine
            for name in ("episodes", "progress"):
                rows = len(read_table(own / f"{name}.npy", 1)) if (own / f"{name}.npy").exists() else 0
                setattr(positions, name, min(rows, getattr(positions, name)))
            positions.averaged_episodes = min(positions.averaged_episodes, positions.episodes)
        self._tables["episodes"] = Table(own / "episodes.npy", len(columns.EPISODE), positions.episodes)
        self._tables["progress"] = Table(own / "progress.npy", len(columns.PROGRESS), positions.progress)
        if self._rank == 0:
            self._tables["evaluations"] = Table(
                self._folder.evaluations, len(columns.EVALUATION), positions.evaluations
            )
        self._events = EventLog(own / "tensorboard", step, positions.event_files, positions.event_bytes)
        for name, table in self._tables.items():
            if name in _LATEST_COLUMNS and table.rows:
                self.latest |= zip(_LATEST_COLUMNS[name], table.read_from(table.rows - 1)[0], strict=True)
        self._write_states()
        self._last_row = (step, time.perf_counter(), time.process_time())

    def add_step(self, played: Played, ended: np.ndarray, step: int) -> None:
        if len(ended):
            self._tables["episodes"].append(ended)
        if len(self._states):
            row, layout = played.rows[0], self._layout
            ball, own = geometry.locate(layout.observations(row).copy()[None])[0, :2, :2]
            facts = (step, played.status[0], row[episodes.REWARD], *layout.actions(row)[:MOVE_SIZE], *own, *ball)
            self._states[self.positions.states % len(self._states)] = np.concatenate([facts, layout.observations(row)])
            self.positions.states += 1

    def add_progress(self, step: int, **counts: float) -> None:
        last_step, last_time, last_cpu_time = self._last_row
        self._last_row = _, now, cpu_time = step, time.perf_counter(), time.process_time()
        values = {
            "total_steps": step,
            **counts,
            **self._recent_means(),
            "seconds": self._stopwatch.seconds,
            "steps_per_second": (step - last_step) / (now - last_time),
            "cpu_percent": 100 * (cpu_time - last_cpu_time) / (now - last_time),
            "memory_mb": self._process.memory_info().rss / 1e6,
            **{
                f"{phase}_seconds": spent for phase, spent in zip(columns.PHASES, self._stopwatch.by_phase, strict=True)
            },
        }
        self._add("progress", {name: values[name] for name in columns.PROGRESS})

    def add_evaluation(self, step: int, summary: dict[str, Any]) -> None:
        if self._rank == 0:
            _, *failures = (count / summary["episodes"] for count in summary["outcomes"].values())
            values = (step, summary["goal_rate"], summary["steps_to_goal"] or math.nan, *failures)
            self._add("evaluations", dict(zip(columns.EVALUATION, values, strict=True)))

    @property
    def last_progress_step(self) -> int:
        table = self._tables["progress"]
        return int(table.read_from(table.rows - 1)[0, 0]) if table.rows else 0

    def note_positions(self) -> Positions:
        assert self._events is not None
        for name, table in self._tables.items():
            setattr(self.positions, name, table.rows)
        self.positions.event_files, self.positions.event_bytes = self._events.files, self._events.size
        return self.positions

    def sync(self) -> None:
        """Makes sure that the disk has all that the positions count."""
        self.note_positions()
        for table in self._tables.values():
            table.sync()
        self._write_states()

    def state(self) -> State:
        return {"positions": self.positions, "states": self._states}

    def close(self) -> None:
        for table in self._tables.values():
            table.close()
        if self._events:
            self._events.close()

    def _add(self, table: str, values: dict[str, float]) -> None:
        assert self._events is not None
        self._tables[table].append(np.array(list(values.values())))
        self.latest |= values
        step = int(values.pop("total_steps"))
        self._events.add(step, {_tag(name): value for name, value in values.items()})

    def _recent_means(self) -> dict[str, float]:
        rows = self._tables["episodes"].read_from(self.positions.averaged_episodes)
        self.positions.averaged_episodes += len(rows)
        with np.errstate(invalid="ignore"):
            means = np.nansum(rows, axis=0) / np.isfinite(rows).sum(axis=0)
            goal_rate = np.float64((rows[:, _EPISODE["status"]] == rules.GOAL).sum()) / len(rows)
        shares = means[_EPISODE["dashes"] : _EPISODE["kicks"] + 1] / means[_EPISODE["steps"]]
        return {
            **{name: means[_EPISODE[name]] for name in columns.RECENT if name in _EPISODE},
            **{f"{kind}_share": share for kind, share in zip(KIND_NAMES, shares, strict=True)},
            "goal_rate": goal_rate,
        }

    def _write_states(self) -> None:
        if len(self._states):
            count = self.positions.states
            oldest_first = np.arange(max(0, count - len(self._states)), count) % len(self._states)
            with replacing(self._folder.rank(self._rank) / "states.npy") as file:
                np.save(file, self._states[oldest_first])


def _tag(name: str) -> str:
    if name.startswith("eval_"):
        return "evaluation/" + name.removeprefix("eval_")
    if name.endswith("_seconds"):
        return "time/" + name.removesuffix("_seconds")
    return ("system/" if name in _SYSTEM else "training/") + name

"""Everything that is logged for one seat, and how far each log had got at a checkpoint."""

import contextlib
import dataclasses
import time
from typing import Any

import numpy as np
import psutil

from hfo_marl.checkpointing import State
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.runs import columns
from hfo_marl.runs.events import EventLog
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.results import as_columns
from hfo_marl.runs.tables import Table, checked_rows
from hfo_marl.specs import GroupSpec
from hfo_marl.system.files import replacing
from hfo_marl.tasks.task import Task
from hfo_marl.training.reporting.stopwatch import Stopwatch

_GOAL = 1


@dataclasses.dataclass
class Positions:
    """How far each log has got: in rows, but for TensorBoard's files."""

    episodes: int = 0
    progress: int = 0
    evaluations: int = 0
    event_files: int = 0  # the number of the last
    event_bytes: int = 0
    states: int = 0
    averaged_episodes: int = 0  # those that a progress row has covered


@dataclasses.dataclass
class Checksums:
    by_log: dict[str, int] = dataclasses.field(default_factory=dict)  # of each log up to its position


def tables_of(rank: int, names: columns.Columns) -> tuple[str, ...]:
    """The logs that a rank appends to. Without --log-steps, states.npy is a ring that is written whole."""
    logs_steps = columns.STEP_INTRINSIC in names["states"]
    return ("episodes", "progress", *["evaluations"] * (rank == 0), *["states"] * logs_steps)


class Logbook:
    """One seat's tables and TensorBoard scalars. They have the run's `columns`, which may be fewer than a new run's."""

    def __init__(
        self,
        folder: RunFolder,
        rank: int,
        names: columns.Columns,
        task: Task,
        group: GroupSpec,
        layout: Layout,
        state_log_size: int,
        stopwatch: Stopwatch,
    ) -> None:
        self.columns = names
        self.positions = Positions()
        self.latest: dict[str, float] = {}  # each progress and evaluation quantity's last value
        self._checksums = Checksums()
        self._folder = folder
        self._rank = rank
        self._layout = layout
        self._stopwatch = stopwatch
        self._task = task
        self._group = group
        self._new_columns = columns.of_a_new_run(task.spec)
        counted = columns.tallied(task.spec.alone(group))
        # Another group's kind is read from a column of zeros after the counted ones.
        self._episode_columns = [counted.index(name) if name in counted else -1 for name in names["episodes"]]
        self._logged_values = columns.logged_values_in(names, task.spec)
        self._logs_steps = "states" in tables_of(rank, names)
        self._state_width = len(names["states"]) + group.row_size
        self._states = np.zeros((0 if self._logs_steps else state_log_size, self._state_width), dtype=np.float64)
        self._process = psutil.Process()
        self._tables: dict[str, Table] = {}
        self._open_files = contextlib.ExitStack()

    def open(self, step: int, may_be_shorter: bool = False) -> None:
        """Cuts the logs back to their positions, and goes on from there."""
        positions = self.positions
        self._folder.rank(self._rank).mkdir(exist_ok=True)
        if may_be_shorter and not self._logs_steps:
            positions.states = 0  # an acting rank has no checkpoint to keep its ring in
        for name in tables_of(self._rank, self.columns):
            path = self._folder.log(self._rank, name)
            width = self._state_width if name == "states" else len(self.columns[name])
            if may_be_shorter:  # an acting rank may have moved to another machine
                setattr(positions, name, min(checked_rows(path, width, None)[0], getattr(positions, name)))
            self._tables[name] = table = Table(path, width, getattr(positions, name))
            self._open_files.callback(table.close)
            if name in ("progress", "evaluations") and table.rows:
                self.latest |= zip(self.columns[name], table.read_from(table.rows - 1)[0], strict=True)
        positions.averaged_episodes = min(positions.averaged_episodes, positions.episodes)
        self._events = EventLog(self._folder.events(self._rank), step, positions.event_files, positions.event_bytes)
        self._open_files.callback(self._events.close)
        self._write_states()
        self._last_row = (step, time.perf_counter(), time.process_time())

    def add_step(self, row: np.ndarray, status: int, ended: np.ndarray, step: int) -> None:
        """`row` and `status` are the first match's. `ended` has a row for each episode that the step ended."""
        if len(ended):
            rows = np.hstack([ended, np.zeros((len(ended), 1))])[:, self._episode_columns]
            for number, episode in enumerate(rows if self._logs_steps else (), self._tables["episodes"].rows):
                values = zip(self.columns["episodes"], episode, strict=True)
                self._events.add(number, {f"episode/{name}": value for name, value in values})
            self._tables["episodes"].append(rows)
        if self._logs_steps:
            self._tables["states"].append(self._state_row(row, status, step))
            rewards = {"reward": row[episodes.REWARD], columns.STEP_INTRINSIC: row[episodes.INTRINSIC]}
            self._events.add(step, {f"step/{name}": value for name, value in rewards.items()})
        elif len(self._states):
            self._states[self.positions.states % len(self._states)] = self._state_row(row, status, step)
            self.positions.states += 1

    def add_progress(self, step: int, counts: dict[str, float]) -> None:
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
        }
        for phase, spent in zip(columns.PHASES, self._stopwatch.by_phase, strict=True):
            values[f"{phase}_seconds"] = spent
        self._add("progress", values)

    def add_evaluation(self, step: int, summary: dict[str, Any]) -> None:
        if self._rank == 0:
            self._add("evaluations", {"total_steps": step} | as_columns(summary, self._task.spec))

    @property
    def last_progress_step(self) -> int:
        table = self._tables["progress"]
        return int(table.read_from(table.rows - 1)[0, 0]) if table.rows else 0

    def note_positions(self) -> Positions:
        for name, table in self._tables.items():
            setattr(self.positions, name, table.rows)
        self.positions.event_files, self.positions.event_bytes = self._events.number, self._events.size
        return self.positions

    def sync(self) -> None:
        """Flushes the logs to disk, and notes their positions and checksums for a checkpoint."""
        self.note_positions()
        for table in self._tables.values():
            table.sync()
        self._events.sync()
        self._checksums.by_log = {name: table.checksum for name, table in self._tables.items()}
        self._write_states()

    def state(self) -> State:
        return {"positions": self.positions, "checksums": self._checksums, "states": self._states}

    def close(self) -> None:
        self._open_files.close()

    def _state_row(self, row: np.ndarray, status: int, step: int) -> np.ndarray:
        layout, task = self._layout, self._task
        move, size = np.zeros(task.spec.move_size), self._group.actions.move_size
        move[:size] = layout.actions(row)[:size]
        seen = layout.observations(row)[: self._group.row_size]  # without the teammates', which a team network has
        facts = step, status, row[episodes.REWARD], *move, *task.state_facts(self._group, seen)
        named = dict(zip(self._new_columns["states"], facts, strict=False))
        named[columns.STEP_INTRINSIC] = row[episodes.INTRINSIC]
        return np.concatenate([[named[name] for name in self.columns["states"]], seen])

    def _add(self, table: str, values: dict[str, float]) -> None:
        """Logs a row of progress or of an evaluation."""
        values = {name: values[name] for name in self.columns[table]}
        self._tables[table].append(np.array(list(values.values())))
        self.latest |= values
        scalars = {self._tag(name): value for name, value in values.items() if name != "total_steps"}
        self._events.add(int(values["total_steps"]), scalars)

    def _recent_means(self) -> dict[str, float]:
        rows, names = self._tables["episodes"].read_from(self.positions.averaged_episodes), self.columns["episodes"]
        self.positions.averaged_episodes += len(rows)
        with np.errstate(invalid="ignore"):
            means = dict(zip(names, np.nansum(rows, axis=0) / np.isfinite(rows).sum(axis=0), strict=True))
            goal_rate = np.float64((rows[:, names.index("status")] == _GOAL).sum()) / len(rows)
        shares = {
            f"{kind.name}_share": means[kind.plural] / means["steps"] for kind in columns.kinds_in(self._task.spec)
        }
        averaged = (*columns.CLASSIC, "steps", *self._task.spec.statistics)
        return {**{name: means[name] for name in averaged if name in means}, **shares, "goal_rate": goal_rate}

    def _write_states(self) -> None:
        if len(self._states):
            count = self.positions.states
            oldest_first = np.arange(max(0, count - len(self._states)), count) % len(self._states)
            with replacing(self._folder.log(self._rank, "states")) as file:
                np.save(file, self._states[oldest_first])

    def _tag(self, name: str) -> str:
        if name in self._logged_values:
            return "method/" + name
        if name.startswith("eval_"):
            return "evaluation/" + name.removeprefix("eval_")
        if name.endswith("_seconds"):
            return "time/" + name.removesuffix("_seconds")
        return ("system/" if name in columns.SYSTEM else "training/") + name

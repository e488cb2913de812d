"""Played episodes as a dataset for imitation or offline learning: an .npz archive with a `header.json`.

The episodes lie one after another, and row t of each array is the same step. Shorter rows end in zeros. A step of 2v0
takes 1.2 kB, and writing the file needs twice its size for a moment.

Arrays:
    observations, next_observations: [step, agent, feature]. In HFO they are the raw features. In other games they are
        converted and flattened, but not standardized, and images are bytes [channel, height, width].
    vectors, next_vectors: [step, agent, number], only where agents see numbers beside their images.
    actions: [step, agent]: an index into the header's `kinds`.
    parameters: [step, agent, parameter]. In HFO those of all kinds in a row, as the environments take them. In other
        games the chosen kind's, or each branch's choice.
    action_masks, next_action_masks: [step, agent, kind].
    rewards: [step, agent]: the run's, or those of --reward.
    terminations, truncations: [step, agent]: whether the step ended the agent's episode, for good or by a limit.
    active: [step, agent]: false before an agent appears and after it dies. Its other entries are then 0, but for a
        reward that it gets as it appears.
    episode_starts, episode_lengths, episode_outcomes: [episode]: its first row, its steps, and an index into the
        header's `outcomes`.

Keys of the header:
    format, content: 1, and `trajectories`.
    agents, kinds, outcomes: Their names.
    evaluation: What `evaluate --json` prints.
    specs: Each group's observation shape, and its actions' bounds.
"""

import collections
import contextlib
import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import PlayedStep
from hfo_marl.game.controls import Controls
from hfo_marl.runs.datasets import CONTENT, FORMAT
from hfo_marl.specs import HFO, IN_PLAY, GameSpec, GroupSpec
from hfo_marl.system.files import nearest_folder, write_archive

Arrays = dict[str, np.ndarray]


def check_replaceable(path: Path) -> None:
    """Refuses a path that holds anything but a dataset, as policies and checkpoints end in .npz too."""
    if not path.exists():
        return
    with contextlib.suppress(zipfile.BadZipFile, KeyError, ValueError, TypeError), zipfile.ZipFile(path) as archive:
        if json.loads(archive.read("header.json"))["content"] == CONTENT:
            return
    raise InputError(f"{path} exists, and is no dataset of trajectories. Choose another --save-trajectories.")


class TrajectoryWriter(contextlib.ExitStack):
    """Holds only the episodes that are under way. Those that have ended wait in temporary files beside `path`.

    If the disk fills up, `finish` says so, and not `add`: the evaluation still gets its result.
    """

    def __init__(self, path: Path, spec: GameSpec) -> None:
        super().__init__()
        self._path, self._spec = path, spec
        self._controls = {group: Controls(group) for group in spec.groups if spec.name == HFO}
        self._unfinished: dict[int, list[Arrays]] = collections.defaultdict(list)  # by match
        self._files: dict[str, IO[bytes]] = {}
        self._examples: Arrays = {}  # a step's, for their shapes and types
        self._lengths: list[int] = []
        self._statuses: list[int] = []
        self._failure: OSError | None = None

    def add(self, step: PlayedStep) -> None:
        if self._failure:
            return
        try:
            self._add(step)
        except OSError as error:
            self._failure, error.filename = error, str(self._path)
            with contextlib.suppress(OSError):
                self.close()

    def _add(self, step: PlayedStep) -> None:
        arrays = self._arrays_of(step)
        for match in np.flatnonzero(step.counted).tolist():
            self._unfinished[match].append({name: array[match].copy() for name, array in arrays.items()})
            if (status := int(step.result.status[match])) != IN_PLAY:
                steps = self._unfinished.pop(match)
                if status != self._spec.dropped:
                    self._store(steps, status)

    def finish(self, summary: dict[str, Any]) -> None:
        if self._failure:
            raise self._failure
        spec, steps = self._spec, sum(self._lengths)
        arrays: Arrays = {}
        for name, example in self._examples.items():
            form: Any = {"dtype": example.dtype, "shape": (steps, *example.shape)}
            arrays[name] = np.memmap(self._files[name], mode="r", **form) if example.size else np.zeros(**form)
        arrays["episode_starts"] = np.cumsum([0, *self._lengths[:-1]])
        arrays["episode_lengths"] = np.array(self._lengths)
        arrays["episode_outcomes"] = np.array(self._statuses) - 1
        names = {
            "agents": spec.seat_names,
            "kinds": [[kind.name for kind in spec.group_of(seat).actions.kinds] for seat in range(spec.seats)],
            "outcomes": [outcome.name for outcome in spec.outcomes],
        }
        header = {"format": FORMAT, "content": CONTENT, **names, "evaluation": summary, "specs": spec.as_json()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_archive(self._path, header, arrays)

    def _store(self, steps: list[Arrays], status: int) -> None:
        if not self._files:
            self._examples, folder = steps[0], nearest_folder(self._path)
            for name in self._examples:
                self._files[name] = self.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        for name, file in self._files.items():
            file.writelines(step[name].tobytes() for step in steps)
            file.flush()
        self._lengths.append(len(steps))
        self._statuses.append(status)

    def _arrays_of(self, step: PlayedStep) -> Arrays:
        """Each is [match, seat, ...], and 0 for a seat that is not active, but for a reward as it appears."""
        result, active = step.result, ~step.inactive
        ended, is_cut = (result.status != IN_PLAY)[:, None], np.isin(result.status, self._spec.truncations)[:, None]
        cut_short = np.zeros_like(active) if result.after.cut_short is None else result.after.cut_short
        terminated = (result.after.inactive() | (ended & ~is_cut)) & ~cut_short
        before, after = step.observations, result.after.rows()
        arrays = {
            "observations": self._by_seat(_observations, before),
            "action_masks": self._by_seat(self._masks, before),
            "actions": step.moves[:, :, 0].astype(np.int64),
            "parameters": self._by_seat(self._parameters, step.moves),
            "next_observations": self._by_seat(_observations, after),
            "next_action_masks": self._by_seat(self._masks, after),
            "terminations": terminated,
            "truncations": (is_cut | cut_short) & ~terminated,
        }
        if any(group.observations.vector_size for group in self._spec.groups):
            arrays |= {"vectors": self._by_seat(_vectors, before), "next_vectors": self._by_seat(_vectors, after)}
        for array in arrays.values():
            array[~active] = 0
        return arrays | {"rewards": result.earned(step.inactive).astype(np.float32), "active": active}

    def _by_seat(self, part: Callable[[GroupSpec, np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Takes a part of each seat's rows [match, seat, column], and pads those parts to the widest."""
        parts = [part(self._spec.group_of(seat), rows[:, seat]) for seat in range(self._spec.seats)]
        padded = np.zeros((*rows.shape[:2], max(of_seat.shape[1] for of_seat in parts)), dtype=parts[0].dtype)
        for seat, of_seat in enumerate(parts):
            padded[:, seat, : of_seat.shape[1]] = of_seat
        return padded

    def _masks(self, group: GroupSpec, rows: np.ndarray) -> np.ndarray:
        if self._controls:
            return self._controls[group].masks(rows).astype(bool)
        kinds, end = group.actions.choices, group.row_size
        return rows[:, end - kinds : end] != 0 if group.actions.masked else np.ones((len(rows), kinds), dtype=bool)

    def _parameters(self, group: GroupSpec, moves: np.ndarray) -> np.ndarray:
        """In HFO as the environments take them: those of all kinds in a row."""
        parameters = self._controls[group].actions_from_moves(moves)[1] if self._controls else moves[:, 1:]
        return parameters.astype(np.float32)


def _observations(group: GroupSpec, rows: np.ndarray) -> np.ndarray:
    seen = rows[:, : group.observations.size]
    return (255 * seen).round().astype(np.uint8) if group.observations.is_image else seen.astype(np.float32)


def _vectors(group: GroupSpec, rows: np.ndarray) -> np.ndarray:
    """The numbers that a seat sees beside its images."""
    return rows[:, group.observations.numbers].astype(np.float32)

"""Played episodes as a dataset for imitation or offline learning. docs/exporting.md describes its arrays."""

import collections
import contextlib
import json
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import PlayedStep
from hfo_marl.game.controls import Controls
from hfo_marl.runs.files import nearest_folder, write_archive
from hfo_marl.specs import HFO, IN_PLAY, GameSpec

FORMAT = 1
_CONTENT = "trajectories"

Arrays = dict[str, np.ndarray]


def check_replaceable(path: Path) -> None:
    """Refuses a path that holds anything but a dataset, as policies and checkpoints end in .npz too."""
    if not path.exists():
        return
    with contextlib.suppress(zipfile.BadZipFile, KeyError, ValueError, TypeError), zipfile.ZipFile(path) as archive:
        if json.loads(archive.read("header.json"))["content"] == _CONTENT:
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
        self._vector_width = max(group.observations.frames * group.observations.vector_size for group in spec.groups)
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
        header = {"format": FORMAT, "content": _CONTENT, **names, "evaluation": summary, "specs": spec.as_json()}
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
        observations, masks = self._seen(step.observations)
        next_observations, next_masks = self._seen(result.after.rows())
        arrays = {
            "observations": observations,
            "action_masks": masks,
            "actions": step.moves[:, :, 0].astype(np.int64),
            "parameters": self._parameters(step.moves),
            "next_observations": next_observations,
            "next_action_masks": next_masks,
            "terminations": terminated,
            "truncations": (is_cut | cut_short) & ~terminated,
        }
        if self._vector_width:
            arrays |= {"vectors": self._vectors(step.observations), "next_vectors": self._vectors(result.after.rows())}
        for array in arrays.values():
            array[~active] = 0
        return arrays | {"rewards": result.earned(step.inactive).astype(np.float32), "active": active}

    def _seen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Splits rows [match, seat, row_size] into observations and masks, each padded to the widest group's."""
        spec, is_image = self._spec, self._spec.team.observations.is_image
        width = max(group.observations.size for group in spec.groups)
        observations = np.zeros((*rows.shape[:2], width), dtype=np.uint8 if is_image else np.float32)
        masks = np.zeros((*rows.shape[:2], max(len(group.actions.kinds) for group in spec.groups)), dtype=bool)
        for seat in range(spec.seats):
            group, seat_rows = spec.group_of(seat), rows[:, seat]
            size, kinds = group.observations.size, len(group.actions.kinds)
            observations[:, seat, :size] = (255 * seat_rows[:, :size]).round() if is_image else seat_rows[:, :size]
            if group in self._controls:
                masks[:, seat, :kinds] = self._controls[group].masks(seat_rows)
            else:
                masks[:, seat, :kinds] = (
                    seat_rows[:, group.row_size - kinds : group.row_size] if group.actions.masked else 1
                )
        return observations, masks

    def _vectors(self, rows: np.ndarray) -> np.ndarray:
        """The numbers that seats see beside their images."""
        vectors = np.zeros((*rows.shape[:2], self._vector_width), dtype=np.float32)
        for seat in range(self._spec.seats):
            numbers = rows[:, seat, self._spec.group_of(seat).observations.numbers]
            vectors[:, seat, : numbers.shape[1]] = numbers
        return vectors

    def _parameters(self, moves: np.ndarray) -> np.ndarray:
        """In HFO as the environments take them: those of all kinds in a row."""
        if not self._controls:
            return moves[:, :, 1:].copy()
        width = max(len(controls.parameter_low) for controls in self._controls.values())
        parameters = np.zeros((*moves.shape[:2], width), dtype=np.float32)
        for seat in range(self._spec.seats):
            _, of_seat = self._controls[self._spec.group_of(seat)].actions_from_moves(moves[:, seat])
            parameters[:, seat, : of_seat.shape[1]] = of_seat
        return parameters

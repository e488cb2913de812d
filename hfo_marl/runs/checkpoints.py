"""One rank's checkpoints. A step counts as saved only if every learning rank has a whole file for it.

A checkpoint is an archive like a policy's. A process with all seats has one, with seat 1's networks under
`networks/seat1/`. Its header has `values` (counters, random states, the logs' positions and checksums) and `run` (the
rank, and the run's ranks, settings and columns).

Its arrays:
    networks/: With targets, optimizers, predictors and normalizers.
    learner/: The replay and its priorities, or the rollout.
    playing/: The simulator, unfinished episodes, and self-play's pools.
    judge/: The best policy.
    optimizers/, global_random/, logs/, logged/: torch's optimizers, the global generators, and what is yet to log.
"""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hfo_marl.checkpointing import Prefix, Snapshot, State
from hfo_marl.runs import upgrade
from hfo_marl.runs.folder import step_file, steps_in
from hfo_marl.system.files import PARTIAL_SUFFIX, DamagedFileError, open_archive, write_archive

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "counter": collections.Counter, "dict": dict}
_PIECE_BYTES = 16 * 2**20  # a large array is stored in pieces, so that reading it needs no second copy


def _leaves(state: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in state.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}/")
        else:
            yield prefix + name, value


class Checkpoints:
    def __init__(self, rank_folder: Path) -> None:
        self.folder = rank_folder / "checkpoints"

    def path(self, step: int) -> Path:
        return step_file(self.folder, step)

    def steps(self) -> list[int]:
        return steps_in(self.folder)

    def save(self, step: int, state: State, run: Mapping[str, Any]) -> None:
        """`run` says whose state it is: the rank, and the run's settings, ranks and columns."""
        values: dict[str, Any] = {}
        arrays: dict[str, np.ndarray] = {}
        for name, leaf in _leaves(state):
            if isinstance(leaf, Prefix):
                rows = max(1, _PIECE_BYTES // leaf.array[0].nbytes)
                values[name] = list(range(0, leaf.length, rows))
                arrays |= {f"{name}/{start}": leaf.array[: leaf.length][start : start + rows] for start in values[name]}
            elif isinstance(leaf, Snapshot):
                values[name] = as_plain(leaf.take(), name, arrays)
            elif isinstance(leaf, np.random.Generator):
                values[name] = leaf.bit_generator.state
            elif dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
                values[name] = dataclasses.asdict(leaf)
            else:
                arrays[name] = leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf
        self.folder.mkdir(exist_ok=True)
        header = {"format": upgrade.CHECKPOINT_FORMAT, "step": step, "run": run, "arrays": len(arrays)}
        write_archive(self.path(step), {**header, "values": values}, arrays)

    def header(self, step: int) -> dict[str, Any]:
        """Checks the whole file, and returns its header in the newest format."""
        with self._open(step) as (header, _):
            return header

    def restore(self, step: int, state: State) -> bool:
        """Overwrites the live objects of `state` with what was saved under their names. Returns whether all were."""
        with self._open(step) as (header, arrays):
            leaves = dict(_leaves(state))
            fresh = upgrade.left_fresh(header, leaves)
            try:
                for name, leaf in leaves.items():
                    if name not in fresh:
                        _restore_leaf(name, leaf, header, arrays)
            except (KeyError, ValueError) as error:
                raise DamagedFileError(
                    f"{self.path(step)} does not fit this run ({error}). Undo any edit to config.json, or to the "
                    "classes of your own that it names."
                ) from None
        return not fresh

    def leftovers(self, step: int) -> list[Path]:
        """The checkpoints after a step, and whatever a crash left half written."""
        return [*(self.path(later) for later in self.steps() if later > step), *self.folder.glob("*" + PARTIAL_SUFFIX)]

    def keep_only(self, count: int) -> None:
        for step in self.steps()[:-count]:
            self.path(step).unlink()

    @contextlib.contextmanager
    def _open(self, step: int) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
        path = self.path(step)
        with open_archive(path, upgrade.CHECKPOINT_FORMAT) as (header, arrays):
            if header.get("step") != step or not isinstance(header.get("values"), dict):
                raise DamagedFileError(f"{path} is not the checkpoint of that step.")
            if header.get("arrays", len(arrays) - 1) != len(arrays) - 1:  # a zip's directory has no checksum
                raise DamagedFileError(f"{path} is damaged: it lacks some of its arrays.")
            yield upgrade.checkpoint(header), arrays


def _restore_leaf(name: str, leaf: Any, header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    version, values = header["format"], header["values"]
    if isinstance(leaf, Prefix):
        for start in values[name]:
            piece = upgrade.checkpoint_array(version, f"{name}/{start}", arrays, leaf.array)
            leaf.array[start : start + len(piece)] = piece
    elif isinstance(leaf, Snapshot):
        if values[name] is not None:
            leaf.restore(from_plain(values[name], arrays))
    elif isinstance(leaf, np.random.Generator):
        leaf.bit_generator.state = values[name]
    elif dataclasses.is_dataclass(leaf):
        for field, value in values[name].items():
            setattr(leaf, field, value)
    else:
        saved = upgrade.checkpoint_array(version, name, arrays, leaf)
        if saved.shape != tuple(leaf.shape):
            raise ValueError(f"{name} has shape {saved.shape}, not {tuple(leaf.shape)}")
        leaf[...] = torch.from_numpy(saved) if isinstance(leaf, torch.Tensor) else saved


def check_storable(state: State) -> None:
    """Raises TypeError for a snapshot that a checkpoint cannot hold."""
    for name, leaf in _leaves(state):
        if isinstance(leaf, Snapshot):
            for key, value in leaf.take().items():
                as_plain(value, f"'{key}' of the {name.replace('/', ' ')}", {})


def as_plain(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Returns what JSON can hold, and adds the arrays under names that begin with `name`. Else raises TypeError."""
    if isinstance(value, torch.Tensor):
        arrays[name] = value.numpy(force=True)
        return {"tensor": name}
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    for word, kind in _CONTAINERS.items():
        if isinstance(value, kind):
            items = value.items() if isinstance(value, dict) else value
            return {word: [as_plain(item, f"{name}/{index}", arrays) for index, item in enumerate(items)]}
    raise TypeError(f"a checkpoint cannot hold the {type(value).__name__} in {name.partition('/')[0]}")


def from_plain(plain: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(plain, dict):
        return plain
    ((word, content),) = plain.items()
    if word in ("tensor", "array"):
        return torch.from_numpy(arrays[content]) if word == "tensor" else arrays[content]
    items = [from_plain(item, arrays) for item in content]
    return _CONTAINERS[word](items if word in ("list", "tuple") else dict(items))

"""One rank's checkpoints. A step counts as saved only if every learning rank has a whole file for it."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hfo_marl.checkpointing import Prefix, State
from hfo_marl.runs.files import PARTIAL_SUFFIX, DamagedFileError, open_archive, write_archive

FORMAT = 1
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
        return self.folder / f"step-{step:012d}.npz"

    def steps(self) -> list[int]:
        return sorted(int(path.stem[5:]) for path in self.folder.glob("step-" + "[0-9]" * 12 + ".npz"))

    def save(self, step: int, state: State) -> None:
        values: dict[str, Any] = {}
        arrays: dict[str, np.ndarray] = {}
        for name, leaf in _leaves(state):
            if isinstance(leaf, Prefix):
                rows = max(1, _PIECE_BYTES // leaf.array[0].nbytes)
                values[name] = list(range(0, leaf.length, rows))
                arrays |= {f"{name}/{start}": leaf.array[: leaf.length][start : start + rows] for start in values[name]}
            elif isinstance(leaf, np.random.Generator):
                values[name] = leaf.bit_generator.state
            elif dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
                values[name] = dataclasses.asdict(leaf)
            else:
                arrays[name] = leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf
        self.folder.mkdir(exist_ok=True)
        write_archive(self.path(step), {"format": FORMAT, "step": step, "values": values}, arrays)

    def damage(self, step: int) -> str | None:
        """Says what is wrong with a checkpoint, if anything is."""
        try:
            with open_archive(self.path(step), FORMAT):
                return None
        except DamagedFileError as error:
            return str(error)

    def restore(self, step: int, state: State) -> None:
        """Overwrites the live objects of `state` with what was saved under their names."""
        with open_archive(self.path(step), FORMAT) as (header, arrays):
            try:
                for name, leaf in _leaves(state):
                    _restore_leaf(name, leaf, header["values"], arrays)
            except (KeyError, ValueError) as error:
                raise DamagedFileError(
                    f"{self.path(step)} does not fit the settings in config.json ({error}). Undo any edit to that file."
                ) from None

    def keep_only(self, count: int, newest: int) -> None:
        """Removes all but the last few checkpoints up to `newest`, and whatever a crash left half written."""
        kept = [step for step in self.steps() if step <= newest][-count:]
        for step in set(self.steps()) - set(kept):
            self.path(step).unlink()
        for partial in self.folder.glob("*" + PARTIAL_SUFFIX):
            partial.unlink()


def _restore_leaf(name: str, leaf: Any, values: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    if isinstance(leaf, Prefix):
        for start in values[name]:
            piece = arrays[f"{name}/{start}"]
            leaf.array[start : start + len(piece)] = piece
    elif isinstance(leaf, np.random.Generator):
        leaf.bit_generator.state = values[name]
    elif dataclasses.is_dataclass(leaf):
        for field, value in values[name].items():
            setattr(leaf, field, value)
    else:
        saved = arrays[name]
        if saved.shape != tuple(leaf.shape):
            raise ValueError(f"{name} has shape {saved.shape}, not {tuple(leaf.shape)}")
        leaf[...] = torch.from_numpy(saved) if isinstance(leaf, torch.Tensor) else saved

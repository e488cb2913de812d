"""Reads the datasets that `export/trajectories.py` writes.

A dataset is refused if it is cut short, holds NaN, is of another match or game, or has another reward than an algorithm
is to learn from. Every rank reads it into RAM. Checkpoints hold the replay, so a resumed run does not need the file.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game.controls import Controls
from hfo_marl.game.spec import describe_group
from hfo_marl.specs import HFO, GameSpec, GroupSpec
from hfo_marl.system.files import DamagedFileError, open_archive
from hfo_marl.system.paths import named_path

FORMAT = 1
CONTENT = "trajectories"
_BY_AGENT = ("actions", "rewards", "terminations", "truncations", "active")
_BY_COLUMN = ("observations", "next_observations", "parameters", "action_masks", "next_action_masks")


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A file that has passed all checks. Its episodes lie one after another."""

    path: Path
    spec: GameSpec
    reward: str  # its name
    arrays: Mapping[str, np.ndarray]

    @functools.cached_property
    def episodes(self) -> list[slice]:
        stops = self.arrays["episode_lengths"].cumsum().tolist()
        return list(map(slice, [0, *stops], stops))

    def seats_of(self, group: GroupSpec) -> slice:
        """Those of the dataset that played as a run's group does."""
        for ours in self.spec.groups:
            if _as_recorded(ours) == _as_recorded(group) and (ours.name == group.name or len(self.spec.groups) == 1):
                return slice((seats := self.spec.seats_of(ours)).start, seats.stop)
        raise InputError(
            f"--dataset {self.path} has {'; '.join(map(_described, self.spec.groups))}, and this run has "
            f"{_described(group)}. Train with the match or game that it was recorded in."
        )

    def rows(self, group: GroupSpec, steps: slice, prefix: str = "") -> np.ndarray:
        """[step, seat, row_size], as agents get them. With the `prefix` "next_" they are those after the steps."""
        place, seen = np.s_[steps, self.seats_of(group)], group.observations
        parts = [
            self.arrays[f"{prefix}observations"][place][..., : seen.size] / np.float32(255 if seen.is_image else 1)
        ]
        if seen.vector_size:
            parts.append(self.arrays[f"{prefix}vectors"][place][..., : seen.frames * seen.vector_size])
        parts.append(np.tile(np.eye(len(group.seats), group.mark_size), (len(parts[0]), 1, 1)))
        if group.actions.masked:
            parts.append(self.arrays[f"{prefix}action_masks"][place][..., : group.actions.choices])
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def moves(self, group: GroupSpec) -> np.ndarray:
        """[step, seat, move_size]"""
        kinds, parameters = (self.arrays[name][:, self.seats_of(group)] for name in ("actions", "parameters"))
        if self.spec.name != HFO:
            return np.concatenate([kinds[..., None], parameters[..., : group.actions.width]], 2, dtype=np.float32)
        flat = kinds.ravel(), parameters.reshape(kinds.size, parameters.shape[2])
        return Controls(group).moves_from_actions(*flat, None).reshape(*kinds.shape, -1)


def _as_recorded(group: GroupSpec) -> Any:
    """A dataset has the game's own numbers, whether or not networks get them standardized."""
    return len(group.seats), group.actions, dataclasses.replace(group.observations, standardized=False, channel_axis="")


def _described(group: GroupSpec) -> str:
    agents = f"{len(group.seats)} agent(s)"
    if group.observations.players:
        return f"a team of {agents} that {describe_group(group)} and {len(group.actions.kinds)} kinds of action"
    return f"{agents} with {group.describe()}"


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    how = "Write one with `hfo-marl evaluate --save-trajectories`."
    if not path.is_file():
        raise InputError(f"The dataset {path} is no file. {how}")
    try:
        with open_archive(path, newest_format=2**31) as (header, arrays):
            if header.get("content") != CONTENT:
                raise InputError(f"{path} is no dataset of trajectories. {how}")
            if header["format"] > FORMAT:
                raise InputError(f"{path} is from a newer hfo_marl. Upgrade it.")
            yield header, arrays
    except DamagedFileError as error:
        raise DamagedFileError(f"{error} It may be cut short. Copy or record it again.") from None
    except InputError:  # which is a ValueError too
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise DamagedFileError(f"{path} is no whole dataset, as it lacks or spoils {error}. Record it again.") from None


def transitions_in(name: str) -> int:
    """The --replay-size that holds a dataset. Each episode takes a further row, and a stack of frames more."""
    with _opened(named_path(name)) as (header, arrays):
        spec, lengths = GameSpec.from_json(header["specs"]), arrays["episode_lengths"]
        rows = int(lengths.sum()) + len(lengths) * spec.first_group.observations.frames
        return rows * max(len(group.seats) for group in spec.groups)


def read_dataset(name: str) -> Dataset:
    with _opened(path := named_path(name)) as (header, stored):
        spec, arrays = GameSpec.from_json(header["specs"]), {key: stored[key] for key in stored if key != "header.json"}
        dataset = Dataset(path, spec, header["evaluation"]["reward"], arrays)
        _check(dataset)
        return dataset


def _check(dataset: Dataset) -> None:
    path, spec, arrays = dataset.path, dataset.spec, dataset.arrays
    lengths = arrays["episode_lengths"]
    if not len(lengths) or lengths.min() < 1:
        raise InputError(f"{path} has no episode, or one without a step.")
    shape = int(lengths.sum()), spec.seats
    with_vectors = ("vectors", "next_vectors") * any(group.observations.vector_size for group in spec.groups)
    for name in (*_BY_AGENT, *_BY_COLUMN, *with_vectors):
        if (array := arrays[name]).shape[:2] != shape or array.ndim != (2 if name in _BY_AGENT else 3):
            raise InputError(
                f"{path} is cut short or was edited: `{name}` has the shape {array.shape}, and its episodes have "
                f"{shape[0]:,} steps of {shape[1]} agent(s)."
            )
        if not (is_finite := np.isfinite(array).reshape(len(array), -1).all(axis=1)).all():
            raise InputError(f"{path} has NaN or infinity in `{name}`, first in step {is_finite.argmin():,}.")
    for group in spec.groups:
        kinds = arrays["actions"][:, dataset.seats_of(group)]
        if not np.isin(kinds, range(len(group.actions.kinds))).all():
            raise InputError(f"{path} has `actions` that are none of its {len(group.actions.kinds)} kinds.")
        widths = {dataset.rows(group, slice(1), prefix).shape[2] for prefix in ("", "next_")}
        needed = len(Controls(group).parameter_low) if spec.name == HFO else group.actions.width
        if widths != {group.row_size} or arrays["parameters"].shape[2] < needed:
            raise InputError(f"{path} was edited: its observations, masks or parameters are too narrow for its game.")

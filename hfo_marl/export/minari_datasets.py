"""Converts a dataset to Minari's format. That has one agent, so each agent's stretch of an episode is an episode.

It does not keep which ones were played together. Masks are left out, and numbers beside images are refused. With
several groups of agents, --side chooses one.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError, as_input_error
from hfo_marl.game.controls import Controls
from hfo_marl.runs.datasets import Dataset
from hfo_marl.specs import HFO, GroupSpec


def write_minari(dataset: Dataset, dataset_id: str, group_name: str | None) -> Any:
    """Returns Minari's dataset, which lies where Minari keeps its own."""
    try:
        import minari
    except ImportError:
        raise InputError("--minari needs Minari. In a clone of hfo_marl, run: pip install '.[minari]'") from None
    groups = {group.name: group for group in dataset.spec.groups}
    if (group := groups.get(group_name or "") if group_name or len(groups) > 1 else dataset.spec.first_group) is None:
        raise InputError(f"Minari holds agents of one kind. Choose among {', '.join(groups)} with --side.")
    seen = group.observations
    if seen.vector_size:
        raise InputError(f"{dataset.path} has numbers beside its images, which are not converted. Read it with NumPy.")
    low, high = (0, 255) if seen.is_image else (-np.inf, np.inf)
    with as_input_error(f"Minari cannot write {dataset_id}"), warnings.catch_warnings(action="ignore"):
        return minari.create_dataset_from_buffers(
            dataset_id,
            [minari.data_collector.EpisodeBuffer(**episode) for episode in _episodes(dataset, group)],
            observation_space=spaces.Box(low, high, seen.shape, np.dtype(seen.dtype).type),
            action_space=_action_space(dataset, group),
            description=f"{dataset.spec.name}, with the {dataset.reward} reward. Recorded with hfo_marl.",
            jpeg_encoding=False,  # which would change the pixels
        )


def _action_space(dataset: Dataset, group: GroupSpec) -> spaces.Space:
    actions = group.actions
    if actions.branches:
        return spaces.MultiDiscrete(list(actions.branches))
    if not actions.width:
        return spaces.Discrete(len(actions.kinds))
    if dataset.spec.name == HFO:
        low, high = (controls := Controls(group)).parameter_low, controls.parameter_high
    else:  # around all kinds' bounds, which are 0 in their padding
        padded = [np.pad([kind.low, kind.high], [(0, 0), (0, actions.width - len(kind.low))]) for kind in actions.kinds]
        low, high = np.min(padded, axis=(0, 1)).astype(np.float32), np.max(padded, axis=(0, 1)).astype(np.float32)
    box = spaces.Box(low, high)
    return spaces.Tuple((spaces.Discrete(len(actions.kinds)), box)) if len(actions.kinds) > 1 else box


def _episodes(dataset: Dataset, group: GroupSpec) -> Iterator[dict[str, Any]]:
    space, seen, seats = _action_space(dataset, group), group.observations, dataset.seats_of(group)
    for steps in dataset.episodes:
        for seat in range(seats.start, seats.stop):
            if not (active := dataset.arrays["active"][steps, seat].astype(bool)).any():
                continue
            names = (name for name in dataset.arrays if not name.startswith("episode_"))
            played = {name: dataset.arrays[name][steps, seat][active] for name in names}
            observations = np.concatenate([played["observations"], played["next_observations"][-1:]])
            yield {
                "observations": observations[:, : seen.size].reshape(-1, *seen.shape),
                "actions": _actions_in(space, played["actions"], played["parameters"]),
                **{name: played[name] for name in ("rewards", "terminations", "truncations")},
            }


def _actions_in(space: Any, kinds: np.ndarray, parameters: np.ndarray) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(_actions_in(part, kinds, parameters) for part in space)
    return kinds if isinstance(space, spaces.Discrete) else parameters[:, : space.shape[0]].astype(space.dtype)

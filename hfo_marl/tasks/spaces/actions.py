"""An action space as kinds of action, and a move as that space's action.

If a parameterized space has as many Boxes as kinds, each kind has one, in the space's order, and the others get the
values nearest to 0. A Dict sorts its keys, and a kind without parameters has a Box of shape (0,). Otherwise all kinds
share all parameters. The Q-learners take no parameters.

Spaces:
    Discrete: A kind for each value.
    MultiDiscrete, MultiBinary: A kind for each combination, up to 4,096, and likewise for a Tuple or Dict of choices.
        With more, or with --branch-actions, each dimension has a head. PPO and `bc` play that, and without a GRU also
        DQN, VDN and QMIX.
    Box: One kind with parameters. Its bounds must be finite.
    Tuple, Dict: With one Discrete and any Boxes, however nested: kinds with parameters.
"""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError
from hfo_marl.specs import ActionKind

MOST_KINDS = 4096


def numbered_kinds(count: int) -> tuple[ActionKind, ...]:
    return tuple(ActionKind(f"action_{index}", f"action_{index}_count") for index in range(count))


def _bounds_of(box: spaces.Box) -> tuple[tuple[float, ...], ...]:
    if not (np.isfinite(box.low).all() and np.isfinite(box.high).all()):
        raise InputError(f"has the action space {box}, which is unbounded. Give it finite bounds.")
    return tuple(tuple(bound.astype(float).ravel().tolist()) for bound in (box.low, box.high))


def _within(box: Any, values: np.ndarray) -> np.ndarray:
    """The first values, as an element of the box."""
    values = values[: box.low.size].reshape(box.shape)
    return np.clip((values if box.dtype.kind == "f" else values.round()).astype(box.dtype), box.low, box.high)


def _leaves(space: Any) -> list[Any]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [
            leaf for part in (space.values() if isinstance(space, spaces.Dict) else space) for leaf in _leaves(part)
        ]
    return [space]


def _assembled(space: Any, leaves: Iterator[Any]) -> Any:
    """An element of a space, from one for each of its `_leaves`."""
    if isinstance(space, spaces.Dict):
        return {key: _assembled(part, leaves) for key, part in space.items()}
    return tuple(_assembled(part, leaves) for part in space) if isinstance(space, spaces.Tuple) else next(leaves)


class ActionCodec:
    """Turns one seat's moves into actions of its space. An InputError's text goes on from the agent's name.

    A Box is one kind with parameters. Each combination of a MultiDiscrete's choices is a kind, in C order, unless it
    has `branches`. A Tuple or a Dict has one Discrete, and a Box for each of its kinds or Boxes that all kinds share.
    """

    def __init__(self, space: Any, branching: bool = False) -> None:
        """A MultiDiscrete or a MultiBinary has branches with `branching`, and if its combinations are too many."""
        self._space = space
        self._boxes = [leaf for leaf in _leaves(space) if isinstance(leaf, spaces.Box)]
        choosers = [leaf for leaf in _leaves(space) if not isinstance(leaf, spaces.Box)]
        self._choices = tuple(count for chooser in choosers for count in _choices_in(chooser))  # in each dimension
        if self._boxes and len(self._choices) > 1:
            raise InputError(f"has the action space {space}. Beside parameters there can be only one choice.")
        self._is_by_kind = len(self._boxes) > 1 and self._choices == (len(self._boxes),)
        count = math.prod(self._choices)
        self.branches = self._choices if len(self._choices) > 1 and (branching or count > MOST_KINDS) else ()
        self.kinds: tuple[ActionKind, ...]
        if self.branches:
            highest = tuple(float(size - 1) for size in self.branches)
            self.kinds = (ActionKind("action", "action_count", (0.0,) * len(highest), highest),)
        elif count > MOST_KINDS:
            raise InputError(f"has {count:,} different actions. Wrap the game so that it has {MOST_KINDS:,} at most.")
        else:
            bounds = [_bounds_of(box) for box in self._boxes]
            shared = tuple(sum(of_boxes, ()) for of_boxes in zip(*bounds, strict=True))
            named = numbered_kinds(count) if self._choices else (ActionKind("action", "action_count"),)
            self.kinds = tuple(
                ActionKind(kind.name, kind.plural, *(bounds[index] if self._is_by_kind else shared))
                for index, kind in enumerate(named)
            )

    @property
    def has_choices(self) -> bool:
        """Which a mask may limit."""
        return bool(self._choices)

    def action(self, move: np.ndarray) -> Any:
        space, kind, parameters = self._space, int(move[0]), move[1:]
        if isinstance(space, spaces.Discrete):
            return kind + int(space.start)
        choices = iter(parameters.round() if self.branches else np.unravel_index(kind, self._choices or (1,)))
        values: list[Any] = []
        boxes = 0
        for leaf in _leaves(space):
            if isinstance(leaf, spaces.Discrete):
                values.append(int(next(choices)) + int(leaf.start))
            elif not isinstance(leaf, spaces.Box):
                chosen = np.fromiter(choices, int, math.prod(leaf.shape)).reshape(leaf.shape)
                values.append((chosen + getattr(leaf, "start", 0)).astype(leaf.dtype))
            elif self._is_by_kind:
                values.append(_within(leaf, parameters if boxes == kind else np.zeros(leaf.low.size)))
                boxes += 1
            else:
                values.append(_within(leaf, parameters))
                parameters = parameters[leaf.low.size :]
        return _assembled(space, iter(values))

    def allowed(self, mask: Any) -> np.ndarray:
        """[kind], or each branch's choices in a row, from a mask as Gymnasium's `sample` takes it.

        Its parts may also follow one another in one array.
        """
        flat = np.ones(sum(self._choices)) if mask is None else _flattened(mask)
        if isinstance(self._space, spaces.MultiBinary) and len(flat) == len(self._choices):
            flat = np.stack([flat != 1, flat != 0], axis=1).ravel()  # 0 and 1 fix a bit, and 2 leaves it free
        if len(flat) != sum(self._choices):
            raise InputError(f"has an action mask of {len(flat)} numbers, where its actions need {sum(self._choices)}")
        parts = np.split(flat > 0, np.cumsum(self._choices[:-1], dtype=int))
        for part in parts:
            part[0] |= not part.any()  # as for an agent that waits for its turn
        return np.concatenate(parts) if self.branches else functools.reduce(np.outer, parts).ravel()


def _choices_in(space: Any) -> list[int]:
    """How many each of its dimensions has."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    raise InputError(
        f"has a {type(space).__name__} action space. Wrap the game so that it has a Discrete, MultiDiscrete, "
        "MultiBinary or Box one, or a Tuple or Dict of those."
    )


def _flattened(mask: Any) -> np.ndarray:
    """A Box's part of a mask is None."""
    if isinstance(mask, Mapping):
        mask = list(mask.values())
    if isinstance(mask, tuple | list):
        return np.concatenate([np.zeros(0), *(_flattened(part) for part in mask if part is not None)])
    return np.ravel(mask)

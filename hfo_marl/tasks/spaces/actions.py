"""An action space as kinds of action, and a move as that space's action."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.errors import InputError
from hfo_marl.specs import ActionKind

MOST_KINDS = 4096


def numbered_kinds(count: int) -> tuple[ActionKind, ...]:
    return tuple(ActionKind(f"action_{index}", f"action_{index}_count") for index in range(count))


class ActionCodec:
    """Turns one seat's moves into actions of its space.

    A Box is one kind with parameters. Each combination of a MultiDiscrete's choices is a kind, in C order. An
    InputError's text goes on from the agent's name.
    """

    def __init__(self, space: Any) -> None:
        self._space = space
        self._choices: tuple[int, ...] = ()  # how many there are in each dimension
        if isinstance(space, spaces.Box):
            if not (np.isfinite(space.low).all() and np.isfinite(space.high).all()):
                raise InputError(f"has the action space {space}, which is unbounded. Give it finite bounds.")
            low, high = (tuple(bound.astype(float).ravel().tolist()) for bound in (space.low, space.high))
            self.kinds: tuple[ActionKind, ...] = (ActionKind("action", "action_count", low, high),)
            return
        if isinstance(space, spaces.Discrete):
            self._choices = (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete):
            self._choices = tuple(space.nvec.ravel().tolist())
        elif isinstance(space, spaces.MultiBinary):
            self._choices = (2,) * math.prod(space.shape)
        else:
            raise InputError(
                f"has a {type(space).__name__} action space. Wrap the game so that it has a Discrete, MultiDiscrete, "
                "MultiBinary or Box one."
            )
        if (count := math.prod(self._choices)) > MOST_KINDS:
            raise InputError(f"has {count:,} different actions. Wrap the game so that it has {MOST_KINDS:,} at most.")
        self.kinds = numbered_kinds(count)

    @property
    def is_discrete(self) -> bool:
        return bool(self._choices)

    def action(self, move: np.ndarray) -> Any:
        space = self._space
        if isinstance(space, spaces.Discrete):
            return int(move[0]) + int(space.start)
        if self.is_discrete:
            choices = np.reshape(np.unravel_index(int(move[0]), self._choices), space.shape)
            return (choices + getattr(space, "start", 0)).astype(space.dtype)
        values = move[1 : 1 + space.low.size].reshape(space.shape)
        return np.clip(
            (values if space.dtype.kind == "f" else values.round()).astype(space.dtype), space.low, space.high
        )

    def allowed(self, mask: Any) -> np.ndarray:
        """[kind], from a mask as Gymnasium's `sample` takes it. Its parts may also follow one another in one array."""
        if mask is None:
            return np.ones(len(self.kinds), dtype=bool)
        flat = _flattened(mask)
        if isinstance(self._space, spaces.MultiBinary) and len(flat) == len(self._choices):
            flat = np.stack([flat != 1, flat != 0], axis=1).ravel()  # 0 and 1 fix a bit, and 2 leaves it free
        if len(flat) != sum(self._choices):
            raise InputError(f"has an action mask of {len(flat)} numbers, where its actions need {sum(self._choices)}")
        allowed = np.ones(1, dtype=bool)
        for part in np.split(flat > 0, np.cumsum(self._choices[:-1], dtype=int)):
            part[0] |= not part.any()  # as for an agent that waits for its turn
            allowed = np.outer(allowed, part).ravel()
        return allowed


def _flattened(mask: Any) -> np.ndarray:
    return np.concatenate(list(map(_flattened, mask))) if isinstance(mask, tuple | list) else np.ravel(mask)

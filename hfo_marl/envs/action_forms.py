"""The spaces in which an environment takes one side's actions, and how those become moves.

An action outside its space, or with a NaN, raises an error and changes nothing. The exception is a tuple's parameters:
angles wrap around, and the others are clipped. Directions are in degrees from the body. A point's x and y run from -1
to 1, as positions do in the high-level features.

Forms:
    tuple: `(kind, parameters)`, with the parameters of all kinds in a row, of which the chosen kind's are used. A turn
        by 30 degrees is `(1, [0, 0, 30, 0, 0])`. It is for low- and mid-level actions.
    box: A score for each kind, then each kind's vector, all from -1 to 1. The best kind that the mask allows is played.
        `[1, 0, 0, 1, 0, 0, 0, 0, 0]` dashes ahead, and `[0, 0, 1, 0, 0, 0, 0, 1, 0]` kicks at the goal.
    discrete: A high-level kind, or the number of a fixed low-level move.

The fixed moves, with their angles from the reference:
    0-6: Dashes at full power: 0, -45, 45, -90, 90, 180. The last one stands still.
    7-12: Turns: 0, -30, 30, -90, 90, 180.
    13-15: Kicks at full power: 0, -15, 15.
    16-21: Kicks at a power of 30: 0, -45, 45, -90, 90, 180.
    22-25: A defender's tackles, at 0, -90 and 90 from the body, and its catch.

With `kicks="aimed"`, for low-level attackers in the box or discrete form, the kinds 2, 3 and 4 are a touch, a shot and
a pass. The moves 13 to 17 are then touches (plain, long, to either side, back), 18 to 20 shots (at the centre, near
either post), and 21 to 23 passes (straight, to either side).
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from hfo_marl.envs.observations import SideFeatures
from hfo_marl.errors import InputError
from hfo_marl.game import actions
from hfo_marl.game.aimed_kicks import aimed_moves
from hfo_marl.game.controls import Controls
from hfo_marl.game.vectors import low_level_moves


def _fan(length: float, *angles: float) -> list[complex]:
    return [cmath.rect(length, math.radians(angle)) for angle in angles]


# The vectors of each low-level kind in the discrete form. Stored policies depend on their order.
_MENU: dict[str, Sequence[complex]] = {
    "dash": [*_fan(1, 0, -45, 45, -90, 90, 180), 0],
    "turn": _fan(1, 0, -30, 30, -90, 90, 180),
    "kick": [*_fan(1, 0, -15, 15), *_fan(0.3, 0, -45, 45, -90, 90, 180)],
    "touch": [0, 0.6, -0.6j, 0.6j, -1],
    "shot": [0, -0.7j, 0.7j],
    "pass": [0, -0.4j, 0.4j],
    "tackle": _fan(1, 0, -90, 90),
    "catch": [0],
}


class ActionForm:
    """An action space, and how its actions become moves.

    Actions come as a sequence with one entry an agent, which holds its action in each match. Rows are [match, agent],
    flattened. `check` has no effect, so that no side acts unless all sides can.
    """

    def __init__(self, controls: Controls) -> None:
        self.controls = controls

    def space(self) -> spaces.Space:
        raise NotImplementedError

    def check(self, given: Sequence[Any], matches: int, ignored: np.ndarray | None = None) -> np.ndarray:
        """Returns rows for `moves`. Those that a mask has `ignored` may hold anything."""
        raise NotImplementedError

    def moves(self, checked: np.ndarray, seen: SideFeatures) -> np.ndarray:
        """From the rows that `check` gave, and what the agents saw, to moves [row, move_size]."""
        return checked

    def masks(self, seen: SideFeatures) -> np.ndarray:
        """[row, action] in a discrete space, and [row, kind] in another."""
        return seen.masks


def _rows(given: Sequence[Any], matches: int, width: int, form: str) -> np.ndarray:
    try:
        return np.array(given, dtype=np.float64).reshape(len(given), matches, width).swapaxes(0, 1).reshape(-1, width)
    except (TypeError, ValueError):
        raise InputError(f"Expected {matches} action(s) for each agent but got another shape. {form}") from None


class TupleForm(ActionForm):
    """A kind, and the parameters of all kinds in upstream's units."""

    def space(self) -> spaces.Tuple:
        parameters = spaces.Box(self.controls.parameter_low, self.controls.parameter_high)
        return spaces.Tuple((spaces.Discrete(len(self.controls.kinds)), parameters))

    def check(self, given: Sequence[Any], matches: int, ignored: np.ndarray | None = None) -> np.ndarray:
        controls = self.controls
        try:
            kinds, parameters = zip(*given, strict=True)
        except (TypeError, ValueError):
            raise InputError(f"Got an action that is not a pair. {controls.form}") from None
        kind_rows = _rows(kinds, matches, 1, controls.form).ravel()
        parameter_rows = _rows(parameters, matches, len(controls.parameter_low), controls.form)
        return controls.moves_from_actions(kind_rows, np.ascontiguousarray(parameter_rows), ignored)


class _FlatForm(ActionForm):
    """A form that gives a kind and a vector in [-1, 1], as the trainer's policies do. Aimed kicks are three kinds."""

    def __init__(self, controls: Controls, aimed: bool) -> None:
        super().__init__(controls)
        self._aimed, self._is_low = aimed, controls.command_size == actions.LOW_COMMAND_SIZE
        self._names = [kind.name for kind in controls.kinds]
        self._played_as = np.arange(len(self._names))  # for each of this form's kinds, the game's
        if aimed:
            self._names[actions.KICK :] = ["touch", "shot", "pass"]
            self._played_as = np.minimum(np.arange(len(self._names)), actions.KICK)
        self._bounds = np.zeros((2, len(controls.kinds), controls.group.actions.width))  # low and high
        for index, kind in enumerate(controls.kinds):
            self._bounds[:, index, : len(kind.low)] = kind.low, kind.high

    def _moves(self, kinds: np.ndarray, vectors: np.ndarray, seen: SideFeatures) -> np.ndarray:
        if self._aimed:
            teammates = self.controls.group.observations.players[0]
            return aimed_moves(kinds, vectors, seen.frames, seen.features, teammates)
        if self._is_low:
            return low_level_moves(kinds, vectors, seen.frames)
        moves = np.zeros((len(kinds), 1 + vectors.shape[1]), dtype=np.float32)
        moves[:, 0] = kinds
        if vectors.shape[1]:
            low, high = self._bounds[:, kinds]
            moves[:, 1:] = low + (high - low) * (vectors + 1) / 2
            moves[:, 2] *= seen.frames[:, actions.KINDS].real  # mirrors a point's y, or a tackle's direction
        return moves


class BoxForm(_FlatForm):
    """A score for each kind, then each kind's vector. The highest-scored kind that can do anything is played."""

    def __init__(self, controls: Controls, aimed: bool) -> None:
        super().__init__(controls, aimed)
        used = self._bounds[0] < self._bounds[1]  # [kind, axis]
        if self._is_low:  # a direction takes both axes
            used[:] = used.any(axis=1, keepdims=True)
        self._used = used[self._played_as]
        self._columns = len(self._names) - 1 + self._used.cumsum().reshape(self._used.shape)
        self._size = len(self._names) + int(self._used.sum())
        self._form = f"An action is {self._size} numbers from -1 to 1."

    def space(self) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (self._size,), np.float32)

    def check(self, given: Sequence[Any], matches: int, ignored: np.ndarray | None = None) -> np.ndarray:
        rows = _rows(given, matches, self._size, self._form)
        if np.shape(given[0])[-1] != self._size:
            raise InputError(f"Got actions of shape {np.shape(given[0])}. {self._form}")
        if ignored is not None:
            rows[ignored] = 0
        if not (inside := np.abs(rows) <= 1).all():
            fix = "Clip or squash a Gaussian's samples, as with Gymnasium's ClipAction."
            raise InputError(f"An action holds {rows[~inside][0]}. {self._form} {fix}")
        return rows

    def moves(self, checked: np.ndarray, seen: SideFeatures) -> np.ndarray:
        kinds = np.where(self.masks(seen), checked[:, : len(self._names)], -np.inf).argmax(axis=1)
        vectors = checked[np.arange(len(kinds))[:, None], self._columns[kinds]] * self._used[kinds]
        return self._moves(kinds, vectors.astype(np.float32), seen)

    def masks(self, seen: SideFeatures) -> np.ndarray:
        return seen.masks[:, self._played_as]


class DiscreteForm(_FlatForm):
    """A high-level kind, or one of a menu of low-level moves."""

    def __init__(self, controls: Controls, aimed: bool) -> None:
        super().__init__(controls, aimed)
        menus = [_MENU[name] if self._is_low else [0] for name in self._names]
        self._kinds = np.array([kind for kind, menu in enumerate(menus) for _ in menu])
        vectors = np.array([(vector.real, vector.imag) for menu in menus for vector in menu], dtype=np.float32)
        self._vectors = vectors[:, : controls.group.actions.width]
        self._form = f"An action is a whole number from 0 to {len(vectors) - 1}." if self._is_low else controls.form

    def space(self) -> spaces.Discrete:
        return spaces.Discrete(len(self._kinds))

    def check(self, given: Sequence[Any], matches: int, ignored: np.ndarray | None = None) -> np.ndarray:
        chosen = _rows(given, matches, 1, self._form)[:, 0]
        if ignored is not None:
            chosen[ignored] = 0
        if not (known := (chosen >= 0) & (chosen < len(self._kinds)) & (chosen == np.floor(chosen))).all():
            raise InputError(f"{chosen[~known][0]:g} is no action. {self._form}")
        return chosen.astype(np.int64)

    def moves(self, checked: np.ndarray, seen: SideFeatures) -> np.ndarray:
        return self._moves(self._kinds[checked], self._vectors[checked], seen)

    def masks(self, seen: SideFeatures) -> np.ndarray:
        return seen.masks[:, self._played_as[self._kinds]]


def action_form(name: str, action_set: str, controls: Controls, aimed: bool) -> ActionForm:
    if (name, action_set) == ("tuple", "high"):
        raise InputError("High-level actions have no parameters. Use action_form='discrete' or 'box'.")
    if (name, action_set) == ("discrete", "mid"):
        raise InputError(
            "Mid-level actions aim at any point, so they have no discrete form. Use action_form='box', or the "
            "action_set 'low' or 'high'."
        )
    if name == "tuple":
        return TupleForm(controls)
    return BoxForm(controls, aimed) if name == "box" else DiscreteForm(controls, aimed)

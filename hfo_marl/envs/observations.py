"""What an environment shows of one side's features, and the spaces that hold it."""

import functools

import numpy as np
from gymnasium import spaces

from hfo_marl.game import compact_inputs, high_features, perception, rules, scene_inputs
from hfo_marl.game.controls import Controls
from hfo_marl.game.spec import is_low_level_offense
from hfo_marl.specs import GroupSpec

_COMPACT_LIMIT = 10.0  # only a player far off the pitch comes near it
# Nothing stops a player who leaves the pitch, so `state()` cuts a position off half a pitch beyond the lines.
_PLACE_BOUNDS = (
    (-rules.PITCH_LENGTH, 2 * rules.PITCH_LENGTH),
    (-2 * rules.PITCH_HALF_WIDTH, 2 * rules.PITCH_HALF_WIDTH),
)
_BALL_BOUNDS = (*_PLACE_BOUNDS, *[(-rules.BALL_MAX_SPEED, rules.BALL_MAX_SPEED)] * 2)
_PLAYER_BOUNDS = (
    *_PLACE_BOUNDS,
    *[(-rules.PLAYER_MAX_SPEED, rules.PLAYER_MAX_SPEED)] * 2,
    *((-180, 180), (0, rules.MAX_STAMINA), (0, 1), (0, 1)),
)


def state_space(players: int) -> spaces.Box:
    low, high = np.array(_BALL_BOUNDS + _PLAYER_BOUNDS * players, dtype=np.float32).T
    return spaces.Box(low, high)


def observation_space(group: GroupSpec, inputs: str) -> spaces.Box:
    teammates, opponents = group.observations.players
    if inputs == "compact":
        layout = compact_inputs if is_low_level_offense(group) else scene_inputs
        size = layout.OWN_WIDTH + layout.PLAYER_WIDTH * (teammates + opponents)
        return spaces.Box(-_COMPACT_LIMIT, _COMPACT_LIMIT, (size,), np.float32)
    if group.observations.feature_set == "low":
        return spaces.Box(-1.0, 1.0, group.observations.shape, np.float32)
    high = np.ones(group.observations.shape, dtype=np.float32)
    first_shirt = high_features.TEAMMATES + high_features.TEAMMATE_BLOCKS * teammates + 2
    high[first_shirt : high_features.SUCCEEDED : high_features.PLAYER_WIDTH] = max(rules.DEFENSE_SHIRTS)
    return spaces.Box(np.full_like(high, high_features.MISSING), high)


class SideFeatures:
    """One step's features [row, feature] of one side. What follows from them is computed if it is asked for."""

    def __init__(self, features: np.ndarray, controls: Controls, inputs: str, mirrored: bool) -> None:
        self.features = features
        self._controls, self._inputs, self._mirrored = controls, inputs, mirrored

    def observations(self) -> np.ndarray:
        """A new array, which the caller may keep or change."""
        if self._inputs == "raw":
            return self.features.copy()
        return self._compact[0].clip(-_COMPACT_LIMIT, _COMPACT_LIMIT)

    @property
    def frames(self) -> np.ndarray:
        """Each row's frames of reference, as `game/vectors.py` defines them."""
        return self._compact[1]

    @functools.cached_property
    def masks(self) -> np.ndarray:
        """[row, kind]: which kinds of action can do anything."""
        return self._controls.masks(self.features, self._objects)

    @functools.cached_property
    def _objects(self) -> np.ndarray:
        return perception.locate(self._controls.group, self.features)

    @functools.cached_property
    def _compact(self) -> tuple[np.ndarray, np.ndarray]:
        group = self._controls.group
        if is_low_level_offense(group):
            return compact_inputs.compact_inputs(self.features, group.observations.players[0], self._mirrored)
        return scene_inputs.scene_inputs(group, self.features, self._objects, self._mirrored)

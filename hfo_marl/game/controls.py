"""One group's actions in their three forms, which `actions.py` defines, and which of them can work.

A mask follows from the observation alone, so it is the same on a server. A masked action raises no error.

When a kind is allowed:
    Any kick, shot, dribble or pass: The ball is kickable.
    An attacker's other high-level kinds: It is not. Otherwise a greedy policy often stands at the ball for good.
    A pass or a mark: That player is in the observation.
    A tackle or a catch: The ball is near enough. Only a keeper catches.
    To reorient: The observation lacks the ball's position, or the agent's own.
"""

import functools
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, geometry, perception, rules
from hfo_marl.game.perception import BALL, OBSERVER, OTHERS
from hfo_marl.game.spec import side_of
from hfo_marl.jit import kernel, relaxed_kernel
from hfo_marl.specs import GroupSpec

_NEED_THE_BALL = (
    actions.KICK_COMMAND,
    actions.KICK_TO_COMMAND,
    actions.SHOOT_COMMAND,
    actions.PASS_COMMAND,
    actions.DRIBBLE_COMMAND,
)
_CATCH_DISTANCE = float(np.hypot(rules.CATCH_LENGTH, rules.CATCH_HALF_WIDTH))


class Controls:
    """Converts one group's actions, moves and commands, and masks those that cannot work.

    An action's parameters are those of all kinds in a row, from `parameter_low` to `parameter_high`.
    """

    def __init__(self, group: GroupSpec) -> None:
        self.group, self.kinds = group, group.actions.kinds
        self._numbers = np.zeros(len(self.kinds), dtype=np.int64)  # of each kind's command
        self._targets = np.zeros(len(self.kinds), dtype=np.int64)  # the object that it passes to or marks, or 0
        for index, kind in enumerate(self.kinds):
            stem, _, place = kind.name.rpartition("_")
            self._numbers[index] = actions.COMMANDS[stem if place.isdecimal() else kind.name]
            if place.isdecimal():
                self._targets[index] = OTHERS + int(place) - 1 + group.observations.players[0] * (stem == "mark")
        self._need_the_ball = np.isin(self._numbers, _NEED_THE_BALL)
        # A greedy policy that may wait on the ball often waits until time is up. So an attacker must play it.
        self._must_play = actions.SHOOT_COMMAND in self._numbers
        self.kicks = self._need_the_ball | (self._numbers == actions.DRIBBLE_TO_COMMAND)  # [kind]: may send the ball
        self.command_size = actions.LOW_COMMAND_SIZE if self.kinds[0].name == "dash" else actions.COMMAND_SIZE

        # A parameter whose bounds are equal is only a move's padding, as a turn's power is.
        bounds = [
            (index, 1 + axis, low, high)
            for index, kind in enumerate(self.kinds)
            for axis, (low, high) in enumerate(zip(kind.low, kind.high, strict=True))
            if low < high
        ]
        owners, columns, self.parameter_low, self.parameter_high = np.array(bounds, np.float32).reshape(-1, 4).T.copy()
        self._owners, self._columns = owners.astype(np.int64), columns.astype(np.int64)  # [parameter]: kind, and where

    def moves_from_actions(self, kinds: np.ndarray, parameters: np.ndarray, ignored: np.ndarray | None) -> np.ndarray:
        """Checks a user's kinds [row] and parameters [row, parameter]. `ignored` rows may hold anything."""
        moves = np.zeros((len(kinds), self.group.actions.move_size), dtype=np.float32)
        ignored = np.zeros(len(kinds), dtype=bool) if ignored is None else ignored
        layout = self._owners, self._columns, self.parameter_low, self.parameter_high
        if (bad := _fill_moves(moves, kinds, parameters, ignored, len(self.kinds), *layout)) < 0:
            return moves
        if kinds[bad] not in range(len(self.kinds)):
            raise InputError(f"{kinds[bad]:g} is no kind of action. {self.form}")
        raise InputError(f"An action has a NaN or infinite parameter. {self.form}")

    def actions_from_moves(self, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From [row, move_size or more] to kinds [row] and parameters [row, parameter]."""
        kinds = moves[:, 0].astype(np.int64)
        return kinds, np.where(kinds[:, None] == self._owners, moves[:, self._columns], 0).astype(np.float32)

    @functools.cached_property
    def form(self) -> str:
        """A sentence for error messages that says what an action looks like."""
        listed = ", ".join(f"{index} ({kind.name})" for index, kind in enumerate(self.kinds))
        if not len(self._owners):
            return f"An action is one of {listed}."
        return f"An action is (kind, parameters): a kind of {listed}, and {len(self._owners)} finite numbers."

    def commands(self, moves: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """From moves [..., move_size or more], and what was seen [..., feature], to commands [..., command_size]."""
        rows = np.ascontiguousarray(moves[..., : self.group.actions.move_size], dtype=np.float32)
        rows = rows.reshape(-1, rows.shape[-1])
        if not np.isfinite(rows).all():
            raise InputError("A policy chose a NaN or infinite action. Its weights have diverged or its input is NaN.")
        commands = np.zeros((len(rows), self.command_size), dtype=np.float32)
        if not _fill_commands(commands, rows, self._numbers, self._owners, self._columns):
            raise InputError(f"A policy chose a kind of action that does not exist. {self.form}")
        if self._targets.any():
            targets = self._targets[rows[:, 0].astype(np.int64)]
            aimed = np.flatnonzero(targets)
            objects = perception.locate(self.group, observations.reshape(len(rows), -1)[aimed])
            # A player who is not shown has the shirt 0 here, and the command then does nothing.
            commands[aimed, 1] = np.nan_to_num(objects[np.arange(len(aimed)), targets[aimed], geometry.SHIRT])
        return commands.reshape(*moves.shape[:-1], self.command_size)

    def arguments(self, move: np.ndarray, observation: np.ndarray) -> tuple[Any, ...]:
        """One move's command without its padding, in Python's own numbers."""
        number, *parameters = self.commands(move[None], observation[None])[0].tolist()
        if self._targets[kind := int(move[0])]:
            return int(number), int(parameters[0])
        return int(number), *parameters[: np.count_nonzero(self._owners == kind)]

    def masks(self, observations: np.ndarray, objects: np.ndarray | None = None) -> np.ndarray:
        """From [row, feature] to [row, kind]: whether a kind is a choice now. `objects` saves locating them again."""
        group = self.group
        objects = perception.locate(group, observations) if objects is None else objects
        teammates = group.observations.players[0] if side_of(group) == rules.DEFENSE else 0
        kickable = perception.kickable(group, observations)
        return _masks(objects, kickable, self._numbers, self._need_the_ball, self._must_play, self._targets, teammates)


@kernel
def _fill_moves(
    moves: np.ndarray,
    kinds: np.ndarray,
    parameters: np.ndarray,
    ignored: np.ndarray,
    kind_count: int,
    owners: np.ndarray,
    columns: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> int:
    """Wraps angles and clips other parameters. Returns the first row that is no action, or -1."""
    for row in range(len(moves)):
        if ignored[row]:
            continue
        moves[row, 0] = kind = kinds[row]
        if not 0 <= kind < kind_count or kind != np.floor(kind):
            return row
        for index in range(len(owners)):
            value = parameters[row, index]
            if not np.isfinite(value):
                return row
            if owners[index] == kind:
                is_angle = high[index] == 180
                limited = np.fmod(value, 360.0) if is_angle else min(max(value, low[index]), high[index])
                moves[row, columns[index]] = limited
    return -1


@kernel
def _fill_commands(
    commands: np.ndarray, moves: np.ndarray, numbers: np.ndarray, owners: np.ndarray, columns: np.ndarray
) -> bool:
    """Returns whether all kinds exist."""
    for row in range(len(moves)):
        if not 0 <= moves[row, 0] < len(numbers):
            return False
        kind, place = np.int64(moves[row, 0]), 1
        commands[row, 0] = numbers[kind]
        for parameter in range(len(owners)):
            if owners[parameter] == kind:
                commands[row, place] = moves[row, columns[parameter]]
                place += 1
    return True


@relaxed_kernel
def _masks(
    objects: np.ndarray,
    kickable: np.ndarray,
    numbers: np.ndarray,
    need_the_ball: np.ndarray,
    must_play: bool,
    targets: np.ndarray,
    fellow_defenders: int,
) -> np.ndarray:
    masks = np.empty((len(objects), len(numbers)), dtype=np.bool_)
    for row in range(len(objects)):
        seen = objects[row]
        gap = geometry.length(  # NaN if either is lost
            complex(
                seen[BALL, geometry.X] - seen[OBSERVER, geometry.X], seen[BALL, geometry.Y] - seen[OBSERVER, geometry.Y]
            )
        )
        may_be_keeper = True
        for slot in range(OTHERS, OTHERS + fellow_defenders):
            may_be_keeper &= seen[slot, geometry.SHIRT] != rules.KEEPER_SHIRT
        for kind in range(len(numbers)):
            allowed = kickable[row] if need_the_ball[kind] else not (must_play and kickable[row])
            if targets[kind]:
                allowed &= seen[targets[kind], geometry.SHIRT] > 0
            elif numbers[kind] == actions.TACKLE_COMMAND:
                allowed = gap < rules.FARTHEST_TACKLE
            elif numbers[kind] == actions.CATCH_COMMAND:
                allowed = may_be_keeper and gap < _CATCH_DISTANCE
            elif numbers[kind] == actions.REORIENT_COMMAND:
                allowed = np.isnan(gap)
            masks[row, kind] = allowed
    return masks

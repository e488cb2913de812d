"""What a game shows and takes, as frozen data. Runs and policies store it."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

HFO = "hfo"
IN_PLAY = 0  # the status of a match whose episode goes on


@dataclasses.dataclass(frozen=True)
class ObservationSpec:
    shape: tuple[int, ...]
    dtype: str = "float32"
    players: tuple[int, ...] = ()  # for HFO's features: how many teammates and opponents they describe
    feature_set: str = "low"  # for HFO's features: which of upstream's two sets they are
    frames: int = 1  # how many of the game's observations are stacked along the first axis, oldest first
    vector_size: int = 0  # how many numbers each of the game's observations has beside its images
    channel_axis: str = "guess"  # where the game's images have their channels, as --channel-axis says
    standardized: bool = False  # whether networks get its numbers scaled by running statistics

    @property
    def size(self) -> int:
        """Without any numbers beside an image."""
        return math.prod(self.shape)

    @property
    def numbers(self) -> slice:
        """The columns of an observation's row that are no pixels, frame by frame. They end the observation."""
        return slice(self.size * self.is_image, self.size + self.frames * self.vector_size)

    @property
    def numbers_a_frame(self) -> int:
        return self.vector_size if self.is_image else self.frame_size

    @property
    def frame_size(self) -> int:
        return self.size // self.frames

    @property
    def is_image(self) -> bool:
        """If so its shape is [channel, height, width], and agents get its bytes divided by 255."""
        return self.dtype == "uint8"


class Players(NamedTuple):
    """How an input row is laid out: `own_size` numbers about oneself, then `player_size` for each other player.

    A player's first number is 1 if it is seen, and else 0.
    """

    own_size: int
    player_size: int
    roles: Sequence[int]  # of each other player, for attention: 0 is a teammate, 1 the keeper, 2 another opponent


@dataclasses.dataclass(frozen=True)
class ActionKind:
    """One of the things that a seat can do, with the bounds of its parameters."""

    name: str
    plural: str  # the log's column that counts it
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


@dataclasses.dataclass(frozen=True)
class ActionSpec:
    """Discrete actions are kinds without parameters, and a box is a single kind.

    A *move* is one action as a row: the kind's index, then its parameters, padded to `width`.
    """

    kinds: tuple[ActionKind, ...]  # each with its `name`, and its parameters' `low` and `high`
    masked: bool = False  # whether the game says at each step which kinds are allowed
    # If any: how many choices each dimension of a MultiDiscrete has. There is then one kind, with a parameter for each.
    branches: tuple[int, ...] = ()

    @property
    def choices(self) -> int:
        """How many things a policy scores and a mask speaks of: the kinds, or all branches' choices in a row."""
        return sum(self.branches) or len(self.kinds)

    @property
    def has_parameters(self) -> bool:
        """Continuous ones."""
        return self.width > 0 and not self.branches

    @functools.cached_property
    def width(self) -> int:
        """The most parameters that a kind has."""
        return max(len(kind.low) for kind in self.kinds)

    @property
    def move_size(self) -> int:
        """1 + `width`."""
        return 1 + self.width

    @property
    def parameter_count(self) -> int:
        """Of all kinds together, each padded to `width`. It is at least 1, as an actor needs an output."""
        return max(1, len(self.kinds) * self.width)


@dataclasses.dataclass(frozen=True)
class GroupSpec:
    """Seats that see and act alike, and so may share weights and experience. A *seat* is a learning agent's place."""

    name: str
    seats: tuple[str, ...]
    observations: ObservationSpec
    actions: ActionSpec
    spaces: tuple[str, ...] = ()  # in a game of --env: each seat's observation and action space, as JSON
    mask_source: str = ""  # of such a game's masks, beside its observations: "info", "method", "none", or "" if unknown

    @property
    def mark_size(self) -> int:
        """A game of --env need not tell an agent which one it is. A one-hot *mark* does, so that roles can differ."""
        return len(self.spaces) if len(self.spaces) > 1 else 0

    @property
    def row_size(self) -> int:
        """Agents get an observation as one row: flattened, and followed by any mark and any mask."""
        return self.observations.numbers.stop + self.mark_size + self.actions.choices * self.actions.masked

    def describe(self) -> str:
        seen, actions = self.observations, self.actions
        sees = f"{'images' if seen.is_image else 'observations'} of shape {' x '.join(map(str, seen.shape))}"
        sees += f" with {seen.vector_size} number(s)" * bool(seen.vector_size)
        count = f"{' x '.join(map(str, actions.branches or [len(actions.kinds)]))}{' masked' * actions.masked}"
        if actions.has_parameters:
            count = f"{count} parameterized" if len(actions.kinds) > 1 else f"{actions.width} continuous"
        return f"{sees} and {count} action(s)"


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A way for an episode to end."""

    name: str
    column: str  # the word for it in the logs' column names
    truncates: bool = False  # the game was cut short rather than over, so a return goes on beyond it


@dataclasses.dataclass(frozen=True)
class GameSpec:
    """A match's *status* is IN_PLAY, an outcome's number counted from 1, or `dropped`."""

    name: str
    groups: tuple[GroupSpec, ...]
    outcomes: tuple[Outcome, ...]
    longest_episode: int | None  # in steps; None for no limit
    statistics: tuple[str, ...] = ()  # what the game counts for each seat
    true_state_size: int = 0  # of what a centralized critic or a mixer sees in place of the teammates' observations
    has_goals: bool = True  # whether outcome 1 is a goal. If not, the team's return measures a policy

    @property
    def first_group(self) -> GroupSpec:
        """In most games it is the only one."""
        return self.groups[0]

    @property
    def is_external(self) -> bool:
        """Whether it is a game of --env."""
        return bool(self.first_group.spaces)

    @property
    def seats(self) -> int:
        """Of all groups. They are numbered through the groups in order."""
        return sum(len(group.seats) for group in self.groups)

    @property
    def seat_names(self) -> list[str]:
        return [name for group in self.groups for name in group.seats]

    def seats_of(self, group: GroupSpec) -> range:
        first = sum(len(earlier.seats) for earlier in self.groups[: self.groups.index(group)])
        return range(first, first + len(group.seats))

    def alone(self, group: GroupSpec) -> "GameSpec":
        """The game as one group knows it, with its seats counted from 0. The others are then part of the game."""
        return dataclasses.replace(self, groups=(group,))

    def group_of(self, seat: int) -> GroupSpec:
        return [group for group in self.groups for _ in group.seats][seat]

    def split(self, seats: range) -> list[tuple[GroupSpec, range]]:
        """The groups that some seats belong to, each with its share of those."""
        spans = [(group, self.seats_of(group)) for group in self.groups]
        shares = [(group, range(max(span.start, seats.start), min(span.stop, seats.stop))) for group, span in spans]
        return [(group, share) for group, share in shares if share]

    @property
    def row_size(self) -> int:
        """Of the widest group. Where an array has all seats, the others' rows end in zeros."""
        return max(group.row_size for group in self.groups)

    @property
    def move_size(self) -> int:
        """Of the group with the widest moves."""
        return max(group.actions.move_size for group in self.groups)

    @property
    def dropped(self) -> int:
        """The status of an episode that broke off, and is neither logged nor learned from."""
        return len(self.outcomes) + 1

    @property
    def truncations(self) -> list[int]:
        return [status for status, outcome in enumerate(self.outcomes, 1) if outcome.truncates]

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "GameSpec":
        """Raises KeyError, TypeError or AttributeError for anything that `as_json` did not give."""
        groups = [
            _frozen(
                GroupSpec,
                group,
                observations=_frozen(ObservationSpec, group["observations"]),
                actions=_frozen(
                    ActionSpec,
                    group["actions"],
                    kinds=[_frozen(ActionKind, kind) for kind in group["actions"]["kinds"]],
                ),
            )
            for group in stored["groups"]
        ]
        return _frozen(cls, stored, groups=groups, outcomes=[Outcome(**outcome) for outcome in stored["outcomes"]])


def _frozen(kind: type, stored: Mapping[str, Any], **parts: Any) -> Any:
    fields = {**stored, **parts}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()})

"""What the training loop and evaluation ask of a game."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.parts import Part
from hfo_marl.specs import GameSpec

if TYPE_CHECKING:
    from hfo_marl.distributed.group import RankGroup  # it imports torch


class View(NamedTuple):
    """What the seats of this process see. A game's next step may overwrite the arrays."""

    observations: np.ndarray  # [match, seat, *shape]
    masks: np.ndarray | None = None  # [match, seat, kind]: which kinds are allowed, if the spec says that it is masked
    # [match, seat], or None if all are. A seat is active for one stretch of an episode. Outside it, its observation
    # must be finite and means nothing, and its moves are ignored.
    active: np.ndarray | None = None
    true_states: np.ndarray | None = None  # [match, seat, number], if the spec has a `true_state_size`
    # [match, seat], or None if there are none: the seats that the last step has truncated before their episode's end.
    # They are no longer active, and are shown their last observation, whose value completes their return.
    cut_short: np.ndarray | None = None

    def rows(self) -> np.ndarray:
        """[match, seat, row_size]: as agents and policies take them."""
        flat = self.observations.reshape(*self.observations.shape[:2], -1)
        return flat if self.masks is None else np.concatenate([flat, self.masks], axis=2, dtype=np.float32)

    def inactive(self) -> np.ndarray:
        return np.zeros(self.observations.shape[:2], dtype=bool) if self.active is None else ~self.active


class Step(NamedTuple):
    """What one step brought the seats of this process."""

    after: View  # of the same episode, even if the step ended it. A seat that is no longer active has had its ending
    rewards: np.ndarray  # [match, seat]
    status: np.ndarray  # [match]: see GameSpec
    statistics: np.ndarray  # [match, seat, statistic]: what the step adds to the spec's statistics
    pays_inactive: bool = False  # whether a seat may earn without having acted, as an agent may when it appears
    moves: np.ndarray | None = None  # those that were played, if a script has chosen them in place of the given ones
    frames: np.ndarray | None = None  # [before or after, match, object, column], if HFO was opened to be watched

    def earned(self, inactive: np.ndarray) -> np.ndarray:
        """The rewards that count. `inactive` [match, seat] is from before the step."""
        return self.rewards if self.pays_inactive else np.where(inactive, 0, self.rewards)


class Game:
    """A batch of matches, as one process takes part in them: with one seat of each, or with all.

    A match starts a new episode by itself when one ends.
    """

    spec: GameSpec
    seats: range  # those of this process

    @property
    def parts(self) -> Mapping[str, list[Part]]:
        """A user's classes in it, which may log values, by the name of the group that they serve."""
        return {}

    @property
    def view(self) -> View:
        """What to act on."""
        raise NotImplementedError

    def step(self, moves: np.ndarray) -> Step:
        """Plays all seats' moves [match, seat, move_size or more]."""
        raise NotImplementedError

    def start_step(self, moves: np.ndarray) -> None:
        """Says which moves the next `step` will get, so that a slow game can play them while the agents learn."""

    def retire(self, chosen: np.ndarray) -> None:
        """Lets the game stop playing the `chosen` matches. Their observations and rewards then mean nothing."""

    def hand_over(self, scripts: np.ndarray) -> None:
        """From now on built-in players replace some groups, whose moves are then ignored.

        `scripts` is [match, group]: one of the numbers in the group's `Task.scripts`, or -1.
        """
        raise NotImplementedError

    def restart_easier(self, chosen: np.ndarray) -> None:
        """For self-play: restarts the `chosen` matches, which have just begun, from a start that favours group 0."""

    def lr_shares(self) -> Mapping[str, float]:
        """Factors on some groups' learning rates, by the groups' names."""
        return {}

    def review(self, earlier_step: int, step: int, ranks: "RankGroup") -> None:
        """Does what falls due between two of the run's step counts. All `ranks` call it together."""

    def standings(self) -> dict[str, Any]:
        """What the game adds to result.json."""
        return {}

    def progress(self) -> dict[str, float]:
        """The game's columns of progress.npy."""
        return {}

    def checksum(self) -> int:
        """A number on which all ranks of a team agree as long as they play the same matches."""
        raise NotImplementedError

    def state(self) -> State:
        """The live arrays that a checkpoint saves and restores, or none if the matches cannot be saved."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class GameWrapper(Game):
    """Changes how another game is seen and played. A subclass has its own `view`, `step` and `state`."""

    def __init__(self, game: Game) -> None:
        self.spec, self.seats, self._game = game.spec, game.seats, game

    @property
    def parts(self) -> Mapping[str, list[Part]]:
        return self._game.parts

    def review(self, earlier_step: int, step: int, ranks: "RankGroup") -> None:
        self._game.review(earlier_step, step, ranks)

    def retire(self, chosen: np.ndarray) -> None:
        self._game.retire(chosen)

    def checksum(self) -> int:
        return self._game.checksum()

    def close(self) -> None:
        self._game.close()

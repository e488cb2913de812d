"""What the training loop and evaluation ask of a game."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.distributed.group import Group
from hfo_marl.parts import Part
from hfo_marl.specs import GameSpec, GroupSpec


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
    def parts(self) -> Mapping[str, Part]:
        """A user's classes in it, which may log values, by the name of the group that each serves."""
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

    def sharpen(self, chosen: np.ndarray) -> None:
        """For self-play: from now on group 1 gets any help that the game has for it in the `chosen` matches alone."""

    def restart_easier(self, chosen: np.ndarray) -> None:
        """For self-play: restarts the `chosen` matches, which have just begun, from a start that favours group 0."""

    def progress(self) -> dict[str, float]:
        """The game's columns of progress.npy."""
        return {}

    def checksum(self) -> int:
        """Is the same on all ranks of a team as long as they play the same matches."""
        raise NotImplementedError

    def state(self) -> State:
        """Is empty if the matches cannot be saved."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class GameWrapper(Game):
    """Changes how another game is seen and played. A subclass has its own `view`, `step` and `state`."""

    def __init__(self, game: Game) -> None:
        self.spec, self.seats, self._game = game.spec, game.seats, game

    @property
    def parts(self) -> Mapping[str, Part]:
        return self._game.parts

    def checksum(self) -> int:
        return self._game.checksum()

    def close(self) -> None:
        self._game.close()


class Task:
    """A game with a run's settings. It knows what the game needs, and opens batches of it."""

    spec: GameSpec
    name: str  # as the user knows it, such as 2v1
    backend: str = "builtin"
    reward_name: str  # of the rewards that its games give
    goal_sign: int = 1  # 1 if its learners want goals, -1 if they want none, 0 if they play each other

    @property
    def conditions(self) -> dict[str, Any]:
        """What a result must name beside the scenario, as plain values for JSON."""
        return {}

    @property
    def description(self) -> Any:
        """What a `TeamPolicy` is made for."""
        return self.spec

    @property
    def most_matches(self) -> int:
        """How many an evaluation plays at once. On the other back ends of HFO, each is a server."""
        return 1024 if self.backend == "builtin" else 1

    def scripts(self, group: GroupSpec) -> dict[str, int]:
        """For self-play: the built-in players that can replace a group, with their numbers for `Game.hand_over`."""
        return {}

    def scores(self, status: np.ndarray) -> np.ndarray:
        """For self-play: 1 where the first group has won, 0 where the second has, and 0.5 for a draw."""
        return (status == 1).astype(np.float64)

    def check(self) -> None:
        """Refuses what is not installed or cannot be imported, and logs what the user should know."""

    def process_bytes(self, matches: int) -> dict[str, int]:
        """The memory of the further processes that a team's batch starts, by what the user can do about it."""
        return {}

    def open(self, matches: int, seed: Sequence[int], team: Group, log_stem: Path, team_index: int = 0) -> Game:
        """All ranks of `team` must call it. A team of one holds every seat. Logs' names begin with `log_stem`."""
        raise NotImplementedError

    def open_trial(self, matches: int) -> Game:
        """A throwaway batch with every seat and short episodes, which writes nothing and starts no server."""
        raise NotImplementedError

    def for_evaluation(self) -> Self:
        """The task that a run's evaluations play. Its episodes always end."""
        return self

    def state_facts(self, group: GroupSpec, observation: np.ndarray) -> Sequence[float]:
        """The columns of states.npy between a step's move and its observation."""
        return ()

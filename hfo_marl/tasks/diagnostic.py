"""Tiny games that each need one ability of an algorithm. An episode played perfectly ends in a goal."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hfo_marl.algorithms.algorithm import Settings
from hfo_marl.algorithms.traits import TaskDefaults, when
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.errors import InputError, RunError
from hfo_marl.parts import IdleOptions
from hfo_marl.specs import IN_PLAY, ActionKind, ActionSpec, GameSpec, GroupSpec, ObservationSpec, Outcome
from hfo_marl.tasks.game import Game, Step, View
from hfo_marl.tasks.task import Task

if TYPE_CHECKING:
    from hfo_marl.distributed.group import RankGroup  # it imports torch

_GOAL, _MISS, _DRAW = 1, 2, 3


def _spec(name: str, seats: int, steps: int, actions: ActionSpec, features: int | None = None) -> GameSpec:
    names = tuple(f"seat_{seat}" for seat in range(seats))
    team = GroupSpec("team", names, ObservationSpec((features or steps + 2,)), actions)
    return GameSpec(name, (team,), (Outcome("goal", "goal"), Outcome("miss", "miss")), steps)


def _kinds(*names: str) -> tuple[ActionKind, ...]:
    return tuple(ActionKind(name, f"{name}_count") for name in names)


class DiagnosticGame(Game):
    """Episodes have a fixed length. A seat sees the step, one-hot, its `cue` of -1 or 1, and its `note`.

    Each rank of a team steps its own copy, with all seats in it. The arrays are [match, seat].
    """

    training_steps = 12_000  # of a run by default. A few thousand short episodes are enough
    scripts: dict[str, int] = {}  # as `Task.scripts` gives them

    def __init__(self, matches: int, seed: Sequence[int] | int, seats: range) -> None:
        self.seats = seats
        self.random = np.random.default_rng(seed)
        self.length = self.spec.longest_episode or 0
        self.clock = np.zeros((), dtype=np.int64)  # all matches are at the same step
        self.cue, self.note = np.zeros((2, matches, self.spec.seats), dtype=np.float32)
        self.active, self.flawless = np.ones((2, matches, self.spec.seats), dtype=bool)
        self.masks = np.ones((matches, self.spec.seats, len(self.spec.first_group.actions.kinds)), dtype=bool)
        self.begin()

    def begin(self) -> None:
        self.clock[...], self.note[:], self.active[:], self.flawless[:] = 0, 0, True, True
        self.cue[:] = self.random.choice((-1, 1), self.cue.shape)

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Returns the rewards, and clears `flawless` where a seat erred."""
        raise NotImplementedError

    def outcomes(self) -> np.ndarray:
        return np.where(self.flawless.all(axis=1), _GOAL, _MISS)

    def seen(self) -> np.ndarray:
        """[match, seat, feature]"""
        step = np.broadcast_to(
            np.arange(self.length) == min(int(self.clock), self.length - 1), (*self.cue.shape, self.length)
        )
        return np.concatenate([step, self.cue[..., None], self.note[..., None]], axis=2, dtype=np.float32)

    @property
    def view(self) -> View:
        held = np.s_[:, self.seats.start : self.seats.stop]
        return View(
            self.seen()[held],
            self.masks[held].copy() if self.spec.first_group.actions.masked else None,
            self.active[held].copy(),
        )

    def step(self, moves: np.ndarray) -> Step:
        kinds = moves[:, :, 0].astype(np.int64)
        if not (self.masks & (kinds[..., None] == np.arange(self.masks.shape[2]))).any(axis=2)[self.active].all():
            raise RunError(f"An agent played a kind of action that {self.spec.name} does not allow at that step.")
        rewards = self.play(kinds, moves[:, :, 1 : self.spec.first_group.actions.move_size]).astype(np.float32)
        self.clock += 1
        after, status = self.view, np.full(len(kinds), IN_PLAY, dtype=np.int32)
        if self.clock == self.length:
            status[:] = self.outcomes()
            self.begin()
        return Step(
            after, rewards[:, self.seats.start : self.seats.stop], status, np.zeros((len(kinds), len(self.seats), 0))
        )

    def checksum(self) -> int:
        return zlib.crc32(self.cue.tobytes() + self.note.tobytes())

    def state(self) -> State:
        names = ("random", "clock", "cue", "note", "active", "flawless", "masks")
        return {"matches": {name: getattr(self, name) for name in names}}


class DelayedReward(DiagnosticGame):
    """At the first step, `spend` pays 0.3 at once. `invest` pays 1 four steps later, if its amount is on the cue's
    side of 5. It takes a value that reaches back across steps.
    """

    spec = _spec(
        "delayed-reward", 1, 5, ActionSpec((*_kinds("spend"), ActionKind("invest", "investments", (0,), (10,))))
    )

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        if self.clock > 0:
            return self.note * (self.clock == self.length - 1)
        self.note[:] = self.flawless[:] = (kinds == 1) & ((parameters[..., 0] - 5) * self.cue > 0)
        return 0.3 * (kinds == 0)


class MaskedAction(DiagnosticGame):
    """`gold`, `silver` and `tin` pay 1, 0.5 and 0. At each step one of them is masked, and playing it is an error."""

    spec = _spec("masked-action", 1, 3, ActionSpec(_kinds("gold", "silver", "tin"), masked=True))

    def begin(self) -> None:
        super().begin()
        self._mask_one()

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        self.flawless &= kinds == self.masks.argmax(axis=2)
        self._mask_one()
        return 1 - kinds / 2

    def _mask_one(self) -> None:
        self.masks[:] = np.arange(3) != self.random.integers(3, size=self.cue.shape)[..., None]


class DyingSeat(DiagnosticGame):
    """`grab` pays 0.4 and kills the seat. A seat that is alive at the end gets 1, but one whose cue is -1 dies at the
    first step whatever it does. So one should grab at once, and the other wait.

    A dead seat is shown what a living one would see, and is offered 5 a step. Whoever learns from that will die.
    """

    spec = _spec("dying-seat", 2, 3, ActionSpec(_kinds("wait", "grab")))

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        grabs, doomed = kinds == 1, self.cue < 0
        rewards = np.where(self.active, np.where(grabs, 0.4, self.clock == self.length - 1), 5)
        self.flawless &= ~self.active | (grabs == doomed)
        self.active &= ~grabs & ~doomed
        return rewards


class TeamReward(DiagnosticGame):
    """At the first step, `give` costs a seat 0.3, and pays its teammate 1 at the next. It takes --team-reward."""

    spec = _spec("team-reward", 2, 2, ActionSpec(_kinds("keep", "give")))

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        if self.clock > 0:
            return self.note[:, ::-1].copy()
        self.note[:] = self.flawless[:] = kinds == 1
        return -0.3 * self.note


class TwoStep(DiagnosticGame):
    """The first seat's first move picks the second step's game. After `a` it pays the team 7. After `b` it pays 8 if
    both then play `b`, 1 if one does, and else 0 (Rashid et al. 2018). No sum of the seats' values represents that.
    """

    spec = _spec("two-step", 2, 2, ActionSpec(_kinds("a", "b")))

    def begin(self) -> None:
        super().begin()
        self.cue[:] = -1, 1  # so that seats with the same weights can tell which is the first

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        if self.clock == 0:
            self.note[:] = kinds[:, :1]
            return np.zeros(kinds.shape)
        paid = np.where(self.note[:, 0], np.array([0, 1, 8])[kinds.sum(axis=1)], 7)
        self.flawless[:] = (paid == 8)[:, None]
        return np.stack([paid, paid], axis=1) / 2


class TeammateCue(DiagnosticGame):
    """Only the first seat sees the cue. Both get 1 if the second names it at the second step. It takes a message."""

    spec = _spec("teammate-cue", 2, 2, ActionSpec(_kinds("minus", "plus")))

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        self.flawless[:] = kinds[:, 1:] == (self.cue[:, :1] > 0)
        return self.flawless * (self.clock == self.length - 1)

    def seen(self) -> np.ndarray:
        seen = super().seen()
        seen[:, 1, -2] = 0
        return seen


class CueRecall(DiagnosticGame):
    """Only the first of 12 steps shows the cue, and the last pays 1 for naming it. Without memory that is a guess."""

    spec = _spec("cue-recall", 1, 12, ActionSpec(_kinds("minus", "plus")))
    training_steps = 30_000

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        self.flawless[:] = kinds == (self.cue > 0)
        return self.flawless * (self.clock == self.length - 1)

    def seen(self) -> np.ndarray:
        seen = super().seen()
        seen[..., -2] *= self.clock == 0
        return seen


class DeepSea(DiagnosticGame):
    """A diver sinks one row a step through a grid of 20 x 20, and sees its cell, one-hot (Osband et al. 2020).

    A move to the right costs 0.01 / 20, and 20 of them find a treasure of 1. Which kind leads right differs from cell
    to cell, so random play finds it once in a million episodes. `note` is the diver's column.
    """

    _SIZE = 20
    training_steps = 200_000
    spec = _spec("deep-sea", 1, _SIZE, ActionSpec(_kinds("a", "b")), features=_SIZE**2)
    _RIGHT = np.random.default_rng(0).integers(2, size=(_SIZE, _SIZE))

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        goes_right = kinds == self._RIGHT[self.clock, self.note.astype(int)]
        self.flawless &= goes_right
        self.note[:] = (self.note + 2 * goes_right - 1).clip(0, self._SIZE - 1)
        return self.flawless * (self.clock == self.length - 1) - 0.01 / self._SIZE * goes_right

    def seen(self) -> np.ndarray:
        return (np.arange(self._SIZE**2) == self._SIZE * self.clock + self.note[..., None]).astype(np.float32)


class RockPaperScissors(DiagnosticGame):
    """Two sides play one move each, and the winner takes 1 from the loser. A goal is the first side's win.

    Whoever meets only its latest opponent goes round in circles, so it takes --self-play. Its script plays rock.
    """

    spec = GameSpec(
        "rock-paper-scissors",
        tuple(
            GroupSpec(side, (side,), ObservationSpec((3,)), ActionSpec(_kinds("rock", "paper", "scissors")))
            for side in ("first", "second")
        ),
        (Outcome("goal", "goal"), Outcome("miss", "miss"), Outcome("draw", "draw")),
        longest_episode=1,
    )
    scripts = {"rock": 0}
    _scripts: np.ndarray | int = -1

    def begin(self) -> None:
        super().begin()
        self.cue[:] = 0

    def hand_over(self, scripts: np.ndarray) -> None:
        self._scripts = scripts

    def play(self, kinds: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        kinds = np.where(self._scripts >= 0, self._scripts, kinds)
        self.note[:] = (kinds - kinds[:, ::-1] + 1) % 3 - 1
        return self.note

    def outcomes(self) -> np.ndarray:
        return np.select([self.note[:, 0] > 0, self.note[:, 0] < 0], [_GOAL, _MISS], _DRAW)


DIAGNOSTIC_GAMES = {game.spec.name: game for game in DiagnosticGame.__subclasses__()}


class DiagnosticTask(Task):
    def __init__(self, name: str) -> None:
        self._game = DIAGNOSTIC_GAMES[name]
        self.spec, self.name, self.reward_name = self._game.spec, name, name
        self.goal_sign = int(len(self.spec.groups) == 1)

    @classmethod
    def traits(cls, settings: Settings) -> set[str]:
        return {"diagnostic"}

    @classmethod
    def defaults(cls, settings: Settings) -> Sequence[TaskDefaults]:
        steps = DIAGNOSTIC_GAMES[settings["game"]].training_steps
        return (
            *super().defaults(settings),
            when("diagnostic", max_steps=steps, num_envs=32, hidden=(32, 32), discount=0.95, lr_decay_steps=0),
            when("diagnostic", eval_every=4000, eval_episodes=200, log_every=1000),
            when("memory", max_steps=max(steps, 30_000)),
            # A policy that always plays one move could not find the next.
            when("self_play", pool_every=250, practice_until=0, scripted_share=0, entropy_weight=0.2),
        )

    @classmethod
    def check_config(cls, config: Config) -> None:
        super().check_config(config)
        if config.league.self_play and len(DIAGNOSTIC_GAMES[config.run.game].spec.groups) == 1:
            two_sided = RockPaperScissors.spec.name
            raise InputError(f"--self-play needs two sides, and {config.run.game} has one. Try --game {two_sided}.")

    @classmethod
    def of(cls, config: Config, stored_players: Mapping[str, Any]) -> Self:
        return cls(config.run.game)

    def idle_options(self, config: Config) -> IdleOptions:
        yield from super().idle_options(config)
        yield "env_state", True, f"in {self.name}, which has no true state"

    def scripts(self, group: GroupSpec) -> dict[str, int]:
        return self._game.scripts

    def wins(self, status: np.ndarray) -> np.ndarray:
        return (status == _GOAL) + (status == _DRAW) / 2

    def open(self, matches: int, seed: Sequence[int], team: "RankGroup", log_stem: Path, team_index: int = 0) -> Game:
        return self._game(matches, seed, team.held_seats(self.spec.seats))

    def open_trial(self, matches: int) -> Game:
        return self._game(matches, 0, range(self.spec.seats))

"""Carries out --starts on the simulator."""

import collections
import contextlib
import functools
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hfo_marl.checkpointing import Snapshot, State
from hfo_marl.errors import InputError
from hfo_marl.game import events, frames, rules
from hfo_marl.game.drill import OFF_THE_PITCH, Drill, DrillStarts, off_the_pitch, pitch_limits
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.starts import LOOK_BACK, Results, Starts
from hfo_marl.parts import hyperparameters_of, name_of
from hfo_marl.sim.simulator import Seed, Simulator
from hfo_marl.sim.tracking import EventTracker


class Starter:
    """Call `begin` after every restart, and `follow` after every step."""

    def __init__(
        self, simulator: Simulator, chosen: Drill | type[Starts], seed: Seed, hyperparameters: Mapping[str, Any]
    ) -> None:
        self._simulator, scenario, size = simulator, simulator.scenario, len(simulator.matches)
        kind = DrillStarts if isinstance(chosen, Drill) else chosen
        self._is_users = not kind.__module__.startswith("hfo_marl.")
        given = {name: hyperparameters[name] for name in hyperparameters_of(kind) if name in hyperparameters}
        given |= {"drill": chosen} if isinstance(chosen, Drill) else {}
        self._given = {"scenario", "_part_recorder", *given}  # the attributes that a checkpoint leaves out
        self.starts = kind.__new__(kind)
        vars(self.starts).update(given, scenario=scenario, steps=0)
        self.seed(seed)
        with self._with_seeded_globals():
            kind.__init__(self.starts)
        self.learns = kind.learn is not Starts.learn
        self._tracker, self._ages = EventTracker(scenario.roster, size), np.zeros(size, dtype=np.int64)
        # Frames without their commands: each match's first, its last few by their age, and one of those.
        shape = (size * self.learns, 1 + scenario.players, frames.COMMAND)
        self._firsts, self._before_touch = np.zeros((2, *shape), dtype=np.float32)
        self._recent = np.zeros((LOOK_BACK, *shape), dtype=np.float32)

    def seed(self, seed: Seed) -> None:
        self.starts.random = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])

    def begin(self, chosen: np.ndarray) -> None:
        """Moves the episodes that have just begun in the matches of a mask."""
        if not len(matches := np.flatnonzero(chosen)):
            return
        usual_ball, usual_players = self._simulator.ball_states()[matches], self._simulator.player_states()[matches]
        ball, players = usual_ball.copy(), usual_players.copy()
        with self._with_seeded_globals():
            returned = self.starts.choose(ball, players)  # type: ignore[func-returns-value]
        if self._is_users:
            self._check(returned, ball, players, (players != usual_players)[..., :2].any(axis=2))
        if (moved := (ball != usual_ball).any(axis=1) | (players != usual_players).any(axis=(1, 2))).any():
            self._simulator.place_each(matches[moved], ball[moved], players[moved])
        self.note_start(matches)

    def note_start(self, matches: np.ndarray) -> None:
        if self.learns:
            firsts = self._simulator.frames()[matches, :, : frames.COMMAND]
            self._firsts[matches] = self._before_touch[matches] = self._recent[:, matches] = firsts
            self._ages[matches] = self._tracker.memory[matches] = 0

    def follow(self, before: np.ndarray, after: np.ndarray, status: np.ndarray) -> None:
        """Takes a step's frames, which only a class that `learns` needs."""
        found, matches = self._tracker.track(before, after, status), np.arange(len(status))
        slots, touched = self._ages % LOOK_BACK, found[:, events.TOUCH] > 0
        self._before_touch[touched] = self._recent[slots[touched], matches[touched]]
        self._recent[slots, matches] = before[..., : frames.COMMAND]
        self._ages += 1
        if (ended := status != rules.IN_GAME).any():
            start, before_touch = (
                (kept[ended, frames.BALL, : frames.BODY].astype(float), kept[ended, 1:].astype(float))
                for kept in (self._firsts, self._before_touch)
            )
            endings = found[ended, events.ENDING].astype(int)
            with self._with_seeded_globals():
                self.starts.learn(Results(status[ended] == rules.GOAL, endings, self._ages[ended], start, before_touch))

    def state(self) -> State:
        followed = {"ages": self._ages, "tracker": self._tracker.memory, "recent": self._recent}
        followed |= {"firsts": self._firsts, "before_touch": self._before_touch}
        return {"attributes": Snapshot(self._attributes, self._restore_attributes), **(followed if self.learns else {})}

    def _attributes(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self.starts).items() if name not in self._given}

    def _restore_attributes(self, saved: dict[str, Any]) -> None:
        for name, value in saved.items():
            if isinstance(fresh := getattr(self.starts, name, None), np.random.Generator):
                fresh.bit_generator.state = value
            elif isinstance(fresh, collections.deque):
                setattr(self.starts, name, collections.deque(value, fresh.maxlen))
            else:
                setattr(self.starts, name, value)

    @contextlib.contextmanager
    def _with_seeded_globals(self) -> Iterator[None]:
        """Each rank has a copy of the matches, so a user's `np.random.uniform` must draw the same on all of them."""
        with contextlib.ExitStack() as stack:
            if self._is_users:
                stack.callback(functools.partial(random.setstate, random.getstate()))
                stack.callback(functools.partial(np.random.set_state, np.random.get_state()))
                random.seed(seed := int(self.starts.random.integers(2**32)))
                np.random.seed(seed)
            yield

    def _check(self, returned: Any, ball: np.ndarray, players: np.ndarray, is_moved: np.ndarray) -> None:
        """A player that has kept its usual place may be off the pitch, as upstream's may."""
        method = f"{name_of(type(self.starts))}.choose"
        if returned is not None:
            raise InputError(f"{method} must change `ball` and `players` in place, and return nothing.")
        try:
            self._simulator.checked_start(ball, players, len(ball))
        except InputError as error:
            raise InputError(f"{method} has made a start that cannot be played. {error}") from None
        placed = {"the ball": (ball, 0.0)} | {
            f"{GROUP_NAMES[side]}_{shirt}": (players[is_moved[:, index], index], OFF_THE_PITCH)
            for index, (side, shirt) in enumerate(self._simulator.scenario.roster)
        }
        for name, (rows, margin) in placed.items():
            for x, y in rows[off_the_pitch(rows, margin), :2]:
                low, high = zip(*pitch_limits(margin).values(), strict=True)
                raise InputError(
                    f"{method} has put {name} off the pitch, at ({x:.1f}, {y:.1f}). x goes from {low[0]:g} to "
                    f"{high[0]:g}, and y from {low[1]:g} to {high[1]:g}."
                )


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    return list(value) if isinstance(value, collections.deque) else value

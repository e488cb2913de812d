"""Plays some matches one after another, in a worker or in the trainer's own process.

- An agent acts while it is in `env.agents`, so it may die early or appear late. It must be in `possible_agents`. A
  reward counts even if its agent did not act in that step.
- A truncated agent's return is bootstrapped, whether or not the others play on. An episode ends when no agent is left,
  and counts as truncated if any was in that last step.
- Each `reset` gets a seed, except in Atari's games, which are seeded once. What a game prints goes to standard error.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hfo_marl.errors import InputError, RunError
from hfo_marl.specs import IN_PLAY, GameSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.gym.describing import TERMINATED, TRUNCATED
from hfo_marl.tasks.gym.making import flat_state, make_env, mask_reader, report_game_errors
from hfo_marl.tasks.spaces.observations import MASK
from hfo_marl.tasks.spaces.seats import codecs_of, sight_type

RETIRED = -1  # in place of a move's kind: the match is not to be played on
_LARGEST_REWARD = 1e15  # the square of a return must fit into a float32
Watcher = Callable[[Any, np.ndarray], None]  # is shown the environment and its sight after each reset and step


@dataclasses.dataclass(frozen=True)
class MatchSettings:
    """What a runner needs to make a match."""

    spec: GameSpec  # its name is what --env names
    env_args: str
    most_steps: int | None = None  # after which an episode is truncated


def result_type(spec: GameSpec) -> np.dtype:
    """What a step brings one match. `first` begins the next episode, if the step has ended one."""
    sight = sight_type(spec)
    fields = [("after", sight), ("first", sight), ("rewards", np.float32, (spec.seats,)), ("status", np.int32)]
    return np.dtype(fields, align=True)


class _Match:
    """One instance of the game, which begins a new episode as soon as one ends."""

    def __init__(self, settings: MatchSettings, seed: Sequence[int], watcher: Watcher | None) -> None:
        self.env = make_env(settings.spec.name, settings.env_args, renders=watcher is not None)
        self._name = settings.spec.name
        self._most_steps = settings.most_steps or math.inf
        self._codecs = codecs_of(settings.spec)
        self._seats = {codec.name: seat for seat, codec in enumerate(self._codecs)}
        self._random = np.random.default_rng(seed)
        self._watcher = watcher
        self._living: list = []
        self._age = 0
        self._read_masks = mask_reader(self.env) if settings.spec.first_group.mask_source == "method" else None
        self._state = np.zeros(settings.spec.true_state_size, dtype=np.float32)
        self._is_atari = hasattr(getattr(self.env, "unwrapped", None), "ale")
        self._needs_seed = True

    def begin(self, sight: np.ndarray) -> None:
        # Each episode has a seed, as some games take a reset without one to mean the clock's. Atari's emulator keeps
        # its generator, and would load its ROM anew for each seed.
        observations, infos = self.env.reset(seed=int(self._random.integers(2**31)) if self._needs_seed else None)
        self._needs_seed = not self._is_atari
        self._living, self._age = list(self.env.agents), 0
        if not self._living:
            raise RunError(f"--env {self._name} has no `agents` after a reset. Mend the game.")
        self._show(sight, self._living, self._living, observations, infos)

    def step(self, moves: np.ndarray, result: np.ndarray) -> None:
        acting = {agent: self._seat_of(agent) for agent in self._living}
        actions = {agent: self._codecs[seat].actions.action(moves[seat]) for agent, seat in acting.items()}
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        self._age += 1
        for agent in rewards:  # also one that has not acted, as it appears only now
            if (seat := self._seats.get(str(agent))) is not None:
                result["rewards"][seat] = self._checked_reward(agent, rewards[agent])
        self._living = [agent for agent in self.env.agents if not (terminations.get(agent) or truncations.get(agent))]
        # The return of an agent that was only truncated goes on beyond its last step.
        truncated = [agent for agent in acting if truncations.get(agent) and not terminations.get(agent)]
        active, result["status"] = self._living, IN_PLAY
        if not self._living or self._age >= self._most_steps:
            active = [*self._living, *truncated]
            result["status"] = TRUNCATED if active else TERMINATED
        else:
            for agent in truncated:
                result["after"]["cut_short"][acting[agent]] = observations.get(agent) is not None
        leaving = [agent for agent in acting if agent not in active and observations.get(agent) is not None]
        self._show(result["after"], [*active, *leaving], active, observations, infos)
        if result["status"] != IN_PLAY:
            self.begin(result["first"])

    def _checked_reward(self, agent: Any, given: Any) -> float:
        if not abs(reward := np.asarray(given, dtype=float).item()) <= _LARGEST_REWARD:
            raise RunError(
                f"In --env {self._name}, '{agent}' has the reward {reward:g}, and learning needs numbers within "
                f"±{_LARGEST_REWARD:g}. Mend the game."
            )
        return reward

    def _show(self, sight: np.ndarray, shown: list, active: list, observations: Mapping, infos: Mapping) -> None:
        if self._read_masks:
            playing = [agent for agent in active if agent in self.env.agents]
            infos = {agent: {MASK: mask} for agent, mask in self._read_masks(playing).items()} if playing else {}
        if len(self._state) and active:
            self._read_state()
            sight["state"] = self._state
        for agent in shown:
            seat = self._seat_of(agent)
            try:
                self._codecs[seat].write(observations.get(agent), infos.get(agent), sight, seat)
            except InputError as fault:
                when = f"at step {self._age} of an episode"
                raise RunError(f"In --env {self._name}, '{agent}' {fault}, {when}. Mend the game.") from None
            sight["active"][seat] = agent in active
        if self._watcher:
            self._watcher(self.env, sight)

    def _read_state(self) -> None:
        state = flat_state(self.env)
        if state.shape == self._state.shape and np.isfinite(state).all():
            self._state = state
        elif self._living:  # or else the game may make it from its `agents`, who are gone, and the last one must do
            raise RunError(
                f"--env {self._name} has a `state` that is not {len(self._state)} finite numbers, at step {self._age} "
                "of an episode. Mend the game, or give --no-env-state."
            )

    def _seat_of(self, agent: Any) -> int:
        if (seat := self._seats.get(str(agent))) is None:
            raise RunError(f"--env {self._name} has the agent '{agent}', which its `possible_agents` lack. Add it.")
        return seat


class Matches:
    """A match for each seed. `begin` and `step` return an array of `result_type`."""

    def __init__(self, settings: MatchSettings, seeds: Sequence[Sequence[int]], watcher: Watcher | None = None) -> None:
        self._name, self._type = settings.spec.name, result_type(settings.spec)
        self._matches: list[_Match] = []
        self._new_matches = (_Match(settings, seed, watcher) for seed in seeds)

    def begin(self) -> np.ndarray:
        """Makes the games, and resets them."""
        self._matches.extend(self._new_matches)  # one by one, so that `close` finds those before a failure
        results = np.zeros(len(self._matches), self._type)
        with report_game_errors(self._name, "in `reset`"):
            for match, result in zip(self._matches, results, strict=True):
                match.begin(result["first"])
        return results

    def step(self, moves: np.ndarray) -> np.ndarray:
        """Takes moves [match, seat, move_size]."""
        results = np.zeros(len(self._matches), self._type)
        with report_game_errors(self._name, "in play"):
            for match, match_moves, result in zip(self._matches, moves, results, strict=True):
                if match_moves[0, 0] != RETIRED:
                    match.step(match_moves, result)
        return results

    def close(self, after_each: Callable[[], None] = lambda: None) -> None:
        """Closes all games, also if some fail to, and warns of that."""
        try:
            with report_game_errors(self._name, "in `close`"), contextlib.ExitStack() as stack:
                for match in self._matches:
                    stack.callback(after_each)
                    stack.callback(getattr(match.env, "close", lambda: None))
        except RunError as error:
            log.warning(f"{error}")

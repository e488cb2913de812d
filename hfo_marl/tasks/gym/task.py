"""A game of --env with a run's settings."""

import dataclasses
import functools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from hfo_marl.algorithms.algorithm import Settings
from hfo_marl.algorithms.traits import TaskDefaults, when
from hfo_marl.config import Config, EnvOptions
from hfo_marl.config.classes import GIVEN_AS_OBJECTS
from hfo_marl.config.run_options import ENV
from hfo_marl.config.settings import from_settings
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError
from hfo_marl.parts import IdleOptions
from hfo_marl.system.console import log
from hfo_marl.system.processes import usable_cores
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.gym.describing import LARGEST_STATE, Description, as_read, first_image, spec_from
from hfo_marl.tasks.gym.game import EnvGame
from hfo_marl.tasks.gym.matches import MatchSettings, Watcher
from hfo_marl.tasks.gym.registries import registration
from hfo_marl.tasks.gym.runners import InProcess, MatchRunner, Worker, describe_here, describe_in_a_worker
from hfo_marl.tasks.task import RESTART_SECONDS, Task, wants_true_state

_LONGEST_EVALUATION = 30_000  # steps of an episode, in a game that names no limit. Atari's is 27,000
_TRIAL_STEPS = 3
_LARGEST_UNRESIZED, _RESIZED = 128, 84  # pixels along a side
_BYTES_A_WORKER = 100_000_000


# Planning asks for a spec many times. A notebook clears this for each call, as the game may have been edited.
@functools.cache
def cached_description(name: str, env_args: str, timeout: float | None) -> Description:
    """Its "has_workers" is false without a `timeout`, and for a game that only this process defines or registers."""
    is_local = name in GIVEN_AS_OBJECTS or name.startswith("__main__:")
    if timeout and not is_local and (found := describe_in_a_worker(name, env_args, timeout, registration(name))):
        return found | {"has_workers": True}
    return describe_here(name, env_args) | {"has_workers": False}


def description_for(options: EnvOptions) -> Description:
    timeout = None if options.env_workers == 0 else options.env_timeout
    return as_read(cached_description(str(options.env), options.env_args, timeout), options)


def _first_image(settings: Settings) -> tuple[int, int, int] | None:
    return first_image(description_for(from_settings(settings).env))


@dataclasses.dataclass
class EnvTask(Task):
    options: EnvOptions
    wants_state: bool = False
    most_steps: int | None = None  # of an episode
    watcher: Watcher | None = None  # its matches are then played in this process

    backend = ENV
    reward_name = "game's own"
    usual_episodes = 100
    is_played_by_one_process = True
    replay_file = "match.gif"

    def __post_init__(self) -> None:
        self._description = description_for(self.options)
        self.spec = spec_from(self._description, self.options, self.wants_state)
        self.name = self.spec.name

    @classmethod
    def implied_options(cls, given: Settings, ranks: int) -> dict[str, Any]:
        return super().implied_options(given, ranks) | {"game": ENV}

    @classmethod
    def traits(cls, settings: Settings) -> set[str]:
        if not settings.get("env"):
            raise InputError("--game env needs --env, which names the game.")
        if (shape := _first_image(settings)) is None:
            return {"env"}
        return {"env", "images", *["small_images"] * (math.prod(shape) <= _RESIZED**2)}

    @classmethod
    def defaults(cls, settings: Settings) -> Sequence[TaskDefaults]:
        is_large = (shape := _first_image(settings)) and max(shape[1:]) > _LARGEST_UNRESIZED
        return (
            *super().defaults(settings),
            when("env", algorithm="ppo", share_weights=True, discount=0.99, eval_episodes=16, log_every=2000),
            # How long a game takes to learn is unknown, so the rates stay as they are, and a run can be extended.
            when("env", lr_decay_steps=0),
            when("images", network="cnn", eval_every=10_000, log_every=1000, frame_size=_RESIZED if is_large else None),
            when("memory", "images", gru_size=128),
        )

    @classmethod
    def check_config(cls, config: Config) -> None:
        run = config.run
        if config.league.self_play:
            raise InputError(
                "--self-play has no pools for a game of --env, whose groups all learn anyway. Leave it out."
            )
        if run.game != ENV:
            raise InputError(f"--env and --game {run.game} name different games. Leave one out.")
        if not run.one_process:
            raise InputError(
                "With --env each rank holds all seats, as only one can play a match. Leave --no-one-process out."
            )
        if run.topology != "team" and run.rank_timeout < config.env.env_timeout + RESTART_SECONDS:
            raise InputError(
                f"--rank-timeout must be at least {RESTART_SECONDS} s more than --env-timeout, or a rank that waits "
                "for a worker would be taken for hung. Raise it."
            )
        super().check_config(config)

    @classmethod
    def of(cls, config: Config, stored_players: Mapping[str, Any]) -> Self:
        return cls(config.env, wants_true_state(config))

    def idle_options(self, config: Config) -> IdleOptions:
        yield from super().idle_options(config)
        yield "frame_size grayscale channel_axis", not self.spec.first_group.observations.is_image, "without images"
        yield (
            "branch_actions",
            not any(group.actions.branches for group in self.spec.groups),
            "on actions of one dimension",
        )
        yield "one_group", self.spec.seats == 1, "with one agent"
        yield "env_timeout", self.options.env_workers == 0, "without workers"

    @property
    def most_matches(self) -> int:
        return 16

    def score(self, summary: Mapping[str, Any]) -> float:
        return summary["return"]

    def check(self) -> None:
        if not self._description["has_workers"] and self.options.env_workers != 0:
            log.info(
                f"no worker could import {self.name}, so it is played in this process. For workers, put it into "
                "a module, and name it as module:factory or module:ID."
            )
        if self.wants_state and (size := self._description["state_size"]) > LARGEST_STATE:
            log.info(
                f"the state of {self.name} has {size:,} numbers, and one of up to {LARGEST_STATE:,} is read. The "
                "team's observations take its place."
            )

    def process_bytes(self, matches: int) -> dict[str, int]:
        return {"Lower --env-workers": _BYTES_A_WORKER * min(self._workers, matches)}

    def open(self, matches: int, seed: Sequence[int], team: RankGroup, log_stem: Path, team_index: int = 0) -> Game:
        return EnvGame(self.spec, matches, seed, max(1, self._workers), self._new_player)

    def open_trial(self, matches: int) -> Game:
        return EnvGame(self.spec, matches, [0], 1, dataclasses.replace(self, most_steps=_TRIAL_STEPS)._new_player)

    def with_an_end(self) -> Self:
        return dataclasses.replace(self, wants_state=False, most_steps=self.spec.longest_episode or _LONGEST_EVALUATION)

    @property
    def _workers(self) -> int:
        if self.watcher or not self._description["has_workers"]:
            return 0
        return self.options.env_workers or max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))

    def _new_player(self, seeds: Sequence[Sequence[int]]) -> MatchRunner:
        recipe = MatchSettings(self.spec, self.options.env_args, self.most_steps)
        return (
            Worker(recipe, seeds, self.options.env_timeout) if self._workers else InProcess(recipe, seeds, self.watcher)
        )

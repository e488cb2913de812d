"""A game of --env with a run's settings."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.config import EnvOptions, LearningOptions
from hfo_marl.config.classes import GIVEN_AS_OBJECTS, import_class, is_users
from hfo_marl.config.options import ENV
from hfo_marl.distributed.group import Group
from hfo_marl.system.console import log
from hfo_marl.system.processes import usable_cores
from hfo_marl.tasks.game import Game, Task
from hfo_marl.tasks.gym.describing import LARGEST_STATE, Description, as_read, spec_from
from hfo_marl.tasks.gym.game import EnvGame
from hfo_marl.tasks.gym.matches import MatchSettings, Watcher
from hfo_marl.tasks.gym.registries import registration
from hfo_marl.tasks.gym.runners import InProcess, MatchRunner, Worker, describe_here, describe_in_a_worker

_LONGEST_EVALUATION = 30_000  # steps of an episode, in a game that names no limit. Atari's is 27,000
_TRIAL_STEPS = 3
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


def reads_state(options: LearningOptions) -> bool:
    """Whether the algorithm has a use for a game's `state`: a mixer, or a centralized critic on rollouts."""
    if is_users(options.algorithm):
        own = import_class(options.algorithm)
        mixes, by_rollouts = getattr(own, "mixes_by_state", False), getattr(own, "learns_from_rollouts", False)
    else:
        mixes, by_rollouts = options.algorithm == "qmix", options.is_rollout_ppo
    return mixes or (by_rollouts and options.central_critic)


@dataclasses.dataclass
class EnvTask(Task):
    options: EnvOptions
    wants_state: bool = False
    most_steps: int | None = None  # of an episode
    watcher: Watcher | None = None  # its matches are then played in this process

    backend = ENV
    reward_name = "game's own"

    def __post_init__(self) -> None:
        self._description = description_for(self.options)
        self._with_state = self.wants_state and self.options.env_state
        self.spec = spec_from(self._description, self.options, self._with_state)
        self.name = self.spec.name

    @property
    def most_matches(self) -> int:
        return 16

    def check(self) -> None:
        if not self._description["has_workers"] and self.options.env_workers != 0:
            log.info(
                f"no worker could import {self.name}, so it is played in this process. For workers, put it into "
                "a module, and name it as module:factory or module:ID."
            )
        if self._with_state and (size := self._description["state_size"]) > LARGEST_STATE:
            log.info(
                f"the state of {self.name} has {size:,} numbers, and one of up to {LARGEST_STATE:,} is read. The "
                "team's observations take its place."
            )

    def process_bytes(self, matches: int) -> dict[str, int]:
        return {"Lower --env-workers": _BYTES_A_WORKER * min(self._workers, matches)}

    def open(self, matches: int, seed: Sequence[int], team: Group, log_stem: Path, team_index: int = 0) -> Game:
        return EnvGame(self.spec, matches, seed, max(1, self._workers), self._new_player)

    def open_trial(self, matches: int) -> Game:
        return EnvGame(self.spec, matches, [0], 1, dataclasses.replace(self, most_steps=_TRIAL_STEPS)._new_player)

    def for_evaluation(self) -> "EnvTask":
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

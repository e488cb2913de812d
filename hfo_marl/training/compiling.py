"""Shares the first run's compiling between two cores.

The first rank compiles the game's kernels. Meanwhile another process compiles the learner's, by learning from a blank
game, and each then finds the other's in the cache. That process is the machine's second rank, or else a helper.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from hfo_marl.config import Config
from hfo_marl.config.settings import from_settings
from hfo_marl.jit import will_be_cached
from hfo_marl.networks.compiled.passes import backward
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam
from hfo_marl.replay.episodes import Layout
from hfo_marl.seeds import seeded
from hfo_marl.specs import HFO, GameSpec
from hfo_marl.system.processes import usable_cores
from hfo_marl.tasks.game import Game, Step, View
from hfo_marl.tasks.task import Task, task_for
from hfo_marl.training.checks.trial import in_miniature, play_and_learn, unproven_choices, whole_groups
from hfo_marl.training.reporting.episode_stats import EpisodeStats, Metrics


class _BlankGame(Game):
    """It shows zeros, and every step ends an episode."""

    def __init__(self, spec: GameSpec, matches: int) -> None:
        self.spec, self.seats = spec, range(spec.seats)
        self._shape = (matches, spec.seats)

    @property
    def view(self) -> View:
        states = np.zeros((*self._shape, self.spec.true_state_size), dtype=np.float32)
        seen = np.zeros((*self._shape, self.spec.row_size), dtype=np.float32)
        return View(seen, true_states=states if states.size else None)

    def step(self, moves: np.ndarray) -> Step:
        statistics = np.zeros((*self._shape, len(self.spec.statistics)))
        return Step(self.view, np.zeros(self._shape), np.ones(len(moves), dtype=np.int32), statistics)


def _is_worth_sharing(config: Config) -> bool:
    # A user's classes are shown nothing but real play.
    is_built_in = config.run.game == HFO and config.learning.compiled and not unproven_choices(config)
    return is_built_in and will_be_cached(backward)


def _compile_the_learner(config: Config) -> None:
    small, spec = in_miniature(config), task_for(config).spec
    with seeded([0]):
        game = _BlankGame(spec, small.run.num_envs)
        play_and_learn(small, game, whole_groups(small, spec), range(1))


def _compile_the_game(task: Task) -> None:
    """It takes on the kernels of statistics and the optimizer too, so that both processes have about as much to do."""
    layout = Layout(1, 1, 1)
    EpisodeStats(task.spec, layout, 1).count(layout.empty(), np.zeros((1, 0)), np.zeros(1, np.int32), Metrics(), 0)
    network = Mlp([1, 1])
    Adam(network, learning_rate=0.0, max_norm=1.0).descend(np.zeros_like(network.array), 1.0)
    network.soft_update(network, 1.0)
    game = task.open_trial(1)
    game.step(np.zeros((1, game.spec.seats, game.spec.move_size), dtype=np.float32))


def compile_own_share(config: Config, task: Task) -> None:
    """Before the trial, a machine's first rank compiles the game's kernels, and its second the learner's."""
    rank = os.environ.get("LOCAL_RANK", "0")
    if rank == "0" and _is_worth_sharing(config):
        _compile_the_game(task)
    elif rank == "1" and _is_worth_sharing(config):
        _compile_the_learner(config)


@contextlib.contextmanager
def helper_compiling(config: Config) -> Iterator[None]:
    """A lone rank gets a helper process. It may fail or be cut short, as the trial compiles whatever is missing."""
    if os.environ.get("LOCAL_WORLD_SIZE", "1") != "1" or usable_cores() == 1 or not _is_worth_sharing(config):
        yield
        return
    command, nowhere = [sys.executable, "-m", __name__, json.dumps(config.settings())], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as helper:
        try:
            yield
        finally:
            helper.kill()


if __name__ == "__main__":
    _compile_the_learner(from_settings(json.loads(sys.argv[1])))

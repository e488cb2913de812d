"""What a run plays. Launchers ask a task for its traits and its spec, which takes neither torch nor Numba."""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hfo_marl.algorithms.algorithm import Settings
from hfo_marl.algorithms.traits import TaskDefaults, when
from hfo_marl.config.classes import algorithm_named
from hfo_marl.config.declaring import as_flag
from hfo_marl.config.game_options import EnvOptions, MatchOptions
from hfo_marl.config.implied import default_scenario
from hfo_marl.config.lineup import ROLES
from hfo_marl.config.options import Config, names_in
from hfo_marl.config.run_options import ENV, GAMES, ServerOptions
from hfo_marl.errors import InputError
from hfo_marl.parts import IdleOptions
from hfo_marl.specs import HFO, GameSpec, GroupSpec
from hfo_marl.tasks.game import Game

if TYPE_CHECKING:
    from hfo_marl.distributed.group import RankGroup  # it imports torch

RESTART_SECONDS = 10  # what a server or a worker takes to start, with room to spare
_MEANS_WEIGHT = 0.25  # in a score against several opponents
# Of two policies that nearly always score, the quicker is better: a step is worth a thousandth of a goal.
_STEP_DISCOUNT = 0.999
# Any game but HFO refuses another value.
_WITHOUT_HFO = {"backend": "builtin", "eval_backend": "builtin", "reward": "shaped", "kicks": "plain", "grow_goals": 0}
_WITHOUT_HFO |= {"host": ServerOptions.host, "port": None, "viewer": False, **dict.fromkeys(ROLES)}
_WITHOUT_HFO |= {"starts": None, "eval_starts": None}


class Task:
    """A game with a run's settings. It opens batches of the game, and says what their results mean.

    The class methods come before there is a `Config`: `resolve` asks them for the settings that were not given.
    """

    spec: GameSpec
    name: str  # as the user knows it, such as 2v1
    backend: str = "builtin"
    reward_name: str  # of the rewards that its games give
    goal_sign: int = 1  # 1 if its learners want goals, -1 if they want none, 0 if they play each other
    is_played_by_one_process: ClassVar[bool] = False  # if so a rank holds all seats, and further ones are whole teams
    usual_episodes: ClassVar[int] = 1000  # of `hfo-marl evaluate`
    replay_file: ClassVar[str | None] = None  # an example of what `hfo-marl replay` can write for it

    @classmethod
    def implied_options(cls, given: Settings, ranks: int) -> dict[str, Any]:
        """What the `given` options say of others. Every run has a scenario, even if its game ignores that."""
        return {"scenario": default_scenario(given)}

    @classmethod
    def traits(cls, settings: Settings) -> set[str]:
        """Those of `algorithms.traits.TRAITS` that the game has with these settings."""
        raise NotImplementedError

    @classmethod
    def defaults(cls, settings: Settings) -> Sequence[TaskDefaults]:
        """For any algorithm. An algorithm's own win where they are as specific."""
        return (
            when(algorithm="td3", max_steps=3_600_000),
            when("self_play", algorithm="ppo"),
            # A second policy could not use the memories that the first has stored.
            when("memory", gru_size=64, explorer="none"),
            # The learner is the bottleneck, and pays for each piece that it takes in.
            when("apex", prioritized=True, piece_steps=1000),
        )

    @classmethod
    def check_given(cls, given: Settings, traits: set[str]) -> None:
        """Refuses what a new run may not be given, though a stored one may have it."""

    @classmethod
    def check_config(cls, config: Config) -> None:
        """Refuses options that the game cannot honour. It asks nothing of the machine."""
        settings = config.settings() | {"eval_backend": config.eval_backend}
        for name, value in _WITHOUT_HFO.items():
            if settings[name] != value:
                raise InputError(f"{as_flag(name, settings[name])} is for HFO, not {game_flag(config)}. Leave it out.")

    @classmethod
    def of(cls, config: Config, stored_players: Mapping[str, Any]) -> Self:
        """`stored_players` are those of `runs.players.load_stored_players`."""
        raise NotImplementedError

    def idle_options(self, config: Config) -> IdleOptions:
        """The options that have no effect on this task."""
        of_hfo = f"{names_in(MatchOptions)} inputs reward game_logs shortest_pass near_starts"
        yield of_hfo, config.run.game != HFO, f"with {game_flag(config)}"
        yield names_in(EnvOptions), config.run.game != ENV, "without --env"
        yield (
            "server_restarts server_timeout",
            config.run.backend == config.eval_backend == "builtin",
            "without a server",
        )
        starts_upstream = config.run.backend == "hfo" and config.server.port is None
        unless = "unless the command starts upstream's server"
        yield "open_ports", not starts_upstream and config.eval_backend != "hfo", unless
        yield "game_logs", config.server.port is not None, "on a server that the command does not start"

    @property
    def conditions(self) -> dict[str, Any]:
        """What a result must name beside the scenario, as plain values for JSON."""
        return {}

    @property
    def description(self) -> Any:
        """What a `TeamPolicy` is made for."""
        return self.spec

    @property
    def has_a_best_policy(self) -> bool:
        """If not, a run keeps its latest. Several groups may be rivals, whose results say nothing of their strength."""
        return len(self.spec.groups) == 1

    @property
    def most_matches(self) -> int:
        """How many an evaluation plays at once."""
        return 1024

    def score(self, summary: Mapping[str, Any]) -> float:
        """How good a policy is, from the summary of its evaluation. A run keeps the one with the highest.

        Sides that play each other have no best policy. All of theirs score alike, and so the latest is kept.
        """
        if "by_opponent" in summary:
            return score_against_all([self.score(one) for one in summary["by_opponent"].values()])
        if self.goal_sign > 0:
            return summary["goal_rate"] * _STEP_DISCOUNT ** (summary["steps_to_goal"] or 0)
        return 1 - summary["goal_rate"] if self.goal_sign else 0.0

    def by_opponent(self) -> dict[str, Self]:
        """The task against each of the opponents that it draws from, by their labels. With one there are none."""
        return {}

    def each_opponent(self) -> dict[str, Self]:
        """As `by_opponent`, but a lone one is there too, with an empty label."""
        return self.by_opponent() or {"": self}

    def scripts(self, group: GroupSpec) -> dict[str, int]:
        """For self-play: the built-in players that can replace a group, with their numbers for `Game.hand_over`."""
        return {}

    def wins(self, status: np.ndarray) -> np.ndarray:
        """For self-play: 1 where the first group has won, 0 where the second has, and 0.5 for a draw."""
        return (status == 1).astype(np.float64)

    def check(self) -> None:
        """Refuses what is not installed or cannot be imported, and logs what the user should know."""

    def process_bytes(self, matches: int) -> dict[str, int]:
        """The RAM of the further processes that a team's batch starts, by what the user can do about it."""
        return {}

    def open(self, matches: int, seed: Sequence[int], team: "RankGroup", log_stem: Path, team_index: int = 0) -> Game:
        """All ranks of `team` must call it. A team of one holds every seat. Logs' names begin with `log_stem`."""
        raise NotImplementedError

    def open_trial(self, matches: int) -> Game:
        """A throwaway batch with every seat and short episodes, which writes nothing and starts no server."""
        raise NotImplementedError

    def with_an_end(self) -> Self:
        """This task with a time limit, without which a greedy policy may never end an episode."""
        return self

    def for_evaluation(self) -> Self:
        """The task that a run's evaluations play."""
        return self.with_an_end()

    def state_facts(self, group: GroupSpec, observation: np.ndarray) -> Sequence[float]:
        """The columns of states.npy between a step's move and its observation."""
        return ()


def task_class(settings: Settings) -> type[Task]:
    return pkgutil.resolve_name(GAMES[ENV if settings.get("env") else settings.get("game", HFO)])


def task_for(config: Config, stored_players: Mapping[str, Any] | None = None) -> Task:
    """Without `stored_players`, guests stand still, and a model is read from the file that its option names."""
    return task_class(config.settings()).of(config, stored_players or {})


def score_against_all(scores: Sequence[float]) -> float:
    """Mostly that against the hardest opponent. The mean decides between policies that are about level there."""
    return min(scores) + _MEANS_WEIGHT * (sum(scores) / len(scores) - min(scores))


def wants_true_state(config: Config) -> bool:
    return config.learning.env_state and algorithm_named(config.learning.algorithm).reads_true_state(config.settings())


def game_flag(config: Config) -> str:
    """How the game is typed, for messages."""
    return f"--env {config.env.env}" if config.env.env else f"--game {config.run.game}"

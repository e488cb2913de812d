"""HFO with a run's settings. What needs Numba or torch is imported only once a game is opened."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hfo_marl.algorithms.algorithm import Settings
from hfo_marl.algorithms.traits import TaskDefaults, when
from hfo_marl.config.classes import find_class, import_class, is_users
from hfo_marl.config.implied import DEFAULT_AGENTS, implied_backend, implied_players, only_defenders_learn
from hfo_marl.config.lineup import ROLES, Lineup
from hfo_marl.config.options import Config
from hfo_marl.config.run_options import RunOptions, ServerOptions
from hfo_marl.config.starts import find_starts, is_drill
from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.drill import Drill
from hfo_marl.game.scenario import Scenario, script_names
from hfo_marl.game.spec import GROUP_NAMES, side_of, spec_of
from hfo_marl.game.starts import Starts
from hfo_marl.game.teams import (
    MODELS,
    SPARRING,
    TEAM_OPTIONS,
    TEAMS,
    has_team_file,
    is_only_a_model,
    labelled,
    models_in,
    plays_on_upstream,
    teams_in,
)
from hfo_marl.parts import IdleOptions
from hfo_marl.server.installation import Installation, find_installation
from hfo_marl.specs import GroupSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.hfo import checks
from hfo_marl.tasks.task import Task, wants_true_state

if TYPE_CHECKING:
    from hfo_marl.distributed.group import RankGroup
    from hfo_marl.game.rewards import Reward
    from hfo_marl.sim.simulator import Seed, Simulator
    from hfo_marl.tasks.hfo.starter import Starter

_MOST_FRAMES = 10_000
_BYTES_A_SERVER = {"served": 100_000_000, "hfo": 30_000_000}  # with its launcher and its guard
_BYTES_A_PLAYER = 20_000_000  # a client's process; upstream's scripted players take less

_DEFAULTS = (
    when("large", algorithm="ppo", defense_team=",".join(MODELS[rules.DEFENSE])),
    when("large", "apex", algorithm="td3"),  # Ape-X is for off-policy algorithms
    when("defenders_only", feature_set="high", action_set="high"),
    # The rare goal must reach far back, and exploration gets no help.
    when("sparse", discount=0.99, n_step=5, beta=0.1, hold_back=0),
    # A server plays a thousand times slower than the simulator: make more of each step, and evaluate less.
    when("server", max_steps=400_000, num_envs=1, steps_per_update=2, warmup_steps=1000, epsilon_steps=10_000),
    when("server", eval_every=50_000, eval_episodes=50, log_every=1000, send_steps=64),
)


@dataclasses.dataclass
class HfoTask(Task):
    scenario: Scenario
    backend: str = "builtin"
    server: ServerOptions = dataclasses.field(default_factory=ServerOptions)
    reward_name: str = "shaped"
    hyperparameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    eval_backend: str = "builtin"
    wants_true_state: bool = False  # only the simulator has one
    opponent: str | None = None
    teammate: str | None = None
    # By their options: a `TeamPolicy` for those two, and a `TeamModel` that plays a team on the simulator.
    stored_players: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    self_play: bool = False
    grow_goals: int = 0
    shortest_pass: float = RunOptions.shortest_pass
    teams_have_played: bool = False  # on earlier servers, so that a fault of theirs costs an episode and no more
    starts: str | None = None  # a `Drill` may be among the stored players, as may that of the next
    eval_starts: str | None = None
    is_watched: bool = False  # whether its games' steps have frames

    replay_file = "match.html"

    def __post_init__(self) -> None:
        self.lineup = Lineup(self.scenario, self.backend, self.opponent, self.teammate, self.self_play)
        stored = self.stored_players
        self.guest_teams = {self.lineup.side_of(role): stored[role] for role in ROLES if role in stored}
        self.models = {side: stored[option] for side, option in TEAM_OPTIONS.items() if option in stored}
        self.played = self.lineup.as_played({side: team.scenario for side, team in self.guest_teams.items()})
        self.shows_true_states = self.wants_true_state and self.backend == "builtin"
        self.spec, self.name = spec_of(self.scenario, self.shows_true_states), self.scenario.name
        self.goal_sign = bool(self.scenario.offense_agents) - bool(self.scenario.defense_agents)

    @classmethod
    def implied_options(cls, given: Settings, ranks: int) -> dict[str, Any]:
        implied: dict[str, Any] = implied_backend(given)
        topology, backend = given.get("topology", "team"), {**implied, **given}.get("backend", "builtin")
        has_a_rank_each = topology == "team" and not given.get("one_process") and not given.get("self_play")
        implied |= implied_players(given, attackers=ranks if has_a_rank_each else DEFAULT_AGENTS)
        implied |= {"near_starts": 0.0} if given.get("starts") and given.get("self_play") else {}
        has_guests = any(given.get(role) not in (None, *TEAMS) for role in ROLES)
        return implied | ({"one_process": True} if has_guests and backend != "builtin" and topology != "apex" else {})

    @classmethod
    def traits(cls, settings: Settings) -> set[str]:
        lineup, is_sparse = Lineup.of(settings), _is_sparse(settings.get("reward"))
        match, on_simulator = lineup.scenario, lineup.backend == "builtin"
        is_low_level = lineup.has_low_level_attackers
        is_large = (
            is_low_level and on_simulator and not match.defense_agents and min(match.attackers, match.defenders) >= 3
        )
        holds = {
            "hfo": True,
            "simulator" if on_simulator else "server": True,
            "sparse" if is_sparse else "dense": True,
            "defended" if match.defenders else "empty_goal": True,
            "lone": match.players == 1,
            "low_level": is_low_level,
            "large": is_large,
            "defenders_only": not match.offense_agents,
        }
        return {trait for trait, is_true in holds.items() if is_true}

    @classmethod
    def defaults(cls, settings: Settings) -> Sequence[TaskDefaults]:
        # Mirrored inputs flip when the ball crosses the middle, and what a GRU remembers would not.
        return (*super().defaults(settings), *_DEFAULTS, when("memory", inputs="unmirrored"))

    @classmethod
    def check_config(cls, config: Config) -> None:
        checks.check_config(config)

    @classmethod
    def check_given(cls, given: Settings, traits: set[str]) -> None:
        if only_defenders_learn(given) and given.get("feature_set") == "low":
            raise InputError(
                "--feature-set is the attackers', and only defenders learn here. They always get high-level features, "
                "as the low-level ones show a defender no other player. Leave --feature-set low out."
            )
        if "memory" in traits and "warm_start" not in traits and given.get("inputs") == "compact":
            raise InputError(
                "--inputs compact flips when the ball crosses the middle, and what a GRU remembers would not. Leave "
                "--inputs out, or give unmirrored or raw."
            )

    @classmethod
    def of(cls, config: Config, stored_players: Mapping[str, Any]) -> Self:
        run, learning = config.run, config.learning
        return cls(
            config.lineup.scenario,
            run.backend,
            config.server,
            learning.reward,
            config.hyperparameters,
            config.eval_backend,
            wants_true_state=wants_true_state(config),
            opponent=run.opponent,
            teammate=run.teammate,
            stored_players=stored_players,
            self_play=config.league.self_play,
            grow_goals=learning.grow_goals,
            shortest_pass=run.shortest_pass,
            starts=run.starts,
            eval_starts=run.eval_starts,
        )

    def idle_options(self, config: Config) -> IdleOptions:
        yield from super().idle_options(config)
        yield "env_state", self.backend != "builtin", "on a server, which shows no true state"
        yield "defense_action_set", not self.scenario.defense_agents, "without learning defenders"
        for side, name in GROUP_NAMES.items():
            shirt = self.lineup.beside_the_learners(side)
            is_idle = (not shirt or shirt.is_guest) and not self.self_play
            yield f"{name}_team", is_idle, f"without scripted players in the {name}"

    @property
    def conditions(self) -> dict[str, Any]:
        conditions = self.lineup.conditions()
        if (
            self.backend == "builtin"
            and rules.DEFENSE in self.models
            and set(teams_in(conditions["opponent"])) & set(SPARRING)
        ):
            conditions["opponent"] = f"a model of {conditions['opponent']}"
        return conditions | ({"starts": self.starts} if self.starts else {})

    @property
    def description(self) -> Scenario:
        return self.scenario

    @property
    def has_a_best_policy(self) -> bool:
        """The usual starts say little about a drill: a team that knows nothing yet may do as well from them."""
        return super().has_a_best_policy and not (is_drill(self.starts) and not self.eval_starts)

    @property
    def most_matches(self) -> int:
        return super().most_matches if self.backend == "builtin" else 1  # each would be a server

    def by_opponent(self) -> dict[str, Self]:
        """One that is listed twice is there once. On upstream it leaves out those that are only models."""
        if (side := self.lineup.opposing_side) is None or len(teams := labelled(self.scenario.team_of(side))) == 1:
            return {}
        option, tasks = TEAM_OPTIONS[side], dict[str, Self]()
        if self.backend == "served" and any(team.lower().endswith(".npz") for team in teams.values()):
            return {}  # a server reads a model from a file, and the run's copy has them all
        models = self.models[side].by_team(self.scenario.team_of(side)) if side in self.models else {}
        for label, team in teams.items():
            is_repeated = any(task.scenario.team_of(side) == team for task in tasks.values())
            if not is_repeated and (self.backend != "hfo" or plays_on_upstream(team)):
                scenario = dataclasses.replace(self.scenario, **{option: team})  # type: ignore[arg-type]
                stored = {**self.stored_players, option: models[label]} if models else self.stored_players
                tasks[label] = dataclasses.replace(self, scenario=scenario, stored_players=stored)
        return tasks

    def scripts(self, group: GroupSpec) -> dict[str, int]:
        """`base`, any sparring defenses, and the models that the scenario names."""
        side = side_of(group)
        named = labelled(self.scenario.team_of(side))
        numbered = enumerate(script_names(self.scenario, side))
        return {name: number for number, name in numbered if name != "helios" or name in named}

    def check(self) -> None:
        self.reward_class()
        if isinstance(chosen := self._chosen_starts(), Drill):
            chosen.regions_for(self.played)
        for side, name in self.lineup.teams.items() if self.backend != "hfo" else ():
            if len(teams_in(name)) > 1 and not models_in(name) and side not in self.models:
                raise InputError(f"{name} lists a team that is no model. Only `hfo-marl adapt` takes such a list.")
            if has_team_file(name) and not (side in self.models and self.backend == "builtin"):
                raise InputError(
                    f"{name} starts a real team, which plays only with --backend hfo. For the simulator, "
                    "`hfo-marl adapt` or `fit-team` makes a model of it."
                )
        tasks = self.each_opponent().values() if self.backend != "builtin" else ()
        for note in filter(None, {task.installation().note for task in tasks}):
            log.info(note)

    def process_bytes(self, matches: int) -> dict[str, int]:
        if self.backend == "builtin":
            return {}
        starts_servers = self.server.port is None
        players = self.scenario.players if self.backend == "hfo" and starts_servers else self.played.agents
        each = _BYTES_A_SERVER[self.backend] * starts_servers + _BYTES_A_PLAYER * players
        return {f"Lower --num-envs {matches}, as each match has processes of its own": matches * each}

    def open(self, matches: int, seed: Sequence[int], team: "RankGroup", log_stem: Path, team_index: int = 0) -> Game:
        from hfo_marl.tasks.hfo.game import open_game

        return open_game(self, matches, seed, team, log_stem, team_index)

    def open_trial(self, matches: int) -> Game:
        from hfo_marl.tasks.hfo.game import open_trial

        return open_trial(self, matches)

    def with_an_end(self) -> Self:
        frames = self.scenario.frames_per_trial if self.scenario.frames_per_trial > 0 else _MOST_FRAMES
        return dataclasses.replace(self, scenario=dataclasses.replace(self.scenario, frames_per_trial=frames))

    def for_evaluation(self) -> Self:
        """Evaluations do not run a user's reward, which may count on seeing only the steps of training."""
        reward = "shaped" if is_users(self.reward_name) else self.reward_name
        elsewhere = dataclasses.replace(self, backend=self.eval_backend, server=self.server.for_evaluation())
        stored = {**self.stored_players, "starts": self.stored_players.get("eval_starts")}
        elsewhere = dataclasses.replace(elsewhere, starts=self.eval_starts, stored_players=stored)
        return dataclasses.replace(elsewhere, reward_name=reward, wants_true_state=False, grow_goals=0).with_an_end()

    def starter_for(self, simulator: "Simulator", seed: "Seed") -> "Starter | None":
        from hfo_marl.tasks.hfo.starter import Starter

        chosen = self._chosen_starts()
        return None if chosen is None else Starter(simulator, chosen, seed, self.hyperparameters)

    def _chosen_starts(self) -> Drill | type[Starts] | None:
        return self.stored_players.get("starts") or (find_starts(self.starts) if self.starts else None)

    def state_facts(self, group: GroupSpec, observation: np.ndarray) -> Sequence[float]:
        from hfo_marl.game import perception

        ball, player = perception.locate(group, observation.copy()[None])[0, :2, :2]
        return (*player, *ball)

    def reward_class(self) -> type["Reward"]:
        from hfo_marl.game.rewards import REWARDS, Reward

        return find_class(self.reward_name, REWARDS, Reward)

    def installation(self) -> Installation:
        server = self.server
        return find_installation(self.backend, server.viewer, server.port is None, self.on_a_server, server.open_ports)

    @property
    def on_a_server(self) -> Scenario:
        """The match as it is `played`, with each model named by the file that it was read from."""
        named = ((side, model) for side, model in self.models.items() if is_only_a_model(self.played.team_of(side)))
        return dataclasses.replace(self.played, **{TEAM_OPTIONS[side]: model.source for side, model in named})


def _is_sparse(reward: Any) -> bool:
    if not is_users(reward):
        return reward == "sparse"
    from hfo_marl.game.rewards import SparseReward

    return issubclass(import_class(reward), SparseReward)

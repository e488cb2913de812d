"""What `evaluate` and `replay` share: a stored team, seated in the match that the flags describe."""

import contextlib
import dataclasses
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from hfo_marl.config import BACKENDS, FIELDS, Config, EnvOptions, MatchOptions
from hfo_marl.config.classes import is_users
from hfo_marl.config.declaring import count_of, flag
from hfo_marl.config.implied import implied_backend, kept_for_playing, only_defenders_learn, sides_by_role
from hfo_marl.config.lineup import ROLES, check_named
from hfo_marl.config.parser import Parser
from hfo_marl.config.run_options import ENV
from hfo_marl.config.settings import checked, checked_hyperparameters
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError, suggestion
from hfo_marl.evaluation.episodes import StoredTeam, Team, idle_team, matches_for
from hfo_marl.game.scenario import named_settings
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.teams import BUILT_IN_GUESTS, TEAMS, has_team_file
from hfo_marl.modelling.scripted_offense import ScriptedOffenseTask
from hfo_marl.robocup.log_reading import is_log
from hfo_marl.robocup.log_writing import free_logs
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.players import load_guests, load_models
from hfo_marl.runs.policies import load_guest, load_policy
from hfo_marl.runs.results import describe_conditions
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.seeds import Stream, entropy, seeded
from hfo_marl.server.process import server_logs
from hfo_marl.system import ram
from hfo_marl.system.console import collected_messages
from hfo_marl.system.paths import named_path
from hfo_marl.system.tuning import tuned_process
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.tasks.task import Task, task_for
from hfo_marl.training.checks.idle_options import warn_of_idle
from hfo_marl.training.planning.resolve import config_for

_BYTES_A_RESULT = 250  # of one episode, while an evaluation collects them
_BYTES_A_SCRIPTED_EPISODE = 100_000  # which is recorded before any is summed up
_NOT_FOR_A_SCRIPT = """
    policy side opponent teammate offense_team offense_agents offense_npcs defense_agents port viewer env
"""
_MATCH_NAMES = [field.name for field in dataclasses.fields(MatchOptions)]
_SERVER_NAMES = ("host", "port", "open_ports", "viewer", "server_restarts", "server_timeout")
_ENV_NAMES = ("env", "env_args", "env_workers", "env_timeout")
# The match's settings that do not say who plays, or how.
_CONDITIONS = [name for name in _MATCH_NAMES if not name.endswith(("_agents", "_npcs", "_team", "_set", "_goalie"))]
_NAMES = (
    "side",
    *ROLES,
    "episodes",
    "policy",
    "network",
    "network_args",
    "head",
    "reward",
    "backend",
    "seed",
    "num_envs",
    "starts",
    *_MATCH_NAMES,
    *_SERVER_NAMES,
    *_ENV_NAMES,
)


def add_playing_flags(parser: Parser, episodes: str | None = None) -> None:
    """`episodes` says how many are played by default."""
    parser.add_argument(
        "run",
        metavar="RUN",
        help="A run folder, a policy file, or a shipped policy such as 2v0. Or, with --scenario, a scripted offense: "
        "base, helios, or a real team's FILE.toml.",
    )
    parser.add_argument("--policy", metavar="best|last|STEP", help="Which of a run's policies. Default: best.")
    parser.add_argument(
        "--side", metavar="offense|defense", help="Of a run that has both. Default after self-play: the offense."
    )
    parser.add_argument("--network-args", metavar="JSON", help="Not needed: the run's are used.")
    add_match_flags(parser, episodes)
    parser.add_options(
        "For a run with --env. A module:factory must be named again", [FIELDS[name] for name in _ENV_NAMES]
    )


def add_match_flags(
    parser: Parser,
    episodes: int | str | None,
    backend: str = "the back end that it was trained on",
    for_one_team: bool = True,
) -> None:
    """In a tournament, the entrants decide who plays. A text as `episodes` only describes their default."""
    usual = episodes or f"{Task.usual_episodes}, or fewer in a game of --env"
    parser.add_argument(
        "--episodes", default=episodes if isinstance(episodes, int) else None, metavar="N", help=f"Default: {usual}."
    )
    parser.add_argument("--network", metavar="module:Class", help="Your own network, if a run was trained with one.")
    parser.add_argument("--head", metavar="module:Class", help="Your own head, likewise. Commas separate several.")
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help=f"Default: {backend}.")
    parser.add_argument("--seed", metavar="N", help="Of the episodes, which are never training's. Default: 0.")
    parser.add_argument("--num-envs", metavar="N", help="Matches at once. Default: one server, or a large batch.")
    names = [*_MATCH_NAMES, *ROLES, "starts"] if for_one_team else _CONDITIONS
    trained = "the one that it was trained on" if for_one_team else "the first run's scenario"
    parser.add_options(f"The match. Default: {trained}", [FIELDS[name] for name in names])
    parser.add_options("Servers", [FIELDS[name] for name in _SERVER_NAMES])


@dataclasses.dataclass(frozen=True)
class EvalSetup:
    """A match that has passed all checks."""

    team: TeamPolicy | None  # None where the task has a scripted offense in its place
    task: Task
    episodes: int
    matches: int
    seed: int
    # The run's reward, if it is a user's class that was not named. The task's rewards are then a stand-in's.
    unnamed_reward: str | None = None

    @property
    def match(self) -> str:
        where = f" on the {self.task.backend} back end" * (self.task.backend != ENV)
        return f"{self.task.name}{describe_conditions(self.task.conditions)}{where}"

    def title(self, run: Any) -> str:
        """Of a page. `run` is as it was named."""
        return f"{Path(run).resolve().name}: {self.match}"

    @property
    def player(self) -> Team | StoredTeam:
        """What chooses the moves, for `play` and `evaluate`."""
        return self.team or idle_team(self.task.spec)


@collected_messages()
def prepare(
    run: Any, options: Mapping[str, Any], in_tournament: bool = False, episode_bytes: int = _BYTES_A_RESULT
) -> EvalSetup:
    """`options` are by the flags' names. None stands for one that was not given.

    In a tournament all teams play the same match, whatever they were trained on. The caller keeps `episode_bytes`
    of each episode in memory.
    """
    for name in options.keys() - _NAMES:
        raise InputError(f"Unknown option '{name}'.{suggestion(name, _NAMES)}")
    episodes = None if options.get("episodes") is None else count_of("episodes", options["episodes"])
    head, options = options.get("head"), {**options, "head": None}  # it may list several
    given = checked({name: value for name, value in options.items() if name in FIELDS and value is not None})
    if is_log(run):
        raise InputError(f"{run} is a game log. `hfo-marl report` sums it up, and `hfo-marl replay` shows it.")
    if has_team_file(str(run)) or (str(run).lower() in TEAMS and not named_path(run).exists()):
        return _scripted_offense(str(run), options, given, episodes or Task.usual_episodes)
    choice, network = "best" if options.get("policy") is None else options["policy"], given.pop("network", None)
    is_for_any = in_tournament or bool(given.keys() & ROLES)  # --network may be meant for another team
    team = load_guest(run, network, choice, head) if is_for_any else load_policy(run, choice, network, head=head)
    # A self-play run's models were only in its pools.
    with_models = None if team.about["settings"]["self_play"] else _run_around(run)
    team = _playing_side(team, options.get("side"), given, network)
    trained_with = {} if in_tournament else _guests_in_training(team, run, given)
    config = _config(team, trained_with | given, () if in_tournament else _CONDITIONS)
    if config.run.backend == "hfo":
        check_named(config.lineup, given, run)
    sides = sides_by_role(bool(team.scenario and team.scenario.offense_agents))
    replaced = [f"{side}_team" for role, side in sides.items() if {role, f"{side}_team"} & given.keys()]
    models = load_models(config, with_models, replaced) if config.run.backend != "hfo" else {}
    task = task_for(config, {**load_guests(config, network=network), **models})
    if trained_with:  # results name these as the run did, and not by its copies of them
        task = dataclasses.replace(task, **{role: team.about["settings"][role] for role in trained_with})  # type: ignore[type-var]
    task = task.with_an_end()
    team, episodes = team.playing(task.description), episodes or task.usual_episodes
    matches = min(given.get("num_envs", matches_for(episodes, task)), episodes)
    task.check()
    warn_of_idle(task.idle_options(config), given)
    ram.check_room({**task.process_bytes(matches), f"Lower --episodes {episodes:,}": episodes * episode_bytes})
    reward = team.about["settings"]["reward"]
    unnamed_reward = reward if is_users(reward) and "reward" not in given else None
    return EvalSetup(team, task, episodes, matches, config.run.seed, unnamed_reward)


def _scripted_offense(name: str, options: Mapping[str, Any], given: dict[str, Any], episodes: int) -> EvalSetup:
    """`name` is a team's, or its file's."""
    for option in (option for option in _NOT_FOR_A_SCRIPT.split() if options.get(option)):
        raise InputError(f"{name} plays all attackers here, against scripted defenders. Leave {flag(option)} out.")
    if "scenario" not in given:
        raise InputError(f"{name} plays any number of attackers. Add --scenario, such as 2v1.")
    given = {"defense_team": "base"} | given | checked({"offense_team": name})
    config = config_for(implied_backend(given) | given | {"one_process": True, "grow_goals": 0}, 1)
    if config.run.backend == "served" or config.match.action_set != "low":
        raise InputError(f"{name} gives low-level actions, on the back ends builtin and hfo. Choose among those.")
    if config.run.backend != "hfo" and has_team_file(name):
        raise InputError(f"{name} starts a real team, which plays only with --backend hfo.")
    models = load_models(config, None) if config.run.backend != "hfo" else {}
    task = dataclasses.replace(ScriptedOffenseTask.of(config, models), episodes=episodes).with_an_end()
    task.check()
    ram.check_room({**task.process_bytes(1), f"Lower --episodes {episodes:,}": episodes * _BYTES_A_SCRIPTED_EPISODE})
    return EvalSetup(None, task, episodes, matches_for(episodes, task), config.run.seed)


def open_game(
    setup: EvalSetup, game_logs: Path | None = None, is_watched: bool = False
) -> contextlib.AbstractContextManager[Game]:
    """Only HFO can be watched."""
    task = dataclasses.replace(setup.task, is_watched=True) if is_watched else setup.task  # type: ignore[type-var]
    return open_task(task, setup.matches, setup.seed, game_logs)


@contextlib.contextmanager
def open_task(task: Task, matches: int, seed: int, game_logs: Path | None = None) -> Iterator[Game]:
    """The servers' `game_logs` are moved to that folder as the game closes."""
    source = entropy(seed, Stream.EVALUATION)
    with tuned_process(threads=1), seeded(source), server_logs() as logs, contextlib.ExitStack() as stack:
        if game_logs and task.backend != "builtin":
            assert isinstance(task, HfoTask), "only HFO has servers"
            task = dataclasses.replace(task, server=dataclasses.replace(task.server, game_logs=True))
            stack.callback(_keep_game_logs, logs, game_logs)
        game = task.open(matches, source, RankGroup(), logs / "server")
        stack.callback(game.close)
        yield game


def _keep_game_logs(servers_logs: Path, folder: Path) -> None:
    """Each server has written a pair into a folder of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for states, kept in zip(sorted(servers_logs.glob("*/*.rcg")), free_logs(folder), strict=False):
        for log in filter(Path.exists, (states, states.with_suffix(".rcl"))):
            shutil.move(log, kept.with_suffix(log.suffix))


def _playing_side(team: TeamPolicy, side: str | None, given: Mapping[str, Any], network: str | None) -> TeamPolicy:
    """Of a team with both sides, the one that --side names or that the other flags leave room for, or else both."""
    if side is not None:
        if side not in GROUP_NAMES.values():
            raise InputError(f"--side must be offense or defense, not '{side}'.")
        return team.side(side)
    is_of_one_side = team.about["settings"]["self_play"] or given.keys() & {"opponent", "teammate"}
    if team.scenario is None or len(team.spec.groups) == 1 or not is_of_one_side:
        return team
    if only_defenders_learn({"scenario": team.scenario.name, "defense_agents": 1} | dict(given)):
        return team.side("defense")
    if given.get("defense_agents"):
        return team
    if (opponent := given.get("opponent")) and opponent not in BUILT_IN_GUESTS:
        other = load_guest(opponent, network).scenario
        return team.side("defense" if other and not other.defense_agents else "offense")
    others = {"offense_agents", "offense_npcs", "defense_team", "opponent"}
    names_only_attackers = "offense_team" in given and not given.keys() & others
    return team.side("defense" if names_only_attackers else "offense")


def _run_around(policy: Any) -> RunFolder | None:
    """The run that is named, or that a named policy file lies in."""
    path = named_path(policy)
    folders = [RunFolder(place) for place in (path, *path.resolve().parents[:2])] if path.exists() else []
    return next((folder for folder in folders if folder.config.is_file()), None)


def _guests_in_training(team: TeamPolicy, run: Any, given: Mapping[str, Any]) -> dict[str, str]:
    """Its --opponent and --teammate, unless a flag says who plays in their place. A run has copies of them."""
    if team.scenario is None:
        return {}
    guests, folder = {}, _run_around(run)
    for role, side in sides_by_role(bool(team.scenario.offense_agents)).items():
        name = team.about["settings"][role]
        is_replaced = given.keys() & {role, f"{side}_team", f"{side}_agents", f"{side}_npcs"}
        if name and name not in TEAMS and not is_replaced:
            guests[role] = str(folder.copy_of(role)) if folder and name not in BUILT_IN_GUESTS else name
    return guests


def _config(team: TeamPolicy, given: dict[str, Any], kept_conditions: Collection[str]) -> Config:
    settings = team.about["settings"]
    if given.pop("network_args", stored_args := settings["network_args"]) != stored_args:
        raise InputError(f"This policy has the --network-args {stored_args}. Leave them out.")
    trained = {name: value for name, value in settings.items() if name in (*_MATCH_NAMES, "backend", "game", "reward")}
    trained = {name: value for name, value in trained.items() if name in kept_conditions or name not in _CONDITIONS}
    if "scenario" in given:
        trained = {name: value for name, value in trained.items() if name not in named_settings(given["scenario"])}
    if team.scenario:
        trained = kept_for_playing(team.scenario, trained, given)
    if team.spec.is_external:
        given = given | team.env_options(given)
        trained |= {field.name: settings[field.name] for field in dataclasses.fields(EnvOptions)}
    elif given.get("env"):
        raise InputError(f"This policy plays {team.spec.name}, not a game of --env. Leave --env out.")
    if is_users(trained.get("reward")):  # a file must not decide which code is imported
        trained["reward"] = "shaped"
    options = trained | implied_backend(given) | given | {"one_process": True, "grow_goals": 0}
    config = config_for(options, len(team) if team.scenario else 1)
    return dataclasses.replace(config, hyperparameters=checked_hyperparameters(settings))

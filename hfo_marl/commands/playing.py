"""What `evaluate` and `replay` share: a stored team, seated in the match that the flags describe."""

import contextlib
import dataclasses
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hfo_marl.backends.game import Game, Task
from hfo_marl.backends.hfo import HfoTask
from hfo_marl.backends.tasks import task_for
from hfo_marl.config import BACKENDS, FIELDS, Config, MatchOptions
from hfo_marl.config.classes import is_users
from hfo_marl.config.declaring import flag, whole_number
from hfo_marl.config.parser import Parser
from hfo_marl.config.settings import checked, checked_hyperparameters, new_config
from hfo_marl.errors import InputError, SharedError, suggestion
from hfo_marl.evaluation.episodes import matches_for
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.processes import memory
from hfo_marl.processes.group import Group
from hfo_marl.processes.tuning import tuned_process
from hfo_marl.runs.policies import TeamPolicy, load_policy
from hfo_marl.seeds import Stream, entropy, seeded

_MATCH_NAMES = [field.name for field in dataclasses.fields(MatchOptions)]
_SERVER_NAMES = ("host", "port", "viewer", "server_restarts", "server_timeout")
_NAMES = (
    "episodes",
    "policy",
    "network",
    "network_args",
    "reward",
    "backend",
    "seed",
    "num_envs",
    *_MATCH_NAMES,
    *_SERVER_NAMES,
)
_ATTACKERS = {"offense_agents", "offense_npcs"}


def add_playing_flags(parser: Parser, episodes: int) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder, a policy file, or a shipped policy such as 2v0.")
    parser.add_argument("--episodes", default=episodes, metavar="N", help=f"Default: {episodes}.")
    parser.add_argument("--policy", metavar="best|last|STEP", help="Which of a run's policies. Default: best.")
    parser.add_argument("--network", metavar="module:Class", help="Your own network, if the run was trained with one.")
    parser.add_argument("--network-args", metavar="JSON", help="May repeat the run's, which are used anyway.")
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help="Default: the back end that it was trained on.")
    parser.add_argument("--seed", metavar="N", help="No seed here gives a match that training played. Default: 0.")
    parser.add_argument("--num-envs", metavar="N", help="Matches at once. Default: one server, or a large batch.")
    parser.add_options("The match. Default: the one that it was trained on", dataclasses.fields(MatchOptions))
    parser.add_options("Servers", [FIELDS[name] for name in _SERVER_NAMES])


@dataclasses.dataclass(frozen=True)
class Sitting:
    team: TeamPolicy
    task: Task
    game: Game
    episodes: int


@contextlib.contextmanager
def seated(run: Any, options: Mapping[str, Any]) -> Iterator[Sitting]:
    """`options` are by the flags' names. None stands for one that was not given."""
    for name in options.keys() - _NAMES:
        raise InputError(f"Unknown option '{name}'.{suggestion(name, _NAMES)}")
    episodes = _episodes(options["episodes"])
    given = checked({name: value for name, value in options.items() if name in FIELDS and value is not None})
    choice = options.get("policy")
    team = load_policy(run, "best" if choice is None else choice, given.pop("network", None))
    config = _config(team, given)
    task = task_for(config)
    if isinstance(task, HfoTask):
        task = task.with_an_end()
        team = team.seated_in(task.scenario)
    for warning in task.check():
        print(warning, file=sys.stderr)
    idle = dict.fromkeys(("server_restarts", "server_timeout") if task.backend == "builtin" else (), "without a server")
    idle |= dict.fromkeys(() if isinstance(task, HfoTask) else _MATCH_NAMES, f"in {task.name}")
    if isinstance(task, HfoTask):
        sides = {"offense": task.scenario.offense_npcs, "defense": task.scenario.defense_npcs}
        idle |= {f"{side}_team": f"without scripted players in the {side}" for side, npcs in sides.items() if not npcs}
    for name in (name for name in given if name in idle):
        print(f"Warning: {flag(name)} has no effect {idle[name]}.", file=sys.stderr)
    matches = min(given.get("num_envs", matches_for(episodes, task.backend)), episodes)
    memory.check_room(task.process_bytes(matches))
    logs, seed = Path(tempfile.mkdtemp(prefix="hfo-marl-")), entropy(config.run.seed, Stream.EVALUATION)
    with tuned_process(threads=1), seeded(seed), contextlib.ExitStack() as stack:
        # A server's failure names its logs, so they stay.
        stack.push(lambda kind, error, trace: None if isinstance(error, SharedError) else shutil.rmtree(logs))
        game = task.open(matches, seed, Group(), logs / "server")
        stack.callback(game.close)
        yield Sitting(team, task, game, episodes)


def _episodes(given: object) -> int:
    with contextlib.suppress(ValueError):
        if (episodes := whole_number(str(given))) >= 1:
            return episodes
    raise InputError(f"--episodes must be at least 1, and a whole number, not {given}.")


def _with_its_sides(trained: dict[str, Any], given: dict[str, Any], match: Scenario) -> dict[str, Any]:
    """A side that was scripted stays so in another scenario, and one that learned may be scripted by either flag."""
    settings = dict(trained)
    if settings.get("feature_set") == "low":  # which is the default, but is refused where only defenders play
        del settings["feature_set"]
    if not match.offense_agents and not given.keys() & _ATTACKERS:
        settings |= {"offense_agents": 0, "offense_npcs": None}
    if "defense_agents" in given:
        settings.pop("defense_npcs", None)
    elif match.defense_agents and "defense_npcs" in given:
        defenders = named_settings(given.get("scenario", match.name))["defense_npcs"]
        settings["defense_agents"] = max(0, defenders - given["defense_npcs"])
    if not (settings | given).get("defense_agents"):
        settings["agent_play_goalie"] = False
    return settings


def _config(team: TeamPolicy, given: dict[str, Any]) -> Config:
    settings = team.about["settings"]
    if given.pop("network_args", stored_args := settings.get("network_args", "{}")) != stored_args:
        raise InputError(f"This policy has the --network-args {stored_args}. Leave them out.")
    trained = {name: value for name, value in settings.items() if name in (*_MATCH_NAMES, "backend", "game", "reward")}
    if "scenario" in given:
        trained = {name: value for name, value in trained.items() if name not in named_settings(given["scenario"])}
    if given.keys() & _ATTACKERS:  # one follows from the other
        trained = {name: value for name, value in trained.items() if name not in _ATTACKERS}
    if team.scenario:
        trained = _with_its_sides(trained, given, team.scenario)
    if is_users(trained.get("reward")):  # a file must not decide which code is imported
        trained["reward"] = "shaped"
    config = new_config({**trained, **given}, len(team))
    return dataclasses.replace(config, hyperparameters=checked_hyperparameters(settings))

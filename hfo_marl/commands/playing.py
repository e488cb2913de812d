"""What `evaluate` and `replay` share: a stored team, seated in the match that the flags describe."""

import argparse
import contextlib
import dataclasses
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hfo_marl.backends.connections import Connection
from hfo_marl.backends.hfo import check_backend, connect
from hfo_marl.config import BACKENDS, FIELDS, MatchOptions
from hfo_marl.config.declaring import Parser, flag, whole_number
from hfo_marl.config.settings import checked, new_config
from hfo_marl.errors import InputError, SharedError
from hfo_marl.evaluation.episodes import simulated_matches, with_an_end
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.processes.group import Group
from hfo_marl.processes.tuning import tune_process
from hfo_marl.runs.policies import TeamPolicy, load_policy
from hfo_marl.seeds import Stream, entropy
from hfo_marl.training import memory

_MATCH_NAMES = [field.name for field in dataclasses.fields(MatchOptions)]
_ATTACKERS = {"offense_agents", "offense_npcs"}


def add_playing_flags(parser: Parser, episodes: int) -> None:
    parser.add_argument("run", metavar="RUN", help="A run folder, a policy file, or a shipped policy such as 2v0.")
    parser.add_argument("--episodes", type=whole_number, default=episodes, metavar="N", help=f"Default: {episodes}.")
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help="Default: the back end that it was trained on.")
    parser.add_argument("--seed", default=0, metavar="N", help="No seed here gives a match that training played.")
    parser.add_argument("--num-envs", metavar="N", help="Matches at once. Default: one server, or a large batch.")
    parser.add_options("The match. Default: the one that it was trained on", dataclasses.fields(MatchOptions))
    parser.add_options(
        "Servers", [FIELDS[name] for name in ("host", "port", "viewer", "server_restarts", "server_timeout")]
    )


@dataclasses.dataclass(frozen=True)
class Sitting:
    team: TeamPolicy
    scenario: Scenario
    backend: str
    connection: Connection


@contextlib.contextmanager
def seated(options: argparse.Namespace) -> Iterator[Sitting]:
    if options.episodes < 1:
        raise InputError(f"--episodes must be at least 1, not {options.episodes}.")
    given = checked({name: value for name, value in vars(options).items() if name in FIELDS and value is not None})
    tune_process(threads=1)
    team = load_policy(options.run)
    trained = {name: value for name, value in team.about["settings"].items() if name in (*_MATCH_NAMES, "backend")}
    if "scenario" in given:
        trained = {name: value for name, value in trained.items() if name not in named_settings(given["scenario"])}
    if given.keys() & _ATTACKERS:  # one follows from the other
        trained = {name: value for name, value in trained.items() if name not in _ATTACKERS}
    if given.get("backend", "hfo") != "hfo":
        trained["fullstate"] = True
    config = new_config({**trained, **given}, len(team))
    scenario, backend = with_an_end(config.match.build()), config.run.backend
    if (scenario.attackers, scenario.defense_npcs) != (team.scenario.attackers, team.scenario.defense_npcs):
        raise InputError(
            f"This policy plays {team.scenario.name}, and cannot see the players of {scenario.name}. "
            "To carry it to a larger scenario, train with --init-from."
        )
    if warning := check_backend(backend, config.server):
        print(warning, file=sys.stderr)
    for name in ("server_restarts", "server_timeout") if backend == "builtin" else ():
        if name in given:
            print(f"Warning: {flag(name)} has no effect without a server.", file=sys.stderr)
    matches = given.get("num_envs", simulated_matches(options.episodes) if backend == "builtin" else 1)
    matches = min(matches, options.episodes)
    memory.check_room(memory.server_bytes(backend, scenario, matches, config.server))
    logs, seed = Path(tempfile.mkdtemp(prefix="hfo-marl-")), entropy(config.run.seed, Stream.EVALUATION)
    with contextlib.ExitStack() as stack:
        stack.push(
            lambda kind, error, trace: None if isinstance(error, SharedError) else shutil.rmtree(logs)
        )  # it names them
        connection = connect(backend, scenario, matches, seed, Group(), config.server, logs / "server")
        stack.callback(connection.close)
        yield Sitting(team.seated_in(scenario), scenario, backend, connection)

"""Opens a connection to the back end that was asked for."""

from collections.abc import Sequence
from pathlib import Path

from hfo_marl.backends.connections import Connection, SimulatorConnection
from hfo_marl.backends.servers import ServerConnection
from hfo_marl.config import ServerOptions
from hfo_marl.game.scenario import Scenario
from hfo_marl.processes.group import Group
from hfo_marl.server.installation import find_installation


def connect(
    backend: str,
    scenario: Scenario,
    matches: int,
    seed: Sequence[int],
    team: Group,
    server: ServerOptions,
    log_stem: Path,
) -> Connection:
    """All ranks of `team` must call it. A team of one takes every seat. Servers write to `<log_stem><match>.log`."""
    seats = [team.rank] if team.size > 1 else range(scenario.offense_agents)
    if backend == "builtin":
        return team.together(lambda: SimulatorConnection(scenario, matches, seed, seats))
    installation = find_installation(backend, server.viewer, starts_server=server.port is None)
    return ServerConnection(installation, scenario, matches, seed, seats, team, server, log_stem)


def check_backend(backend: str, server: ServerOptions) -> str:
    """Refuses a back end that is not installed. Returns what the user should know about it, if anything."""
    if backend == "builtin":
        return ""
    return find_installation(backend, server.viewer, starts_server=server.port is None).warning

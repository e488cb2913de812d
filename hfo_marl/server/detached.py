"""Servers that outlive the command that started them: what server_scripts/ calls.

A note for each port says which process is the server, so that stopping one never hits another program.
"""

import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from hfo_marl.config import MatchOptions
from hfo_marl.config.declaring import whole_number
from hfo_marl.config.implied import implied_players
from hfo_marl.config.lineup import Lineup
from hfo_marl.config.parser import Parser
from hfo_marl.config.settings import checked
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import CLIENT_SETTINGS, Scenario
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import Address, ServerLog, ServerProcess, free_port, launcher_flags, ports_are_free
from hfo_marl.system import console
from hfo_marl.system.console import run_command
from hfo_marl.system.paths import cache_home

_NOTE_FORMAT = 1


class DetachedServer(NamedTuple):
    guard: psutil.Process
    log: ServerLog
    is_private: bool
    match: dict[str, str]  # as from `_named_in_results`

    def check_plays(self, scenario: Scenario) -> None:
        """A client cannot tell, and a result would name a match that was not played."""
        for name, wanted in _named_in_results(scenario).items():
            if (served := self.match.get(name, wanted)) != wanted:
                raise InputError(f"The server plays with {served}, not {wanted}. Give both the same match.")


def _named_in_results(scenario: Scenario) -> dict[str, str]:
    sides = [side for side in ("offense", "defense") if getattr(scenario, f"{side}_npcs")]
    teams = {side: f"--{side}-team {getattr(scenario, f'{side}_team')}" for side in sides}
    view = "--fullstate" if scenario.fullstate else "--no-fullstate"
    return {"scenario": f"--scenario {scenario.name}", "view": view, **teams}


def _notes() -> Path:
    return cache_home() / "servers"


def running(port: int) -> DetachedServer | None:
    """The server that `start` left on a port, if it still runs."""
    try:
        note = json.loads((_notes() / f"{port}.json").read_text())
        process = psutil.Process(note["pid"])
        if abs(process.create_time() - note["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            log = ServerLog(Path(note["log"]), note["log_start"])
            return DetachedServer(process, log, note.get("private", False), note.get("match", {}))
    except (OSError, ValueError, psutil.Error):
        pass
    return None


def server_at(address: Address) -> DetachedServer | None:
    return running(address.port) if address.host in ("127.0.0.1", "localhost") else None


def start(arguments: Sequence[str]) -> None:
    parser = Parser(prog="start_server.sh", description="Starts a server, and returns when the first agent may join.")
    parser.add_argument("--backend", choices=("hfo", "served"), default="hfo", type=str.lower, help="Default: hfo.")
    parser.add_argument("--port", type=whole_number, help="The first of three. Default: free ones.")
    parser.add_argument("--seed", type=whole_number, default=-1)
    parser.add_argument("--viewer", action="store_true", help="Open upstream's viewer.")
    parser.add_argument("--open-ports", action="store_true", help="Let other machines join upstream's server.")
    parser.add_argument("--log-file", type=Path, help="Default: agent_log/server-<port>.log.")
    match_fields = [field for field in dataclasses.fields(MatchOptions) if field.name not in CLIENT_SETTINGS]
    parser.add_options("The match. Default: 2v0", match_fields)
    options = vars(parser.parse_fully(arguments))
    given = checked({name: value for name, value in options.items() if name not in ("port", "seed", "log_file")})
    lineup = Lineup.of(implied_players(given) | given)
    lineup.check(eval_backend=lineup.backend, one_process=True)
    scenario = lineup.scenario
    installation = find_installation(options["backend"], options["viewer"], True, scenario, options["open_ports"])
    port = options["port"] or free_port()
    if not ports_are_free(port):
        raise InputError(f"Ports {port} to {port + 2} are not all free. Choose another --port, or leave it out.")
    log = (options["log_file"] or Path("agent_log") / f"server-{port}.log").resolve()
    log.parent.mkdir(parents=True, exist_ok=True)
    _notes().mkdir(parents=True, exist_ok=True)
    flags = launcher_flags(scenario, options["seed"], options["viewer"])
    server = ServerProcess(installation, flags, log, port, tied=False, on_loopback=True)
    try:
        note = {
            "format": _NOTE_FORMAT,
            "pid": server.pid,
            "started": psutil.Process(server.pid).create_time(),
            "log": str(log),
            "log_start": server.log.start,
            "private": installation.is_private,
            "match": _named_in_results(scenario),
        }
        (_notes() / f"{port}.json").write_text(json.dumps(note))
        server.await_seat(0)
    except BaseException:
        server.close()
        raise
    if installation.note:
        console.log.info(installation.note)
    print(f"A {scenario.name} server is ready on port {port}. Its output goes to {log}")
    print(f"Join it with --backend {options['backend']} --port {port}. Stop it with stop_server.sh --port {port}")


def _noted_ports() -> list[int]:
    return sorted(int(note.stem) for note in _notes().glob("*.json") if note.stem.isdecimal())


def stop(arguments: Sequence[str]) -> None:
    parser = Parser(prog="stop_server.sh", description="Stops a server that start_server.sh started.")
    parser.add_argument("--port", type=whole_number, help="May be left out if just one is running.")
    parser.add_argument("--all", action="store_true", help="Stop all of them.")
    options = parser.parse_fully(arguments)
    ports = [options.port] if options.port else _noted_ports()
    servers = {port: found.guard for port in ports if (found := running(port))}
    if len(servers) > 1 and not options.all:
        raise InputError(f"Servers are running on the ports {list(servers)}. Name one with --port, or add --all.")
    for port, guard in servers.items():
        family = [guard, *guard.children(recursive=True)]
        guard.terminate()
        psutil.wait_procs(family, timeout=3)
        print(f"Stopped the server on port {port}.")
    for port in ports:
        (_notes() / f"{port}.json").unlink(missing_ok=True)
    if not servers:
        print("No server from start_server.sh is running" + (f" on port {options.port}." if options.port else "."))


if __name__ == "__main__":
    sys.exit(run_command(lambda: {"start": start, "stop": stop}[sys.argv[1]](sys.argv[2:])))

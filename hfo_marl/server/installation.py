"""Finds the launcher and the client of a server back end, without importing them."""

import dataclasses
import importlib.util
import json
import os
import re
import sys
from pathlib import Path

from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.teams import TEAM_OPTIONS, has_team_file
from hfo_marl.server import network, team_launcher
from hfo_marl.server.legacy import API_FOLDER
from hfo_marl.server.seating import team_name
from hfo_marl.server.team_file import LONGEST_NAME, TeamFile, read_team_file
from hfo_marl.system.paths import cache_home, write_once

_HOW_TO_POINT = (
    "Build it (https://github.com/LARG/HFO) and set HFO_HOME to the checkout. "
    "Without it, use --backend builtin or --backend served."
)
_OPEN_PORTS = "with --open-ports, upstream's server listens on every interface and has no password."
_HOW_TO_OPEN = "--open-ports (in Python, open_ports=True) lets upstream's server listen on every interface instead."
_FORMATION_FILES = """before-kick-off normal-formation defense-formation offense-formation goal-kick-opp goal-kick-our
    goalie-catch-opp goalie-catch-our kickin-our-formation setplay-opp-formation setplay-our-formation
    indirect-freekick-opp-formation indirect-freekick-our-formation"""


@dataclasses.dataclass(frozen=True)
class Installation:
    """Where a server back end's launcher and client are, and how they are run."""

    launcher: tuple[str, ...]
    client_module: str
    client_path: str  # the folder to import it from
    config_dir: str
    note: str = ""  # for whoever starts its server
    early_cycles: int = 0  # that its client shows before the first episode has begun
    is_private: bool = False  # whether its server gets a network of its own
    team_names: dict[int, str] = dataclasses.field(default_factory=dict)  # by side, of the teams that files start


def _placeholder_formations() -> Path:
    """Returns a `config_dir` with all players in a row, for a client that was installed without formation files.

    The client refuses to start without them, but only mid- and high-level actions use them.
    """
    folder = cache_home() / "formations"
    folder.mkdir(exist_ok=True)
    players = (
        f"{shirt} {'Goalie' if shirt == 1 else 'CenterForward'} -20 {3 * shirt - 18}\n" for shirt in range(1, 12)
    )
    text = "Formation Static\n" + "".join(players)
    for name in _FORMATION_FILES.split():
        write_once(folder / f"{name}.conf", text.encode())
    return folder


def _upstream_client() -> Path:
    if home := os.environ.get("HFO_HOME"):
        package = Path(os.path.expanduser(home)).resolve() / "hfo"
        if not (package / "libhfo_c.so").is_file():
            raise InputError(f"HFO_HOME is {home}, which has no built client hfo/libhfo_c.so. {_HOW_TO_POINT}")
        return package
    for name in ("hfo_py", "hfo"):
        found = importlib.util.find_spec(name)
        # Under `hfo-marl legacy` those names are ours, and upstream was asked for.
        if found and found.origin and Path(found.origin).resolve().parent != API_FOLDER:
            return Path(found.origin).parent
    raise InputError(f"--backend hfo needs upstream HFO, which was not found. {_HOW_TO_POINT}")


def _check_private_network(viewer: bool) -> None:
    if reason := network.why_unavailable():
        raise InputError(f"This system allows no private network namespace ({reason}). {_HOW_TO_OPEN}")
    # A display with a host's name, as from `ssh -X`, is reached by TCP.
    if viewer and re.match(r"(?!unix:)[^/:]+:", display := os.environ.get("DISPLAY", "")):
        raise InputError(f"The viewer cannot reach DISPLAY={display} from the server's private network. {_HOW_TO_OPEN}")


def _team_files(scenario: Scenario) -> dict[int, TeamFile]:
    """By side, each under a name that the other side does not have."""
    files = {side: read_team_file(name) for side, name in scenario.scripted_teams.items() if has_team_file(name)}
    defense, has_keeper = files.get(rules.DEFENSE), not scenario.agent_play_goalie
    if defense and has_keeper and defense.keeper is None:
        raise InputError(f"{defense.path} lacks the key 'keeper', the command that starts the defense's keeper.")
    names = {side: files[side].name if side in files else team_name(scenario, side) for side in TEAM_OPTIONS}
    if len(set(names.values())) == 1:
        side = rules.OFFENSE if rules.OFFENSE in files else rules.DEFENSE
        files[side] = dataclasses.replace(files[side], name=f"{names[side][: LONGEST_NAME - 2]}-2")
    return files


def find_installation(
    backend: str,
    viewer: bool = False,
    starts_server: bool = True,
    scenario: Scenario | None = None,
    open_ports: bool = False,
) -> Installation:
    """Finds a back end, and refuses a `scenario` that upstream lacks files for.

    To join a server that is running, the client is enough.
    """
    if backend == "served":
        serve = (sys.executable, "-m", "hfo_marl.cli", "serve")
        return Installation(serve, "hfo_marl.server.api", str(API_FOLDER.parents[2]), "")
    client = _upstream_client()
    programs = next((folder / "bin" for folder in (client, client.parent) if (folder / "bin/HFO").is_file()), None)
    formations = _placeholder_formations() if programs is None else programs / "teams/base/config/formations-dt"
    joining = Installation((), client.name, str(client.parent), str(formations), early_cycles=rules.HIDDEN_CYCLES)
    if programs is None and scenario and (skilled := set(scenario.action_sets) - {"low"}):
        raise InputError(
            f"--action-set {min(skilled)} needs upstream's formation files, and the client in {client} has no "
            "bin/teams/base beside it. Set HFO_HOME to upstream's checkout."
        )
    files = _team_files(scenario) if scenario else {}
    joining = dataclasses.replace(joining, team_names={side: file.name for side, file in files.items()})
    if not starts_server:
        return joining
    if programs is None:
        raise InputError(
            f"The client in {client} has no bin/HFO to start a server with. Set HFO_HOME to upstream's checkout, or "
            "start a server yourself and give its --port."
        )
    needs_helios = scenario and "helios" in (scenario.offense_team, scenario.defense_team)
    if needs_helios and not (programs / "teams/helios").is_dir():
        raise InputError(
            f"Upstream has no Helios in {programs}/teams/helios. Copy that folder from "
            "https://github.com/mhauskn/hfo-teams, or play a model of Helios with --backend builtin or served."
        )
    if viewer and not (programs / "soccerwindow2").exists():
        raise InputError(
            f"Upstream was built without its viewer, {programs}/soccerwindow2. Build it, or use `hfo-marl replay`."
        )
    if " " in str(programs.resolve()):
        raise InputError(f"Upstream's launcher cannot run from {programs}: it splits its command at spaces. Move it.")
    script: tuple[str, ...] = (str(programs / "HFO"),)
    if files or needs_helios:
        teams = [dataclasses.asdict(files[side]) if side in files else None for side in TEAM_OPTIONS]
        script = (team_launcher.__file__, *script, json.dumps(teams))
    launcher = (sys.executable, "-u", *script)  # unbuffered, or its readiness would not show
    if open_ports:
        return dataclasses.replace(joining, launcher=launcher, note=_OPEN_PORTS)
    _check_private_network(viewer)
    return dataclasses.replace(joining, launcher=launcher, is_private=True)

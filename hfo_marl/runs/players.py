"""The stored players that a run's options name: policies as opponents or teammates, models of teams, and drills."""

from collections.abc import Collection

from hfo_marl.config import Config
from hfo_marl.config.lineup import Control
from hfo_marl.config.starts import START_OPTIONS, is_drill_file, read_drill
from hfo_marl.errors import InputError
from hfo_marl.game.drill import Drill, load_drill
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.team_model import TeamModel, load_model, read_model
from hfo_marl.game.teams import TEAM_OPTIONS, is_only_a_model
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import load_guest
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.specs import HFO

StoredPlayers = dict[str, TeamPolicy | TeamModel | Drill]  # by the option that names each


def load_stored_players(config: Config, resumed: RunFolder | None) -> StoredPlayers:
    """The policies, models and drills that a run's options name. A `resumed` run has copies of them."""
    return {**load_guests(config, resumed), **load_models(config, resumed), **_load_drills(config, resumed)}


def _load_drills(config: Config, resumed: RunFolder | None) -> dict[str, Drill]:
    drills = {}
    for option in START_OPTIONS:
        if is_drill_file(name := getattr(config.run, option)):
            drills[option] = drill = load_drill(resumed.copy_of(option)) if resumed else read_drill(name)
            drill.regions_for(config.lineup.scenario)
    return drills


def load_models(config: Config, run: RunFolder | None, replaced: Collection[str] = ()) -> dict[str, TeamModel]:
    """Those that are not shipped. A `run`'s own comes first, unless its option is among the `replaced`."""
    if config.run.game != HFO or config.env.env:
        return {}
    models, match = {}, config.lineup.scenario
    teams = {side: match.team_of(side) for side in TEAM_OPTIONS} if config.league.self_play else config.lineup.teams
    for side, name in teams.items():
        option = TEAM_OPTIONS[side]
        if run and option not in replaced and run.copy_of(option).is_file():
            models[option] = read_model(run.copy_of(option))
        elif is_only_a_model(name):
            if run and option not in replaced:
                raise InputError(
                    f"{run.copy_of(option)}, the run's copy of {name}, is missing. Restore it, or start a new run from "
                    "this one with --init-from."
                )
            models[option] = load_model(name)
        if option in models:
            models[option].check_plays(match, side, for_agents=config.league.self_play)
    return models


def load_guests(config: Config, resumed: RunFolder | None = None, network: str | None = None) -> dict[str, TeamPolicy]:
    """Those of --opponent and --teammate, each seated in all shirts of its side."""
    teams = {}
    for role, name in config.lineup.names_by_role.items() if config.run.opponent or config.run.teammate else ():
        shirt = config.lineup.beside_the_learners(config.lineup.side_of(role))
        if not shirt or shirt.control != Control.POLICY:
            continue
        copy = resumed.copy_of(role) if resumed else None
        try:
            if copy and not copy.is_file():
                raise InputError(f"{copy}, the run's copy of it, is missing.")
            team = load_guest(copy or name, network or config.learning.network, head=config.learning.head)
            teams[role] = team.side(GROUP_NAMES[shirt.side]).resized(config.lineup.scenario.name)
        except InputError as error:
            fix = f" Restore {copy.name}, or start a new run from this one with --init-from." if copy else ""
            raise InputError(f"--{role} {name} cannot play: {error}{fix}") from None
    return teams

"""Loads the policies that --opponent and --teammate name."""

from hfo_marl.config import Config
from hfo_marl.config.lineup import Control
from hfo_marl.errors import InputError
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import TeamPolicy, load_guest

GuestPolicies = dict[str, TeamPolicy]  # by the option that names each


def load_guests(config: Config, resumed: RunFolder | None = None, network: str | None = None) -> GuestPolicies:
    """Each is seated in all shirts of its side. A `resumed` run has copies, as their sources may have changed."""
    teams = {}
    for role, name in config.lineup.names_by_role.items() if config.run.opponent or config.run.teammate else ():
        shirt = config.lineup.beside_the_learners(config.lineup.side_of(role))
        if not shirt or shirt.control != Control.POLICY:
            continue
        copy = resumed.guest(role) if resumed else None
        try:
            if copy and not copy.is_file():
                raise InputError(f"{copy}, the run's copy of it, is missing.")
            team = load_guest(copy or name, network or config.learning.network)
            teams[role] = team.side(GROUP_NAMES[shirt.side]).in_all_shirts(config.lineup.scenario)
        except InputError as error:
            fix = f" Restore {copy.name}, or start a new run from this one with --init-from." if copy else ""
            raise InputError(f"--{role} {name} cannot play: {error}{fix}") from None
    return teams

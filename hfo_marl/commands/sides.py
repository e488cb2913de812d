"""Which side of a stored team plays, and beside and against whom."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config.lineup import only_defenders_learn, sides_by_role
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import BUILT_IN_GUESTS, TEAMS
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import TeamPolicy, load_guest
from hfo_marl.system.paths import named_path

_ATTACKERS = {"offense_agents", "offense_npcs"}


def playing_side(team: TeamPolicy, side: str | None, given: Mapping[str, Any], network: str | None) -> TeamPolicy:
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
    names_only_attackers = "offense_team" in given and not given.keys() & {*_ATTACKERS, "defense_team", "opponent"}
    return team.side("defense" if names_only_attackers else "offense")


def guests_in_training(team: TeamPolicy, run: Any, given: Mapping[str, Any]) -> dict[str, str]:
    """Its --opponent and --teammate, unless a flag says who plays in their place. A run has copies of them."""
    if team.scenario is None:
        return {}
    guests, path = {}, named_path(run)
    for role, side in sides_by_role(bool(team.scenario.offense_agents)).items():
        name = team.about["settings"][role]
        is_replaced = given.keys() & {role, f"{side}_team", f"{side}_agents", f"{side}_npcs"}
        if name and name not in TEAMS and not is_replaced:
            folders = [RunFolder(place) for place in (path, *path.resolve().parents[:2])]
            folder = next((folder for folder in folders if folder.config.is_file()), None)
            guests[role] = str(folder.guest(role)) if folder and name not in BUILT_IN_GUESTS else name
    return guests

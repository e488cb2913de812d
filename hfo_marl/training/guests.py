"""Gives all ranks the same guests, from files that only the first rank's machine need have."""

import dataclasses

from hfo_marl.config import Config
from hfo_marl.distributed.group import Group
from hfo_marl.networks.packing import forms_of, pack, unpack, zeros_of
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.guests import GuestPolicies, load_guests
from hfo_marl.runs.policies import TeamPolicy, described


def shared_guests(world: Group, config: Config, resumed: RunFolder | None) -> GuestPolicies:
    """All ranks must call it."""
    if not config.guests():
        return {}
    teams = world.together(lambda: load_guests(config, resumed) if world.rank == 0 else {})
    headers = {
        role: (dataclasses.asdict(team.scenario), team.about, [forms_of(seat) for seat in team.networks])
        for role, team in teams.items()
    }
    for role, (scenario, about, forms) in world.gather_json(headers)[0].items():
        likes = [zeros_of(seat) for seat in forms]
        sent = teams[role].networks if world.rank == 0 else likes
        networks = [unpack(world.gather(pack(own))[0], like) for own, like in zip(sent, likes, strict=True)]
        teams[role] = TeamPolicy(described({"scenario": scenario}), networks, about)
    return teams

"""Gives all ranks the policies, models and drills that a run's options name."""

import dataclasses
from typing import Any

import numpy as np

from hfo_marl.config import Config
from hfo_marl.distributed.group import RankGroup
from hfo_marl.networks.packing import forms_of, pack, unpack, zeros_of
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.players import Drill, StoredPlayers, TeamModel, load_stored_players
from hfo_marl.runs.policies import described, import_heads
from hfo_marl.runs.team_policy import TeamPolicy


def shared_players(world: RankGroup, config: Config, resumed: RunFolder | None) -> StoredPlayers:
    """As `load_stored_players`, from files that only the first rank's machine need have. All ranks must call it."""
    stored = world.together(lambda: load_stored_players(config, resumed) if world.rank == 0 else {})
    world.together(lambda: import_heads(config.learning.head))
    shared: StoredPlayers = {}
    for option, forms in world.gather_json({option: _forms_of(player) for option, player in stored.items()})[0].items():
        likes = [zeros_of(part) for part in forms["arrays"]]
        sent = _arrays_of(stored[option]) if world.rank == 0 else likes
        parts = [unpack(world.gather(pack(part))[0], like) for part, like in zip(sent, likes, strict=True)]
        if "table" in forms:
            shared[option] = Drill(forms["name"], forms["table"])
        elif "roles" in forms:
            shared[option] = TeamModel(**parts[0], roles=forms["roles"], source=forms["source"])
        else:
            shared[option] = TeamPolicy(described(forms), parts, forms["about"])
    return shared


def _arrays_of(player: TeamPolicy | TeamModel | Drill) -> list[dict[str, np.ndarray]]:
    if isinstance(player, Drill):
        return []
    return (
        [{"networks": player.networks, "habits": player.habits}] if isinstance(player, TeamModel) else player.networks
    )


def _forms_of(player: TeamPolicy | TeamModel | Drill) -> dict[str, Any]:
    """All but the arrays' content, as plain values for JSON."""
    forms = {"arrays": [forms_of(part) for part in _arrays_of(player)]}
    if isinstance(player, Drill):
        return forms | dataclasses.asdict(player)
    if isinstance(player, TeamModel):
        return forms | {"roles": player.roles, "source": player.source}
    return forms | {"scenario": dataclasses.asdict(player.scenario), "about": player.about}

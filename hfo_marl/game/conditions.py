"""What a result was measured under, which every report of it names."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import GROUP_NAMES


def conditions_of(
    match: Scenario,
    backend: str,
    side: int | None = None,
    guests: Mapping[int, str] | None = None,
    self_play: bool = False,
) -> dict[str, Any]:
    """As `side` sees them. Without one, that is the side that learns, or the attackers where both do.

    `guests` names who replaces a side's scripted players.
    """
    both_learn = bool(match.offense_agents and match.defense_agents)
    defends = side == rules.DEFENSE or not match.offense_agents
    helios = "Helios" if backend == "hfo" else "Helios model"
    attackers, defenders = (
        [(guests or {}).get(own, helios if team == "helios" else team)] * bool(npcs)
        for own, team, npcs in (
            (rules.OFFENSE, match.offense_team, match.offense_npcs),
            (rules.DEFENSE, match.defense_team, match.defense_npcs),
        )
    )
    own, others = (defenders, attackers) if defends else (attackers, defenders)
    return {
        "side": "both" if both_learn and side is None else GROUP_NAMES[rules.DEFENSE if defends else rules.OFFENSE],
        "opponent": "a pool" if self_play else " and ".join(["learners"] * both_learn + others) or None,
        "teammates": own[0] if own else None,
        "view": "full" if match.fullstate else "partial",
    }

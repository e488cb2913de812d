"""What a result was measured under, which every report of it names."""

from typing import Any

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import GROUP_NAMES


def conditions_of(match: Scenario, backend: str, side: int | None = None) -> dict[str, Any]:
    """As `side` sees them. Without one, that is the side that learns, or the attackers where both do."""
    both_learn = bool(match.offense_agents and match.defense_agents)
    defends = side == rules.DEFENSE or not match.offense_agents
    helios = "Helios" if backend == "hfo" else "Helios model"
    attackers, defenders = (
        [helios if team == "helios" else team] * bool(npcs)
        for team, npcs in ((match.offense_team, match.offense_npcs), (match.defense_team, match.defense_npcs))
    )
    own, others = (defenders, attackers) if defends else (attackers, defenders)
    return {
        "side": "both" if both_learn and side is None else GROUP_NAMES[rules.DEFENSE if defends else rules.OFFENSE],
        "opponent": " and ".join(["learners"] * both_learn + others) or None,
        "teammates": own[0] if own else None,
        "view": "full" if match.fullstate else "partial",
    }

"""Which client plays which of a scenario's agents."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hfo_marl.game import rules
from hfo_marl.game.scenario import FEATURE_SETS, Scenario
from hfo_marl.server.api import wire

_ENDINGS = {rules.OFFENSE: "_left", rules.DEFENSE: "_right"}
_AGENT_FLAGS = {rules.OFFENSE: "--offense-agents", rules.DEFENSE: "--defense-agents"}


class SeatRequest(NamedTuple):
    """What a client's hello asks for."""

    side: int
    feature_set: str
    keeps_goal: bool


def team_name(scenario: Scenario, side: int) -> str:
    """As upstream's launcher names it. A team file has a name of its own."""
    return ("HELIOS" if scenario.team_of(side) == "helios" else "base") + _ENDINGS[side]


def team_names(scenario: Scenario) -> dict[int, str]:
    return {side: team_name(scenario, side) for side in _ENDINGS}


def is_keeper(scenario: Scenario, seat: int) -> bool:
    return scenario.roster[seat] == (rules.DEFENSE, rules.KEEPER_SHIRT)


def connect_keywords(scenario: Scenario, seat: int, team_names: Mapping[int, str] | None = None) -> dict[str, Any]:
    """The keywords of `connectToServer` that ask for a seat. `team_names` are the installation's."""
    side = scenario.sides[seat]
    return {
        "feature_set": FEATURE_SETS.index(scenario.feature_sets[seat]),
        "team_name": (team_names or {}).get(side) or team_name(scenario, side),
        "play_goalie": is_keeper(scenario, seat),
    }


def admit(scenario: Scenario, hello: dict[str, Any], admitted: list[SeatRequest]) -> SeatRequest:
    """Returns what a hello asks for. If there is no such seat, a ProtocolError says why."""
    name, feature_set = str(hello.get("team_name")), hello.get("feature_set")
    side = next((side for side, ending in _ENDINGS.items() if name.endswith(ending)), None)
    if side is None:
        names = " or ".join(team_name(scenario, side) for side in _ENDINGS)
        raise wire.ProtocolError(f"there is no team {name!r:.40}; join {names}")
    if not (isinstance(feature_set, int) and 0 <= feature_set < len(FEATURE_SETS)):
        raise wire.ProtocolError(
            f"{feature_set!r:.20} is no feature set; pass LOW_LEVEL_FEATURE_SET or HIGH_LEVEL_FEATURE_SET"
        )
    seats = [seat for seat in range(scenario.agents) if scenario.sides[seat] == side]
    if sum(other.side == side for other in admitted) == len(seats):
        raise wire.ProtocolError(
            f"all {len(seats)} seat(s) of {team_name(scenario, side)} are taken; "
            f"raise the server's {_AGENT_FLAGS[side]}"
        )
    keeps_goal = side == rules.DEFENSE and bool(hello.get("play_goalie"))
    if keeps_goal and not is_keeper(scenario, seats[0]):
        raise wire.ProtocolError("the keeper is scripted; drop play_goalie, or give the server --agent-play-goalie")
    if keeps_goal and any(other.keeps_goal for other in admitted):
        raise wire.ProtocolError("another agent is the keeper; drop play_goalie")
    return SeatRequest(side, FEATURE_SETS[feature_set], keeps_goal)


def seat_order(request: SeatRequest) -> tuple[bool, bool]:
    """Sorts clients into their seats: attackers, the keeper, other defenders. Equals stay in the order they came."""
    return request.side == rules.DEFENSE, not request.keeps_goal


def first_free_seat(scenario: Scenario, admitted: list[SeatRequest]) -> int:
    """The next seat in upstream's order, which fills the offense first, or the number of agents if all have come."""
    attackers = sum(request.side == rules.OFFENSE for request in admitted)
    return attackers if attackers < scenario.offense_agents else len(admitted)

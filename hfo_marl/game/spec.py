"""HFO in the terms that every game has."""

import math

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.specs import HFO, ActionKind, ActionSpec, GameSpec, GroupSpec, ObservationSpec, Outcome

# Each takes a power and a direction. It has no masks of its own, as the features say whether the ball can be kicked.
ACTIONS = ActionSpec(
    (
        ActionKind("dash", "dashes", (-rules.MAX_POWER, -180.0), (rules.MAX_POWER, 180.0)),
        ActionKind("turn", "turns", (0.0, -180.0), (0.0, 180.0)),
        ActionKind("kick", "kicks", (0.0, -180.0), (rules.MAX_POWER, 180.0)),
    )
)
# In the order of upstream's statuses.
OUTCOMES = (
    Outcome("goal", "goal"),
    Outcome("captured_by_defense", "captured"),
    Outcome("out_of_bounds", "out_of_bounds"),
    Outcome("out_of_time", "out_of_time", truncates=True),
)


def spec_of(scenario: Scenario) -> GameSpec:
    seats = tuple(f"offense_{shirt}" for shirt in scenario.shirts[: scenario.offense_agents])
    seen = ObservationSpec((scenario.feature_count,), players=(scenario.attackers - 1, scenario.defense_npcs))
    longest = None if scenario.longest_episode == math.inf else int(scenario.longest_episode)
    return GameSpec(HFO, (GroupSpec("offense", seats, seen, ACTIONS),), OUTCOMES, longest, ("passes",))

"""HFO in the terms that every game has."""

import itertools
import math
from collections.abc import Iterable

from hfo_marl.game import features, high_features, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.specs import HFO, ActionKind, ActionSpec, GameSpec, GroupSpec, ObservationSpec, Outcome

GROUP_NAMES = {rules.OFFENSE: "offense", rules.DEFENSE: "defense"}
TRUE_BALL_SIZE, TRUE_PLAYER_SIZE = 4, 8  # their numbers in the simulator's true state

# Each takes a power and a direction. No spec here is `masked`, as the masks follow from the features.
ACTIONS = ActionSpec(
    (
        ActionKind("dash", "dashes", (-rules.MAX_POWER, -180.0), (rules.MAX_POWER, 180.0)),
        ActionKind("turn", "turns", (0.0, -180.0), (0.0, 180.0)),
        ActionKind("kick", "kicks", (0.0, -180.0), (rules.MAX_POWER, 180.0)),
    )
)
_TACKLE, _CATCH = ActionKind("tackle", "tackles", (0.0, -180.0), (0.0, 180.0)), ActionKind("catch", "catches")
# A point is scaled as the high-level features scale x and y.
_MID_LEVEL = (
    ActionKind("kick_to", "kicks_to", (-1.0, -1.0, 0.0), (1.0, 1.0, rules.BALL_MAX_SPEED)),
    ActionKind("move_to", "moves_to", (-1.0, -1.0), (1.0, 1.0)),
    ActionKind("dribble_to", "dribbles_to", (-1.0, -1.0), (1.0, 1.0)),
    ActionKind("intercept", "intercept_count"),
)
# The high level of each side, and the kind that it has once for each teammate or opponent, nearest first.
_HIGH_LEVEL = {
    rules.OFFENSE: ("move shoot dribble intercept go_to_ball reorient noop", "pass"),
    rules.DEFENSE: ("move reduce_angle_to_goal defend_goal intercept go_to_ball reorient noop tackle catch", "mark"),
}

# In the order of upstream's statuses.
OUTCOMES = (
    Outcome("goal", "goal"),
    Outcome("captured_by_defense", "captured"),
    Outcome("out_of_bounds", "out_of_bounds"),
    Outcome("out_of_time", "out_of_time", truncates=True),
)


def side_of(group: GroupSpec) -> int:
    return rules.DEFENSE if group.name == GROUP_NAMES[rules.DEFENSE] else rules.OFFENSE


def is_low_level_offense(group: GroupSpec) -> bool:
    """Whether they are attackers with low-level features and actions. Only those have aimed kicks."""
    return group.actions == ACTIONS and group.observations.feature_set == "low"


def describe_group(group: GroupSpec) -> str:
    """Such as "plays 2v1 with low-level features"."""
    teammates, opponents = group.observations.players
    match = f"plays {1 + teammates}v{opponents}"
    if side_of(group) == rules.DEFENSE:
        match = f"defends at {opponents}v{1 + teammates}"
    return f"{match} with {group.observations.feature_set}-level features"


def feature_count(feature_set: str, teammates: int, opponents: int) -> int:
    if feature_set == "high":
        return high_features.feature_count(teammates, opponents)
    return features.feature_count(1 + teammates + opponents)


def actions_of(action_set: str, side: int, teammates: int, opponents: int) -> ActionSpec:
    if action_set != "high":
        kinds = ACTIONS.kinds if action_set == "low" else _MID_LEVEL
        return ActionSpec(kinds + (_TACKLE, _CATCH) * (side == rules.DEFENSE))
    names, aimed = _HIGH_LEVEL[side]
    targets = range(1, 1 + (teammates if side == rules.OFFENSE else opponents))
    every = [*names.split(), *(f"{aimed}_{place}" for place in targets)]
    return ActionSpec(tuple(ActionKind(name, _column(name)) for name in every))


def _column(name: str) -> str:
    return {_TACKLE.name: _TACKLE.plural, _CATCH.name: _CATCH.plural}.get(name, f"{name}_count")


def _group(scenario: Scenario, side: int, feature_set: str, action_set: str, agents: Iterable[int]) -> GroupSpec:
    seats, players = tuple(f"{GROUP_NAMES[side]}_{scenario.shirts[agent]}" for agent in agents), scenario.others(side)
    seen = ObservationSpec((feature_count(feature_set, *players),), players=players, feature_set=feature_set)
    return GroupSpec(GROUP_NAMES[side], seats, seen, actions_of(action_set, side, *players))


def spec_of(scenario: Scenario, with_true_state: bool = False) -> GameSpec:
    """It has a group for each side that has agents, the offense first. In a `MixedScenario` a side may have several."""
    forms = list(zip(scenario.sides, scenario.feature_sets, scenario.action_sets, strict=False))
    alike = itertools.groupby(range(scenario.agents), forms.__getitem__)
    groups = tuple(_group(scenario, *form, agents) for form, agents in alike)
    longest = None if scenario.longest_episode == math.inf else int(scenario.longest_episode)
    state_size = (TRUE_BALL_SIZE + TRUE_PLAYER_SIZE * scenario.players) * with_true_state
    return GameSpec(HFO, groups, OUTCOMES, longest, ("passes",), state_size)

"""The columns of a run's logs. New ones may be added at the end; config.json names those that a run has."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hfo_marl.specs import HFO, ActionKind, GameSpec

CLASSIC = ("episode_reward", "intrinsic_reward", "current_q", "mixed_q", "critic_loss", "predictor_loss")
# No wall-clock figure is among these, so two runs with one seed write the same file. The game's counts follow them.
EPISODE = (*CLASSIC, "steps", "status", "total_steps")
COUNTS = ("total_steps", "total_episodes", "updates", "epsilon", "weight_age")
SYSTEM = ("seconds", "steps_per_second", "cpu_percent", "memory_mb")
PHASES = ("act", "simulate", "exchange", "store", "sample", "learn", "log", "evaluate", "checkpoint")
_MOST_LOGGED_KINDS = 32
STATE = ("total_steps", "status", "reward", "kind")
STEP_INTRINSIC = "intrinsic_reward"  # which states.npy has with --log-steps
HFO_PARAMETERS, HFO_PLACES = ("power", "direction"), ("x", "y", "ball_x", "ball_y")
IN_EVERY_GAME = {"episodes": EPISODE, "progress": (*COUNTS, *SYSTEM), "evaluations": COUNTS[:1], "states": STATE}

Columns = dict[str, list[str]]  # one run's, by log

# Where config.json lists each log's columns.
CONFIG_KEYS = {
    "episodes": "columns",
    "progress": "progress_columns",
    "evaluations": "evaluation_columns",
    "states": "state_columns",
}


def kinds_in(spec: GameSpec) -> list[ActionKind]:
    """Of all groups. All seats of a run have the same columns, and count 0 for a kind that they lack."""
    kinds = {kind.plural: kind for group in spec.groups for kind in group.actions.kinds}
    return list(kinds.values()) if spec.has_goals or len(kinds) <= _MOST_LOGGED_KINDS else []


def tallied(spec: GameSpec) -> list[str]:
    """What is added up for an episode of the first group."""
    return [*EPISODE, *(kind.plural for kind in spec.first_group.actions.kinds), *spec.statistics]


def measures_of(spec: GameSpec) -> tuple[str, str]:
    """The columns that say how well an evaluation went, and how long its episodes were."""
    return ("eval_goal_rate", "eval_steps_to_goal") if spec.has_goals else ("eval_return", "eval_steps")


def of_a_new_run(spec: GameSpec, logged_values: Sequence[str] = ()) -> Columns:
    kinds, is_hfo = kinds_in(spec), spec.name == HFO
    numbered = [f"parameter_{index}" for index in range(spec.move_size - 1)]
    parameters = HFO_PARAMETERS if is_hfo and kinds[0].name == "dash" else numbered
    # Means over the episodes that ended since the row before.
    recent = [
        *["goal_rate"] * spec.has_goals,
        *CLASSIC,
        "steps",
        *(f"{kind.name}_share" for kind in kinds),
        *spec.statistics,
    ]
    return {
        "episodes": [*EPISODE, *(kind.plural for kind in kinds), *spec.statistics],
        "progress": [*COUNTS, *recent, *SYSTEM, *(f"{phase}_seconds" for phase in PHASES), *logged_values],
        "evaluations": [
            "total_steps",
            *measures_of(spec),
            *(f"eval_{outcome.column}" for outcome in spec.outcomes[1:]),
        ],
        # The observation follows these.
        "states": [*STATE, *parameters, *HFO_PLACES * is_hfo],
    }


def of_a_league(spec: GameSpec) -> list[str]:
    """What self-play adds to progress.npy."""
    by_side = [f"{group.name}_{name}" for name in ("win_rate", "rating", "update_share") for group in spec.groups]
    return ["practice_share", "near_share", "latest_win_rate", *by_side]


def of_anchors(anchors: Mapping[str, Iterable[str]]) -> list[str]:
    """What evaluations.npy gains from the several opponents that each side meets."""
    return [f"eval_{side}_vs_{name}" for side, names in anchors.items() for name in names]


def by_anchor(summary: Mapping[str, Any], spec: GameSpec) -> dict[str, float]:
    """The values of those columns in an evaluation's summary."""
    rates = {spec.first_group.name: {name: one["goal_rate"] for name, one in summary.get("by_opponent", {}).items()}}
    if "anchors" in summary:
        rates = {side["side"]: side["anchors"] for side in (summary, summary[spec.groups[1].name])}
    return dict(zip(of_anchors(rates), (rate for side in rates.values() for rate in side.values()), strict=True))


def logged_values_in(names: Columns, spec: GameSpec) -> list[str]:
    """The columns that the algorithm or a user's classes log."""
    return [name for name in names["progress"] if name not in of_a_new_run(spec)["progress"]]


def outcome_columns(spec: GameSpec) -> list[str]:
    """What analysis calls each outcome's share of the training episodes."""
    shares = [f"{outcome.column}_share" for outcome in spec.outcomes]
    return ["goal_rate", *shares[1:]] if spec.has_goals else shares

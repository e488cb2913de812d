"""The columns of a run's logs. New ones may be added at the end; config.json names those that a run has.

Logs are 2-D arrays of float64, in which a value that does not exist yet is NaN. In `progress.npy`, a column of episodes
is the mean over those that have ended since the row before.

Of episodes.npy:
    episode_reward, intrinsic_reward: The seat's sums.
    current_q, mixed_q, critic_loss, predictor_loss: The critic's estimate, its target, and the two losses, as means
        over the updates that were made during the episode.
    steps: Its length.
    status: 1 for a goal, 2 captured, 3 out of bounds, 4 out of time. With --env, 1 for terminated and 2 truncated.
    total_steps: The run's, at the episode's end.
    dashes, turns, kicks, kicks_to, moves_to, dribbles_to, tackles, catches, <kind>_count: How often the seat chose each
        kind. Where both sides learn, all have both sides' columns. With --env there are none beyond 32 kinds.
    passes: The seat's kicks that a teammate received, at least 3 m away.
    team_return: With --env: the sum of all agents' rewards.

Of progress.npy:
    total_episodes, updates, epsilon: So far; and the present chance of a random action.
    weight_age: Under Ape-X, the updates by which an acting team's weights lagged when it last sent a batch.
    goal_rate: Of the training episodes.
    <kind>_share: Each kind's share of the actions.
    players: With --grow-goals, the mean number in a match. The goal rate is then that of those smaller teams.
    seconds, steps_per_second, cpu_percent, memory_mb: Training time, without compiling; the speed; the rank's load.
    <phase>_seconds: The time so far in each phase of the loop, such as `act` or `learn`.

Of progress.npy, by algorithm:
    approx_kl: PPO: the mean of r - 1 - log r, where r is an action's probability now over that in play.
    clip_fraction: PPO: the share of steps in which r is further than --clip from 1.
    kind_entropy: PPO: of the distribution over the kinds.
    explained_variance: PPO: 1 - variance(target - value) / variance(target), before the update.
    teammates_ratio: HAPPO: the mean product of the ratios of the seats that were updated earlier.
    arm_<n>_share, best_arm: Agent57: each bandit arm's share of the episodes; the mean index of the best rated.
    kind_accuracy, vector_error: Cloning: on the dataset.
    latest_win_rate, practice_share, near_share: Self-play: the attacking learner's against the defending one; the
        shares of practice and of near starts.
    <side>_win_rate, <side>_rating, <side>_update_share: Self-play: each learner's. The first is against the pool.

Of evaluations.npy:
    eval_goal_rate, eval_steps_to_goal: The attackers' goal rate, and the mean length of the episodes with a goal.
    eval_captured, eval_out_of_bounds, eval_out_of_time: The shares of the other outcomes.
    eval_<side>_vs_<name>: With several opponents: the goal rate against each. `eval_goal_rate` is their mean.
    eval_return, eval_steps, eval_truncated: With --env: the team's return, the length, and the share truncated.

Of states.npy, before the observation:
    reward: The step's.
    kind, power, direction, parameter_<n>: The move. Mid-level ones have numbered parameters, high-level ones none.
    x, y, ball_x, ball_y: On the pitch, with the goal at x = 52.5 for both sides.
"""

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

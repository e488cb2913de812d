"""The columns of a run's logs. New ones may be added at the end; config.json names those that a run has."""

CLASSIC = ("episode_reward", "intrinsic_reward", "current_q", "mixed_q", "critic_loss", "predictor_loss")
# No wall-clock figure is among these, so two runs with one seed write the same file.
EPISODE = (*CLASSIC, "steps", "status", "total_steps", "dashes", "turns", "kicks", "passes")

# Means over the episodes that ended since the row before.
RECENT = ("goal_rate", *CLASSIC, "steps", "dash_share", "turn_share", "kick_share", "passes")
PHASES = ("act", "simulate", "exchange", "store", "sample", "learn", "log", "evaluate", "checkpoint")
PROGRESS = (
    *("total_steps", "total_episodes", "updates", "epsilon", "weight_age"),
    *RECENT,
    *("seconds", "steps_per_second", "cpu_percent", "memory_mb"),
    *(f"{phase}_seconds" for phase in PHASES),
)

EVALUATION = (
    "total_steps",
    "eval_goal_rate",
    "eval_steps_to_goal",
    "eval_captured",
    "eval_out_of_bounds",
    "eval_out_of_time",
)

# The observation follows these.
STATE = ("total_steps", "status", "reward", "kind", "power", "direction", "x", "y", "ball_x", "ball_y")

Columns = dict[str, list[str]]  # one run's, by log

# Where config.json lists each log's columns.
CONFIG_KEYS = {
    "episodes": "columns",
    "progress": "progress_columns",
    "evaluations": "evaluation_columns",
    "states": "state_columns",
}


def of_a_new_run() -> Columns:
    return dict(zip(CONFIG_KEYS, map(list, (EPISODE, PROGRESS, EVALUATION, STATE)), strict=True))

"""Brings what an earlier version stored up to today's form, as it is read. No file is rewritten for it.

What is added later, and what an older run then has:

- A log column: nothing, as a run keeps the columns in its config.json.
- A phase of the stopwatch, or a sum at the end of a tally: zero.
- A field in sim/state.py: the value that a new match starts with.
- An option: its value in `AS_BEFORE`, or else its default.
- Any other state: raise `CHECKPOINT_FORMAT`, and supply it in `checkpoint` or `checkpoint_array`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

CHECKPOINT_FORMAT = 2

# For an option that came later: the value that does what was done before it existed, if that is not its default.
AS_BEFORE: dict[str, Any] = {}

# What every run of format 1 has; the earliest have no hold_back. These lists never change.
_FIRST_OPTIONS = """
    scenario offense_agents offense_npcs defense_npcs frames_per_trial untouched_time offense_on_ball ball_x_min
    ball_x_max ball_y_min ball_y_max deterministic fullstate seed backend topology num_envs init_from device
    threads max_steps max_episodes max_seconds stop_when eval_every eval_episodes eval_backend log_every
    state_log_size checkpoint_seconds keep_checkpoints rank_timeout algorithm reward share_experience
    team_reward share_weights central_critic inputs kicks hidden batch_size steps_per_update
    update_after_episode warmup_steps discount n_step beta tau actor_lr critic_lr lr_decay_steps lr_final_share
    max_grad_norm policy_delay action_noise target_noise epochs minibatches clip gae_lambda
    entropy_weight replay_size prioritized priority_exponent importance_exponent retention compiled exploration
    ro intrinsic epsilon_start epsilon_final epsilon_steps explorer explorer_share normalize_intrinsic
    refresh_intrinsic host port viewer game_logs server_restarts server_timeout alpha actor_steps_per_update
    send_steps
"""
_FIRST_COLUMNS = {
    "episodes": """
        episode_reward intrinsic_reward current_q mixed_q critic_loss predictor_loss steps status total_steps
        dashes turns kicks passes
    """,
    "progress": """
        total_steps total_episodes updates epsilon weight_age goal_rate episode_reward intrinsic_reward
        current_q mixed_q critic_loss predictor_loss steps dash_share turn_share kick_share passes seconds
        steps_per_second cpu_percent memory_mb act_seconds simulate_seconds exchange_seconds store_seconds
        sample_seconds learn_seconds log_seconds evaluate_seconds checkpoint_seconds
    """,
    "evaluations": """
        total_steps eval_goal_rate eval_steps_to_goal eval_captured eval_out_of_bounds eval_out_of_time
    """,
    "states": """
        total_steps status reward kind power direction x y ball_x ball_y
    """,
}
FIRST_COLUMNS = {table: names.split() for table, names in _FIRST_COLUMNS.items()}

_MATCH_STATE = "playing/matches/"
_GROWING_AT_THE_END = ("seconds", "playing/tallies")


def lacking_options(stored: Mapping[str, Any]) -> list[str]:
    """Those that must have been deleted, as no version stored a run without them."""
    return [name for name in _FIRST_OPTIONS.split() if name not in stored or (name, stored[name]) == ("scenario", None)]


def settings(stored: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Fills in the options that a run or a policy does not have."""
    emptied = {"init_from": None} if stored.get("init_from") == "" else {}  # an empty name was once taken for none
    return {**defaults, **AS_BEFORE, **stored, **emptied}


def checkpoint(header: dict[str, Any]) -> dict[str, Any]:
    """Returns a checkpoint's header in the newest format. Each step leads from one format to the next."""
    if header["format"] < 2:
        # Format 2 records the rank, the run's settings, ranks and columns, and checksums of its logs.
        header["run"] = {"rank": None, "ranks": None, "settings": None, "columns": FIRST_COLUMNS}
        header["values"]["logs/checksums"] = {"by_log": {}}
    return header


def checkpoint_array(name: str, arrays: Mapping[str, np.ndarray], fresh: np.ndarray) -> np.ndarray:
    """Returns a checkpoint's array. `fresh` is the array that a new run starts with."""
    if name not in arrays and name.startswith(_MATCH_STATE):
        return fresh
    stored = arrays[name]
    if name in _GROWING_AT_THE_END and stored.shape[-1] < fresh.shape[-1]:
        return np.pad(stored, [(0, 0)] * (stored.ndim - 1) + [(0, fresh.shape[-1] - stored.shape[-1])])
    return stored

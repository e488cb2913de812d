"""Brings the settings that an earlier version stored up to today's options."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config.declaring import rule_of
from hfo_marl.config.options import FIELDS, LONGEST_PIECE

# The values that do what was done before an option existed, where that is not its default.
_AS_BEFORE = {name: before for name, field in FIELDS.items() if (before := rule_of(field).before) is not None}

# What every run of format 1 has; the earliest have no hold_back. This list never changes.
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

_STEPS_BY_DEFAULT_SECONDS = {
    120: (50_000, 200_000, 500_000),
    240: (200_000, 500_000),
    300: (12_000, 30_000, 200_000, 2_400_000, 3_600_000, 7_000_000),
    2640: (20_000_000, 40_000_000, 60_000_000),
}

# The options that there were before classes could declare their own. A class may have taken any later one's name.
RESERVED_NAMES = (
    *_FIRST_OPTIONS.split(),
    *["hold_back", "game", "one_process", "snapshot_every", "network", "network_args", "optimizer", "optimizer_args"],
)


def lacking_options(stored: Mapping[str, Any]) -> list[str]:
    """The options that must have been deleted by an edit, as every version stored them."""
    return [name for name in _FIRST_OPTIONS.split() if name not in stored or (name, stored[name]) == ("scenario", None)]


def options_taken_as_typed(stored: Mapping[str, Any]) -> list[str]:
    """For a config.json that does not say what was typed: its limits, unless they are an earlier version's defaults."""
    if stored.get("max_steps") in _STEPS_BY_DEFAULT_SECONDS.get(stored.get("max_seconds", 0), ()):
        return ["max_episodes", "stop_when"]
    return ["max_steps", "max_episodes", "max_seconds", "stop_when"]


def _ignored_piece_steps(stored: Mapping[str, Any]) -> bool:
    """Before there was --log-steps, such runs had the longest pieces, whatever their settings said."""
    is_curious = stored.get("intrinsic") or stored.get("exploration", "EG") != "EG"
    return "log_steps" not in stored and bool(is_curious or stored.get("retention") or stored.get("topology") == "apex")


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run or a policy, with the options that were added since it was stored."""
    emptied = {"init_from": None} if stored.get("init_from") == "" else {}  # an empty name was once taken for none
    as_before = _AS_BEFORE | {"whole_episodes": stored.get("algorithm") == "ppo"}  # PPO once had no rollouts
    in_force = {"piece_steps": LONGEST_PIECE} if _ignored_piece_steps(stored) else {}
    return {**{name: field.default for name, field in FIELDS.items()}, **as_before, **stored, **emptied, **in_force}

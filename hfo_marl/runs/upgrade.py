"""Brings what an earlier version stored up to today's form, as it is read. No file is rewritten for it.

What is added later, and what an older run then has:

- A log column: nothing, as a run keeps the columns in its config.json.
- A phase of the stopwatch, or a sum at the end of an episode's statistics: zero.
- A field in sim/state.py: the value that a new match starts with.
- An option: its default. If that is not what was done before, add the value that is to `_as_before`.
- Any other state: raise `CHECKPOINT_FORMAT`, and supply it in `checkpoint` or `checkpoint_array`.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from hfo_marl.config.learning_options import LONGEST_PIECE
from hfo_marl.config.options import FIELDS, HYPERPARAMETERS, RETIRED, Config
from hfo_marl.config.settings import LIMITS, from_settings
from hfo_marl.errors import InputError
from hfo_marl.specs import HFO

CHECKPOINT_FORMAT = 5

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

# What every run of format 1 has. These lists never change.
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

_FRESH_IF_ABSENT = ("playing/matches/", "logged/", "playing/unfinished/earlier_intrinsic")
_GROWING_AT_THE_END = ("seconds", "playing/tallies")
_EPISODE_ROWS = ("playing/rows", "playing/unfinished/rows/", "learner/replay/rows/")
# What rollout PPO keeps of a step under way, where PPO on whole episodes kept other things.
_OF_ROLLOUTS = re.compile(r"playing/(rows|earlier_intrinsic)$|learner(/seat\d+)?/(rollouts|history)/")


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run or a policy, with the options that were added since it was stored."""
    upgraded = {name: field.default for name, field in FIELDS.items()} | _as_before(stored) | dict(stored)
    if stored.get("init_from") == "":  # an empty name was once taken for none
        upgraded["init_from"] = None
    is_curious = stored.get("intrinsic") or upgraded["exploration"] != "EG"
    if "log_steps" not in stored and (is_curious or upgraded["retention"] or upgraded["topology"] == "apex"):
        upgraded["piece_steps"] = LONGEST_PIECE  # such runs had the longest pieces, whatever their settings said
    for name in ("sharp_defenders", "rate_near_starts"):
        if upgraded.pop(name, False) and upgraded["self_play"] and upgraded["game"] == HFO:
            upgraded[name] = True  # it goes on without that, and no analysis pools it with newer runs
    return _with_one_ppo(upgraded, stored)


def _as_before(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The values that do what was done before an option existed, where it has an effect and that is not its default."""
    values: dict[str, Any] = {"shortest_pass": 0.0} if stored.get("game", HFO) == HFO else {}
    if stored.get("env"):
        values |= dict.fromkeys(("nested_pictures", "standardize_observations", "mask_method", "env_state"), False)
        values["channel_axis"] = "guess"
    return values


def _with_one_ppo(upgraded: dict[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run of PPO on whole episodes goes on with rollouts. It keeps `whole_episodes`, so no analysis pools the two."""
    if upgraded["algorithm"] == "hfo_marl.agents.ppo:Ppo":
        upgraded["algorithm"] = "ppo"
    is_ppo = upgraded["algorithm"] in ("ppo", "ippo", "mappo")
    if "whole_episodes" in stored and not upgraded["env"]:
        upgraded["env_state"] = True  # in HFO it had no effect
    if "advantage_share" not in stored:  # there were no rollouts yet
        upgraded["whole_episodes"] = is_ppo
    if upgraded.pop("whole_episodes", False) and (is_ppo or ":" in str(upgraded["algorithm"])):
        # Its centralized critic saw the teammates, and never a true state.
        upgraded |= {"whole_episodes": True, "env_state": False, "advantage_share": 1.0}
    return upgraded


def lacking_options(stored: Mapping[str, Any]) -> list[str]:
    """The options that must have been deleted by an edit, as every version stored them."""
    return [name for name in _FIRST_OPTIONS.split() if name not in stored or (name, stored[name]) == ("scenario", None)]


def stored_config(stored: Mapping[str, Any]) -> Config:
    """From a run's settings, of any version."""
    if lacking := lacking_options(stored):
        raise InputError(f"The stored settings lack '{lacking[0]}', which every run has. Restore config.json.")
    if unknown := [name for name in stored if name not in (*FIELDS, *RETIRED, HYPERPARAMETERS)]:
        raise InputError(
            f"The stored settings have the unknown '{unknown[0]}'. Restore config.json, or upgrade hfo_marl."
        )
    try:
        return from_settings(settings(stored))
    except InputError as error:
        raise InputError(f"The stored settings cannot be used; was config.json edited? {error}") from None


def config_json(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A config.json with the records that the first runs lack. An entry that an edit has spoilt counts as absent."""

    def entries(key: str, kind: type) -> list:
        listed = stored.get(key)
        return [entry for entry in listed if isinstance(entry, kind)] if isinstance(listed, list) else []

    return {
        **stored,
        "software": entries("software", dict) or [{"hfo_marl": stored.get("version")}],
        "fingerprints": entries("fingerprints", dict) or [{}],  # an empty first one says that none was recorded then
        "logged_values": [name for name in stored["progress_columns"] if name in entries("logged_values", str)],
    }


def typed_options(description: Mapping[str, Any]) -> list[str]:
    """Those of a config.json. One that does not say has its limits, unless they are an earlier version's defaults."""
    stored = description["settings"]
    has_default_limits = stored.get("max_steps") in _STEPS_BY_DEFAULT_SECONDS.get(stored.get("max_seconds", 0), ())
    return description.get("typed", ["max_episodes", "stop_when"] if has_default_limits else list(LIMITS))


def checkpoint(header: dict[str, Any]) -> dict[str, Any]:
    """Returns a checkpoint's header in the newest format. Each step leads from one format to the next."""
    if header["format"] < 2:
        # Format 2 records the rank, the run's settings, ranks and columns, and checksums of its logs.
        header["run"] = {"rank": None, "ranks": None, "settings": None, "columns": FIRST_COLUMNS}
        header["values"]["logs/checksums"] = {"by_log": {}}
    if header["format"] < 3:
        # Format 3 has torch's optimizers and the global random generators. None leaves them as a new run has them.
        header["values"] |= {"optimizers": None, "global_random": None}
    # Format 4 has statistics of observations, and stored seats that are cut short. An older run has neither.
    if header["format"] < 5:
        # In format 5 each learner paces itself.
        values = header["values"]
        pace = {name: values["pacing"].pop(name) for name in ("updates_owed", "may_update")}
        for name in filter(re.compile(r"learner(/seat\d+)?/counts").fullmatch, values):
            values[name] |= pace
    return header


def left_fresh(header: Mapping[str, Any], names: Collection[str]) -> set[str]:
    """Those names of a run's state that a checkpoint has nothing for. Its step under way must then be chosen anew."""
    is_of_whole_episodes = "learner/rollouts/counts" in names and "learner/replay/ring" in header["values"]
    return set(filter(_OF_ROLLOUTS.match, names)) if is_of_whole_episodes else set()


def checkpoint_array(version: int, name: str, arrays: Mapping[str, np.ndarray], fresh: Any) -> np.ndarray:
    """Returns a checkpoint's array. `fresh` is the array that a new run starts with."""
    if name not in arrays and name.startswith(_FRESH_IF_ABSENT):
        return fresh
    stored = _before_format_3(name, arrays) if version < 3 else arrays[name]
    if name.startswith(_GROWING_AT_THE_END) and stored.shape[-1] < fresh.shape[-1]:
        return np.pad(stored, [(0, 0)] * (stored.ndim - 1) + [(0, fresh.shape[-1] - stored.shape[-1])])
    return stored


def _before_format_3(name: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    # An episode's sums ended in: passes, whether the ball was sent, dashes, turns, kicks.
    if name == "playing/ball_sent":
        return arrays["playing/tallies"][:, [10]] > 0
    if name == "playing/tallies":
        return arrays[name][:, [*range(9), 11, 12, 13, 9]]
    stored = arrays[name]
    if name.startswith(_EPISODE_ROWS):
        stored[..., 2] = 0  # it said who was on the ball, and now marks an inactive seat
    return stored

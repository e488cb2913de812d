"""Brings what an earlier version stored up to today's form, as it is read. No file is rewritten for it.

What is added later, and what an older run then has:

- A log column: nothing, as a run keeps the columns in its config.json.
- A phase of the stopwatch, or a sum at the end of a tally: zero.
- A field in sim/state.py: the value that a new match starts with.
- An option: the `before` that it declares, or else its default.
- Any other state: raise `CHECKPOINT_FORMAT`, and supply it in `checkpoint` or `checkpoint_array`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

CHECKPOINT_FORMAT = 4  # format 3 has no observation statistics, and no stored seat is cut short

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


def checkpoint(header: dict[str, Any]) -> dict[str, Any]:
    """Returns a checkpoint's header in the newest format. Each step leads from one format to the next."""
    if header["format"] < 2:
        # Format 2 records the rank, the run's settings, ranks and columns, and checksums of its logs.
        header["run"] = {"rank": None, "ranks": None, "settings": None, "columns": FIRST_COLUMNS}
        header["values"]["logs/checksums"] = {"by_log": {}}
    if header["format"] < 3:
        # Format 3 has torch's optimizers and the global random generators. None leaves them as a new run has them.
        header["values"] |= {"optimizers": None, "global_random": None}
    return header


def checkpoint_array(version: int, name: str, arrays: Mapping[str, np.ndarray], fresh: Any) -> np.ndarray:
    """Returns a checkpoint's array. `fresh` is the array that a new run starts with."""
    if name not in arrays and name.startswith(_FRESH_IF_ABSENT):
        return fresh
    stored = _before_format_3(name, arrays) if version < 3 else arrays[name]
    if name.startswith(_GROWING_AT_THE_END) and stored.shape[-1] < fresh.shape[-1]:
        return np.pad(stored, [(0, 0)] * (stored.ndim - 1) + [(0, fresh.shape[-1] - stored.shape[-1])])
    return stored


def _before_format_3(name: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    # A tally ended in: passes, whether the ball was sent, dashes, turns, kicks.
    if name == "playing/ball_sent":
        return arrays["playing/tallies"][:, [10]] > 0
    if name == "playing/tallies":
        return arrays[name][:, [*range(9), 11, 12, 13, 9]]
    stored = arrays[name]
    if name.startswith(_EPISODE_ROWS):
        stored[..., 2] = 0  # it said who was on the ball, and now marks an inactive seat
    return stored

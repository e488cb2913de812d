"""Sets of defaults. A run stores every value that it used, so changing one here changes no stored run."""

from collections.abc import Mapping
from typing import Any

NAMED: dict[str, dict[str, Any]] = {}

# A server plays a thousand times slower than the simulator: make more of each step, and evaluate less.
_ON_A_SERVER = {
    "num_envs": 1,
    "steps_per_update": 2,
    "warmup_steps": 1000,
    "epsilon_steps": 10_000,
    "lr_decay_steps": 400_000,
    "eval_every": 50_000,
    "eval_episodes": 50,
    "log_every": 1000,
}
# A trained policy needs no random play, and large steps would undo it.
_FROM_A_TRAINED_POLICY = {"epsilon_start": 0.1, "actor_lr": 3e-4, "critic_lr": 3e-4}


def defaults_for(given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that depend on other options. Later ones win."""
    defaults: dict[str, Any] = {}
    if given.get("backend", "builtin") != "builtin":
        defaults |= _ON_A_SERVER
    if given.get("init_from"):
        defaults |= _FROM_A_TRAINED_POLICY
    return defaults


def default_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Steps make a run repeatable; the clock ends it in time on a slow machine."""
    return {"max_steps": 4_000_000, "max_seconds": 300}

"""Multi-agent reinforcement learning for RoboCup Half Field Offense.

The names in `__all__` are public. Each is imported on first use, so that importing the package loads no library.
"""

import importlib

from hfo_marl.envs.registration import register_with_gymnasium

__version__ = "0.1.0"

_HOMES = {
    "parallel_env": "hfo_marl.envs.pettingzoo_envs",
    "env": "hfo_marl.envs.pettingzoo_envs",
    "batched_env": "hfo_marl.envs.batched",
    "run_training": "hfo_marl.commands.notebook",
    "evaluate": "hfo_marl.commands.notebook",
    "hyperparameter": "hfo_marl.parts",
    "load_policy": "hfo_marl.runs.policies",
    "load_log": "hfo_marl.runs.reading",
    "HfoMarlError": "hfo_marl.errors",
}
__all__ = list(_HOMES)

TYPE_CHECKING = False  # not typing's: under `legacy`, PYTHONPATH may hold Python 2's backport of that module
if TYPE_CHECKING:
    from typing import Any

register_with_gymnasium()


def __getattr__(name: str) -> "Any":
    if name not in _HOMES:
        raise AttributeError(f"module 'hfo_marl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

"""Multi-agent reinforcement learning for RoboCup Half Field Offense.

The names in `__all__` are public. Each is imported on first use, so that importing the package loads no torch.
"""

import importlib
from typing import Any

import gymnasium

__version__ = "0.1.0"

_HOMES = {
    "parallel_env": "hfo_marl.envs.parallel",
    "load_policy": "hfo_marl.runs.policies",
    "load_log": "hfo_marl.runs.reading",
    "HfoMarlError": "hfo_marl.errors",
}
__all__ = list(_HOMES)

gymnasium.register(
    "HFO-v0",
    entry_point="hfo_marl.envs.single:HalfFieldEnv",
    vector_entry_point="hfo_marl.envs.vector:HalfFieldVectorEnv",
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hfo_marl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

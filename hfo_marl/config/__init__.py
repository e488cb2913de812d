"""The options, their defaults and presets, and reading them from flags, files and stored runs."""

from hfo_marl.config.options import (
    BACKENDS,
    FIELDS,
    GROUPS,
    LONGEST_WAIT,
    Config,
    EnvOptions,
    ExplorationOptions,
    LearningOptions,
    MatchOptions,
    RunOptions,
    ServerOptions,
)
from hfo_marl.config.texts import parse_condition

__all__ = [
    "BACKENDS",
    "FIELDS",
    "GROUPS",
    "LONGEST_WAIT",
    "Config",
    "EnvOptions",
    "ExplorationOptions",
    "LearningOptions",
    "MatchOptions",
    "RunOptions",
    "ServerOptions",
    "parse_condition",
]

"""The options, their defaults and presets, and reading them from flags, files and stored runs."""

from hfo_marl.config.game_options import EnvOptions, MatchOptions
from hfo_marl.config.learning_options import ExplorationOptions, LearningOptions
from hfo_marl.config.options import FIELDS, Config
from hfo_marl.config.run_options import BACKENDS, LONGEST_WAIT, RunOptions, ServerOptions
from hfo_marl.config.texts import parse_condition

__all__ = [
    "BACKENDS",
    "FIELDS",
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

"""The built-in algorithms by name."""

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.compiled.td3 import CompiledTd3

ALGORITHMS: dict[str, type[Agent]] = {"td3": CompiledTd3}

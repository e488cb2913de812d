"""The built-in algorithms by name."""

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.td3 import Td3

ALGORITHMS: dict[str, type[Agent]] = {"td3": Td3}

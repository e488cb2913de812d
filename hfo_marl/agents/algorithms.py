"""The built-in algorithms, and the kinds of policy that a policy file may hold, by name."""

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.bounded import MultiPassPolicy, ScoredParametersPolicy
from hfo_marl.agents.compiled.ppo import CompiledRolloutPpo
from hfo_marl.agents.compiled.td3 import CompiledTd3
from hfo_marl.agents.dqn import Dqn
from hfo_marl.agents.mpdqn import MpDqn
from hfo_marl.agents.paddpg import PaDdpg
from hfo_marl.agents.policy import BoxPolicy, Policy, ValuePolicy, VectorPolicy
from hfo_marl.agents.qmix import Qmix
from hfo_marl.agents.vdn import Vdn
from hfo_marl.config.algorithms import PPO_FORMS

ALGORITHMS: dict[str, type[Agent]] = {
    "td3": CompiledTd3,
    "paddpg": PaDdpg,
    "mpdqn": MpDqn,
    **dict.fromkeys(PPO_FORMS, CompiledRolloutPpo),
    "dqn": Dqn,
    "vdn": Vdn,
    "qmix": Qmix,
}
POLICIES: dict[str, type[Policy]] = {
    policy.head: policy
    for policy in (VectorPolicy, AimedPolicy, BoxPolicy, ScoredParametersPolicy, MultiPassPolicy, ValuePolicy)
}

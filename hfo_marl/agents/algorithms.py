"""The built-in algorithms and intrinsic rewards, and the kinds of policy that a policy file may hold, by name."""

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.agent57 import Agent57
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.bounded import MultiPassPolicy, ScoredParametersPolicy
from hfo_marl.agents.compiled.ppo import CompiledRolloutPpo
from hfo_marl.agents.compiled.td3 import CompiledTd3
from hfo_marl.agents.dqn import Dqn
from hfo_marl.agents.intrinsic import ForwardModel, IntrinsicReward, Rnd
from hfo_marl.agents.intrinsic.ngu import Ngu
from hfo_marl.agents.mpdqn import MpDqn
from hfo_marl.agents.paddpg import PaDdpg
from hfo_marl.agents.policy import BoxPolicy, Policy, ValuePolicy, VectorPolicy
from hfo_marl.agents.qmix import Qmix
from hfo_marl.agents.r2d2 import R2d2
from hfo_marl.agents.recurrent_ppo import RecurrentPpo
from hfo_marl.agents.recurrent_teams import RecurrentQmix, RecurrentVdn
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
    "r2d2": R2d2,
    "agent57": Agent57,
}
# What stands in for an algorithm whose network has a GRU.
WITH_MEMORY: dict[str, type[Agent]] = {
    **dict.fromkeys(PPO_FORMS, RecurrentPpo),
    "vdn": RecurrentVdn,
    "qmix": RecurrentQmix,
}
INTRINSIC_REWARDS: dict[str, type[IntrinsicReward]] = {"RND": Rnd, "CE": ForwardModel, "NGU": Ngu}
POLICIES: dict[str, type[Policy]] = {
    policy.head: policy
    for policy in (VectorPolicy, AimedPolicy, BoxPolicy, ScoredParametersPolicy, MultiPassPolicy, ValuePolicy)
}

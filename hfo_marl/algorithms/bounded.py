"""The defaults of PA-DDPG and MP-DQN, whose actors have bounded outputs."""

from hfo_marl.algorithms.algorithm import OFF_POLICY_ACTOR, Algorithm
from hfo_marl.algorithms.traits import when

# A quick actor runs into its bounds before the critic knows anything.
_BOUNDED_ACTOR = (*OFF_POLICY_ACTOR, when(beta=0.2, n_step=3, discount=0.97, tau=0.02, actor_lr=1e-4))


class PaDdpgAlgorithm(Algorithm):
    algorithm_name = "paddpg"
    implementation = "hfo_marl.agents.paddpg:PaDdpg"
    task_defaults = [*_BOUNDED_ACTOR, when(epsilon_steps=200_000)]


class MpDqnAlgorithm(Algorithm):
    algorithm_name = "mpdqn"
    implementation = "hfo_marl.agents.mpdqn:MpDqn"
    task_defaults = _BOUNDED_ACTOR

"""The options and defaults of the Q-learners: DQN, VDN, QMIX, R2D2 and Agent57."""

from typing import Any

from hfo_marl.algorithms.algorithm import OFF_POLICY, Algorithm, Settings
from hfo_marl.algorithms.traits import when
from hfo_marl.parts import IdleOptions, hyperparameter
from hfo_marl.specs import GameSpec

_Q_LEARNING = (
    *OFF_POLICY,
    when(beta=0, n_step=5, discount=0.99, critic_lr=1e-3, epsilon_final=0.03, share_weights=True),
    when("hfo", action_set="high"),  # the others have parameters
    when("env", max_steps=200_000),
)
_INDEPENDENT = (
    *_Q_LEARNING,
    when("env", num_envs=16, steps_per_update=8, batch_size=256, replay_size=50_000),
    when("env", critic_lr=2e-3, n_step=5, tau=0.05),
)
# A batch is counted in sequences, so updates are fewer and larger. Ape-X's actors play twice the learner's steps.
_SEQUENCES = when("memory", hidden=(64,), batch_size=32, burn_in_length=20, critic_lr=2e-3, piece_steps=240)
_SEQUENCES_BY_GAME = (
    when("hfo", "memory", reward_input=False, num_envs=64, replay_size=200_000),
    when("hfo", "memory", steps_per_update=256, actor_steps_per_update=512),
    # Falling rates make the greedy policy steadier.
    *(when(game, "memory", lr_decay_steps=None, lr_final_share=0.2) for game in ("env", "diagnostic")),
    # The papers' settings, with a batch that a CPU can take.
    when("memory", "images", batch_size=8, burn_in_length=40, piece_steps=480, tau=0.02, lr_decay_steps=0),
    when("memory", "images", steps_per_update=128, actor_steps_per_update=256, send_steps=256),
    when("memory", "images", eval_every=100_000, eval_episodes=8),
)


class QLearningAlgorithm(Algorithm):
    takes_parameters = False

    double_q = hyperparameter(True, "Q-learning: the online network picks the action that the target network values.")
    dueling = hyperparameter(True, "Q-learning: Q is the state's value plus the action's advantage.")

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        with_it = f"with --algorithm {settings['algorithm']}"
        yield "actor_lr", True, f"{with_it}, which has --critic-lr"
        yield "beta", cls.learns_as_a_team or cls.is_recurrent, with_it
        yield "team_reward", cls.learns_as_a_team, f"{with_it}, which always learns from the team's mean reward"


class DqnAlgorithm(QLearningAlgorithm):
    algorithm_name = "dqn"
    implementation = "hfo_marl.agents.dqn:Dqn"
    can_branch = True
    task_defaults = [*_INDEPENDENT, when("images", num_envs=8, steps_per_update=4, n_step=3, tau=0.02)]


class VdnAlgorithm(QLearningAlgorithm):
    algorithm_name = "vdn"
    implementation = "hfo_marl.agents.vdn:Vdn"
    recurrent_implementation = "hfo_marl.agents.vdn:RecurrentVdn"
    learns_as_a_team = can_branch = True

    task_defaults = [
        *_Q_LEARNING,
        # Longer returns would blame an action for the teammates' exploration after it. Single steps overestimate
        # more, which the lower discount holds in check.
        when("env", one_group=True, n_step=1, discount=0.95, batch_size=64, tau=0.005),
        when("diagnostic", n_step=1),
        _SEQUENCES,
        when("memory", value_rescaling=False, steps_per_update=32, actor_steps_per_update=64, tau=0.02),
        *_SEQUENCES_BY_GAME,
    ]


class QmixAlgorithm(VdnAlgorithm):
    algorithm_name = "qmix"
    implementation = "hfo_marl.agents.qmix:Qmix"
    recurrent_implementation = "hfo_marl.agents.qmix:RecurrentQmix"

    @classmethod
    def reads_true_state(cls, settings: Settings) -> bool:
        """HFO's is mirrored and ordered for one seat, so there the mixer sees the seats' inputs."""
        return settings["env"] is not None


class R2d2Algorithm(QLearningAlgorithm):
    algorithm_name = "r2d2"
    implementation = "hfo_marl.agents.r2d2:R2d2"
    is_recurrent = True

    option_defaults = dict(network="gru")
    task_defaults = [
        *_INDEPENDENT,
        _SEQUENCES,
        when("memory", num_envs=16, steps_per_update=64, actor_steps_per_update=128, tau=0.1, reward_input=True),
        when("memory", n_step=5, discount=0.997, epsilon_steps=20_000, epsilon_final=0.03),
        when("memory", replay_size=100_000, prioritized=True, priority_exponent=0.9, importance_exponent=0.6),
        *_SEQUENCES_BY_GAME,
        when("images", num_envs=8),
        when("sparse", discount=0.997),
    ]


class Agent57Algorithm(R2d2Algorithm):
    algorithm_name = "agent57"
    implementation = "hfo_marl.agents.agent57:Agent57"

    arms = hyperparameter(
        1, "Agent57: the policies in its family, from not curious to as curious as --ro.", low=1, high=64
    )
    last_arm_discount = hyperparameter(
        0.99, "Agent57: the most curious policy's discount, unless --discount is lower.", low=0, high=0.9999
    )
    split_values = hyperparameter(True, "Agent57: the intrinsic reward has a Q-network of its own.")
    retrace = hyperparameter(True, "Agent57: learn from Retrace's targets, not from those of --n-step.")
    retrace_lambda = hyperparameter(0.95, "Agent57: the decay of Retrace's traces.", low=0, high=1)
    bandit = hyperparameter(True, "Agent57: a bandit chooses each episode's policy. Without it they are drawn evenly.")
    bandit_window = hyperparameter(160, "Agent57: the bandit goes by so many last episodes.", low=1, high=100_000)
    bandit_epsilon = hyperparameter(0.5, "Agent57: the share of the bandit's choices that are random.", low=0, high=1)

    task_defaults = [
        *R2d2Algorithm.task_defaults,
        # The longest pieces, as only an episode's first has its novelty refreshed.
        when("memory", arms=8, piece_steps=1000, exploration="NGU+EG", ro=0.3, normalize_intrinsic=False),
        when("images", arms=32, piece_steps=1000),
    ]

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        return {name: value for name, value in super().required_options(settings).items() if name != "arms"}

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        yield from super().idle_options(settings, spec)
        yield "retrace_lambda", not settings["retrace"], "with --no-retrace"
        yield "n_step", settings["retrace"], "unless --no-retrace is given"
        yield "bandit_window bandit_epsilon", not settings["bandit"], "with --no-bandit"
        yield "bandit bandit_window bandit_epsilon last_arm_discount", settings["arms"] == 1, "with --arms 1"

"""The options and defaults of PPO, and of its forms IPPO, MAPPO and HAPPO."""

import math
from typing import Any

from hfo_marl.algorithms.algorithm import Algorithm, Settings
from hfo_marl.algorithms.traits import when
from hfo_marl.parts import IdleOptions, hyperparameter
from hfo_marl.specs import GameSpec
from hfo_marl.system.console import log

_SHORTEST_USEFUL_ROLLOUT = 8  # steps


class PpoAlgorithm(Algorithm):
    algorithm_name = "ppo"
    implementation = "hfo_marl.agents.compiled.ppo:CompiledRolloutPpo"
    recurrent_implementation = "hfo_marl.agents.recurrent_ppo:RecurrentPpo"
    on_policy = can_centralize = can_aim = can_branch = True

    epochs = hyperparameter(3, "PPO: passes over the new steps in one update.", low=1, high=10_000)
    minibatches = hyperparameter(16, "PPO: gradient steps per pass.", low=1, high=1_000_000)
    clip = hyperparameter(0.2, "PPO: how far a probability ratio may stray from 1.", low=0, high=1)
    gae_lambda = hyperparameter(0.9, "PPO: the decay of generalized advantages.", low=0, high=1)
    entropy_weight = hyperparameter(
        0.005, "PPO: the bonus for the entropy of the kind, or with one kind of its Gaussian.", low=0
    )
    advantage_share = hyperparameter(
        1.0,
        "PPO: learn from this share of a rollout's steps. The actor gets those with the largest advantages in size.",
        low=0.01,
        high=1,
    )
    clone_weight = hyperparameter(
        0.0, "PPO: the first weight of a penalty for the divergence from the policy of --init-from.", low=0
    )
    clone_steps = hyperparameter(1_000_000, "PPO: the steps over which that weight falls to 0.", low=1)

    # It explores by sampling its own policy, and can learn from no other.
    option_defaults = dict(warmup_steps=0, epsilon_start=0, epsilon_final=0, explorer="none")
    task_defaults = [
        when(num_envs=1024, steps_per_update=32_768, epochs=1, discount=0.98, max_grad_norm=1, share_weights=True),
        when(eval_every=1_000_000, log_every=100_000),
        when("hfo", precision="auto"),
        when("defended", max_steps=7_000_000, num_envs=512, steps_per_update=16_384, advantage_share=0.5),
        when("defended", discount=0.995, team_reward=True),
        when("defended", "low_level", kicks="aimed"),
        when("defended", "sparse", discount=0.995),  # in place of the task's for any sparse reward
        when("large", kicks="planned", reward="passing", actor_lr=2e-3, critic_lr=2e-3, gae_lambda=0.8),
        when("large", max_steps=20_000_000, eval_every=2_000_000, eval_episodes=3000, log_every=500_000),
        when("large", "warm_start", kicks="aimed"),  # which a policy with plain kicks can take up
        when("hfo", "self_play", max_steps=15_000_000, eval_every=2_500_000, log_every=500_000, reward="possession"),
        when("hfo", "self_play", gae_lambda=0.8, entropy_weight=0.01),
        when("low_level", "self_play", kicks="planned", reward="passing"),
        when("low_level", "self_play", "warm_start", kicks="aimed"),
        when("server", steps_per_update=4096, epochs=3, minibatches=16, actor_lr=1e-3, critic_lr=1e-3),
        when("env", max_steps=500_000, num_envs=32, steps_per_update=1024, eval_every=50_000, log_every=5000),
        when("env", epochs=4, minibatches=8, gae_lambda=0.95, entropy_weight=0.01, actor_lr=1e-3, critic_lr=1e-3),
        when("images", num_envs=16, steps_per_update=512, epochs=3, actor_lr=5e-4, critic_lr=5e-4),
        when("diagnostic", steps_per_update=512, epochs=3, minibatches=4, actor_lr=3e-3, critic_lr=3e-3),
        when("diagnostic", "self_play", steps_per_update=128),
        when("memory", sequence_length=32, advantage_share=1),
        when("env", "memory", hidden=(64,), num_envs=32, steps_per_update=2048, minibatches=4, actor_lr=2e-3),
        when("hfo", "simulator", "warm_start", critic_warmup_steps=200_000),
        # The policy may have a network for each seat.
        when("empty_goal", "warm_start", share_weights=False),
        when("diagnostic", "warm_start", share_weights=False),
    ]

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        required = {"prioritized": False, "retention": False, "warmup_steps": 0, "dataset": None}
        required |= {"clone_weight": 0} if settings["gru_size"] else {}
        return super().required_options(settings) | _without_other_policies(settings) | required

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        with_it = f"with --algorithm {settings['algorithm']}"
        yield (
            "beta tau n_step replay_size piece_steps early_steps update_after_episode refresh_intrinsic",
            True,
            with_it,
        )
        yield "epsilon_start epsilon_final epsilon_steps predictor_every", True, with_it
        yield "share_experience", True, f"{with_it}, whose seats learn together by --share-weights"
        steps = rollout_steps(settings)
        is_longer = settings["gru_size"] and settings["sequence_length"] > steps
        yield "sequence_length", is_longer, f"beyond a rollout's {steps} steps: raise --steps-per-update"
        yield "clone_steps", not settings["clone_weight"], "without --clone-weight"
        yield "batch_size", not _is_curious(settings), f"{with_it}, which has --minibatches"

    @classmethod
    def note_surprises(cls, settings: Settings, typed: Settings) -> None:
        name, steps = settings["algorithm"], rollout_steps(settings)
        if typed.get("exploration", "").endswith("+EG"):
            log.warning(f"--exploration has no effect in its +EG with {name}, which samples its own policy.")
        is_unintended = len(typed.keys() & {"num_envs", "steps_per_update"}) == 1
        if is_unintended and steps < _SHORTEST_USEFUL_ROLLOUT:
            log.info(
                f"with {settings['num_envs']:,} matches, a rollout has {steps} step(s) of each, which advantages can "
                "hardly look ahead in. Lower --num-envs, or raise --steps-per-update."
            )

    @classmethod
    def reads_true_state(cls, settings: Settings) -> bool:
        return settings["central_critic"]


class IppoAlgorithm(PpoAlgorithm):
    algorithm_name = "ippo"
    can_centralize = False


class MappoAlgorithm(PpoAlgorithm):
    algorithm_name = "mappo"
    option_defaults = dict(central_critic=True)

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        return super().required_options(settings) | {"central_critic": True}


class HappoAlgorithm(MappoAlgorithm):
    algorithm_name = "happo"
    implementation = "hfo_marl.agents.compiled.ppo:CompiledHappo"
    recurrent_implementation = "hfo_marl.agents.happo:RecurrentHappo"
    couples_agents = True
    option_defaults = dict(team_reward=True)

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        """Its guarantee of improvement is for a reward that all share."""
        return super().required_options(settings) | {"team_reward": True}


def rollout_steps(settings: Settings) -> int:
    """How many steps of each match a rollout has."""
    return math.ceil(settings["steps_per_update"] / settings["num_envs"])


def _is_curious(settings: Settings) -> bool:
    return bool(settings["intrinsic"]) or settings["exploration"] != "EG"


def _without_other_policies(settings: Settings) -> dict[str, Any]:
    """The values with which no step is played by Ape-X's actors, at random, or by an explorer."""
    required: dict[str, Any] = {"topology": "team"} if settings["topology"] == "apex" else {}
    if settings["exploration"].endswith("EG"):
        required |= {"epsilon_start": 0, "epsilon_final": 0}
    return required | ({"explorer": "none"} if _is_curious(settings) else {})

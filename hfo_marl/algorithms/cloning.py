"""The options and defaults of behaviour cloning."""

from typing import Any

from hfo_marl.algorithms.algorithm import Algorithm, Settings
from hfo_marl.algorithms.traits import when
from hfo_marl.parts import IdleOptions
from hfo_marl.specs import GameSpec


class CloningAlgorithm(Algorithm):
    algorithm_name = "bc"
    implementation = "hfo_marl.agents.cloning:Cloning"
    is_offline = can_aim = can_branch = True
    learns_from_rewards = False

    # Its steps only pace the updates, and show how the clone plays.
    option_defaults = dict(epsilon_start=0, epsilon_final=0, num_envs=8, steps_per_update=8)
    task_defaults = [
        when(batch_size=512, actor_lr=2e-3, lr_final_share=0.01, share_weights=True, max_steps=240_000),
        when(eval_every=40_000, log_every=4000),
        when("defended", "low_level", kicks="aimed"),
        when("env", max_steps=40_000, eval_every=10_000, batch_size=256),
        when("images", batch_size=32, actor_lr=5e-4),
        when("diagnostic", max_steps=4000, batch_size=64),
    ]

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        return super().required_options(settings) | {"exploration": "EG", "intrinsic": None}

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        of_values = "discount n_step beta tau critic_lr team_reward piece_steps retention critic_warmup_steps"
        yield (
            f"{of_values} epsilon_start epsilon_final epsilon_steps",
            True,
            f"with --algorithm {settings['algorithm']}",
        )

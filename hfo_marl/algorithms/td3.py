"""The options and defaults of TD3.

Against an empty goal on the simulator, as in the default run, it has defaults of its own. A sparse reward switches them
off.

Why it has them:
    --hidden, --batch-size: An update of small networks takes under half as long.
    --piece-steps: Steps reach the replay before their episode ends, so the first goals come in half the steps.
    --early-steps: More updates bring the first goals sooner. Later on they would make the policy swing.
    --discount: At 0.985, one more step costs 1.5% of the return, so a long shot that misses 1% of the time is worth
        taking. 0.998 favours safe shots, at about ten more steps to a goal. A lone attacker would then often linger
        until the time-out, so it gets 0.99.
    --actor-noise, --action-noise: The actor maximizes Q(s, vector + noise), and so avoids kicks that need a perfect
        aim. Exploration must cover those noisy vectors.
    --target-noise: Smoothing spoils the aim of the target policy's shots, so the critic undervalues the states before a
        shot.
    --policy-average: The actor drifts with the critic's errors, and the mean of its weights is steadier.
    --exploration, --explorer, --refresh-intrinsic: Curiosity costs little if there is no second policy to train, and
        stored steps keep their rewards. A lone attacker has none, or it would be paid for lingering.
    --predictor-hidden, --predictor-every, --ro: A small predictor is quick, but its error falls slowly. At full weight,
        that would cost the last policy some goals.
"""

from hfo_marl.algorithms.algorithm import Algorithm, Settings
from hfo_marl.algorithms.traits import when
from hfo_marl.parts import IdleOptions, hyperparameter
from hfo_marl.specs import GameSpec

_EMPTY_GOAL = ("simulator", "dense", "empty_goal")


class Td3Algorithm(Algorithm):
    algorithm_name = "td3"
    implementation = "hfo_marl.agents.compiled.td3:CompiledTd3"
    can_centralize = can_aim = True

    policy_delay = hyperparameter(2, "TD3: critic updates per actor update.", low=1)
    action_noise = hyperparameter(0.2, "TD3: deviation of the noise on the parameters that are played.", low=0)
    target_noise = hyperparameter(0.12, "TD3: deviation of the noise that smooths the target.", low=0)
    actor_noise = hyperparameter(0.0, "TD3: deviation of the noise on the vectors that train the actor.", low=0)
    hold_back = hyperparameter(
        0.9, "TD3 with aimed kicks: the share of shots and passes played as touches, to explore.", low=0, high=1
    )

    task_defaults = [
        *Algorithm.task_defaults,
        when(*_EMPTY_GOAL, hidden=(64, 64), batch_size=128, piece_steps=32, max_steps=2_400_000, lr_final_share=0.1),
        when(*_EMPTY_GOAL, early_steps=80_000),
        when(*_EMPTY_GOAL, "warm_start", early_steps=0),
        when(*_EMPTY_GOAL, discount=0.998, action_noise=0.25, actor_noise=0.2, target_noise=0.08, policy_average=0.15),
        when(*_EMPTY_GOAL, exploration="RND+EG", explorer="none", refresh_intrinsic=False),
        when(*_EMPTY_GOAL, predictor_hidden=(32, 32), predictor_every=16, ro=0.1),
        when(*_EMPTY_GOAL, "lone", discount=0.99),
        when(*_EMPTY_GOAL, "lone", exploration="EG", explorer="mixed", refresh_intrinsic=True, early_steps=0),
        when(*_EMPTY_GOAL, "lone", predictor_hidden=(128, 128), predictor_every=4, ro=0.5),
    ]

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        yield "hold_back", settings["kicks"] != "aimed", "without --kicks aimed"
        has_parameters = any(group.actions.width for group in spec.groups)
        yield "action_noise target_noise actor_noise", not has_parameters, "on actions without parameters"

"""What a launcher must know of the built-in algorithms, without importing torch."""

PPO_FORMS = ("ppo", "ippo", "mappo")
TEAM_VALUE_BASED = ("vdn", "qmix")
RECURRENT = ("r2d2", "agent57")  # they always have memory
VALUE_BASED = ("dqn", *TEAM_VALUE_BASED, *RECURRENT)
PPO_VALUES = ("approx_kl", "clip_fraction", "kind_entropy", "explained_variance")  # what it logs, on rollouts


def bandit_values(arms: int) -> list[str]:
    """What Agent57 logs."""
    return ["best_arm", *(f"arm_{arm}_share" for arm in range(arms))] if arms > 1 else []

"""What a launcher must know of the built-in algorithms, without importing torch."""

PPO_FORMS = ("ppo", "ippo", "mappo")
TEAM_VALUE_BASED = ("vdn", "qmix")
VALUE_BASED = ("dqn", *TEAM_VALUE_BASED)
PPO_VALUES = ("approx_kl", "clip_fraction", "kind_entropy", "explained_variance")  # what it logs, on rollouts

"""What a launcher must know of the built-in algorithms, without importing torch."""

PPO_FORMS = ("ppo", "ippo", "mappo")
PPO_VALUES = ("approx_kl", "clip_fraction", "kind_entropy", "explained_variance")  # what it logs, on rollouts

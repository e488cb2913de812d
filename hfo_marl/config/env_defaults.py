"""The defaults for a game of --env, which depend on the algorithm and on whether its agents see images."""

from typing import Any

from hfo_marl.config.algorithms import PPO_FORMS, TEAM_VALUE_BASED, VALUE_BASED

_LARGEST_UNRESIZED, _RESIZED = 128, 84  # pixels along a side

# How long a game takes to learn is unknown, so the rates stay as they are, and a run can be extended.
_ANY = {
    "share_weights": True,
    "discount": 0.99,
    "lr_decay_steps": 0,
    "eval_episodes": 16,
    "eval_every": 20_000,
    "log_every": 2000,
}
_OFF_POLICY = {
    "num_envs": 8,
    "batch_size": 128,
    "steps_per_update": 4,
    "warmup_steps": 2000,
    "epsilon_steps": 20_000,
    "epsilon_final": 0.05,
    "n_step": 3,
    "beta": 0,
    "tau": 0.01,
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
    "replay_size": 200_000,
    "piece_steps": 128,
}
_DQN = {
    "max_steps": 200_000,
    "num_envs": 16,
    "steps_per_update": 8,
    "batch_size": 256,
    "critic_lr": 2e-3,
    "n_step": 5,
    "tau": 0.05,
    "replay_size": 50_000,
    "eval_every": 10_000,
}
# Longer returns would blame an action for the teammates' exploration after it. Single steps overestimate more, which
# the lower discount holds in check.
_AS_A_TEAM = {
    "max_steps": 200_000,
    "one_group": True,
    "n_step": 1,
    "discount": 0.95,
    "batch_size": 64,
    "tau": 0.005,
    "eval_every": 10_000,
}
_WITH_AN_ACTOR = {"max_steps": 50_000, "steps_per_update": 2, "epsilon_steps": 4000, "eval_every": 10_000}
_PPO = {
    "max_steps": 500_000,
    "num_envs": 32,
    "steps_per_update": 1024,
    "epochs": 4,
    "minibatches": 8,
    "gae_lambda": 0.95,
    "entropy_weight": 0.01,
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
    "eval_every": 50_000,
    "log_every": 5000,
}
# An update costs tens of times as much, and so would going through the replay again for its intrinsic rewards.
_IMAGES = {"network": "cnn", "eval_every": 10_000, "log_every": 1000}
_OFF_POLICY_IMAGES = {
    "batch_size": 32,
    "critic_lr": 5e-4,
    "replay_size": "800MB",
    "epsilon_steps": 10_000,
    "refresh_intrinsic": False,
}
_DQN_IMAGES = {"num_envs": 8, "steps_per_update": 4, "n_step": 3, "tau": 0.02}
_PPO_IMAGES = {"num_envs": 16, "steps_per_update": 512, "epochs": 3, "actor_lr": 5e-4, "critic_lr": 5e-4}
_MOST_STORED_IMAGES = 100_000


def env_defaults(algorithm: str) -> dict[str, Any]:
    if algorithm in PPO_FORMS:
        return _ANY | _PPO
    own = _AS_A_TEAM if algorithm in TEAM_VALUE_BASED else _DQN if algorithm in VALUE_BASED else _WITH_AN_ACTOR
    return _ANY | _OFF_POLICY | own


def image_defaults(algorithm: str, shape: tuple[int, int, int]) -> dict[str, Any]:
    """These override `env_defaults`. `shape` is the game's own: channels, height and width."""
    defaults = _IMAGES | ({"frame_size": _RESIZED} if max(shape[1:]) > _LARGEST_UNRESIZED else {})
    if algorithm in PPO_FORMS:
        return defaults | _PPO_IMAGES
    defaults |= _OFF_POLICY_IMAGES | (_DQN_IMAGES if algorithm == "dqn" else {})
    if shape[0] * shape[1] * shape[2] <= _RESIZED**2:
        defaults["replay_size"] = _MOST_STORED_IMAGES
    return defaults

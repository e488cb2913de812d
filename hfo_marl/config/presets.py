"""The named sets of options that --preset gives. A run stores their values, so editing one changes no stored run.

`classic` is the set-up of much published work on HFO, as in https://github.com/tamurajunichi/MARL_SoccerEnv. It logs
every step, at 0.7 kB for each agent, and so up to 70 GB. The other two are for PettingZoo's Knights Archers Zombies.
"""

from typing import Any

KAZ = "pettingzoo.butterfly.knights_archers_zombies_v11:parallel_env"
NAMED: dict[str, dict[str, Any]] = {
    "classic": {
        "scenario": "2v0",
        "frames_per_trial": 100,
        "num_envs": 1,
        "algorithm": "paddpg",
        "inputs": "raw",
        "hidden": (1024, 512, 256, 128),
        "warmup_steps": 1000,
        "update_after_episode": True,
        "steps_per_update": 10,
        "batch_size": 64,
        "replay_size": 500_000,
        "discount": 0.99,
        "n_step": 1,
        "beta": 0.2,
        "tau": 1e-4,
        "actor_lr": 1e-3,
        "critic_lr": 1e-3,
        "lr_decay_steps": 0,
        "max_grad_norm": 10,
        "exploration": "RND",
        "ro": 1,
        "explorer": "none",
        "normalize_intrinsic": False,
        "refresh_intrinsic": False,
        "eval_every": 50_000,
        "log_every": 1000,
        "log_steps": True,
        "max_episodes": 500_000,
    },
    # Knights Archers Zombies as it comes. Falling rates make the greedy policy steadier.
    "kaz-vectors": {
        "env": KAZ,
        "algorithm": "ppo",
        "steps_per_update": 2048,
        "entropy_weight": 0.005,
        "lr_decay_steps": None,
        "lr_final_share": 0.1,
        "eval_every": 80_000,
        "eval_episodes": 16,
        "max_steps": 2_000_000,
    },
    # The same on its images, which take so long to draw that evaluations must be few.
    "kaz-pixels": {
        "env": KAZ,
        "env_args": {"num_archers": 2, "num_knights": 2, "obs_method": "image"},
        "frame_size": 84,
        "grayscale": True,
        "frame_stack": 3,
        "one_group": True,
        "network": "cnn",
        "num_envs": 8,
        "eval_every": 40_000,
        "eval_episodes": 8,
        "max_steps": 300_000,
    },
}

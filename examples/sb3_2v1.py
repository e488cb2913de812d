"""Stable-Baselines3's PPO trains two attackers, who share one policy, against a keeper. It needs SuperSuit."""

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import hfo_marl


def copies(seed, **settings):
    team = hfo_marl.parallel_env(scenario="2v1", action_form="discrete", inputs="compact", kicks="aimed", **settings)
    env = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(team), 8, base_class="stable_baselines3")
    env.venv.reset(seed=seed)  # or all copies would draw the same starts
    return env


model = PPO("MlpPolicy", copies(0), n_steps=128, batch_size=256, n_epochs=4, learning_rate=1e-3).learn(400_000)
print("goal rate", evaluate_policy(model, copies(100, reward="sparse"), n_eval_episodes=400, warn=False)[0])

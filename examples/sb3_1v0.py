"""Stable-Baselines3's PPO learns to score in an empty goal."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

settings = {"action_form": "discrete", "inputs": "compact"}
env = make_vec_env("hfo_marl:HFO-v0", n_envs=16, seed=0, env_kwargs=settings)
model = PPO("MlpPolicy", env, n_steps=128, batch_size=256, n_epochs=4, learning_rate=1e-3, gamma=0.98, seed=0)
model.learn(150_000)

# The sparse reward is 1 for a goal, so its mean is the goal rate.
test = make_vec_env("hfo_marl:HFO-v0", n_envs=16, seed=100, env_kwargs={**settings, "reward": "sparse"})
print("goal rate", evaluate_policy(model, test, n_eval_episodes=200)[0])

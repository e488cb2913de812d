"""SBX's PPO as a peer. See peer.py."""

import jax
import numpy as np
from gymnasium.spaces import Box
from peer import Workload, answer
from sbx import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv


class Noise(VecEnv):
    def __init__(self, workload: Workload) -> None:
        self.random = np.random.default_rng(0)
        super().__init__(workload.envs, Box(-1, 1, (workload.inputs,)), Box(-1, 1, (workload.outputs,)))

    def reset(self):
        return 2 * self.random.random((self.num_envs, *self.observation_space.shape), np.float32) - 1

    def step(self, actions):
        rewards = self.random.uniform(-1, 1, self.num_envs)
        return self.reset(), rewards, np.zeros(self.num_envs, bool), [{}] * self.num_envs

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    step_async = step_wait = close = set_attr = env_method = env_is_wrapped = None


if __name__ == "__main__":
    workload = Workload.from_arguments()
    model = PPO(
        "MlpPolicy",
        Noise(workload) if workload.game == "noise" else make_vec_env(workload.game, workload.envs),
        n_steps=workload.steps,
        batch_size=workload.minibatch,
        n_epochs=workload.epochs,
        policy_kwargs={"net_arch": [workload.width] * 2, "activation_fn": jax.nn.relu},
    )
    model.set_logger(Logger(None, []))
    _, callback = model._setup_learn(total_timesteps=1)

    def update() -> None:
        model.train()
        jax.block_until_ready((model.policy.actor_state, model.policy.vf_state))

    answer(workload, lambda: model.collect_rollouts(model.env, callback, model.rollout_buffer, workload.steps), update)

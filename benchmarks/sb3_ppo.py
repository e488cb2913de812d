"""Stable-Baselines3's PPO on our vector environment, with a run's network sizes, epochs and minibatches."""

import time

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from hfo_marl.config import Config

_KINDS, PARAMETERS = gymnasium.make("hfo_marl:HFO-v0").action_space
KINDS = int(_KINDS.n)

# It takes no tuple of spaces, so an action is a score for each kind, and then the parameters.
FLAT_ACTIONS = gymnasium.spaces.Box(-1, 1, (KINDS + len(PARAMETERS.low),), np.float32)


def unflattened(actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = (actions[..., KINDS:] + 1) / 2
    return actions[..., :KINDS].argmax(axis=-1), PARAMETERS.low + shares * (PARAMETERS.high - PARAMETERS.low)


class BatchedEnvironment(VecEnv):
    """Our vector environment, with the least that its interface needs. This is the library's best case."""

    def __init__(self, matches: int) -> None:
        self.batch = gymnasium.make_vec("hfo_marl:HFO-v0", matches)
        super().__init__(matches, self.batch.single_observation_space, FLAT_ACTIONS)

    def reset(self):
        return self.batch.reset(seed=0)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, _ = self.batch.step(unflattened(self.actions))
        return observations, rewards, terminated | truncated, [{}] * self.num_envs

    def get_attr(self, name, indices=None):
        return [getattr(self.batch, name)] * self.num_envs

    def close(self):
        self.batch.close()

    set_attr = env_method = env_is_wrapped = None


def steps_per_second(config: Config, rollouts: int) -> float:
    options, steps = config.learning, int(config.learning.steps_per_update)
    environment = BatchedEnvironment(config.run.num_envs)
    model = PPO(
        "MlpPolicy",
        environment,
        n_steps=steps // environment.num_envs,
        batch_size=steps // options.minibatches,
        n_epochs=options.epochs,
        policy_kwargs={"net_arch": {"pi": list(options.hidden), "vf": list(options.hidden)}},
        device="cpu",
    )
    model.learn(steps)  # warms up
    started = time.perf_counter()
    model.learn(rollouts * steps)
    return rollouts * steps / (time.perf_counter() - started)

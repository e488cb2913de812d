"""PufferLib 3.0's PPO as a peer, at its fastest on a CPU: with torch.compile and bfloat16. See peer.py."""

import sys

import gymnasium
import numpy as np
import pufferlib
import torch
from gymnasium.spaces import Box
from peer import Workload, answer
from pufferlib import pufferl
from torch import nn

HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


class Noise(pufferlib.PufferEnv):
    def __init__(self, workload: Workload) -> None:
        self.single_observation_space = Box(-1, 1, (workload.inputs,))
        self.single_action_space = Box(-1, 1, (workload.outputs,))
        self.num_agents, self.random = workload.envs, np.random.default_rng(0)
        super().__init__()

    def reset(self, seed=None):
        self.observations[:] = 2 * self.random.random(self.observations.shape, np.float32) - 1
        return self.observations, []

    def step(self, actions):
        self.rewards[:] = self.random.uniform(-1, 1, self.num_agents)
        return self.reset()[0], self.rewards, self.terminals, self.truncations, []


class Policy(nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        inputs, width = workload.inputs, workload.width
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, n))
            for n in (workload.outputs, 1)
        )
        self.log_std = nn.Parameter(torch.zeros(workload.outputs))

    def forward(self, observations, state=None):
        # PufferLib's own `precision` has an effect only on CUDA.
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            means, values = self.actor(observations), self.critic(observations)
        return torch.distributions.Normal(means.float(), self.log_std.exp(), validate_args=False), values.float()

    forward_eval = forward


class QuietTrainer(pufferl.PuffeRL):
    def print_dashboard(self, clear=False):
        pass

    def save_checkpoint(self):
        pass


def environments(workload: Workload):
    if workload.game == "noise":
        return Noise(workload)

    def make(buf=None, seed=0):
        return pufferlib.emulation.GymnasiumPufferEnv(gymnasium.make(workload.game), buf=buf)

    return pufferlib.vector.make(make, backend=pufferlib.vector.Serial, num_envs=workload.envs)


if __name__ == "__main__":
    workload = Workload.from_arguments()
    del sys.argv[1:]  # which load_config would parse
    config = pufferl.load_config("default")["train"] | {
        "env": workload.game,
        "device": "cpu",
        "optimizer": "adam",
        "learning_rate": 3e-4,
        "total_timesteps": 10**10,
        "bptt_horizon": workload.steps,
        "minibatch_size": workload.minibatch,
        "update_epochs": workload.epochs,
        "compile": True,
    }
    torch.set_flush_denormal(True)
    trainer = QuietTrainer(config, environments(workload), Policy(workload))
    trainer.utilization.stop()  # a thread that would keep the process alive
    answer(workload, trainer.evaluate, trainer.train)

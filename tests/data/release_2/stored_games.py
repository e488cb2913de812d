"""The games of the runs in this folder."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Gauges(gymnasium.Env):
    """Each of eight steps pays 1 for naming the cue."""

    observation_space, action_space = spaces.Box(0, 200, (3,)), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.draw(), {}

    def step(self, action):
        self.age += 1
        reward = float(action == self.cue)
        return self.draw(), reward, self.age == 8, False, {}

    def draw(self):
        self.cue = self.np_random.integers(2)
        return self.see()

    def see(self):
        return np.float32([*self.np_random.uniform(0, 200, 2), self.cue])


class Camera(Gauges):
    observation_space = spaces.Box(0, 255, (8, 8, 3), np.uint8)

    def see(self):
        return self.np_random.integers(0, 128, (8, 8, 3), np.uint8) + np.uint8(127 * self.cue)


class CameraAndGauges(Gauges):
    observation_space = spaces.Dict(camera=Camera.observation_space, gauges=Gauges.observation_space)

    def see(self):
        return {"camera": Camera.see(self), "gauges": super().see()}


class Pair(ParallelEnv):
    """Two agents with a `Gauges` each, and a state."""

    possible_agents, state_space = ("one_0", "one_1"), spaces.Box(0, 8, (3,))

    def __init__(self):
        self.games = {agent: Gauges() for agent in self.possible_agents}

    def observation_space(self, agent):
        return Gauges.observation_space

    def action_space(self, agent):
        return Gauges.action_space

    def state(self):
        return np.float32([self.games["one_0"].age, *(game.cue for game in self.games.values())])

    def reset(self, seed=None, options=None):
        self.agents, seeds = list(self.games), np.random.default_rng(seed).integers(1000, size=2).tolist()
        return {agent: self.games[agent].reset(own)[0] for agent, own in zip(self.agents, seeds, strict=True)}, {}

    def step(self, actions):
        results = [self.games[agent].step(actions[agent]) for agent in self.games]
        self.agents = [] if results[0][2] else self.agents
        return tuple(dict(zip(self.games, values, strict=True)) for values in zip(*results, strict=True))

"""Games as a user would write them, for --env."""

import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Orchard(ParallelEnv):
    """An apple and a stone fall towards each agent, which sees only pixels. An apple pays 1, and a stone kills.

    With its 4 drops, perfect play returns 4 for each agent, and random play about 0.6.
    """

    possible_agents = ("picker_0", "picker_1")
    metadata = {"render_fps": 5}
    _SIDE, _DROPS = 5, 4

    def __init__(self, scale=2, render_mode=None):
        self.scale, self.render_mode = scale, render_mode

    def observation_space(self, agent):
        return spaces.Box(0, 255, (self._SIDE * self.scale, self._SIDE * self.scale, 3), np.uint8)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.random, self.agents, self.clock = np.random.default_rng(seed), list(self.possible_agents), 0
        self.places = dict.fromkeys(self.agents, 2)
        self._drop()
        return {agent: self._image(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.clock += 1
        lands, rewards, deaths = self.clock % 4 == 0, {}, {}
        for agent, action in actions.items():
            self.places[agent] = min(max(self.places[agent] + action - 1, 0), self._SIDE - 1)
            rewards[agent], deaths[agent] = (lands and self.places[agent] == place for place in self.falling[agent])
        if lands:
            self._drop()
        is_over = self.clock == 4 * self._DROPS
        self.agents = [agent for agent in actions if not deaths[agent] and not is_over]
        images = {agent: self._image(agent) for agent in actions}
        return images, rewards, deaths, dict.fromkeys(actions, is_over), {agent: {} for agent in actions}

    def render(self):
        return np.hstack([self._image(agent) for agent in self.possible_agents]) if self.render_mode else None

    def _drop(self):
        self.falling = {agent: self.random.permutation(self._SIDE)[:2] for agent in self.possible_agents}

    def _image(self, agent):
        image = np.zeros((self._SIDE, self._SIDE, 3), np.uint8)
        image[self.clock % 4, self.falling[agent], [1, 0]] = image[-1, self.places[agent], 2] = 255
        return image.repeat(self.scale, 0).repeat(self.scale, 1)


class Zoo(ParallelEnv):
    """Each kind of agent has other spaces, and is paid 1 for the action that its cue names. It checks each action.

    `bird_1` dies at step 2, and `late` appears at step 3. The best return is 5 + 2 + 5 + 5 + 2 = 19.
    """

    possible_agents = ("bird_0", "crab", "bird_1", "snail", "late")
    _BIRD = spaces.Dict(observation=spaces.Discrete(2, start=5), action_mask=spaces.MultiBinary(4))
    _SPACES = {
        "bird": (_BIRD, spaces.Discrete(4, start=-1)),
        "crab": (spaces.Tuple([spaces.Box(0, 1, (2, 2)), spaces.Discrete(3)]), spaces.MultiDiscrete([2, 3])),
        "snail": (spaces.Box(0, 1, (1,), np.float64), spaces.Box(np.float32([0, -5]), np.float32([10, 5]))),
        "late": (spaces.Box(0, 1, (3,)), spaces.Discrete(2)),
    }

    def __init__(self, without=()):
        self.possible_agents = [agent for agent in self.possible_agents if agent not in without]

    def observation_space(self, agent):
        return self._SPACES[agent.partition("_")[0]][0]

    def action_space(self, agent):
        return self._SPACES[agent.partition("_")[0]][1]

    def reset(self, seed=None, options=None):
        self.random, self.clock = np.random.default_rng(seed), 0
        self.agents = [agent for agent in self.possible_agents if agent != "late"]
        return self._observe(self.agents), {}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        rewards = {agent: self._reward(agent, action) for agent, action in actions.items()}
        self.clock += 1
        shown = [*actions, *["late"] * (self.clock == 3 and "late" in self.possible_agents)]
        ends = {agent: self.clock == (2 if agent == "bird_1" else 5) for agent in shown}
        self.agents = [agent for agent in shown if not ends[agent]]
        return self._observe(shown), rewards, ends, dict.fromkeys(shown, False), {}

    def _reward(self, agent, action):
        assert self.action_space(agent).contains(action), action
        if agent.startswith("bird"):
            assert action + 1 != self.forbidden, "it is masked"
            return float(action + 1 == self.cue)
        if agent == "snail":
            return max(0.0, min(1.0, 2 - abs(action[0] - 2 - 6 * self.cue) / 2))
        return float(np.array_equal(action, [self.cue, 2 * self.cue] if agent == "crab" else self.cue))

    def _observe(self, agents):
        self.cue, self.forbidden = cue, forbidden = self.random.integers([0, 2], [2, 4])
        seen = {
            "bird": {"observation": 5 + cue, "action_mask": (np.arange(4) != forbidden).astype(np.int8)},
            "crab": (np.full((2, 2), 0.5, np.float32), 2 * cue),
            "snail": np.array([float(cue)]),
            "late": np.full(3, cue, np.float32),
        }
        return {agent: seen[agent.partition("_")[0]] for agent in agents}


class Shifts(ParallelEnv):
    """Each agent earns 1 a step. `early` is truncated after 3 steps, and `late` after 6.

    With `bonus`, `extra` appears at step 2 and is paid that at once.
    """

    def __init__(self, bonus=0):
        self.bonus, self.possible_agents = bonus, ["early", "late", *["extra"] * bool(bonus)]

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.clock, self.agents = 0, ["early", "late"]
        return dict.fromkeys(self.agents, np.ones(1, np.float32)), {}

    def step(self, actions):
        self.clock += 1
        rewards = dict.fromkeys(actions, 1.0) | ({"extra": self.bonus} if self.bonus and self.clock == 2 else {})
        cut = {agent: self.clock == (3 if agent == "early" else 6) for agent in rewards}
        self.agents = [agent for agent in rewards if not cut[agent]]
        return dict.fromkeys(rewards, np.ones(1, np.float32)), rewards, dict.fromkeys(rewards, False), cut, {}


class Faulty(gymnasium.Env):
    """It goes wrong once a file exists. A worker that dies or hangs removes the file first."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def __init__(self, trigger="", always=None):
        self.trigger, self.always = Path(trigger), always

    def reset(self, seed=None, options=None):
        print("a game that talks")
        self.clock = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.clock += 1
        fault = self.always or (self.trigger.is_file() and self.trigger.read_text())
        if fault in ("die", "hang"):
            if not self.always:
                self.trigger.unlink()
            os._exit(3) if fault == "die" else time.sleep(3600)
        if fault == "exit":
            sys.exit("the players went home")
        if fault in ("raise", f"raise on rank {os.environ.get('RANK')}"):
            raise KeyError("the roof fell in")
        info = {"action_mask": np.int8([1, 0])} if fault == "mask" else {}
        seen = {"nan": np.float32([0, np.nan]), "shape": np.zeros(3, np.float32)}.get(fault, np.zeros(2, np.float32))
        return seen, {"reward": np.inf, "jackpot": 1e39}.get(fault, float(action)), self.clock == 10, False, info


class Numbered(gymnasium.Env):
    """Each pixel has the step's number. Every fourth episode ends at once, and the others are cut short."""

    action_space = spaces.Discrete(2)

    def __init__(self, side=3, steps=20):
        self.observation_space, self.steps, self.episodes = spaces.Box(0, 255, (side, side), np.uint8), steps, 0

    def reset(self, seed=None, options=None):
        self.clock, self.episodes = 1, self.episodes + 1
        return np.full(self.observation_space.shape, 1, np.uint8), {}

    def step(self, action):
        self.clock += 1
        seen = np.full(self.observation_space.shape, self.clock, np.uint8)
        return seen, 0.0, self.episodes % 4 == 0, self.clock > self.steps, {}


class NumberedTwice(gymnasium.ObservationWrapper):
    """Beside the image, a gauge has a thousand times the step's number."""

    def __init__(self):
        super().__init__(Numbered(side=4))
        self.observation_space = spaces.Dict(camera=self.observation_space, gauge=spaces.Box(0, np.inf, (1,)))

    def observation(self, image):
        return {"camera": image, "gauge": np.float32([1000.0 * image[0, 0]])}


class Blank(gymnasium.Env):
    """Its image is black, and it takes no `render_mode`."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(8, 8, 3)):
        self.observation_space = spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, seed=None, options=None):
        return self.observation_space.low, {}

    def step(self, action):
        return self.observation_space.low, 1.0, True, False, {}


class Weather(gymnasium.Env):
    """Each of ten steps pays 1 for naming the rain, which is seen in metres beside a pressure in pascals."""

    observation_space = spaces.Dict(gauges=spaces.Box(0, np.inf, (2,)), season=spaces.Discrete(2))
    action_space = spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return self._draw(), {}

    def step(self, action):
        self.clock, reward = self.clock + 1, float(action == self.rain)
        return self._draw(), reward, self.clock == 10, False, {}

    def _draw(self):
        self.rain = self.np_random.integers(3)
        return {"gauges": np.float32([self.np_random.normal(1e5, 500), 1e-3 * self.rain]), "season": 1}


class Webcam(Weather):
    """A camera shows noise, and the rain is either in its colour or on the gauges."""

    observation_space = spaces.Dict(camera=spaces.Box(0, 255, (8, 8, 3), np.uint8), **Weather.observation_space)

    def __init__(self, on_camera=False):
        self.on_camera = on_camera

    def _draw(self):
        seen, camera = super()._draw(), self.np_random.integers(128, size=(8, 8, 3), dtype=np.uint8)
        camera[..., self.rain] += 127 * self.on_camera
        seen["gauges"][1] *= not self.on_camera
        return seen | {"camera": camera}


class Forbidding(Weather):
    def action_masks(self):
        return np.arange(3) != self.rain

    def step(self, action):
        assert action != self.rain, "it is masked"
        return super().step(action)


class Hidden(ParallelEnv):
    """Both agents are paid a prize of 0 or 2 that they cannot see, and that the state has in cents."""

    possible_agents = ("one_0", "one_1")

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def state(self):
        return np.float32([100 * self.prize])

    def action_masks(self):
        return {agent: np.int8([0, 1]) for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.prize, self.agents = 2 * np.random.default_rng(seed).integers(2), list(self.possible_agents)
        return dict.fromkeys(self.agents, np.zeros(1, np.float32)), {}

    def step(self, actions):
        assert set(actions.values()) == {1}, "it is masked"
        self.agents = []
        return {}, dict.fromkeys(actions, self.prize), dict.fromkeys(actions, True), {}, {}


class Untidy(Faulty):
    """It starts two processes and leaves them running, one in a session of its own. It notes their ids, and its end."""

    def __init__(self, notes, closing_seconds=0, **faults):
        super().__init__(**faults)
        self.notes, self.closing_seconds = Path(notes), closing_seconds
        self.helpers = [subprocess.Popen(["sleep", "60"], start_new_session=alone) for alone in (False, True)]
        for helper in self.helpers:
            (self.notes / f"{helper.pid}.started").touch()

    def close(self):
        time.sleep(self.closing_seconds)
        (self.notes / f"{self.helpers[0].pid}.closed").touch()


def with_spaces(observations="Box", actions="Discrete"):
    known = {
        "Box": spaces.Box(0, 1, (2,)),
        "Discrete": spaces.Discrete(2),
        "Text": spaces.Text(5),
        "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    }
    env = Faulty()
    env.observation_space, env.action_space = known[observations], known[actions]
    return env


class Password(gymnasium.Env):
    """An image shows one of two corners at first, and then nothing. The fourth step pays 1 for naming it."""

    observation_space, action_space = spaces.Box(0, 255, (4, 4), np.uint8), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.clock, self.cue = 0, np.random.default_rng(seed).integers(2)
        image = np.zeros((4, 4), np.uint8)
        image[-self.cue, -self.cue] = 255
        return image, {}

    def step(self, action):
        self.clock += 1
        is_over = self.clock == 4
        return np.zeros((4, 4), np.uint8), float(is_over and action == self.cue), is_over, False, {}

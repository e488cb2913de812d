"""A small game with parameterized actions, after the Platform domain (Masson et al. 2016).

PYTHONPATH=examples hfo-marl train --env ledges:Ledges --algorithm mpdqn
"""

import gymnasium
import numpy as np
from gymnasium import spaces

RUN, HOP, LEAP = range(3)
REACH = (8.0, 12.0, 24.0)  # the longest distance of each
LEDGES = np.array([(0.0, 25.0), (35.0, 62.0), (74.0, 100.0)])
HURDLE_RADIUS, NOISE = 1.5, 0.3


class Ledges(gymnasium.Env):
    """Cross three ledges. Only a leap crosses a gap, and only a hop clears the hurdle that stands somewhere on each.

    An action is a kind, and a distance for each. The reward is the share of the way gained, so the best return is 1.
    """

    observation_space = spaces.Box(-100, 100, (4,), np.float32)
    action_space = spaces.Tuple((spaces.Discrete(3), spaces.Tuple(spaces.Box(0, reach, (1,)) for reach in REACH)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = 0.0, 0
        self.hurdles = LEDGES[:, 0] + self.np_random.uniform(10, 16, len(LEDGES))
        return self.observe(), {}

    def observe(self):
        """Where it is, how far its ledge's hurdle and edge are, and whether that hurdle is still ahead."""
        ledge = max(0, np.searchsorted(LEDGES[:, 0], self.position, side="right") - 1)
        to_hurdle = self.hurdles[ledge] - self.position
        return np.float32([min(self.position, 100), to_hurdle, LEDGES[ledge, 1] - self.position, to_hurdle > 0])

    def step(self, action):
        kind, distances = action
        start, end = self.position, self.position + max(0, distances[kind][0] + self.np_random.normal(0, NOISE))
        crosses_hurdle = ((start < self.hurdles) & (self.hurdles < end)).any()
        crosses_gap = ((start < LEDGES[:, 0]) & (end > LEDGES[:, 0])).any()
        lands = end >= 100 or ((LEDGES[:, 0] <= end) & (end <= LEDGES[:, 1])).any()
        crashes = (crosses_hurdle and kind != HOP) or (abs(self.hurdles - end) < HURDLE_RADIUS).any()
        falls = not lands or crashes or (crosses_gap and kind != LEAP)
        self.position, self.age = start if falls else end, self.age + 1
        reward = (min(self.position, 100) - start) / 100
        return self.observe(), reward, bool(falls or end >= 100), self.age >= 50, {}

"""CartPole without its velocities, which takes memory. From this folder:

hfo-marl train --env hidden_velocities:cartpole --algorithm r2d2
"""

import gymnasium
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

SHOWN = [0, 2]  # the cart's position and the pole's angle


def cartpole(render_mode: str | None = None) -> gymnasium.Env:
    env = gymnasium.make("CartPole-v1", render_mode=render_mode)
    bounds = env.observation_space
    return TransformObservation(env, lambda seen: seen[SHOWN], spaces.Box(bounds.low[SHOWN], bounds.high[SHOWN]))

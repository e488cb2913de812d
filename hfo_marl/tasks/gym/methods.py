"""The methods that a game may have beside `reset` and `step`: `action_masks` and `state`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

MaskReader = Callable[[Sequence[Any]], Mapping[Any, Any]]  # from some agents to their masks


def method_of(env: Any, name: str) -> Callable[..., Any] | None:
    """Also one that a wrapper hides."""
    return next(filter(callable, (getattr(own, name, None) for own in (env, getattr(env, "unwrapped", None)))), None)


def mask_reader(env: Any) -> MaskReader | None:
    """`action_masks` gives a dict by agent, or takes an agent and gives its mask."""
    if not callable(method := getattr(env, "action_masks", method_of(env, "action_masks"))):
        return None
    owner = getattr(method, "__self__", env)
    if owner is getattr(env, "unwrapped", env) is not env and any(
        owner.action_space(agent) != env.action_space(agent) for agent in env.possible_agents
    ):
        return None  # a wrapper has other actions than those that are masked
    if inspect.signature(method).parameters:
        return lambda agents: {agent: method(agent) for agent in agents}
    return lambda agents: method()


def flat_state(env: Any) -> np.ndarray:
    """Raises NotImplementedError if the game has no state."""
    try:
        state = method() if (method := method_of(env, "state")) else None
    except AttributeError as error:
        if error.name != "metadata":  # which PettingZoo's own `state` needs for the text of its NotImplementedError
            raise
        state = None
    if state is None:
        raise NotImplementedError
    space = getattr(env, "state_space", None)
    if isinstance(space, spaces.Space) and not isinstance(space, spaces.Box):
        state = spaces.flatten(space, state)
    elif isinstance(state, Mapping):
        state = np.concatenate([np.ravel(part) for part in state.values()])
    return np.array(state, dtype=np.float32).ravel()

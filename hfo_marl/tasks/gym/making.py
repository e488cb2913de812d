"""Makes the environment that --env names, reads its masks and state, and turns its exceptions into clear messages."""

import contextlib
import functools
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo.utils.conversions import aec_to_parallel, aec_to_parallel_wrapper

from hfo_marl.config.classes import GIVEN_AS_OBJECTS, look_in_working_folder
from hfo_marl.distributed import signals
from hfo_marl.errors import HfoMarlError, InputError, RunError
from hfo_marl.tasks.gym.registries import make_registered, register_atari, registration

_EXTRAS = {"pygame": "games", "pymunk": "games", "mpe2": "games", "ale_py": "atari"}  # of hfo_marl, by package
_LONE_AGENT = "agent"
HEADLESS = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}  # so that pygame looks for no screen
MaskReader = Callable[[Sequence[Any]], Mapping[Any, Any]]  # from some agents to their masks


def _missing_module(error: BaseException | None) -> str | None:
    """The module whose import failed, if any. Libraries wrap that failure in errors of their own."""
    while error is not None and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__ or (error.__context__ if isinstance(error, ImportError) else None)
    return None if error is None else error.name


def _needs(module: str) -> str:
    package, _, part = module.partition(".")
    if part and package in sys.modules:
        return f"needs {module}, and the {package} that is installed has no such module. Check its name and version."
    if package in _EXTRAS:
        return f"needs the package {package}. In a clone of hfo_marl, run: pip install '.[{_EXTRAS[package]}]'"
    return f"needs the module {package}. Install it, run from its folder, or add that to PYTHONPATH."


@contextlib.contextmanager
def report_game_errors(name: str, doing: str, kind: type[HfoMarlError] = RunError) -> Iterator[None]:
    """Turns whatever the game's code raises into one message, with its line. A second Ctrl-C interrupts that code."""
    outermost = {threading.get_ident()} - signals.THREADS_IN_A_GAME
    try:
        signals.THREADS_IN_A_GAME.update(outermost)
        yield
    except HfoMarlError:
        raise
    except (Exception, SystemExit, signals.SecondSignal) as error:
        frame = [entry for entry in traceback.extract_tb(error.__traceback__) if entry.filename != signals.__file__][-1]
        where = f"({frame.filename}, line {frame.lineno})"
        if isinstance(error, signals.SecondSignal):
            raise kind(f"A second signal has stopped --env {name} {where}.") from None
        module = _missing_module(error)
        # Gymnasium's own error names the extra to install.
        if module and (module in _EXTRAS or not isinstance(error, gymnasium.error.DependencyNotInstalled)):
            raise kind(f"--env {name} {_needs(module)}") from None
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0][:300].rstrip(".: ")
        raise kind(
            f"--env {name} failed {doing}: {cause} {where}. Mend the game, or check --env and --env-args."
        ) from error
    finally:
        signals.THREADS_IN_A_GAME.difference_update(outermost)


def _masks_through_wrappers(env: gymnasium.Env) -> Callable[[], Any] | None:
    """The game's `action_masks` method, unless a wrapper has changed the actions that it speaks of."""
    while not callable(masks := getattr(env, "action_masks", None)):
        if not isinstance(env, gymnasium.Wrapper):
            return None
        if isinstance(env, gymnasium.ActionWrapper) or env.action_space != env.env.action_space:
            return None
        env = env.env
    return masks


class _LoneAgent:
    """A Gymnasium environment with PettingZoo's parallel interface."""

    possible_agents = agents = (_LONE_AGENT,)

    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        masks = _masks_through_wrappers(env)
        self.action_masks = masks and (lambda: {_LONE_AGENT: masks()})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._env.observation_space

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space

    def reset(self, seed: int | None) -> list[dict]:
        return [{_LONE_AGENT: part} for part in self._env.reset(seed=seed)]

    def step(self, actions: dict) -> list[dict]:
        return [{_LONE_AGENT: part} for part in self._env.step(actions[_LONE_AGENT])]


class _TupleOfAgents:
    """A Gymnasium environment of several agents, as lbforaging and rware are, with PettingZoo's parallel interface."""

    action_masks = None

    def __init__(self, env: Any) -> None:
        self._env = env
        self._actions: dict = {}
        self.possible_agents = self.agents = [f"{_LONE_AGENT}_{place}" for place in range(len(env.action_space))]

    @staticmethod
    def fits(env: gymnasium.Env) -> bool:
        """A lone agent may have tuples too. So the game must have `n_agents`."""
        seen, actions = env.observation_space, env.action_space
        if not (isinstance(seen, spaces.Tuple) and isinstance(actions, spaces.Tuple) and len(seen) == len(actions)):
            return False
        return getattr(env.unwrapped, "n_agents", None) == len(actions)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._env.observation_space[self.agents.index(agent)]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space[self.agents.index(agent)]

    def reset(self, seed: int | None) -> tuple[dict, dict]:
        observations, _ = self._env.reset(seed=seed)
        return dict(zip(self.agents, observations, strict=True)), {}

    def step(self, actions: dict) -> list[dict]:
        """An agent that is done, while others play on, repeats its last action."""
        self._actions |= actions
        observations, *results, _ = self._env.step(tuple(self._actions[agent] for agent in self.agents))
        by_agent = [observations, *(np.broadcast_to(result, len(self.agents)) for result in results)]
        return [*(dict(zip(self.agents, values, strict=True)) for values in by_agent), {}]


def factory_of(name: str) -> Callable[..., Any]:
    """Imports what defines or registers the game."""
    if name in GIVEN_AS_OBJECTS:
        return GIVEN_AS_OBJECTS[name]
    module_name, colon, attribute = name.rpartition(":")
    if colon:
        look_in_working_folder()
        module = importlib.import_module(module_name)
        if callable(found := getattr(module, attribute, None)):
            return found
        if attribute.isidentifier() and registration(name) is None:
            raise InputError(f"--env {name}: the module {module_name} has no function or class {attribute}.")
    register_atari(attribute)
    return functools.partial(make_registered, attribute)


def _made(factory: Callable[..., Any], arguments: dict[str, Any], renders: bool) -> Any:
    if renders:
        # Only a try can tell: `gymnasium.make`, like many a factory, takes any keyword and hands it on.
        with contextlib.suppress(TypeError), warnings.catch_warnings(action="ignore"):
            return factory(**arguments | {"render_mode": "rgb_array"})
    return factory(**arguments)


def make_env(name: str, env_args: str, renders: bool = False) -> Any:
    """Returns the game with PettingZoo's parallel interface. `renders` asks for images, if the game has any."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if renders:
        os.environ.update(HEADLESS | dict(os.environ))
    with report_game_errors(name, "to start", InputError):
        env = _made(factory_of(name), json.loads(env_args), renders)
    if isinstance(env, gymnasium.Env):
        return _TupleOfAgents(env) if _TupleOfAgents.fits(env) else _LoneAgent(env)
    if isinstance(env, pettingzoo.AECEnv):
        if not env.metadata.get("is_parallelizable"):
            raise InputError(
                f"The agents of --env {name} take turns. Give --env a function that wraps the game in PettingZoo's "
                "turn_based_aec_to_parallel."
            )
        env = aec_to_parallel(env)
    if type(env) is aec_to_parallel_wrapper:
        # Before each agent's turn it makes an observation that it throws away. On images that is half of a step.
        env.aec_env.last = functools.partial(env.aec_env.last, observe=False)
    if not getattr(env, "possible_agents", None):
        raise InputError(
            f"--env {name} gave a {type(env).__name__}. It must give a Gymnasium environment, or a PettingZoo parallel "
            "one that has `possible_agents`."
        )
    return env


def _method_of(env: Any, name: str) -> Callable[..., Any] | None:
    """The environment's method of a name, even if a wrapper hides it, or None."""
    return next(
        filter(callable, (getattr(layer, name, None) for layer in (env, getattr(env, "unwrapped", None)))), None
    )


def mask_reader(env: Any) -> MaskReader | None:
    """A reader of the game's `action_masks`, if any. That gives a dict by agent, or takes an agent."""
    if not callable(method := getattr(env, "action_masks", _method_of(env, "action_masks"))):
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
    """The game's `state()` as a flat vector. Raises NotImplementedError if it has none."""
    try:
        state = method() if (method := _method_of(env, "state")) else None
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

"""The games that Gymnasium and PettingZoo know by an id."""

import importlib
import importlib.util
import re
import sys
from typing import Any

import gymnasium
import pettingzoo

from hfo_marl.errors import InputError, suggestion

_REGISTRIES = (gymnasium.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry)


def _family(game_id: str) -> str:
    """An id without its version."""
    return re.sub(r"[-_]v\d+$", "", game_id)


def _versions(registry: dict[str, Any], game_id: str) -> list[Any]:
    return [spec for key, spec in registry.items() if _family(key) == _family(game_id)]


def registration(name: str) -> str | None:
    """How this process has registered the game that --env names, as a text that a worker compares with its own.

    Returns None if this process has not registered it, or has not imported the module that would.
    """
    module, _, game_id = name.rpartition(":")
    if module and module not in sys.modules:
        return None
    specs = [spec for registry in _REGISTRIES for spec in _versions(registry, game_id)]
    return re.sub(r" at 0x[0-9a-f]+", "", repr(specs)) if specs else None


def register_atari(game_id: str) -> None:
    """Importing ale_py registers Atari's games. It takes a while, so only an id that may be one of them does."""
    is_unknown = not any(_versions(registry, game_id) for registry in _REGISTRIES)
    is_atari = game_id.startswith("ALE/") or "NoFrameskip-" in game_id
    if is_atari or "ale_py" in sys.modules or (is_unknown and importlib.util.find_spec("ale_py")):
        ale = importlib.import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or each match would print a banner


def make_registered(game_id: str, **arguments: Any) -> Any:
    if game_id not in gymnasium.registry:
        for kind, registry in (("parallel", pettingzoo.parallel_registry), ("aec", pettingzoo.aec_registry)):
            if versions := [spec.id for spec in _versions(registry, game_id)]:
                if re.sub(r"_v(?=\d+$)", "-v", game_id) not in (*versions, _family(game_id)):
                    raise InputError(
                        f"PettingZoo {pettingzoo.__version__} has no {game_id}. Give --env {' or '.join(versions)}."
                    )
                return pettingzoo.make(kind, game_id, **arguments)
        namespace, slash, _ = game_id.partition("/")
        known = [key for key in pettingzoo.aec_registry if key.startswith(f"{namespace}/")]
        if slash and known:  # Gymnasium would ask for a package of that name
            raise InputError(f"PettingZoo has no game {game_id}.{suggestion(game_id, known)}")
    return gymnasium.make(game_id, disable_env_checker=True, **arguments)  # our own checks say more

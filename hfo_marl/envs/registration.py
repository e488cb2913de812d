"""Registers `HFO-v0` whichever of Gymnasium and this package is imported first, without importing Gymnasium.

`gymnasium.make("hfo_marl:HFO-v0")` only imports this package, which does nothing the second time. And the package may
not import Gymnasium, and so NumPy: under `hfo-marl legacy`, the NumPy on PYTHONPATH may be built for another Python.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def _register(gymnasium: ModuleType) -> None:
    gymnasium.register(
        "HFO-v0",
        entry_point="hfo_marl.envs.gymnasium_envs:HalfFieldEnv",
        vector_entry_point="hfo_marl.envs.gymnasium_envs:HalfFieldVectorEnv",
        # Their wrappers would hide `action_masks` and `state`.
        order_enforce=False,
        disable_env_checker=True,
    )


class _RegisterOnImport:
    """An import hook: it lets the finders after it find Gymnasium, and adds a step to loading it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :] if name == "gymnasium" and not target else []
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    _register(module)

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec


_HOOK = _RegisterOnImport()


def register_with_gymnasium() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    elif _HOOK not in sys.meta_path:
        sys.meta_path.insert(0, _HOOK)

"""Users' classes: finding those that options name as `module:Class`, and the options that they declare."""

import dataclasses
import importlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from hfo_marl.config.declaring import convert, flag, option
from hfo_marl.config.options import CLASS_OPTIONS, FIELDS, HYPERPARAMETERS, PARTS
from hfo_marl.config.presets import KAZ
from hfo_marl.config.upgrade import RESERVED_NAMES
from hfo_marl.errors import InputError, as_input_error

Base = TypeVar("Base")
Fields = dict[str, dataclasses.Field]

# Flags of training and of sweeps that are no options.
_OTHER_FLAGS = ("run_dir", "resume", "config", "preset", "help", "out", "cores", "seeds", "dry_run", "json", "file")
GIVEN_AS_OBJECTS: dict[str, Any] = {}  # classes and functions that were passed in Python and cannot be imported
IMPORTED_MODULES: set[str] = set()  # of users' classes


def users_classes(settings: Mapping[str, Any]) -> dict[str, str]:
    """The options that name a `module:Class`."""
    return {name: settings[name] for name in CLASS_OPTIONS if ":" in str(settings.get(name))}


def named(value: Any) -> Any:
    """Gives a class or a function a name that this process finds it by, even if it is local. Other values stay."""
    if not callable(value):
        return value
    own_name = getattr(value, "__name__", type(value).__name__).strip("<>")  # a partial has none, and a lambda's has <>
    GIVEN_AS_OBJECTS[name := f"{value.__module__}:{own_name}"] = value
    if getattr(sys.modules.get(value.__module__), own_name, None) is value:
        del GIVEN_AS_OBJECTS[name]  # an import finds it, and will find the new one if its cell is run again
    return name


def is_users(name: object) -> bool:
    return isinstance(name, str) and ":" in name


def must_be_named(name: object) -> bool:
    """Whether the user must type it again, as a stored file must not decide what is imported. KAZ is our preset's."""
    return is_users(name) and name != KAZ


def look_in_working_folder() -> None:
    if os.getcwd() not in sys.path:  # `python -m` puts it there for the ranks, but `hfo-marl` does not
        sys.path.append(os.getcwd())


def import_class(name: str) -> type:
    if name in GIVEN_AS_OBJECTS:
        return GIVEN_AS_OBJECTS[name]
    module_name, _, class_name = name.partition(":")
    IMPORTED_MODULES.add(module_name)
    look_in_working_folder()
    with as_input_error(f"Cannot import {name}"):
        try:
            module = importlib.import_module(module_name)
        except ImportError as error:
            raise InputError(
                f"Cannot import {name}: {error}. Run from its folder, or add that to PYTHONPATH."
            ) from None
    if not isinstance(found := getattr(module, class_name, None), type):
        raise InputError(f"Cannot import {name}: the module {module_name} has no class {class_name}.")
    return found


def find_class(name: str, built_in: Mapping[str, type[Base]], base: type[Base]) -> type[Base]:
    """Looks up an option that names a built-in class or a user's `module:Class`."""
    found = built_in[name] if name in built_in else import_class(name)
    if not issubclass(found, base):
        raise InputError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    return found


def builds_on_the_sparse_reward(name: Any) -> bool:
    if not is_users(name):
        return False
    from hfo_marl.game.rewards import SparseReward  # it imports Numba

    return issubclass(import_class(name), SparseReward)


def users_parts(*sources: Mapping[str, Any]) -> Iterator[tuple[str, type]]:
    """Imports the algorithms, rewards and intrinsic rewards that settings name. A sweep's values may be lists.

    Those that an algorithm names in its `option_defaults` count too.
    """
    values = [(part, source.get(part)) for source in sources for part in PARTS]
    pairs = [(part, one) for part, value in values for one in (value if isinstance(value, list) else [value])]
    for name in dict.fromkeys(convert(FIELDS[part], value) for part, value in pairs if is_users(value)):
        yield name, (found := import_class(name))
        brought = {
            part: named(value) for part, value in getattr(found, "option_defaults", {}).items() if part != "algorithm"
        }
        yield from users_parts(
            {part: value for part, value in brought.items() if not any(part in source for source in sources)}
        )


def _fields_of(owner: str, part: type) -> Iterator[dataclasses.Field]:
    from hfo_marl.parts import hyperparameters_of  # it imports NumPy

    for name, declared in hyperparameters_of(part).items():
        if name in (*RESERVED_NAMES, *_OTHER_FLAGS, HYPERPARAMETERS) or name.startswith(("_", "no_")):
            raise InputError(f"{owner} declares '{name}', but {flag(name)} is taken or reserved. Rename it.")
        rule: dict[str, Any] = {"low": declared.low, "high": declared.high, "choices": declared.choices}
        if declared.kind is str:
            rule["parse"] = str.strip  # built-in texts are names, and may not be empty
        field = option(declared.default, declared.help or f"Of {owner}.", **rule)
        field.name, field.type = name, declared.kind
        field.default = convert(field, declared.default)
        yield field


def declared_options(*sources: Mapping[str, Any]) -> Fields:
    """The hyper-parameters of `users_parts`, in the form of the built-in options."""
    return {field.name: field for owner, part in users_parts(*sources) for field in _fields_of(owner, part)}


def hyperparameter_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Classes of one run that declare the same name share that option."""
    defaults: dict[str, Any] = {}
    for owner, part in users_parts(settings):
        for field in _fields_of(owner, part):
            if repr(defaults.setdefault(field.name, field.default)) != repr(field.default):
                raise InputError(
                    f"Two of this run's classes declare '{field.name}' with different defaults. Rename one."
                )
    return defaults


def logged_values(settings: Mapping[str, Any], taken: Iterable[str]) -> list[str]:
    """The names that a run's classes log. `taken` are those that they may not use."""
    names: list[str] = []
    for owner, part in users_parts(settings):
        own = getattr(part, "logged_values", ())
        if not isinstance(own, list | tuple) or not all(isinstance(name, str) and name.isidentifier() for name in own):
            raise InputError(f'The logged_values of {owner} must be a tuple of plain names, such as ("distance",).')
        for name in own:
            if name in (*taken, *names) or name.startswith("eval_"):
                raise InputError(f"{owner} logs '{name}', a name that is taken or reserved in the logs. Rename it.")
            names.append(name)
    return names

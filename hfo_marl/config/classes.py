"""Users' classes: finding those that options name as `module:Class`, and the options that they declare."""

import dataclasses
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.algorithms.algorithm import Algorithm
from hfo_marl.config.declaring import as_field, convert, flag
from hfo_marl.config.options import CLASS_OPTIONS, FIELDS, HYPERPARAMETERS, PARTS
from hfo_marl.config.presets import KAZ
from hfo_marl.errors import InputError, as_input_error
from hfo_marl.parts import Hyperparameter, hyperparameters_of

Base = TypeVar("Base")
Fields = dict[str, dataclasses.Field]

# Flags of training and of sweeps that are no options.
_OTHER_FLAGS = ("run_dir", "resume", "config", "preset", "help", "out", "cores", "seeds", "dry_run", "json", "file")
GIVEN_AS_OBJECTS: dict[str, Any] = {}  # classes and functions that were passed in Python and cannot be imported
IMPORTED_MODULES: set[str] = set()  # of users' classes


def users_classes(settings: Mapping[str, Any]) -> dict[str, str]:
    """The options that name a `module:Class`."""
    return {name: settings[name] for name in CLASS_OPTIONS if is_users(settings.get(name))}


def named(value: Any) -> Any:
    """Gives a class or a function a name that this process finds it by, even if it is local. Other values stay."""
    if not callable(value):
        return value
    # A partial has no name, and a lambda's is in <>.
    short_name = getattr(value, "__name__", type(value).__name__).strip("<>")
    GIVEN_AS_OBJECTS[name := f"{value.__module__}:{short_name}"] = value
    if getattr(sys.modules.get(value.__module__), short_name, None) is value:
        del GIVEN_AS_OBJECTS[name]  # an import finds it, and will find the new one if its cell is run again
    return name


def is_users(name: object) -> bool:
    return isinstance(name, str) and ":" in name and not name.lower().endswith(".toml")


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


def algorithm_named(name: str) -> type[Algorithm]:
    """A built-in algorithm's declaration, which needs no torch, or a user's whole class."""
    return ALGORITHMS.get(name) or find_class(name, {}, pkgutil.resolve_name(Algorithm.implementation))


def option_defaults_of(part: type) -> dict[str, Any]:
    """A class's defaults for built-in options: its parents' and its own, and any that it assigns to by name."""
    defaults: dict[str, Any] = {}
    inherited = [name for name, declared in hyperparameters_of(part).items() if declared.is_built_in]
    for members in map(vars, reversed(part.__mro__)):
        assigned = [name for name in inherited if name in members and not isinstance(members[name], Hyperparameter)]
        defaults |= {name: members[name] for name in assigned} | dict(members.get("option_defaults", {}))
    return {name: named(value) for name, value in defaults.items()}


def users_parts(*sources: Mapping[str, Any]) -> Iterator[tuple[str, type]]:
    """Imports the classes that settings name, of those that have hyper-parameters. A sweep's values may be lists.

    Those that an algorithm names in its `option_defaults` count too.
    """
    values = [(part, source.get(part)) for source in sources for part in PARTS]
    pairs = [(part, one) for part, value in values for one in (value if isinstance(value, list) else [value])]
    for name in dict.fromkeys(convert(FIELDS[part], value) for part, value in pairs if is_users(value)):
        yield name, (found := import_class(name))
        overridden = {"algorithm"}.union(*sources)
        yield from users_parts(
            {part: value for part, value in option_defaults_of(found).items() if part not in overridden}
        )


def _declared_fields(*sources: Mapping[str, Any]) -> Iterator[tuple[str, dataclasses.Field]]:
    """Each hyper-parameter that `users_parts` add to the built-in options, after the name of its class."""
    for owner, part in users_parts(*sources):
        for name, declared in hyperparameters_of(part).items():
            if not declared.is_built_in:
                yield owner, as_field(name, dataclasses.replace(declared, help=declared.help or f"Of {owner}."))


def _is_taken(name: str) -> bool:
    return name in (*FIELDS, *_OTHER_FLAGS, HYPERPARAMETERS) or name.startswith(("_", "no_"))


def declared_options(*sources: Mapping[str, Any]) -> Fields:
    """The flags that users' classes add."""
    return {field.name: field for _, field in _declared_fields(*sources) if not _is_taken(field.name)}


def declared_names(settings: Mapping[str, Any]) -> set[str]:
    """Of all hyper-parameters of a run's classes. A stored run may have one whose name has since been taken."""
    return {field.name for _, field in _declared_fields(settings)}


def hyperparameter_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a new run. Classes that declare the same name share that option."""
    defaults: dict[str, Any] = {}
    for owner, field in _declared_fields(settings):
        if _is_taken(field.name):
            raise InputError(
                f"{owner} declares '{field.name}', but {flag(field.name)} is taken or reserved. Rename it."
            )
        if repr(defaults.setdefault(field.name, field.default)) != repr(field.default):
            raise InputError(f"Two of this run's classes declare '{field.name}' with different defaults. Rename one.")
    return defaults

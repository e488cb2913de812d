"""The code behind a loaded class or function. A notebook's has no file, and depends on the notebook's variables.

That is its bytecode, and the values of the globals, closures and attributes that it reads, at any remove. Libraries'
classes and functions count by their names.
"""

import argparse
import dis
import enum
import functools
import inspect
import itertools
import sys
import types
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from hfo_marl.parts import Hyperparameter
from hfo_marl.runs.fingerprints.in_files import code_in_files, is_users_module

_PLAIN = (str, bytes, int, float, complex, range, slice, enum.Enum, PurePath, np.generic, np.dtype, type(None))
_PADDING = ("NOP", "EXTENDED_ARG", "NOT_TAKEN")  # these come and go with the layout of the lines
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_BOOKKEEPING = (
    "__doc__ __module__ __dict__ __weakref__ __firstlineno__ __static_attributes__ __annotations__ __annotate_func__ "
    "__annotations_cache__ __slotnames__ __dataclass_fields__ _abc_impl"
)
_CHANGING_METHODS = ("append", "extend", "add", "update", "setdefault", "pop", "clear")
_MISSING = object()


def code_as_loaded(value: Any) -> str:
    """A text that changes when the code does."""
    first_reading = _Reader(set())
    first_reading.describe(value)
    return repr(_Reader(first_reading.changed).describe(value))


def _is_users(value: Any) -> bool:
    name = value.__name__ if isinstance(value, types.ModuleType) else str(getattr(value, "__module__", None))
    return name == "__main__" or is_users_module(name, getattr(sys.modules.get(name), "__file__", None))


def _is_users_function(function: types.FunctionType) -> bool:
    """By its globals, as a library's wrapper takes over the `__module__` of what it wraps."""
    name = str(function.__globals__.get("__name__"))
    return name == "__main__" or is_users_module(name, function.__globals__.get("__file__"))


def _instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [instruction for instruction in dis.get_instructions(code) if instruction.opname not in _PADDING]


def _names_changed_by(code: types.CodeType) -> Iterator[str]:
    """The variables and attributes that it assigns to, or whose content it changes. `self.a` is given as ".a"."""
    instructions = _instructions(code)
    receivers: dict[str, Any] = {}  # of the attributes that are loaded, as in `a.b += 1`
    for place, instruction in enumerate(instructions):
        name, following = instruction.argval, instructions[place + 1 : place + 4]
        kinds = [instruction.opname for instruction in following]
        if instruction.opname == "STORE_GLOBAL":
            yield name
        elif instruction.opname == "STORE_ATTR":
            before = instructions[place - 1]
            if "self" not in str(receivers.get(name) if before.opname == "SWAP" else before.argval):
                yield name
            elif code.co_name not in ("__init__", "__post_init__"):
                yield f".{name}"
        elif instruction.opname in (*_LOADS, "LOAD_ATTR") and following:
            receivers[name] = instructions[place - 2].argval
            sets_item = kinds[1:] == ["COPY", "COPY"] or kinds[1:2] == ["STORE_SUBSCR"]
            if sets_item or (kinds[0] in ("LOAD_ATTR", "LOAD_METHOD") and following[0].argval in _CHANGING_METHODS):
                yield name


def _part_read(name: str, value: Any, following: Sequence[dis.Instruction]) -> tuple[str, Any]:
    """Of `options.bonus` or `options["bonus"]` only that entry counts, as another may be the run's seed."""
    for instruction, after in itertools.pairwise(following):
        if instruction.opname == "LOAD_CONST" and (after.opname == "BINARY_SUBSCR" or after.argrepr == "[]"):
            return name, value.get(instruction.argval, value) if isinstance(value, dict) else value
        is_attribute = instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and not isinstance(value, type)
        if not (is_attribute and _has_own_data(value) and instruction.argval in getattr(value, "__dict__", ())):
            break
        name, value = instruction.argval, vars(value)[instruction.argval]
    return name, value


def _has_own_data(value: Any) -> bool:
    """Whether its attributes are the user's, and not the inner workings of a library."""
    if isinstance(value, types.ModuleType):
        return _is_users(value)
    return _is_users(type(value)) or isinstance(value, argparse.Namespace | types.SimpleNamespace)


class _Reader:
    """`state` names what the code changes as it runs, such as a counter. Its value is no part of the code."""

    def __init__(self, state: set[str]) -> None:
        self.changed: set[str] = set()
        self._state = state
        self._seen: dict[int, Any] = {}  # the objects are kept, so that no id is used twice

    def describe(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if id(value) in self._seen:
            return "again", list(self._seen).index(id(value))
        self._seen[id(value)] = value
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> Any:
        if isinstance(value, list):
            return self.describe(tuple(value))
        if isinstance(value, dict):
            return self.describe(tuple(value.items()))
        if isinstance(value, Hyperparameter):  # the run's settings have its value
            return "hyperparameter"
        if type(value).__module__.startswith("torch") and hasattr(value, "numpy"):
            return self.describe(value.to_dense().double().numpy(force=True))
        if isinstance(value, np.ndarray):
            content = self.describe(value.tolist()) if value.dtype.hasobject else zlib.crc32(value.tobytes())
            return value.shape, content
        if isinstance(value, functools.partial):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, property):
            return self.describe((value.fget, value.fset))
        if isinstance(value, functools.cached_property):
            return self.describe(value.func)
        if isinstance(value, types.MethodType):
            return self.describe((value.__func__, value.__self__))
        if isinstance(value, types.FunctionType) and _is_users_function(value):
            return self._describe_function(value)
        if inspect.getattr_static(value, "__wrapped__", None) is not None and not isinstance(value, type):
            return self.describe(value.__wrapped__)  # of a static method, or of what a library's decorator made
        if isinstance(value, types.ModuleType):
            return self._describe_entries(vars(value), public=True) if _is_users(value) else value.__name__
        if isinstance(value, type) and _is_users(value):
            return value.__name__, self.describe(value.__bases__), self._describe_entries(vars(value))
        if isinstance(value, type) or inspect.isroutine(value):
            return getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        attributes = getattr(value, "__dict__", {}) if _has_own_data(value) else {}
        fixed = {name: attribute for name, attribute in attributes.items() if f".{name}" not in self._state}
        return self.describe(type(value)), self._describe_entries(fixed)

    def _describe_entries(self, entries: Mapping[str, Any], public: bool = False) -> Any:
        names = (name for name in sorted(entries) if name not in _BOOKKEEPING.split())
        return [(name, self._unless_state(name, entries[name])) for name in names if not (public and name[:2] == "__")]

    def _unless_state(self, name: str, value: Any) -> Any:
        is_code = callable(value) or isinstance(value, types.ModuleType | property)
        return None if name in self._state and not is_code else self.describe(value)

    def _describe_function(self, function: types.FunctionType) -> Any:
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            closure[name] = cell.cell_contents if cell != types.CellType() else None
        defaults = self.describe((function.__defaults__, function.__kwdefaults__))
        return defaults, self._describe_code(function.__code__, function.__globals__ | closure)

    def _describe_code(self, code: types.CodeType, variables: Mapping[str, Any]) -> Any:
        instructions = _instructions(code)
        self.changed.update(_names_changed_by(code))
        described: list[Any] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        for place, instruction in enumerate(instructions):
            argument, following = instruction.argval, instructions[place + 1 : place + 6]
            if following and following[0].opname == "STORE_NAME" and following[0].argval in _BOOKKEEPING.split():
                argument = None  # such as the docstring of a class within a function
            elif instruction.opcode in dis.hasjrel:
                argument = sum(other.offset < argument for other in instructions)
            elif isinstance(argument, types.CodeType):
                argument = self._describe_code(argument, variables)
            elif instruction.opname == "KW_NAMES":
                argument = code.co_consts[instruction.arg or 0]
            elif instruction.opname == "IMPORT_NAME" and argument and is_users_module(argument, None):
                argument = argument, code_in_files(f"{argument}:*", installed=False)
            elif instruction.opname in _LOADS and (value := variables.get(argument, _MISSING)) is not _MISSING:
                argument = argument, self._unless_state(*_part_read(argument, value, following))
            else:
                argument = self.describe(argument)
            described.append((instruction.opname, argument))
        return described

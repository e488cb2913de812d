"""Cuts a user's head out of its module, with what it uses there, so that an exported package can hold it."""

import ast
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from typing import NamedTuple

from hfo_marl.agents.acting.heads import DEFINED_HEADS
from hfo_marl.errors import InputError
from hfo_marl.runs.fingerprints.in_files import is_users_module, names_defined_by

# The parts of hfo_marl that need neither torch nor Numba, of which a package can hold copies.
_COPIED = ("hfo_marl.agents.acting", "hfo_marl.game", "hfo_marl.specs")


class HeadSource(NamedTuple):
    text: str  # of a module that defines the class
    libraries: set[str]  # that it imports, beside Python's own


def source_of(name: str) -> HeadSource:
    """`name` is module:Class."""
    module, _, class_name = name.partition(":")
    cannot = f"The head {name} cannot be exported"
    try:
        statements = list(_one_import_each(ast.parse(inspect.getsource(sys.modules[DEFINED_HEADS[name].__module__]))))
    except (KeyError, OSError, TypeError):
        raise InputError(f"{cannot}, as it is in no file. Put it into a module, and name that with --head.") from None
    needed, kept = {class_name}, set[int]()
    while new := {place for place, one in enumerate(statements) if needed & set(_defined_by(one))} - kept:
        kept |= new
        needed |= {node.id for place in new for node in ast.walk(statements[place]) if isinstance(node, ast.Name)}
    if not kept:
        raise InputError(f"{cannot}, as it is not at the top level of {module}. Move it there.")
    tree, libraries = ast.Module([statements[place] for place in sorted(kept)], []), set()
    for imported, is_by_from in _imports_in(tree):
        package = imported.partition(".")[0]
        spec = importlib.util.find_spec(package) if package and package != "hfo_marl" else None
        if package == "hfo_marl" and is_by_from and imported.startswith(_COPIED):
            continue
        if spec is None or is_users_module(package, spec.origin):
            raise InputError(
                f"{cannot}, as it uses {imported or 'its own package'}. It may use its own module, libraries, and "
                f"`from ... import` of {', '.join(_COPIED)}."
            )
        libraries |= {package} - sys.stdlib_module_names
    return HeadSource(f'"""The head of {name}."""\n\n{ast.unparse(tree)}\n', libraries)


def _one_import_each(tree: ast.Module) -> Iterator[ast.stmt]:
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        else:
            yield statement


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return names_defined_by(statement)


def _imports_in(tree: ast.Module) -> Iterator[tuple[str, bool]]:
    """Each module, or "" for a relative import, and whether it comes by `from`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "" if node.level else str(node.module), True

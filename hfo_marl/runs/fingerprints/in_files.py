"""The code behind a `module:name`, read from its files without running it.

That is its definition, and every definition and constant of the user's modules that it refers to, at any remove.
Statements that run for their effect when those modules are imported count too. Comments, docstrings, formatting and
type hints do not, and nor do definitions that it does not use.
"""

import ast
import dataclasses
import hashlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

# A run records their versions.
LIBRARIES = ("hfo_marl", "torch", "numpy", "numba", "gymnasium", "pettingzoo")

_EVERYTHING = "*"
_LONGEST_CHAIN = 10  # of attributes; imports that go in a circle could lengthen one without end
_ENTRY_POINT = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BY_ANY_NAME = ("globals", "vars", "eval", "exec")  # through these, code reaches what it does not name
_NEARBY = ("*/", "*/*/", "..", "../*/")
_BY_INHERITANCE = ("__subclasses__", "__init_subclass__")
_WITHOUT_EFFECT = ("returns", "annotation", "type_comment", "kind")

Reference = tuple[str, tuple[str, ...]]  # a module, and a chain of attributes from it


def is_users_module(name: str, place: str | None) -> bool:
    """Whether it is neither the standard library's nor installed. `place` is its file or folder."""
    is_installed = place is not None and bool({"site-packages", "dist-packages"} & set(Path(place).parts))
    return not is_installed and name.partition(".")[0] not in (*LIBRARIES, *sys.stdlib_module_names)


def code_in_files(name: str, installed: bool = True) -> str:
    """A text that changes when the code does. `installed` reads the named package even if it lies in site-packages."""
    module, _, attribute = name.partition(":")
    reader = _Reader(module.partition(".")[0] if installed else None)
    reader.follow(module, (attribute,))
    return "\n".join(sorted(text for module in reader.modules.values() if module for text in module.used_code()))


def code_named_in(text: str) -> str:
    """As `code_in_files`, for each of the user's `module:name` within a text."""
    return "".join(code_in_files(found[0], installed=False) for found in _ENTRY_POINT.finditer(text))


def _canonical(node: Any) -> Any:
    """As `ast.dump`, without what has no effect. Empty fields are left out too, as each Python adds some."""
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_idle(item)]
    if not isinstance(node, ast.AST) or isinstance(node, ast.Constant):
        return repr(node.value if isinstance(node, ast.Constant) else node)
    fields = ((name, value) for name, value in ast.iter_fields(node) if name not in _WITHOUT_EFFECT)
    return type(node).__name__, [(name, _canonical(value)) for name, value in fields if value not in (None, [])]


def _is_idle(node: Any) -> bool:
    """Whether it is a docstring, `pass`, `...`, or the part of a module that runs only as a script."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _chain(node: ast.AST) -> tuple[str, ...]:
    """("a", "b") for `a.b`, and empty for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return (*start, node.attr) if (start := _chain(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def _parts_of(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without what has no effect, and with `a.b.c` as one part."""
    yield node
    for name, value in () if _chain(node) else ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in _WITHOUT_EFFECT and not _is_idle(child):
                yield from _parts_of(child)


def names_defined_by(statement: ast.stmt) -> list[str]:
    """The names that a statement defines, or none if it does anything else too."""
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        items = [item for target in targets for item in getattr(target, "elts", [target])]
        names = [item.id for item in items if isinstance(item, ast.Name)]
        return names if len(names) == len(items) else []
    return []


@dataclasses.dataclass
class _Module:
    name: str
    package: str  # that its relative imports start from
    statements: Sequence[ast.stmt]
    used: set[int] = dataclasses.field(default_factory=set)  # the places of statements
    used_imports: set[tuple[str, Reference]] = dataclasses.field(default_factory=set)

    def __post_init__(self) -> None:
        self.imports = [pair for statement in self.statements for pair in self.imports_in(statement)]
        self.definitions: dict[str, list[int]] = {}
        for place, statement in enumerate(self.statements):
            for name in names_defined_by(statement):
                self.definitions.setdefault(name, []).append(place)

    def imports_in(self, statement: ast.stmt) -> Iterator[tuple[str, Reference]]:
        """Each name that it imports, and what that name then stands for."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    first, *rest = alias.name.split(".")
                    yield (alias.asname, (first, tuple(rest))) if alias.asname else (first, (first, ()))
            elif isinstance(node, ast.ImportFrom):
                yield from (
                    (alias.asname or alias.name, (self._source_of(node), (alias.name,))) for alias in node.names
                )

    def modules_loaded_by(self, statement: ast.stmt) -> Iterator[str]:
        """With names that may be no modules, as `from a import b` does not tell."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{self._source_of(node)}." if isinstance(node, ast.ImportFrom) else ""
                yield from (prefix + alias.name for alias in node.names)

    def _source_of(self, node: ast.ImportFrom) -> str:
        start = self.package.rsplit(".", node.level - 1)[0] if node.level else None
        return ".".join(filter(None, (start, node.module)))

    def used_code(self) -> Iterator[str]:
        """The order of definitions does not count, and that of other statements does."""
        used = [self.statements[place] for place in sorted(self.used)]
        yield from (f"{self.name} {_canonical(node)}" for node in used if isinstance(node, _DEFINITIONS))
        if others := [node for node in used if not isinstance(node, _DEFINITIONS)]:
            yield f"{self.name} {_canonical(others)}"
        yield from (f"{self.name} {pair}" for pair in self.used_imports)


class _Reader:
    """Marks the statements that are used. `package` is read even if it is installed."""

    def __init__(self, package: str | None) -> None:
        self.modules: dict[str, _Module | None] = {}  # None for one that is missing, or not the user's
        self._package = package
        self._waiting: list[Reference] = []
        self._followed: set[Reference] = set()
        self._searched_folders: list[Path] = []  # of the modules that change sys.path
        self._finds_subclasses = False

    def follow(self, module: str, chain: tuple[str, ...]) -> None:
        self._waiting.append((module, chain))
        while self._waiting:
            if (reference := self._waiting.pop()) not in self._followed:
                self._followed.add(reference)
                if found := self._load(reference[0]):
                    self._look_up(found, reference[1] or (_EVERYTHING,))
            if self._finds_subclasses and not self._waiting:
                self._waiting += [subclass for subclass in self._subclasses() if subclass not in self._followed]

    def _subclasses(self) -> Iterator[Reference]:
        for module in filter(None, self.modules.values()):
            classes = (node for node in module.statements if isinstance(node, ast.ClassDef))
            yield from ((module.name, (node.name,)) for node in classes if node.bases)

    def _runs_for_effect(self, module: _Module, statement: ast.stmt) -> bool:
        """Whether it may change other things as the module is imported, as a call of the user's own code may."""
        if isinstance(statement, _DEFINITIONS):
            called = [_chain(getattr(node, "func", node)) for node in statement.decorator_list]
        elif names_defined_by(statement):
            called = [_chain(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
        else:
            return not isinstance(statement, ast.Import | ast.ImportFrom)
        imported = {alias for alias, (source, _) in module.imports if called and self._load(source)}
        return any(
            chain and (chain[0] in (*module.definitions, *imported) or "register" in chain[-1]) for chain in called
        )

    def _look_up(self, module: _Module, chain: tuple[str, ...]) -> None:
        name, rest = chain[0], chain[1:]
        if name in (_EVERYTHING, *_BY_ANY_NAME) or chain[:2] == ("sys", "modules"):
            self._waiting += [(module.name, (name,)) for name in (*module.definitions, *dict(module.imports))]
        for place in module.definitions.get(name, ()):
            self._use(module, place)
        for alias, (source, attributes) in module.imports:
            if alias == _EVERYTHING:
                self._waiting.append((source, chain))
            elif alias == name:
                module.used_imports.add((alias, (source, attributes)))
                self._waiting.append((source, (*attributes, *rest)[:_LONGEST_CHAIN]))
        if module.package == module.name:
            self._waiting.append((f"{module.name}.{name}", rest))

    def _use(self, module: _Module, place: int) -> None:
        if place in module.used:
            return
        module.used.add(place)
        for name in module.modules_loaded_by(module.statements[place]):
            self._load(name)
        for node in _parts_of(module.statements[place]):
            self._finds_subclasses |= getattr(node, "attr", getattr(node, "name", None)) in _BY_INHERITANCE
            if chain := _chain(node):
                self._waiting.append((module.name, chain))
            elif isinstance(node, ast.Constant) and (entry := _ENTRY_POINT.fullmatch(str(node.value))):
                self._waiting.append((entry[1], (entry[2],)))
            elif isinstance(node, ast.Call) and _chain(node.func)[-1:] in (("import_module",), ("__import__",)):
                self._waiting += [(str(first.value), ()) for first in node.args[:1] if isinstance(first, ast.Constant)]

    def _load(self, name: str) -> _Module | None:
        """Marks what importing it would run."""
        if name not in self.modules:
            self.modules[name] = None
            if "." in name:
                self._load(name.rpartition(".")[0])
            if path := self._find(name):
                self.modules[name] = module = _read(name, path)
                if any(_chain(node) == ("sys", "path") for top in module.statements for node in ast.walk(top)):
                    self._searched_folders.append(path.parent)
                for place, statement in enumerate(module.statements):
                    if self._runs_for_effect(module, statement):
                        self._use(module, place)
                    elif isinstance(statement, ast.Import | ast.ImportFrom):
                        for other in module.modules_loaded_by(statement):
                            self._load(other)
        return self.modules[name]

    def _find(self, name: str) -> Path | None:
        """A module's file, or the folder of a package without one. `find_spec` would import the packages above it."""
        first, *rest = name.split(".")
        if not first.isidentifier() or first in ("__main__", *LIBRARIES):
            return None
        try:
            spec = importlib.util.find_spec(first) or self._find_off_the_path(first)
        except ValueError:  # a module that has no file
            return None
        folders = [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]
        places = [Path(spec.origin)] if spec and spec.has_location and spec.origin else folders
        if not places or not (first == self._package or is_users_module(first, str(places[0]))):
            return None
        if rest:
            endings = ("/__init__.py", *importlib.machinery.all_suffixes(), "/")
            places = [Path(f"{folder.joinpath(*rest)}{ending}") for folder in folders for ending in endings]
        return next(filter(Path.exists, places), None)

    def _find_off_the_path(self, name: str) -> importlib.machinery.ModuleSpec | None:
        """Where a module would have put sys.path had it been run: beside its folder, or up to two levels in."""
        around = (path for home in self._searched_folders for pattern in _NEARBY for path in sorted(home.glob(pattern)))
        return importlib.machinery.PathFinder.find_spec(name, [str(folder) for folder in around])


def _read(name: str, path: Path) -> _Module:
    content = b"" if path.is_dir() else path.read_bytes()
    try:
        statements = [statement for statement in ast.parse(content).body if not _is_idle(statement)]
    except (SyntaxError, ValueError):  # a compiled extension, or a file that is being edited: its bytes count
        statements = ast.parse(f"checksum('{hashlib.sha256(content).hexdigest()}')").body
    return _Module(name, name if path.is_dir() or path.stem == "__init__" else name.rpartition(".")[0], statements)

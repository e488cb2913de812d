"""The reference's parts that come from docstrings and from the comments behind fields.

A paragraph of a title, which ends in a colon, and indented lines of `key: text` becomes a table.
"""

import ast
import inspect
import pkgutil
import re
import textwrap

from tools.markdown import as_code, prose, table

_NAMES = re.compile(r"(?:[a-z_.<\[-]|[A-Z]\w*[A-Z_])[^\s,]*(?:, [^\s,]+)*|Discrete|Box|Tuple, Dict")
_TITLES = {"Args": "Argument", "Attributes": "Attribute"}


def find(path: str) -> object:
    return pkgutil.resolve_name(f"hfo_marl.{path}")


def sections(docstring: str) -> list[str | tuple[str, dict[str, str]]]:
    """Each paragraph as it is, or as a title with its entries."""
    found = []
    for paragraph in docstring.split("\n\n"):
        title, _, body = paragraph.partition(":\n    ")
        if not body or "\n" in title:
            found.append(paragraph)
            continue
        entries = (" ".join(entry.split()).partition(": ") for entry in re.split(r"\n {4}(?! )", body))
        found.append((title, {key.lstrip("*"): text for key, _, text in entries}))
    return found


def render(docstring: str) -> str:
    def as_table(title: str, entries: dict[str, str]) -> str:
        keys = (as_code(key.split(", ")) if _NAMES.fullmatch(key) else prose(key) for key in entries)
        return table([_TITLES.get(title, prose(title)), ""], zip(keys, map(prose, entries.values()), strict=True))

    return "\n\n".join(prose(part) if isinstance(part, str) else as_table(*part) for part in sections(docstring))


def about(path: str, paragraphs: str = ":") -> str:
    """A module's or a class's docstring. A slice such as `1:` leaves out what is only for readers of the code."""
    chosen = slice(*(int(end) if end else None for end in paragraphs.split(":")))
    return render("\n\n".join(inspect.cleandoc(find(path).__doc__).split("\n\n")[chosen]))


def _members(owner: type) -> dict[str, tuple[ast.stmt, str]]:
    """By name: each field and method with its description, also those of the package's base classes."""
    members = {}
    for base in reversed([base for base in owner.__mro__ if base.__module__.startswith("hfo_marl.")]):
        source = textwrap.dedent(inspect.getsource(base))
        for node in ast.parse(source).body[0].body:
            if isinstance(node, ast.FunctionDef) and (node.name not in members or ast.get_docstring(node)):
                members[node.name] = node, ast.get_docstring(node) or ""
            elif isinstance(node, ast.AnnAssign):
                comment = source.splitlines()[node.lineno - 1].partition("  # ")[2]
                if comment or node.target.id not in members:
                    members[node.target.id] = node, comment[:1].upper() + comment[1:]
    return members


def _signature(function: ast.FunctionDef) -> str:
    """Without types: the descriptions give shapes, which say more."""
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{function.name}({re.sub(r'^(self|cls)(, )?', '', ast.unparse(function.args))})"


def api(path: str, *names: str) -> str:
    """A function, or a class with some of its members."""
    item = find(path)
    module, _, name = f"hfo_marl.{path}".rpartition(".")
    node = ast.parse(inspect.getsource(item)).body[0]
    title = _signature(node) if isinstance(node, ast.FunctionDef) else name
    parts = [f"### {name}", f"`{module}.{title}`", render(ast.get_docstring(node))]
    members, fields, methods = _members(item) if names else {}, [], []
    for member in names:
        definition, text = members[member]
        if not text:
            raise ValueError(f"{path}.{member} has no description.")
        decorators = [ast.unparse(one) for one in getattr(definition, "decorator_list", ())]
        if isinstance(definition, ast.AnnAssign) or any(one.endswith("property") for one in decorators):
            fields.append([f"`{member}`", prose(text)])
        else:
            kind = " (a class method)" * ("classmethod" in decorators)
            methods.append(f"**`{_signature(definition)}`**{kind}: {render(text)}")
    return "\n\n".join([*parts, *([table(["Member", ""], fields)] if fields else []), *methods])

"""Markdown that reads alike on a repository's host and in MkDocs."""

import re
from collections.abc import Iterable, Sequence

_CODE = re.compile(r"(`[^`]*`)")
_FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*")
_ADDRESS = re.compile(r"https://\S*[^\s.,)]")


def prose(text: str) -> str:
    """Plain text from the code, with its flags as code and its addresses as links."""
    parts = _CODE.split(text)
    parts[::2] = (_ADDRESS.sub(r"<\g<0>>", _FLAG.sub(r"`\g<0>`", part.replace("<", "&lt;"))) for part in parts[::2])
    return "".join(parts)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)

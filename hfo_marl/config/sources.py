"""Settings that remember where each value came from, for --dry-run."""

from collections.abc import Mapping
from typing import Any


class Sourced:
    """Is built in layers, of which later ones win."""

    def __init__(self, source: str = "", values: Mapping[str, Any] | None = None) -> None:
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        self.add(source, values or {})

    def add(self, source: str, values: Mapping[str, Any]) -> None:
        self.values.update(values)
        self.sources.update(dict.fromkeys(values, source))

    def fill(self, source: str, values: Mapping[str, Any]) -> None:
        """Adds a layer underneath."""
        self.add(source, {name: value for name, value in values.items() if name not in self.values})

    def drop(self, *names: str) -> None:
        for name in names:
            self.values.pop(name, None)
            self.sources.pop(name, None)

    def __or__(self, later: "Sourced") -> "Sourced":
        both = Sourced()
        both.values, both.sources = self.values | later.values, self.sources | later.sources
        return both

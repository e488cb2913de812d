"""Settings: the options' values by name, as flags, files and stored runs give them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from hfo_marl.config import presets
from hfo_marl.config.declaring import convert, merged_objects
from hfo_marl.config.options import FIELDS, GROUPS, HYPERPARAMETERS, RETIRED, Config
from hfo_marl.errors import InputError, suggestion

LIMITS = ("max_steps", "max_episodes", "max_seconds", "stop_when")


class Sourced:
    """Settings that remember where each value came from. They are added in layers, of which later ones win."""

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

    def copy(self) -> "Sourced":
        return Sourced() | self

    def __or__(self, later: "Sourced") -> "Sourced":
        both = Sourced()
        both.values, both.sources = self.values | later.values, self.sources | later.sources
        return both


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with the hyper-parameters beside the built-in options, as flags have them."""
    built_in = {name: value for name, value in settings.items() if name != HYPERPARAMETERS}
    return built_in | settings.get(HYPERPARAMETERS, {})


def checked(given: Mapping[str, Any], declared: Mapping[str, dataclasses.Field] | None = None) -> dict[str, Any]:
    """Converts and checks each value, and spells out a preset. `declared` are the options of users' classes."""
    values, fields = dict(given), {**FIELDS, **(declared or {})}
    if preset := str(values.pop("preset", "")).lower():
        if preset not in presets.NAMED:
            raise InputError(f"--preset must be one of {', '.join(presets.NAMED)}, not '{preset}'.")
        replaced = LIMITS if values.keys() & LIMITS else ()  # a preset's limit is a default one
        preset_values = {name: value for name, value in presets.NAMED[preset].items() if name not in replaced}
        if "env_args" in preset_values.keys() & values.keys() and "env" not in values:
            both = (convert(FIELDS["env_args"], layer["env_args"]) for layer in (preset_values, values))
            values["env_args"] = merged_objects(*both)
        values = preset_values | values
    for name in values:
        if name not in fields:
            raise InputError(f"Unknown option '{name}'.{suggestion(name, fields)}")
    return {name: convert(fields[name], value) for name, value in values.items()}


def from_settings(settings: Mapping[str, Any]) -> Config:
    """Takes what `Config.settings` gives, and imports nothing. Checks each value, but not that they go together."""
    values = checked({name: value for name, value in settings.items() if name not in (HYPERPARAMETERS, *RETIRED)})
    groups = {
        name: group(**{field.name: values[field.name] for field in dataclasses.fields(group) if field.name in values})
        for name, group in GROUPS.items()
    }
    retired = {name: settings[name] for name in RETIRED if name in settings}
    return Config(**groups, hyperparameters=checked_hyperparameters(settings), retired=retired)


def checked_hyperparameters(settings: Mapping[str, Any]) -> dict[str, Any]:
    declared = settings.get(HYPERPARAMETERS, {})
    if not isinstance(declared, dict) or not all(isinstance(value, int | float | str) for value in declared.values()):
        raise InputError(f"'{HYPERPARAMETERS}' must hold plain values by name.")
    return declared

"""Lets a user choose runs, and name and order their groups."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from hfo_marl.analysis.groups import RunGroup
from hfo_marl.analysis.summary import RunSummary
from hfo_marl.config.declaring import as_text, convert
from hfo_marl.config.options import FIELDS
from hfo_marl.errors import InputError, suggestion


def runs_where(runs: Sequence[RunSummary], condition: str) -> list[RunSummary]:
    """The runs that meet a condition such as "scenario=2v2"."""
    name, equals, wanted = (part.strip() for part in condition.partition("="))
    name, known = name.replace("-", "_"), {name for run in runs for name in run.settings}
    if not equals or name not in known:
        raise InputError(f"--where takes a setting as NAME=VALUE, not '{condition}'.{suggestion(name, known)}")
    wanted = as_text(convert(FIELDS[name], wanted)) if name in FIELDS else wanted

    def holds(value: object) -> bool:
        return wanted in (as_text(value), f"{value:g}" if isinstance(value, float) else None)

    if not (chosen := [run for run in runs if holds(run.settings.get(name))]):
        values = dict.fromkeys(as_text(run.settings.get(name)) for run in runs)
        raise InputError(f"No run has {name}={wanted}. They have: {', '.join(values)}.")
    return chosen


def find_group(groups: Sequence[RunGroup], name: str, flag: str) -> RunGroup:
    """Finds a group by its label, by the label that it had before --label, or by a setting or value only it has."""

    def is_named_by(settings: Mapping[str, Any]) -> bool:
        texts = {setting: as_text(value).lower() for setting, value in settings.items()}
        return name.lower() in (*texts.values(), *map("=".join, texts.items()))

    found = (
        [group for group in groups if name == group.label]
        or [group for group in groups if name == group.default_label]
        or [group for group in groups if is_named_by(group.settings)]
        or [group for group in groups if all(is_named_by(run.settings) for run in group.runs)]
    )
    if len(found) != 1:
        listed = ", ".join(f"'{group.label}'" for group in found or groups)
        raise InputError(f"{flag} '{name}' names {'several groups' if found else 'no group'}. Choose one of {listed}.")
    return found[0]


def labelled(groups: Sequence[RunGroup], labels: Sequence[Sequence[str]]) -> list[RunGroup]:
    """The groups after --label. `labels` are pairs of a group and its new label."""
    texts = {find_group(groups, name, "--label").label: text for name, text in labels}
    if not all(text.strip() for text in texts.values()):
        raise InputError("--label needs a text that is not empty: --label GROUP TEXT.")
    renamed = [dataclasses.replace(group, given_label=texts.get(group.label)) for group in groups]
    for text in texts.values():
        if sum(group.label == text for group in renamed) > 1:
            raise InputError(f"--label would give two groups the label '{text}'. Give each its own.")
    return renamed


def ordered(groups: Sequence[RunGroup], first: Sequence[str]) -> list[RunGroup]:
    """The groups that are named come first, and the others keep their order."""
    leading = [find_group(groups, name, "--order").label for name in first]
    return sorted(groups, key=lambda group: leading.index(group.label) if group.label in leading else len(leading))

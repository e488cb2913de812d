"""Which game of --env a stored team plays."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from hfo_marl.config.classes import must_be_named
from hfo_marl.config.declaring import merged_objects
from hfo_marl.errors import InputError
from hfo_marl.runs.policies import TeamPolicy
from hfo_marl.specs import GameSpec


def game_of(team: TeamPolicy, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `env` and `env_args`: the run's, with the changes that were given."""
    trained = team.about["settings"]
    if not given.get("env") and must_be_named(name := trained["env"]):
        raise InputError(
            f"This policy plays {name}, which is imported only if you name it. "
            f'Add --env {name}, or in Python env="{name}".'
        )
    name, arguments = given.get("env") or trained["env"], given.get("env_args") or trained["env_args"]
    return {
        "env": name,
        "env_args": merged_objects(trained["env_args"], arguments) if name == trained["env"] else arguments,
    }


def check_fits(team: TeamPolicy, spec: GameSpec) -> None:
    """The game may have moved or been changed, as long as its agents see and do the same."""
    trained, asked = (
        [dataclasses.replace(own, spaces=(), mask_source="") for own in one.groups] for one in (team.spec, spec)
    )
    if trained != asked:
        raise InputError(
            f"This policy plays {_agents_of(team.spec)}, and --env {spec.name} has {_agents_of(spec)}. "
            "Give the --env and --env-args that it was trained with."
        )


def _agents_of(spec: GameSpec) -> str:
    return "; ".join(f"{', '.join(group.seats)} with {group.describe()}" for group in spec.groups)

"""Finds and reads policy files.

A policy file is an .npz archive with a `header.json`, and holds no pickle. It is written under another name and then
renamed, checked against its checksums when read, and refused if it would expand to over 20 times its size.

The header has `format`, `scenario`, the game's `specs` and, under `about`, its `step`, `settings` and `head`. If both
sides learned, there is also `defense_head`, and after self-play `defense_step`.

An MLP's arrays are `agent<k>/<network>/<layer>/matrix` [copy, inputs, outputs] and `bias` [copy, outputs], with leaky
ReLUs (0.01) between the layers. Any other network's are `agent<k>/<network>/torsos.<copy>.<key>` and
`heads.<copy>.<key>`, by the keys of its `state_dict`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.agents.acting.heads import DEFINED_HEADS, Head
from hfo_marl.config.classes import algorithm_named, find_class, is_users, named, option_defaults_of
from hfo_marl.config.declaring import whole_number
from hfo_marl.config.settings import checked
from hfo_marl.errors import InputError, as_input_error
from hfo_marl.game.scenario import Scenario
from hfo_marl.parts import name_of
from hfo_marl.runs import upgrade
from hfo_marl.runs.folder import POLICY_FORMAT, RunFolder, read_about
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.specs import GameSpec
from hfo_marl.system.files import DamagedFileError, open_archive
from hfo_marl.system.paths import named_path

SHIPPED = Path(__file__).parents[1] / "pretrained"


class UnnamedHeadError(InputError):
    """A policy's head is a user's class that has not been imported."""


def _in_run(folder: RunFolder, choice: str) -> Path:
    if choice in ("best", "last"):
        if (path := folder.policy if choice == "best" else folder.last_policy).is_file():
            return path
        when = "at the first evaluation" if choice == "best" else "with each checkpoint"
        raise InputError(
            f"{folder.path} has no {'last ' * (choice == 'last')}policy yet: one is saved {when}. Go on with --resume."
        )
    try:
        step = whole_number(choice)
    except ValueError:
        raise InputError(f"--policy must be best, last or a snapshot's step, not '{choice}'.") from None
    # A snapshot is named by the step that it was due at, and is from the end of the cycle that passed that step.
    steps = folder.snapshot_steps()
    due = max((due for due in steps if due <= step), default=None)
    if due is not None and (due == step or read_about(folder.snapshot(due)).get("step") == step):
        return folder.snapshot(due)
    listed = ", ".join(map(str, steps if len(steps) <= 12 else [*steps[:6], "...", *steps[-5:]]))
    fix = f"It has those of the steps {listed}." if steps else "Train with --snapshot-every to keep some."
    raise InputError(f"{folder.path} has no snapshot of step {step}. {fix}")


def _find(source: str | os.PathLike[str], choice: str) -> Path:
    path, shipped = named_path(source), {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    if not path.is_file() and (RunFolder(path).policy.is_file() or RunFolder(path).config.is_file()):
        return _in_run(RunFolder(path), choice)
    if not path.is_file() and str(source).lower() not in shipped:
        raise InputError(f"{path} is not a run folder, a policy file or a shipped policy ({', '.join(shipped)}).")
    if choice != "best":
        raise InputError(f"--policy chooses among a run folder's policies, and {source} is a single one. Leave it out.")
    return path if path.is_file() else shipped[str(source).lower()]


def _named_network(path: Path, stored: Any, given: Any) -> str:
    """A file must not decide which code is imported. The class may have moved, so its name may differ."""
    if given is None and is_users(stored):
        raise InputError(
            f"{path} has a network of the class {stored}, which is imported only if you name it. "
            f'Add --network {stored}, or in Python network="{stored}".'
        )
    given = checked({"network": stored if given is None else named(given)})["network"]
    if given != stored and not (is_users(given) and is_users(stored)):
        raise InputError(f"{path} has the network {stored}, not {given}.")
    return given


def import_heads(given: Any) -> list[str]:
    """Imports the users' classes that --head names, with commas between them, and returns their names."""
    names = [name.strip() for name in str(named(given)).split(",")] if given else []
    return [name_of(find_class(name, {}, Head)) for name in names if is_users(name)]


def _with_known_heads(path: Path, about: dict[str, Any], given: Sequence[str]) -> dict[str, Any]:
    """A user's head must have been imported by the user. One that is `given` may have moved to another module."""
    about, moved = dict(about), {name.partition(":")[2]: name for name in given}
    for key in (key for key, head in about.items() if key.endswith("head") and isinstance(head, dict)):
        if (stored := about[key]["class"]) in given:
            continue
        if (name := moved.get(stored.partition(":")[2], stored)) not in DEFINED_HEADS:
            raise UnnamedHeadError(
                f"{path} has a head of the class {stored}, which is imported only if you name it. "
                f'Add --head {stored}, or in Python head="{stored}".'
            )
        about[key] = about[key] | {"class": name}
    return about


def load_policy(
    source: str | os.PathLike[str],
    policy: str | int = "best",
    network: str | type | None = None,
    scenario: str | None = None,
    head: str | type | None = None,
) -> TeamPolicy:
    """Loads a policy of a run folder, a policy file, or a shipped policy by its scenario's name.

    Args:
        policy: "best", "last" or a snapshot's step.
        network: Must name the class, if it was trained with a user's.
        scenario: Such as "4v5". It seats an attention policy in teams of other sizes.
        head: Must name a user's class too, unless that has been imported.
    """
    team = _read(_find(source, str(policy).strip().lower()), network, head)
    if scenario is not None and team.scenario is None:
        raise InputError(f"This policy plays {team.spec.name}, which has no scenarios.")
    return team if scenario is None else team.resized(scenario)


def load_for_run(source: str | os.PathLike[str], settings: Mapping[str, Any]) -> TeamPolicy:
    """As `load_policy`, with the classes that a run's settings name. Its algorithm may bring a head."""
    if is_users(settings.get("algorithm")):
        settings = option_defaults_of(algorithm_named(settings["algorithm"])) | dict(settings)
    return load_policy(source, network=settings.get("network"), head=settings.get("head"))


def load_guest(
    source: str | os.PathLike[str], network: str | None, policy: str | int = "best", head: str | None = None
) -> TeamPolicy:
    """As `load_policy`. `network` is what the command names, which matters only if the policy has a user's class."""
    path = _find(source, str(policy).strip().lower())
    stored = read_about(path).get("settings", {}).get("network")
    return _read(path, network if is_users(stored) and is_users(network) else None, head)


def described(header: Mapping[str, Any]) -> Scenario | GameSpec:
    """The game of a policy file's header."""
    return Scenario(**header["scenario"]) if header["scenario"] else GameSpec.from_json(header["specs"])


def _read(path: Path, network: str | type | None, head: str | type | None) -> TeamPolicy:
    heads = import_heads(head)
    damage = (KeyError, TypeError, ValueError, AttributeError, IndexError)

    def not_a_policy(error: Exception) -> DamagedFileError:
        return DamagedFileError(f"{path} is not a policy file ({error}). Name a run folder or its policy.npz.")

    with open_archive(path, POLICY_FORMAT) as (header, arrays):
        try:
            game = described(header)
            seats = game.agents if isinstance(game, Scenario) else game.seats
            prefixes = [f"agent{seat}/" for seat in range(seats)]
            networks = [
                {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
                for prefix in prefixes
            ]
            about = header["about"] | {"settings": upgrade.settings(header["about"]["settings"])}
            about = _with_known_heads(path, about, heads)
            stored = about["settings"]["network"]
        except damage as error:
            raise error if isinstance(error, UnnamedHeadError) else not_a_policy(error) from None
    if is_users(chosen := _named_network(path, stored, network)):
        with as_input_error(f"{path} cannot be loaded into {chosen}"):
            return TeamPolicy(game, networks, about | {"settings": about["settings"] | {"network": chosen}})
    if isinstance(about.get("head"), dict):
        with as_input_error(f"{path} cannot be loaded into {about['head']['class']}"):
            return TeamPolicy(game, networks, about)
    try:
        return TeamPolicy(game, networks, about)
    except damage as error:
        raise not_a_policy(error) from None

"""Fingerprints of what a run's settings only name: users' code, and the policies and models that it plays with.

Runs with equal settings are repeats of one experiment only if these are equal too.

A class's covers its base classes, the functions and constants of the user's modules that it uses at any remove, and
other statements that run when those are imported. In a notebook or a script it also covers the variables that it reads,
and is taken from bytecode, so it depends on Python's minor version. Comments, docstrings, formatting, type hints,
installed packages, data files and environment variables do not count.

Sweeps and `analyze` treat them as settings, named `reward_code`, `init_from_weights` and so on. A run that is resumed
after an edit goes on with the new code. Its fingerprint then reads `1a2b3c4d>5e6f7a8b`, which keeps it apart from runs
of either version.
"""

import contextlib
import hashlib
import json
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.config.classes import GIVEN_AS_OBJECTS, is_users, look_in_working_folder
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.starts import START_OPTIONS, is_drill_file, read_drill
from hfo_marl.game.teams import BUILT_IN_GUESTS, TEAM_OPTIONS, has_team_file, models_in
from hfo_marl.runs.fingerprints.as_loaded import code_as_loaded
from hfo_marl.runs.fingerprints.in_files import LIBRARIES, code_in_files, code_named_in

Fingerprints = dict[str, str]  # by the option that names the code or the policy

_NAMING_CODE, _ARGUMENTS = (*CLASS_OPTIONS, "env"), ("env_args", "network_args", "optimizer_args")
POLICY_OPTIONS = ("init_from", "opponent", "teammate", "dataset", *TEAM_OPTIONS.values())
# By option, the setting that sweeps and analyses take its fingerprint for.
SETTING_NAMES = {option: f"{option}_code" for option in (*_NAMING_CODE, *_ARGUMENTS)}
SETTING_NAMES |= {option: f"{option}_weights" for option in POLICY_OPTIONS} | {"dataset": "dataset_content"}
_SHIPPED = Path(__file__).parents[2] / "pretrained"
_UNRECORDED = "unrecorded"
_LOADED_VERSIONS: dict[Any, dict[str, str]] = {}  # by a class and its fingerprint as loaded, the one to record
_AT_LAUNCH: dict[str, str] = {}  # by module:Class


def fingerprints_for(settings: Mapping[str, Any]) -> Fingerprints:
    """Those that a new process would record for a run with these settings."""
    code = {option: _of_files(name) for option, name in _named_code(settings).items()}
    return (
        code | _of_registered_game(settings) | _of_arguments(settings) | _of_policies(settings) | _of_drills(settings)
    )


def note_launch(settings: Mapping[str, Any]) -> None:
    """Reads the code that a trainer has just imported. The user may edit it before config.json is written."""
    imported = [name for name in _named_code(settings).values() if name.partition(":")[0] in sys.modules]
    _AT_LAUNCH.update({name: _of_files(name) for name in imported})


def with_this_start(history: Sequence[Fingerprints], settings: Mapping[str, Any]) -> list[Fingerprints]:
    """A run's fingerprints, oldest first, once this process has begun or resumed it."""
    now = {option: _of_loaded(name) for option, name in _named_code(settings).items()} | _of_registered_game(settings)
    now |= _of_arguments(settings)
    if not history:
        now |= _of_policies(settings) | _of_drills(settings)
        # After an edit it is not known which version was imported, so the run has both.
        named = _named_code(settings)
        history = [now | {option: _AT_LAUNCH.get(name, now[option]) for option, name in named.items()}]
    _AT_LAUNCH.clear()
    copied = {*POLICY_OPTIONS, *(option for option in START_OPTIONS if is_drill_file(settings.get(option)))}
    now |= {option: value for option, value in history[-1].items() if option in copied}  # none is read again
    return [*history] if now == history[-1] else [*history, now]


def as_settings(history: Sequence[Fingerprints], settings: Mapping[str, Any]) -> dict[str, str]:
    """Such as {"reward_code": "1a2b3c4d"}, or "1a2b3c4d>5e6f7a8b" if the run was resumed after an edit."""
    named = {}
    for option, setting in SETTING_NAMES.items():
        versions = [str(entry[option]) for entry in history if option in entry]
        versions = [version for place, version in enumerate(versions) if versions[place - 1 : place] != [version]]
        if option not in history[0] and option in (*_named_code(settings), *_named_policies(settings)):
            versions = [_UNRECORDED, *versions] if len(versions) > 1 else [_UNRECORDED]
        if versions:
            named[setting] = ">".join(versions)
    return named


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def _named_code(settings: Mapping[str, Any]) -> dict[str, str]:
    named = {option: settings[option] for option in _NAMING_CODE if is_users(settings.get(option))}
    return {
        option: name
        for option, name in named.items()
        if name in GIVEN_AS_OBJECTS or name.partition(":")[0].partition(".")[0] not in LIBRARIES
    }


def _of_files(name: str) -> str:
    look_in_working_folder()
    return _short_hash(code_in_files(name))


def _of_loaded(name: str) -> str:
    """The files' fingerprint, which any process would get, unless they are not what this process runs."""
    module, _, attribute = name.partition(":")
    loaded = GIVEN_AS_OBJECTS.get(name, getattr(sys.modules.get(module), attribute, None))
    if not callable(loaded):  # a module that registers a game, or one that only workers import
        return _of_files(name)
    as_loaded = _short_hash(code_as_loaded(loaded))
    if name in GIVEN_AS_OBJECTS or module == "__main__":
        return as_loaded
    # In a notebook a file may be edited and not reloaded, and a loaded module may be changed without its file.
    versions = _LOADED_VERSIONS.setdefault(loaded, {})
    if as_loaded not in versions:
        in_files = _of_files(name)
        versions[as_loaded] = as_loaded if in_files in versions.values() else in_files
    return versions[as_loaded]


def _of_registered_game(settings: Mapping[str, Any]) -> Fingerprints:
    """An id of Gymnasium's registry stands for whatever was last registered under it."""
    if not (name := settings.get("env")) or is_users(name) or name.startswith("ALE/"):
        return {}
    import gymnasium  # slow, and only a run with --env needs it

    if (spec := gymnasium.registry.get(name)) is None or str(spec.entry_point).startswith("ale_py"):
        return {}
    maker = _of_loaded(str(spec.entry_point)) if _named_code({"env": spec.entry_point}) else spec.entry_point
    wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
    return {"env": _short_hash(code_as_loaded((maker, spec.kwargs, spec.max_episode_steps, wrappers)))}


def _of_arguments(settings: Mapping[str, Any]) -> Fingerprints:
    """A class may be handed further code by its name."""
    look_in_working_folder()
    named = {option: code_named_in(str(settings.get(option))) for option in _ARGUMENTS}
    return {option: _short_hash(code) for option, code in named.items() if code}


def _named_policies(settings: Mapping[str, Any]) -> dict[str, str]:
    named = {option: settings[option] for option in POLICY_OPTIONS if settings.get(option)}
    others = {option: name for option, name in named.items() if name not in BUILT_IN_GUESTS and not has_team_file(name)}
    return others | {option: name for option, name in named.items() if option == "init_from"}


def _of_policies(settings: Mapping[str, Any]) -> Fingerprints:
    """Of their arrays alone: a header changes when its run is resumed, though the weights may stay."""
    fingerprints = {}
    for option, name in _named_policies(settings).items():
        names = models_in(name) if option in TEAM_OPTIONS.values() else [name]
        if checksums := [checksum for one in names for checksum in _checksums(one)]:
            fingerprints[option] = _short_hash(repr(checksums))
    return fingerprints


def _of_drills(settings: Mapping[str, Any]) -> Fingerprints:
    drills = {option: read_drill(settings[option]) for option in START_OPTIONS if is_drill_file(settings.get(option))}
    return {
        option: _short_hash(json.dumps(drill.table, sort_keys=True, default=str)) for option, drill in drills.items()
    }


def _checksums(name: str) -> list[tuple[str, int]]:
    path = Path(name).expanduser()
    if file := next(filter(Path.is_file, (path, path / "policy.npz", _SHIPPED / f"{name.lower()}.npz")), None):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:  # loading it will say so
            return sorted((info.filename, info.CRC) for info in archive.infolist() if info.filename[-4:] == ".npy")
    return []

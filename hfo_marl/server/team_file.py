"""A TOML file that says how to start a real RoboCup team's players.

The commands may hold `{team}`, `{host}`, `{port}`, `{coach_port}` and `{online_coach_port}`. They are split into words
as a shell would, but no shell runs them, so `$HOME`, `*` and `>` are plain text.

Keys:
    name: Under which the team joins: up to 15 letters, digits, `-` and `_`. Some teams insist on their own. If both
        sides have one name, the offense's gets `-2`.
    folder: Where the players start. A relative one is taken from the file's own folder, which is also the default.
    player: The command for one field player. It must keep running while the player does.
    keeper: The same for the keeper. Only a defense needs it.
    env: A table of further environment variables, if any.
"""

import dataclasses
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from hfo_marl.config.requests import parse_toml
from hfo_marl.errors import InputError, suggestion
from hfo_marl.system.paths import named_path

LONGEST_NAME = 15  # that upstream's server takes
_KEYS = ("name", "folder", "player", "keeper", "env")
_PLACEHOLDERS = ("host", "port", "coach_port", "online_coach_port", "team")


@dataclasses.dataclass(frozen=True)
class TeamFile:
    """The file's content, checked. Commands are lists of words, with their placeholders still in them."""

    path: str
    name: str
    folder: str
    player: list[str]
    keeper: list[str] | None
    env: dict[str, str]


def read_team_file(name: str) -> TeamFile:
    path = named_path(name)
    table = parse_toml(path)
    for key, value in table.items():
        if key not in _KEYS:
            raise InputError(f"{path} has the unknown key '{key}'.{suggestion(key, _KEYS)}")
        if key != "env" and not (isinstance(value, str) and value.strip() and "\0" not in value):
            raise InputError(f'{path} must give {key} as one text in quotes: {key} = "..."')
    env = _environment(path, table.get("env", {}))
    if lacking := [key for key in ("name", "player") if key not in table]:
        fix = "Move it above [env]." if lacking[0] in env else "See docs/tutorial_real_team.md for an example."
        raise InputError(f"{path} lacks the key '{lacking[0]}'. {fix}")
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{1,{LONGEST_NAME}}}", table["name"]):
        raise InputError(
            f"{path} has the name '{table['name']}'. The server takes up to {LONGEST_NAME} letters, digits, - and _."
        )
    folder = path.absolute().parent / os.path.expanduser(table.get("folder", "."))
    if not folder.is_dir():
        raise InputError(f"{path} names the folder {folder}, which is not there. Set folder to the team's.")
    player, keeper = (_words(path, key, table[key], folder, env) if key in table else None for key in _KEYS[2:4])
    assert player is not None
    return TeamFile(str(path), table["name"], str(folder), player, keeper, env)


def _environment(path: Path, table: Any) -> dict[str, str]:
    is_plain = isinstance(table, dict) and all(type(value) in (str, int, float) for value in table.values())
    if not is_plain or any(not name or "=" in name or "\0" in f"{name}{value}" for name, value in table.items()):
        raise InputError(f'{path} must give env as a table of texts: [env], and then lines like NAME = "value"')
    return {name: str(value) for name, value in table.items()}


def _words(path: Path, key: str, command: str, folder: Path, env: dict[str, str]) -> list[str]:
    try:
        program, *arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The {key} command in {path} cannot be split into words: {str(error).lower()}.") from None
    for placeholder in re.findall(r"(?<!\$)\{(\w+)\}", command):
        if placeholder not in _PLACEHOLDERS:
            hint = suggestion(placeholder, _PLACEHOLDERS)
            raise InputError(f"The {key} command in {path} has the unknown {{{placeholder}}}.{hint}")
    program = os.path.expanduser(program)
    in_folder = folder / program
    found = shutil.which(in_folder) or (os.sep not in program and shutil.which(program, path=env.get("PATH")))
    if not found:
        fault = "may not be executed" if in_folder.is_file() else "is not there"
        raise InputError(f"The {key} command in {path} starts {in_folder}, which {fault}.")
    return [str(found), *arguments]

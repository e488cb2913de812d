"""`hfo-marl stand-in`: lays out a folder like upstream's checkout, for programs that start bin/HFO by its path.

Other files in the folder stay. If one of these paths exists and was not made by it, it refuses and changes nothing. It
must be run again after hfo_marl or its Python has moved.

Paths:
    bin/HFO, bin/soccerwindow2: Run `serve` and `view`, with or without `legacy`.
    bin/teams/base/config/formations-dt: An empty folder, as our client ignores `config_dir`.
    hfo, hfo_py, __init__.py: The API, for a program that has the folder or its parent on its path.
    .refusals: A link into hfo_marl's cache, where a client can read why its server did not start.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.server import legacy
from hfo_marl.system.paths import named_path, write_once

# A program may hold the checkout as a package, as in `from HFO import hfo`.
_PACKAGE = legacy.SIGNATURE + "from .hfo import *\n"


def _is_our_file(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return legacy.SIGNATURE.encode() in file.read(8192)


def _is_our_link(path: Path, target: Path) -> bool:
    """Another installation's counts too, so that a stand-in can follow hfo_marl to a new place."""
    pattern = "hfo_marl/server/api" if target == legacy.API_FOLDER else f"legacy-*/{target.name}"
    return path.is_symlink() and path.readlink().match(pattern)


def _check_folder(folder: Path) -> None:
    """Refuses a folder that can be neither written to nor made."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing} is not a folder. Move it away, or name another folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {existing}. Name another folder.")


def lay_out(folder: Path) -> None:
    files = {folder / name: script for name, script in legacy.scripts().items()}
    files[folder / "__init__.py"] = _PACKAGE.encode()
    links = {folder / name: legacy.API_FOLDER for name in legacy.MODULES}
    links[folder / legacy.REFUSALS] = legacy.legacy_home().absolute() / legacy.REFUSALS
    for needed in (folder, folder / "bin", folder / legacy.FORMATIONS):
        _check_folder(needed)
    for path in (*files, *links):
        if os.path.lexists(path) and not (_is_our_link(path, links[path]) if path in links else _is_our_file(path)):
            raise InputError(f"{path} exists, and is no part of a stand-in. Move it away, or name another folder.")
    (folder / legacy.FORMATIONS).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.unlink(missing_ok=True)
        write_once(path, content, executable=path.parent != folder)
    for path, target in links.items():
        path.unlink(missing_ok=True)
        path.symlink_to(target)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl stand-in", description="Lays out a folder like upstream's checkout.")
    parser.add_argument("folder", metavar="DIR", help="Where the program expects upstream's checkout.")
    folder = named_path(parser.parse_fully(arguments).folder).absolute()
    lay_out(folder)
    print(f"{folder / 'bin/HFO'} now starts the built-in server.")
    print(f"For `import hfo`, run the program under `hfo-marl legacy`, or put {folder} on PYTHONPATH.")

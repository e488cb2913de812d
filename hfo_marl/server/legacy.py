"""`hfo-marl legacy`: runs a program that was written for upstream's Python API against the built-in server."""

import contextlib
import hashlib
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hfo_marl.errors import InputError
from hfo_marl.places import cache_home
from hfo_marl.server import api

API_FOLDER = Path(api.__file__).resolve().parent


def legacy_home() -> Path:
    """A folder laid out like upstream's checkout. Only a process that has it on its path imports `hfo` from it."""
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m hfo_marl.cli serve "$@"\n'
    home = cache_home() / f"legacy-{hashlib.sha256(f'{script}{API_FOLDER}'.encode()).hexdigest()[:12]}"
    launcher = home / "bin" / "HFO"
    (home / "bin/teams/base/config/formations-dt").mkdir(parents=True, exist_ok=True)
    for name in ("hfo", "hfo_py"):
        with contextlib.suppress(FileExistsError):
            (home / name).symlink_to(API_FOLDER)
    if not launcher.exists():
        draft = launcher.with_name(f"HFO.{os.getpid()}")
        draft.write_text(script)
        draft.chmod(0o755)
        draft.replace(launcher)
    return home


def main(arguments: Sequence[str]) -> NoReturn:
    """Becomes the command, so that its signals and its exit code are its own."""
    command = arguments[1:] if arguments and arguments[0] == "--" else arguments
    if command and command[0] in ("-h", "--help"):
        print(f"usage: hfo-marl legacy -- COMMAND...\n\n{__doc__}")
        sys.exit(0)
    if not command:
        raise InputError("Name a command to run: hfo-marl legacy -- python old_script.py")
    home = str(legacy_home())
    path = os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")]))
    try:
        os.execvpe(command[0], list(command), {**os.environ, "PYTHONPATH": path, api.HOME_VARIABLE: home})
    except OSError as error:
        raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from None

"""`hfo-marl legacy`: runs a program that was written for upstream's Python API against the built-in server."""

import contextlib
import hashlib
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hfo_marl.errors import InputError
from hfo_marl.system.paths import cache_home, write_once

API_FOLDER = Path(__file__).resolve().with_name("api")  # not imported, as it needs NumPy
MODULES = ("hfo", "hfo_py")
FORMATIONS = "bin/teams/base/config/formations-dt"
REFUSALS = ".refusals"  # the API looks there too
SIGNATURE = "# Written by hfo-marl, which may replace it.\n"

# Programs run these files by their path, or give them to a Python of their own. So each is a Python file whose first
# lines the shell can run too: unlike a shebang line, those take a path with spaces.
_START = """#!/bin/sh
# coding: utf-8
'''exec' {python} -E "$0" "$@"
' '''
"""
_LAUNCHER = """import os, sys
# -E, as PYTHONPATH is meant for the old program's Python.
os.execv({python!r}, [{python!r}, "-E", "-P", "-c", {program!r}, {command!r}] + sys.argv[1:])
"""
# Ours may have its own libraries on PYTHONPATH, as with a cluster's modules. Only then is that searched.
_SERVE = """import importlib.util, os, sys
sys.path.insert(0, {root!a})
if not all(map(importlib.util.find_spec, ["numba", "numpy"])):
    sys.path += os.environ.get("PYTHONPATH", "").split(os.pathsep)
from hfo_marl import cli
sys.exit(cli.main())
"""


def scripts() -> dict[str, bytes]:
    """The executables of upstream's checkout, by their paths in it."""
    start = _START.format(python=shlex.quote(sys.executable)) + SIGNATURE
    program = _SERVE.format(root=str(API_FOLDER.parents[2]))
    return {
        path: os.fsencode(
            start + _LAUNCHER.format(python=os.fsencode(sys.executable), program=program, command=command)
        )
        for path, command in {"bin/HFO": "serve", "bin/soccerwindow2": "view"}.items()
    }


def legacy_home() -> Path:
    """A folder laid out like upstream's checkout. Only a process that has it on its path imports `hfo` from it."""
    executables = scripts()
    home = cache_home() / f"legacy-{hashlib.sha256(b''.join(executables.values())).hexdigest()[:12]}"
    for name in (FORMATIONS, REFUSALS):
        (home / name).mkdir(parents=True, exist_ok=True)
    for name in MODULES:
        with contextlib.suppress(FileExistsError):
            (home / name).symlink_to(API_FOLDER)
    for name, script in executables.items():
        write_once(home / name, script, executable=True)
    return home


def main(arguments: Sequence[str]) -> NoReturn:
    """Becomes the command, so that its signals and its exit code are its own."""
    command = arguments[1:] if arguments and arguments[0] == "--" else arguments
    if command and command[0] in ("-h", "--help"):
        print(f"usage: hfo-marl legacy -- COMMAND...\n\n{__doc__}")
        sys.exit(0)
    if not command or not command[0]:
        raise InputError("Name a command to run: hfo-marl legacy -- python old_script.py")
    path = os.pathsep.join(filter(None, [str(legacy_home().absolute()), os.environ.get("PYTHONPATH")]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command would inherit
    try:
        os.execvpe(command[0], list(command), {**os.environ, "PYTHONPATH": path})
    except OSError as error:
        raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from None

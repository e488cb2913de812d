"""Which versions and commits make a run, for its config.json."""

import contextlib
import importlib.metadata
import json
import platform
import subprocess
from pathlib import Path
from typing import Any

import hfo_marl

_LIBRARIES = ("torch", "numpy", "numba", "gymnasium", "pettingzoo")
_PACKAGE = Path(__file__).parents[1]
_GIT_SECONDS = 10


def current_software() -> dict[str, Any]:
    """The `project` is the working folder, where a user's own classes usually are."""
    commit, modified = _checkout_of(_PACKAGE, tracked="__init__.py")
    project_commit, project_modified = _checkout_of(Path("."))
    return {
        "hfo_marl": hfo_marl.__version__,
        "commit": commit or _installed_commit(),
        "modified": modified,
        "project_commit": project_commit,
        "project_modified": project_modified,
        "python": platform.python_version(),
        "libraries": {name: _version_of(name) for name in _LIBRARIES},
    }


def describe_software(entries: list[dict[str, Any]]) -> str:
    """Such as "0.1.0 1a6d000", with a + if files were modified."""
    names = (
        f"{entry.get('hfo_marl')} {str(entry.get('commit') or '')[:7]}{'+' * bool(entry.get('modified'))}".strip()
        for entry in entries
    )
    return ", ".join(dict.fromkeys(names))


def _version_of(library: str) -> str | None:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return None


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True)
    return result.stdout.decode(errors="replace").strip()


def _checkout_of(folder: Path, tracked: str | None = None) -> tuple[str | None, bool | None]:
    """The commit, and whether tracked files differ from it. Both are None without git or a repository.

    `tracked` is a file that the repository must track: an installed package may lie in someone else's checkout.
    """
    try:
        if tracked:
            _git(folder, "ls-files", "--error-unmatch", tracked)
        return _git(folder, "rev-parse", "HEAD"), bool(_git(folder, "status", "--porcelain", "--untracked-files=no"))
    except (OSError, subprocess.SubprocessError):
        return None, None


def _installed_commit() -> str | None:
    """pip notes the commit when it installs from a git URL (PEP 610)."""
    for installed in importlib.metadata.distributions(name="hfo_marl", path=[str(_PACKAGE.parent)]):
        with contextlib.suppress(KeyError, ValueError):
            return json.loads(installed.read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
    return None

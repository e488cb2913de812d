"""How much RAM is free, and refusing what needs more."""

import collections
import resource
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from hfo_marl.errors import InputError

Needs = dict[str, int]  # bytes, by what the user can do about them


def total(needs: Iterable[Mapping[str, int]]) -> Needs:
    return dict(sum(map(collections.Counter, needs), collections.Counter()))


def cgroup_room(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> float:
    """The least room under this process's cgroup and its parents, of version 1 or 2.

    File cache counts as room, but not shared memory, which the system cannot drop.
    """
    room = float("inf")
    for line in _read(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers == "":
            root, limit_file, usage_file, keys = mount, "memory.max", "memory.current", ("anon", "shmem")
        elif "memory" in controllers.split(","):
            root, keys = mount / "memory", ("total_rss", "total_shmem")
            limit_file, usage_file = "memory.limit_in_bytes", "memory.usage_in_bytes"
        else:
            continue
        cgroup = Path(name.lstrip("/"))
        for folder in (root / part for part in (cgroup, *cgroup.parents)):
            if (limit := _read(folder / limit_file)).isdigit():
                rows = [row.split() for row in _read(folder / "memory.stat").splitlines()]
                amounts = [row[1] for row in rows if len(row) == 2 and row[0] in keys] or [_read(folder / usage_file)]
                room = min(room, int(limit) - sum(int(amount) for amount in amounts if amount.isdigit()))
    return room


def _read(path: Path) -> str:
    """A cgroup's file, or nothing if it is missing: sandboxes offer only some."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def check_room(needs: Needs) -> None:
    """Refuses needs beyond the free RAM of the machine or of this process's cgroup."""
    _refuse_beyond(min(psutil.virtual_memory().available, cgroup_room()), needs, "This would need", "is free")


def check_limits(needs: Needs) -> None:
    """Refuses needs beyond this process's `ulimit -v` or `ulimit -d`."""
    used = psutil.Process().memory_info()
    limits = (("-v", resource.RLIMIT_AS, used.vms), ("-d", resource.RLIMIT_DATA, getattr(used, "data", 0)))
    for option, limit, taken in limits:
        if (allowed := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            _refuse_beyond(allowed - taken, needs, "A rank would need", f"is left under `ulimit {option}`")


def _refuse_beyond(room: float, needs: Needs, subject: str, where: str) -> None:
    if (need := sum(needs.values())) > room:
        advice = max(needs, key=needs.__getitem__)
        raise InputError(
            f"{subject} {need / 1e9:,.2f} GB more memory, and {max(0, room) / 1e9:,.2f} GB {where}. "
            f"{advice}: that part takes {needs[advice] / 1e9:,.2f} GB."
        )

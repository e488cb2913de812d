"""Refuses at the start a run that would be killed for its memory hours later."""

import itertools
import socket
from pathlib import Path

import psutil

from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.replay.priorities import Priorities
from hfo_marl.runs import columns
from hfo_marl.training.group import Group
from hfo_marl.training.learner import Storage

_STILL_TO_LOAD = 250e6  # compiled kernels, evaluations and the plot, beyond what a rank holds when it checks
_COPIES_OF_A_WEIGHT = 8  # targets, gradients, the optimizer's moments, the best policy


def planned_bytes(config: Config, storage: Storage, learns: bool) -> int:
    """What a rank will allocate."""
    layout, options = storage.layout, config.learning
    replay = storage.capacity * layout.row_bytes
    if options.prioritized:
        replay += 8 * Priorities.tree_size(storage.capacity * layout.agents)
    team_row = 4 * layout.width * config.match.build().offense_agents
    unfinished = storage.longest_stretch * config.run.num_envs * team_row
    states = 2 * 8 * config.run.state_log_size * (len(columns.STATE) + layout.features)
    sizes = (2 * layout.features, *options.hidden)
    weights = 3 * sum(inputs * outputs for inputs, outputs in itertools.pairwise(sizes))
    networks = 4 * (_COPIES_OF_A_WEIGHT * weights + 8 * options.batch_size * sum(sizes))
    return int(replay * learns + unfinished + states + networks + _STILL_TO_LOAD)


def cgroup_room(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> float:
    """The least room under this process's cgroup and its parents, of version 1 or 2. File cache counts as room."""
    room = float("inf")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers == "":
            root, limit_file, used_key = mount, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_file, used_key = mount / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(name.lstrip("/"))
        for folder in (root / part for part in (own, *own.parents)):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()).isdigit():
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                room = min(room, int(limit) - int(statistics.get(used_key, 0)))
    return room


def local_need(world: Group, own_bytes: int) -> tuple[int, int]:
    """The number of ranks on this machine, and what they need in all. All ranks must call it."""
    needs = [
        need for host, need in world.gather_json([socket.gethostname(), own_bytes]) if host == socket.gethostname()
    ]
    return len(needs), sum(needs)


def check_room(ranks: int, need: int) -> None:
    room = min(psutil.virtual_memory().available, cgroup_room())
    if need > room:
        raise InputError(
            f"The {ranks} rank(s) on this machine need {need / 1e9:,.2f} GB more memory, and {room / 1e9:,.2f} GB is "
            "free. Lower --replay-size (it takes bytes too, such as 500MB) or --num-envs."
        )

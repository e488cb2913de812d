"""Refuses at the start a run that would be killed for its memory hours later."""

import collections
import itertools
import resource
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from hfo_marl.config import Config, ServerOptions
from hfo_marl.config.declaring import as_text
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario
from hfo_marl.processes.group import Group
from hfo_marl.replay.priorities import Priorities
from hfo_marl.runs import columns
from hfo_marl.training.learner import Storage

Needs = dict[str, int]  # bytes, by what the user can do about them

_STILL_TO_LOAD = 250_000_000  # compiled kernels, evaluations and the plot, beyond what a rank holds when it checks
_COPIES_OF_A_WEIGHT = 8  # targets, gradients, the optimizer's moments, the best policy
_COPIES_OF_A_STEP = 5  # in an on-policy update: the store, the batch's two observations, and their encodings
_BYTES_A_SERVER = {"served": 100_000_000, "hfo": 30_000_000}  # with its launcher and its guard
_BYTES_A_PLAYER = 20_000_000  # a client's process; upstream's scripted players take less


def planned_bytes(config: Config, storage: Storage, learns: bool) -> Needs:
    """What a rank will allocate."""
    layout, options, run = storage.layout, config.learning, config.run
    replay = storage.capacity * layout.row_bytes * learns
    if options.prioritized:
        replay += 8 * Priorities.tree_size(storage.capacity * layout.agents) * learns
    team_row = 4 * layout.width * config.match.build().offense_agents
    sizes = (2 * layout.features, *options.hidden)
    weights = 3 * sum(inputs * outputs for inputs, outputs in itertools.pairwise(sizes))
    layers = f"--hidden {as_text(options.hidden)}"
    matches = _lower(f"--num-envs {run.num_envs}")
    states = 2 * 8 * run.state_log_size * (len(columns.STATE) + layout.features)
    needs = collections.Counter({matches: storage.longest_stretch * run.num_envs * team_row})
    needs[_lower(f"--state-log-size {run.state_log_size}")] = states
    needs[_lower(layers)] = 4 * _COPIES_OF_A_WEIGHT * weights
    if storage.on_policy:  # its batch is all that it stores
        steps = _lower(f"--steps-per-update {options.steps_per_update:g}")
        # Its capacity is for the worst case, and rows that are never written take no memory.
        needs[matches] += storage.longest_stretch * run.num_envs * layout.row_bytes
        needs[steps] = int(_COPIES_OF_A_STEP * options.steps_per_update * layout.row_bytes)
    else:
        needs[f"{_lower(f'--replay-size {options.replay_size}')} (it takes bytes too, such as 500MB)"] = replay
        needs[_lower(f"--batch-size {options.batch_size} or {layers}")] = 4 * 8 * options.batch_size * sum(sizes)
    needs["Close other programs, or start fewer ranks"] = _STILL_TO_LOAD
    return dict(needs)


def server_bytes(backend: str, scenario: Scenario, matches: int, server: ServerOptions) -> Needs:
    """What the processes need that a team starts on a server back end."""
    if backend == "builtin":
        return {}
    players = scenario.players if backend == "hfo" and server.port is None else scenario.offense_agents
    each = _BYTES_A_SERVER[backend] * (server.port is None) + _BYTES_A_PLAYER * players
    return {f"{_lower(f'--num-envs {matches}')}, as each match has processes of its own": matches * each}


def team_server_bytes(config: Config) -> Needs:
    scenario, run = config.match.build(), config.run
    evaluation = server_bytes(config.eval_backend, scenario, 1, config.server.for_evaluation())
    return total([server_bytes(run.backend, scenario, run.num_envs, config.server), evaluation])


def _lower(option: str) -> str:
    return f"Lower {option}"


def total(needs: Iterable[Mapping[str, int]]) -> Needs:
    return dict(sum(map(collections.Counter, needs), collections.Counter()))


def on_this_machine(world: Group, own: Needs) -> Needs:
    """What the ranks on this machine need in all. All ranks must call it."""
    return total(need for host, need in world.gather_json([socket.gethostname(), own]) if host == socket.gethostname())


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
        own = Path(name.lstrip("/"))
        for folder in (root / part for part in (own, *own.parents)):
            if (limit := _read(folder / limit_file)).isdigit():
                rows = [row.split() for row in _read(folder / "memory.stat").splitlines()]
                amounts = [row[1] for row in rows if len(row) == 2 and row[0] in keys] or [_read(folder / usage_file)]
                room = min(room, int(limit) - sum(int(amount) for amount in amounts if amount.isdigit()))
    return room


def _read(path: Path) -> str:
    """Sandboxes offer only some of a cgroup's files."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def check_room(needs: Needs) -> None:
    _refuse_beyond(min(psutil.virtual_memory().available, cgroup_room()), needs, "This would need", "is free")


def check_limits(own: Needs) -> None:
    """Against the limits of this one process."""
    used = psutil.Process().memory_info()
    limits = (("-v", resource.RLIMIT_AS, used.vms), ("-d", resource.RLIMIT_DATA, getattr(used, "data", 0)))
    for option, limit, taken in limits:
        if (allowed := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            _refuse_beyond(allowed - taken, own, "A rank would need", f"is left under `ulimit {option}`")


def _refuse_beyond(room: float, needs: Needs, subject: str, where: str) -> None:
    if (need := sum(needs.values())) > room:
        advice = max(needs, key=needs.__getitem__)
        raise InputError(
            f"{subject} {need / 1e9:,.2f} GB more memory, and {max(0, room) / 1e9:,.2f} GB {where}. "
            f"{advice}: that part takes {needs[advice] / 1e9:,.2f} GB."
        )

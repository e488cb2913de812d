"""Decides which folder a training command means, and with which settings. It writes nothing but a new folder."""

import dataclasses
import hashlib
import itertools
import os
import re
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from hfo_marl.config import Config
from hfo_marl.config.algorithms import PPO_VALUES, bandit_values
from hfo_marl.config.classes import logged_values
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import LIMITS, from_settings, resumed_config
from hfo_marl.config.sources import Sourced
from hfo_marl.config.upgrade import options_taken_as_typed
from hfo_marl.distributed.signals import under_torchrun
from hfo_marl.errors import InputError
from hfo_marl.runs import columns
from hfo_marl.runs.files import PARTIAL_SUFFIX
from hfo_marl.runs.folder import RunFolder
from hfo_marl.specs import HFO
from hfo_marl.tasks.choosing import spec_for, task_for
from hfo_marl.training.planning.resolve import resolve
from hfo_marl.training.schedules import check_stop_condition

RUNS_HOME = Path("agent_log")


@dataclasses.dataclass(frozen=True)
class Plan:
    """Plain values: rank 0 makes the plan and sends it to the others."""

    folder: str | None  # None until a new one is made
    settings: dict[str, Any]
    resume: bool
    launch: str | None
    columns: columns.Columns
    typed: list[str]  # the options that the user gave, at the start or on a resume


def _launch_name() -> str | None:
    """Identifies one torchrun across its restarts. torchrun's own run id will not do, as that may be `none`."""
    if not under_torchrun():
        return None
    launcher = psutil.Process(os.getppid())
    started = launcher.create_time() - psutil.boot_time()  # which a change of the clock does not move
    return hashlib.sha256(f"{socket.gethostname()}-{launcher.pid}-{started:.2f}".encode()).hexdigest()[:16]


def _begun_by(launch: str | None, path: Path) -> bool:
    try:
        return launch is not None and RunFolder(path).read_config().get("launch") == launch
    except InputError:
        return False


def holds_nothing(path: Path) -> bool:
    """Whether a folder has at most what a run leaves that is stopped before it has written its settings."""
    leftovers = ("lock", RunFolder(path).arm.name, f"*{PARTIAL_SUFFIX}", "rank*/server*.log")
    return all(
        entry.match("rank*") if entry.is_dir() else any(map(entry.match, leftovers)) for entry in path.rglob("*")
    )


def name_of_match(config: Config) -> str:
    return str(config.match.scenario) if config.run.game == HFO else config.env.env or config.run.game


def check_rank_count(config: Config, ranks: int) -> None:
    agents, topology = spec_for(config).seats, config.run.topology
    if config.run.one_process and topology != "team":
        if ranks == 1:
            raise InputError(f"--topology {topology} needs two or more ranks. Start it with `hfo-marl train`.")
        return
    if config.run.one_process and ranks > 1:
        raise InputError(f"--one-process holds all seats in one rank, but {ranks} started. Run it without torchrun.")
    if topology == "team" and ranks != agents and not config.run.one_process:
        more = " Further teams need another --topology." if ranks > agents and ranks % agents == 0 else ""
        raise InputError(
            f"{name_of_match(config)} has {agents} learning agent(s) and needs a rank for each, or one for all, but "
            f"{ranks} started. Run: torchrun --nproc_per_node={agents} -m hfo_marl.train ...{more}"
        )
    if topology != "team" and (ranks % agents or ranks < 2 * agents):
        whole = " With --one-process each rank is a whole team." if ranks > 1 else ""
        raise InputError(
            f"--topology {topology} needs two or more whole teams of {agents}, but {ranks} rank(s) started. "
            f"Run, say, {2 * agents} ranks, or name a --scenario with fewer agents.{whole}"
        )


def make_plan(request: Request, ranks: int, may_be_restarted: bool = True) -> Plan:
    launch, path = _launch_name() if may_be_restarted else None, request.run_dir
    candidates = [path] if path else sorted(RUNS_HOME.glob("*"), reverse=True) if launch else []
    restarted = next((candidate for candidate in candidates if _begun_by(launch, candidate)), None)
    if resumed := (path if request.resume else restarted):
        stored = RunFolder(resumed).read_config_to_resume()
        typed = stored.get("typed", options_taken_as_typed(stored["settings"]))
        # A preset may have gained options since the run began with it.
        given = {name: value for name, value in request.given.items() if name in (*request.typed, *stored["settings"])}
        config = resumed_config(stored["settings"], given, [name for name in LIMITS if name not in typed])
        names = RunFolder(resumed).read_columns()
        _check_columns(resumed, names, columns_for(config))
        check_stop_condition(config.run, names)
        if ranks != stored["ranks"] and config.run.topology != "apex":
            raise InputError(
                f"{resumed} was trained on {stored['ranks']} rank(s), not {ranks}. "
                f"Resume it with `hfo-marl train`, or with torchrun --nproc_per_node={stored['ranks']}."
            )
    else:
        if path and path.exists() and not (path.is_dir() and holds_nothing(path)):
            fix = "Add --resume to go on with that run, or choose" if RunFolder(path).config.exists() else "Choose"
            raise InputError(f"{path} already exists. {fix} another --run-dir.")
        config, typed = config_for(request.given, ranks), []
        names = columns_for(config)
    check_rank_count(config, ranks)
    folder = resumed or path
    typed = list(dict.fromkeys([*typed, *request.typed]))
    return Plan(None if folder is None else str(folder), config.settings(), bool(resumed), launch, names, typed)


def config_for(given: Mapping[str, Any], ranks: int) -> Config:
    """The checked settings of a new run."""
    config = from_settings(resolve(Sourced("given", given), ranks).values)
    check_stop_condition(config.run, columns_for(config))
    return config


def columns_for(config: Config) -> columns.Columns:
    """The columns that a new run with these settings logs."""
    spec = spec_for(config)
    built_in = [name for names in columns.of_a_new_run(spec).values() for name in names]
    by_algorithm = [*PPO_VALUES * config.learning.is_rollout_ppo, *bandit_values(config.memory.arms)]
    by_game = columns.of_a_league(spec) if config.league.self_play else ["players"] * bool(config.learning.grow_goals)
    by_users = logged_values(config.settings(), [*built_in, *by_algorithm, *by_game, *columns.outcome_columns(spec)])
    names = columns.of_a_new_run(spec, [*by_algorithm, *by_game, *by_users])
    names["states"] += [columns.STEP_INTRINSIC] * config.run.log_steps
    if config.league.self_play:
        met = zip(spec.groups, map(task_for(config).scripts, spec.groups[::-1]), strict=True)
        names["evaluations"] += columns.of_anchors({group.name: anchors for group, anchors in met})
    return names


def _check_columns(path: Path, stored: columns.Columns, known: columns.Columns) -> None:
    for table, names in stored.items():
        if unknown := set(names) - set(known[table]):
            raise InputError(
                f"{RunFolder(path).config} has the column '{min(unknown)}', which nothing here logs. Undo any edit to "
                "that file or to your classes' logged_values, or upgrade hfo_marl."
            )


def make_new_folder(config: Config) -> str:
    name = re.sub(r"[^\w.-]", "-", name_of_match(config).removesuffix(":parallel_env").rpartition(".")[2])
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-seed{config.run.seed}"
    for attempt in itertools.count(1):
        path = RUNS_HOME / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return str(path)

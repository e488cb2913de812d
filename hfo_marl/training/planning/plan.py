"""Decides which folder a training command means, and with which settings. It writes nothing but a new folder."""

import dataclasses
import hashlib
import itertools
import os
import re
import socket
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import psutil

from hfo_marl.agents.registry import parts_of
from hfo_marl.config import Config
from hfo_marl.config.declaring import as_text, flag, rule_of
from hfo_marl.config.lineup import are_same_files, check_named
from hfo_marl.config.options import FIELDS, HYPERPARAMETERS
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import LIMITS, flattened
from hfo_marl.distributed.signals import under_torchrun
from hfo_marl.errors import InputError
from hfo_marl.parts import name_of
from hfo_marl.runs import columns
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.upgrade import stored_config, typed_options
from hfo_marl.system.files import PARTIAL_SUFFIX
from hfo_marl.tasks.task import task_for
from hfo_marl.training.planning.resolve import check_rank_count, checked_config, config_for
from hfo_marl.training.schedules import check_stop_condition

RUNS_HOME = Path("agent_log")

_SETTLED_AT_THE_START = (("lr_decay_steps", None), ("precision", "auto"))  # and stored as what they came to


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
    folder = RunFolder(path)
    leftovers = ("lock", folder.arm.name, folder.stage.name, f"*{PARTIAL_SUFFIX}", "rank*/server*.log")
    return all(
        entry.match("rank*") if entry.is_dir() else any(map(entry.match, leftovers)) for entry in path.rglob("*")
    )


def make_plan(request: Request, ranks: int, may_be_restarted: bool = True) -> Plan:
    launch, path = _launch_name() if may_be_restarted else None, request.run_dir
    candidates = [path] if path else sorted(RUNS_HOME.glob("*"), reverse=True) if launch else []
    restarted = next((candidate for candidate in candidates if _begun_by(launch, candidate)), None)
    if resumed := (path if request.resume else restarted):
        stored = RunFolder(resumed).read_config_to_resume()
        if RunFolder(resumed).rounds.exists() and not request.is_adapting:
            raise InputError(
                f"{resumed} is a run of `hfo-marl adapt`, and resumes by that command. To train on from its policy, "
                "start a new run with --init-from."
            )
        typed = typed_options(stored)
        # A preset may have gained options since the run began with it.
        given = {name: value for name, value in request.given.items() if name in (*request.typed, *stored["settings"])}
        config = resumed_config(stored["settings"], given, [name for name in LIMITS if name not in typed])
        if "hfo" in (config.run.backend, config.eval_backend):
            check_named(config.lineup, given, resumed)
        names = RunFolder(resumed).read_columns()
        _check_columns(resumed, names, columns_for(config))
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
    check_stop_condition(config.run, names)
    check_rank_count(config, ranks)
    folder = resumed or path
    typed = list(dict.fromkeys([*typed, *request.typed]))
    return Plan(None if folder is None else str(folder), config.settings(), bool(resumed), launch, names, typed)


def resumed_config(stored: Mapping[str, Any], given: Mapping[str, Any], default_limits: Collection[str] = ()) -> Config:
    """A run's own settings, with the changes that a resumed run allows. Any new limit lifts its `default_limits`."""
    settings = stored_config(stored).settings()
    built_in = FIELDS.keys() - settings.get(HYPERPARAMETERS, {}).keys()
    given = {name: value for name, value in given.items() if (name, value) not in _SETTLED_AT_THE_START}
    for name, value in given.items():
        kept = flattened(settings).get(name)
        is_kept = value == kept or (name.endswith(("_team", "starts")) and are_same_files(value, kept))
        if not is_kept and not (name in built_in and rule_of(FIELDS[name]).resumable):
            raise InputError(
                f"{flag(name)} cannot change on --resume: the run has {as_text(kept)}, not {as_text(value)}. "
                "Leave it out, or start a new run from this one with --init-from."
            )
    if any(given.get(name) is not None for name in LIMITS):
        settings.update(dict.fromkeys(default_limits))
    return checked_config(settings | {name: value for name, value in given.items() if name in built_in})


def columns_for(config: Config) -> columns.Columns:
    """The columns that a new run with these settings logs."""
    task = task_for(config)
    spec = task.spec
    by_game = columns.of_a_league(spec) if config.league.self_play else ["players"] * bool(config.learning.grow_goals)
    taken = [*itertools.chain(*columns.of_a_new_run(spec, by_game).values()), *columns.outcome_columns(spec)]
    names = columns.of_a_new_run(spec, [*_logged_values(config, taken), *by_game])
    names["states"] += [columns.STEP_INTRINSIC] * config.run.log_steps
    if config.league.self_play:
        met = zip(spec.groups, map(task.scripts, spec.groups[::-1]), strict=True)
        names["evaluations"] += columns.of_anchors({group.name: anchors for group, anchors in met})
    elif opponents := task.for_evaluation().by_opponent():
        names["evaluations"] += columns.of_anchors({spec.first_group.name: opponents})
    return names


def _logged_values(config: Config, taken: Collection[str]) -> list[str]:
    """The names that a run's algorithm, reward and intrinsic reward log. They may not use those that are `taken`."""
    names: list[str] = []
    for part in parts_of(config):
        declared = part.logged_values_for(config.settings())
        if not isinstance(declared, list | tuple) or not all(isinstance(n, str) and n.isidentifier() for n in declared):
            raise InputError(
                f'The logged_values of {name_of(part)} must be a tuple of plain names, such as ("distance",).'
            )
        for name in declared:
            if name in (*taken, *names) or name.startswith("eval_"):
                raise InputError(
                    f"{name_of(part)} logs '{name}', a name that is taken or reserved in the logs. Rename it."
                )
            names.append(name)
    return names


def _check_columns(path: Path, stored: columns.Columns, known: columns.Columns) -> None:
    for table, names in stored.items():
        if unknown := set(names) - set(known[table]):
            raise InputError(
                f"{RunFolder(path).config} has the column '{min(unknown)}', which nothing here logs. Undo any edit to "
                "that file or to your classes' logged_values, or upgrade hfo_marl."
            )


def make_new_folder(config: Config) -> str:
    name = re.sub(r"[^\w.-]", "-", task_for(config).name.removesuffix(":parallel_env").rpartition(".")[2])
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-seed{config.run.seed}"
    RUNS_HOME.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = RUNS_HOME / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return str(path)

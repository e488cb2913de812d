"""`hfo-marl sweep`."""

import functools
import shlex
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.config.classes import Fields, declared_options
from hfo_marl.config.declaring import count_of, flag
from hfo_marl.config.parser import Parser
from hfo_marl.config.requests import add_declared_options, add_training_options, known_flags
from hfo_marl.distributed.signals import StopSignals
from hfo_marl.errors import InputError, RunError
from hfo_marl.sweeps.executor import Executor, LocalExecutor
from hfo_marl.sweeps.planning import plan_jobs, try_classes
from hfo_marl.sweeps.scheduler import run_jobs
from hfo_marl.sweeps.slurm import SlurmExecutor
from hfo_marl.sweeps.slurm_options import SlurmOptions
from hfo_marl.sweeps.study import SLURM_KEYS, SWEEP_KEYS, SweepFile, arms_of, read_sweep_file, with_one_seed_key
from hfo_marl.system.paths import named_path
from hfo_marl.system.processes import usable_cores

_DEFAULT_HOME = "agent_log/sweep"


def _parser() -> Parser:
    parser = Parser(
        prog="hfo-marl sweep",
        usage="hfo-marl sweep [FILE.toml] [--out DIR] [--executor slurm] [training flags, with one or more values]",
        description="Trains every combination of the values given. Run it again to finish what is left.",
    )
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        help="Options in TOML. A list is an axis of the grid, and [arms.NAME] a named variant.",
    )
    parser.add_argument("--out", metavar="DIR", help=f"The folder of the runs. Default: {_DEFAULT_HOME}.")
    parser.add_argument("--cores", metavar="N", help="Cores in use at once. Default: all, and on Slurm no limit.")
    parser.add_argument("--executor", metavar="{local,slurm}", help="Where the runs train. Default: local.")
    parser.add_argument("--seeds", nargs="+", metavar="N", help="The same as --seed. 0..4 is a range.")
    parser.add_argument("--dry-run", action="store_true", help="List the runs, and start none.")
    slurm = parser.add_argument_group("With --executor slurm, for each run's job")
    slurm.add_argument("--partition", metavar="NAME", help="Slurm's. Default: the cluster's.")
    slurm.add_argument("--time", metavar="H:M:S", help="A Slurm job's limit. A run that needs more is requeued.")
    slurm.add_argument("--cores-per-run", metavar="N", help="Of a Slurm job. Default: its ranks times its threads.")
    slurm.add_argument(
        "--sbatch", nargs="+", action="extend", metavar="NAME=VALUE", help="Options of sbatch: account=lab mem=8G."
    )
    add_training_options(parser, several=True)
    return parser


def _count(options: dict[str, Any], name: str) -> int | None:
    return count_of(name, options[name]) if name in options else None


def _executor(options: dict[str, Any]) -> Executor:
    """`options` are the sweep's own."""
    name, cores = str(options.get("executor", "local")).strip().lower(), _count(options, "cores")
    if name == "slurm":
        return SlurmExecutor(SlurmOptions.of(options, _count(options, "cores_per_run")), cores)
    if name != "local":
        raise InputError(f"--executor must be local or slurm, not '{options['executor']}'.")
    # Forgetting --executor would train on a login node. But a cluster's file may be tried with --executor local.
    if "executor" not in options and (key := next((key for key in SLURM_KEYS if key in options), None)):
        raise InputError(f"{flag(key)} is for a cluster. Add --executor slurm, or --executor local to train here.")
    return LocalExecutor(cores or usable_cores())


def _declared(arguments: Sequence[str], read: Callable[[Path], SweepFile]) -> Fields:
    flags = known_flags(_parser(), arguments)
    # Until its flag is known, a hyper-parameter's value may be taken for the file.
    files = [read(flags[name]) for name in ("file", "config") if name in flags and flags[name].is_file()]
    return declared_options(flags, *(grid for file in files for grid in (file.common, *file.arms.values())))


def main(arguments: Sequence[str]) -> None:
    read = functools.cache(read_sweep_file)
    parser, declared = _parser(), _declared(arguments, read)
    for name in declared.keys() & SWEEP_KEYS:
        raise InputError(f"A class of yours declares '{name}', but a sweep has its own {flag(name)}. Rename it.")
    add_declared_options(parser, declared, several=True)
    flags = {name: value for name, value in vars(parser.parse_fully(arguments)).items() if value is not None}
    flags = {name: True if value == [] else value for name, value in flags.items()}  # a switch without values
    dry_run = flags.pop("dry_run")
    files = [read(path) for path in (flags.pop("file", None), flags.pop("config", None)) if path]
    grids, sweep_options = arms_of(files, with_one_seed_key(flags, "The command"), declared)
    out = sweep_options.get("out", _DEFAULT_HOME)
    home, executor = named_path(str(out) if isinstance(out, int) else out), _executor(sweep_options)
    jobs = plan_jobs(grids, declared, home, runs_here=isinstance(executor, LocalExecutor))
    left = [job for job in jobs if not (job.is_begun and job.is_finished())]
    resumed = sum(job.is_begun for job in left)
    counts = f"{len(jobs) - len(left)} finished, {resumed} to resume, {len(left) - resumed} new"
    print(f"{len(jobs)} runs in {home}: {counts}.", flush=True)
    if dry_run:
        for job in left:
            print(f"  {job.folder.path.name}: {job.point.ranks} rank(s), {shlex.join(job.flags()[1:])}")
        return
    executor.check(left)
    try_classes(left)
    home.mkdir(parents=True, exist_ok=True)
    for job in jobs:
        if job.is_begun:  # its arm may have been renamed or moved
            job.write_labels()
    interrupted = StopSignals().install()
    if isinstance(executor, SlurmExecutor) and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # a lost connection ends the sweep, but leaves its jobs
    failed = run_jobs(left, executor, interrupted)
    if interrupted():
        raise RunError("The sweep was stopped, and its runs have saved. Run the same command to go on.")
    print(f"Next:\n  hfo-marl analyze {shlex.quote(str(home))} --out report")
    if failed:
        raise RunError(f"{len(failed)} of {len(jobs)} runs failed. The same command tries them again.")

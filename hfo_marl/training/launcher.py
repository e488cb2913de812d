"""`hfo-marl train`: works out how many ranks a training command needs, and starts them. Sweeps use it too."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from hfo_marl.config.implied import DEFAULT_AGENTS
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.torchrun import ONE_MACHINE
from hfo_marl.runs.folder import RunFolder, stored_settings
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.system.console import run_command
from hfo_marl.tasks.task import task_class, task_for
from hfo_marl.training.planning.resolve import check_rank_count, config_for

_DEFAULT_TEAMS = 2  # for the topologies that need more than one


def ranks_for(given: Mapping[str, Any]) -> int:
    agents = DEFAULT_AGENTS
    if task_class(given).is_played_by_one_process:  # its workers use the other cores
        agents = 1
    elif given.get("init_from") and not given.get("scenario"):
        from hfo_marl.runs.policies import load_for_run  # it imports torch

        agents = len(load_for_run(given["init_from"], given))
    config = config_for(dict(given), agents)
    team_size = 1 if config.run.one_process else task_for(config).spec.seats
    return team_size * (1 if config.run.topology == "team" else _DEFAULT_TEAMS)


def training_command(ranks: int, flags: Sequence[str], restarts: int = 0) -> list[str]:
    if ranks == 1 and not restarts:
        return [sys.executable, "-m", "hfo_marl.train", *flags]
    torchrun = [
        "-m",
        "hfo_marl.distributed.torchrun",
        ONE_MACHINE,
        f"--nproc_per_node={ranks}",
        f"--max-restarts={restarts}",
    ]
    # After "--" torchrun reads nothing, or it would refuse a user's flag that abbreviates two of its own, such as --n.
    return [sys.executable, *torchrun, "-m", "--", "hfo_marl.train", *flags]


def main(flags: Sequence[str]) -> None:
    ranks = 1
    if not {"-h", "--help"} & set(flags):
        request = parse_request(flags, stored_settings)
        stored = RunFolder(request.run_dir).read_config_to_resume() if request.resume and request.run_dir else None
        ranks = stored["ranks"] if stored else ranks_for(request.given)
        if stored:  # an edited file must not start any number of processes
            check_rank_count(stored_config(stored["settings"]), ranks)
        if request.dry_run:
            from hfo_marl.training.planning.dry_run import print_settings  # it imports torch

            print_settings(request, ranks)
            return
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or torchrun sets it, with a long warning
    os.execv(sys.executable, training_command(ranks, flags))


if __name__ == "__main__":
    sys.exit(run_command(lambda: main(sys.argv[1:])))

"""Works out how many ranks a training command needs, and starts them: what launch/train.sh and sweeps use."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from hfo_marl.errors import run_command
from hfo_marl.runs.folder import RunFolder
from hfo_marl.settings import DEFAULT_AGENTS, parse_request
from hfo_marl.training.planning import config_for

_DEFAULT_TEAMS = 2  # for the topologies that need more than one


def ranks_for(given: Mapping[str, Any]) -> int:
    if given.get("init_from") and not given.get("scenario"):
        from hfo_marl.runs.policies import load_policy  # it imports torch

        agents = len(load_policy(given["init_from"]))
    else:
        agents = DEFAULT_AGENTS
    config = config_for(dict(given), agents)
    return config.match.build().offense_agents * (1 if config.run.topology == "team" else _DEFAULT_TEAMS)


def training_command(ranks: int, flags: Sequence[str], restarts: int = 0) -> list[str]:
    if ranks == 1 and not restarts:
        return [sys.executable, "-m", "hfo_marl.train", *flags]
    # Port 0 is any free one, so that runs on one machine do not meet.
    torchrun = [
        "-m",
        "hfo_marl.quiet_torchrun",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    return [
        sys.executable,
        *torchrun,
        f"--nproc_per_node={ranks}",
        f"--max-restarts={restarts}",
        "-m",
        "hfo_marl.train",
        *flags,
    ]


def launch(flags: Sequence[str]) -> NoReturn:
    ranks = 1
    if not {"-h", "--help"} & set(flags):
        request = parse_request(flags)
        stored = RunFolder(request.run_dir).read_config() if request.resume and request.run_dir else None
        ranks = stored["ranks"] if stored else ranks_for(request.given)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or torchrun sets it, with a long warning
    os.execv(sys.executable, training_command(ranks, flags))


if __name__ == "__main__":
    sys.exit(run_command(lambda: launch(sys.argv[1:])))

"""What to type next, in the form in which the run was started: as commands, or in Python."""

import dataclasses
import os
import shlex
from pathlib import Path

from hfo_marl.config import Config
from hfo_marl.config.classes import is_users
from hfo_marl.config.declaring import flag
from hfo_marl.processes.signals import STORE_VARIABLE
from hfo_marl.specs import HFO


@dataclasses.dataclass(frozen=True)
class Hints:
    config: Config
    folder: Path
    ranks: int
    in_python: bool

    def option(self, name: str) -> str:
        return name if self.in_python else flag(name)

    def resuming(self) -> str:
        if self.in_python:
            return f"hfo_marl.run_training(resume={str(self.folder)!r})"
        local = int(os.environ.get("LOCAL_WORLD_SIZE", self.ranks))
        if self.ranks == 1:
            command = "python -m hfo_marl.train"
        elif STORE_VARIABLE in os.environ:
            command = "hfo-marl train"
        else:  # without an address, torchrun hangs where the host's name does not resolve
            where = "--local-addr=127.0.0.1" if local == self.ranks else "<the same node flags>"
            command = f"torchrun --nproc_per_node={local} {where} -m hfo_marl.train"
        return f"{command} --resume --run-dir {shlex.quote(str(self.folder))}"

    def playing(self) -> list[str]:
        network = self.config.learning.network
        if self.in_python:
            return [f"hfo_marl.evaluate({str(self.folder)!r}{f', network={network!r}' * is_users(network)})"]
        run = shlex.quote(str(self.folder)) + f" --network {network}" * is_users(network)
        return [
            f"hfo-marl evaluate {run}",
            *[f"hfo-marl replay {run} --out match.html"] * (self.config.run.game == HFO),
        ]

"""What to type next, in the form in which the run was started: as commands, or in Python."""

import dataclasses
import os
import shlex
from pathlib import Path

from hfo_marl.config import Config
from hfo_marl.config.classes import must_be_named
from hfo_marl.config.declaring import flag
from hfo_marl.config.options import ENV
from hfo_marl.distributed.signals import STORE_VARIABLE
from hfo_marl.specs import HFO


@dataclasses.dataclass(frozen=True)
class Hints:
    config: Config
    folder: Path
    ranks: int
    in_python: bool

    @property
    def _folder_word(self) -> str:
        """One that no command takes for a flag."""
        return f"./{self.folder}" if str(self.folder).startswith("-") else str(self.folder)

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
        return f"{command} --resume --run-dir {shlex.quote(self._folder_word)}"

    def playing(self) -> list[str]:
        named = {name: value for name in ("network", "env") if must_be_named(value := self.config.settings()[name])}
        if self.in_python:
            keywords = "".join(f", {name}={value!r}" for name, value in named.items())
            return [f"hfo_marl.evaluate({str(self.folder)!r}{keywords})"]
        run = shlex.join([self._folder_word, *(word for name, value in named.items() for word in (flag(name), value))])
        out = {HFO: "match.html", ENV: "match.gif"}.get(self.config.run.game)
        return [f"hfo-marl evaluate {run}", *[f"hfo-marl replay {run} --out {out}"] * bool(out)]

"""What a sweep asks of Slurm for each run."""

import dataclasses
import re
from typing import Any

from hfo_marl.errors import InputError

_TIME = re.compile(r"(?:(?P<days>[0-9]{1,4})-)?(?P<clock>[0-9]{1,6}(?::[0-9]{1,2}){0,2})")
_MOST_SAVING_SECONDS = 150
# The sweep sets these, or could not follow a job that has them.
_RESERVED = """array chdir cpus-per-task error job-name no-requeue nodes ntasks ntasks-per-node open-mode output
    parsable partition quiet requeue signal test-only time wait wrap clusters"""
_FLAG_FOR = {"cpus-per-task": "--cores-per-run", "partition": "--partition", "time": "--time"}


@dataclasses.dataclass(frozen=True)
class SlurmOptions:
    """What is None is left to the cluster's default."""

    partition: str | None
    minutes: int | None
    cores_per_run: int | None  # None gives each run its ranks times its threads
    sbatch: dict[str, str | bool]  # further options by their long names; True is a switch

    @classmethod
    def of(cls, given: dict[str, Any], cores_per_run: int | None) -> "SlurmOptions":
        """`given` are the sweep's own options, from flags or TOML."""
        partition, time, further = given.get("partition"), given.get("time"), given.get("sbatch", [])
        if partition is not None and not re.fullmatch(r"[\w.,+-]+", str(partition)):
            raise InputError(f"--partition must be a partition's name, or several with commas, not {partition!r}.")
        return cls(
            None if partition is None else str(partition),
            None if time is None else _minutes(str(time).strip()),
            cores_per_run,
            dict(map(_sbatch_option, further if isinstance(further, list) else [further])),
        )

    @property
    def saving_seconds(self) -> int:
        """How long before its time limit a job is told to save."""
        return min(_MOST_SAVING_SECONDS, self.minutes * 60 // 3) if self.minutes else _MOST_SAVING_SECONDS


def _minutes(text: str) -> int:
    """Reads a time as sbatch does, which rounds up to minutes."""
    if match := _TIME.fullmatch(text):
        clock = [int(part) for part in match["clock"].split(":")]
        units = (3600, 60, 1) if match["days"] or len(clock) == 3 else (60, 1)
        seconds = int(match["days"] or 0) * 86400 + sum(part * unit for part, unit in zip(clock, units, strict=False))
        if seconds:
            return -(-seconds // 60)
    raise InputError(f"--time must be minutes, H:M:S or D-H:M:S, such as 90 or 4:00:00, not '{text}'.")


def _sbatch_option(given: object) -> tuple[str, str | bool]:
    match = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:=(.+))?", str(given).strip())
    if not match or not is_plain(match[0]):
        raise InputError(f"--sbatch takes sbatch's long options, such as mem=8G or exclusive, not {given!r}.")
    if match[1] in _RESERVED.split():
        fix = f"Use {_FLAG_FOR[match[1]]}" if match[1] in _FLAG_FOR else "Leave it out"
        raise InputError(f"--sbatch cannot set {match[1]}, which the sweep looks after. {fix}.")
    return match[1], match[2] or True


def is_plain(text: str) -> bool:
    """Whether it can be quoted in a line of #SBATCH, which a line break would end and which drops backslashes."""
    return text.isprintable() and "\\" not in text

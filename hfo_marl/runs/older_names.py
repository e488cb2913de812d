"""The names that older trainers gave their logs, such as `0_2021-01-05 10:11:12.131415_57384584_RND+EG-ro:0.1.npy`.

On their way through Windows, archives and browsers, colons, spaces and plus signs get replaced, dropped or escaped.
"""

import dataclasses
import re
import urllib.parse
from pathlib import Path
from typing import Any

_NAME = re.compile(
    r"(?P<rank>\d+)_(?P<time>\d{4}(?:\D{0,3}\d\d){5})(?:\.\d+)?_(?P<seed>\d+)_(?:timestep-)?"
    r"(?P<mode>[a-z+]+(?:[ _-]eg)?)-ro(?:[^\d.]{1,3}|\.)?(?P<ro>\d*\.?\d+(?:e[-+]?\d+)?)",
    re.IGNORECASE | re.ASCII,
)


@dataclasses.dataclass(frozen=True)
class OlderName:
    rank: int
    time: str  # its digits, to the second
    settings: dict[str, Any]

    def same_run_as(self, other: "OlderName") -> bool:
        """Ranks start together, but each may have drawn its own seed."""
        alike = all(self.settings[name] == other.settings[name] for name in ("exploration", "ro"))
        return alike and (self.time == other.time or self.settings["seed"] == other.settings["seed"])


def is_older_state_log(path: Path) -> bool:
    return "timestep-" in path.name.lower()


def parse_older_name(path: Path) -> OlderName | None:
    parts = _NAME.search(urllib.parse.unquote(urllib.parse.unquote(path.stem)))  # twice, for %253A
    if not parts:
        return None
    mode = re.sub(r"^(RND|CE)[ _-]?EG$", r"\1+EG", parts["mode"].upper())
    settings = {"seed": int(parts["seed"]), "exploration": mode, "ro": float(parts["ro"])}
    return OlderName(int(parts["rank"]), re.sub(r"\D", "", parts["time"]), settings)

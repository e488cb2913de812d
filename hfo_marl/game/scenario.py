"""Who plays, and under which of upstream's match settings."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.features import feature_count

_BALL_RANGES = {"x": (0.0, 1.0), "y": (-1.0, 1.0)}


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A match, in the words of upstream's launcher. A time limit of 0 or less means none."""

    offense_agents: int = 1
    offense_npcs: int = 0
    defense_npcs: int = 0
    frames_per_trial: int = 500
    untouched_time: int = 100
    offense_on_ball: int = 0
    ball_x_min: float = 0.0
    ball_x_max: float = 0.2
    ball_y_min: float = -0.8
    ball_y_max: float = 0.8
    deterministic: bool = False
    fullstate: bool = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type is int and not isinstance(value, numbers.Integral):
                raise InputError(f"{field.name} must be a whole number, not {value!r}.")
        self._check_range("offense_agents", 0, len(rules.OFFENSE_SHIRTS))
        self._check_range("offense_npcs", 0, len(rules.OFFENSE_SHIRTS))
        self._check_range("defense_npcs", 0, len(rules.DEFENSE_SHIRTS))
        if not 1 <= self.attackers <= len(rules.OFFENSE_SHIRTS):
            raise InputError(f"A match needs 1 to {len(rules.OFFENSE_SHIRTS)} attackers, not {self.attackers}.")
        self._check_range("ball_x_min", 0, 1)
        self._check_range("ball_x_max", 0, 1)
        self._check_range("ball_y_min", -1, 1)
        self._check_range("ball_y_max", -1, 1)
        for axis in _BALL_RANGES:
            low, high = (getattr(self, f"ball_{axis}_{end}") for end in ("min", "max"))
            if high < low:
                raise InputError(f"ball_{axis}_max, {high:g}, is below ball_{axis}_min, {low:g}. Set both.")
        if 0 < self.frames_per_trial < rules.HIDDEN_CYCLES:
            raise InputError(f"frames_per_trial must be at least {rules.HIDDEN_CYCLES}, or -1 for no limit.")

    def _check_range(self, name: str, low: float, high: float) -> None:
        value = getattr(self, name)
        if not (isinstance(value, numbers.Real) and low <= float(value) <= high):
            raise InputError(f"{name} must be between {low:g} and {high:g}, not {value!r}.")

    @property
    def attackers(self) -> int:
        return self.offense_agents + self.offense_npcs

    @property
    def players(self) -> int:
        return self.attackers + self.defense_npcs

    @property
    def feature_count(self) -> int:
        return feature_count(self.players)

    @property
    def longest_episode(self) -> float:
        """In steps."""
        return self.frames_per_trial - 1 if self.frames_per_trial > 0 else math.inf

    @property
    def shirts(self) -> tuple[int, ...]:
        """Every player's number: the agents in joining order, then scripted attackers, then defenders."""
        return (
            *sorted(rules.OFFENSE_SHIRTS[: self.offense_agents]),
            *sorted(rules.OFFENSE_SHIRTS[self.offense_agents : self.attackers]),
            *sorted(rules.DEFENSE_SHIRTS[: self.defense_npcs]),
        )

    @property
    def sides(self) -> tuple[int, ...]:
        return (rules.OFFENSE,) * self.attackers + (rules.DEFENSE,) * self.defense_npcs

    @property
    def name(self) -> str:
        """The name that `named_settings` knows; it leaves out settings that were changed one by one."""
        near = all(getattr(self, key) == value for key, value in _near_start(self.attackers).items())
        return f"{self.attackers}v{self.defense_npcs}{'-near' if near else ''}"

    def launcher_flags(self) -> list[str]:
        flags = []
        for name, value in dataclasses.asdict(self).items():
            flag = "--" + name.replace("_", "-")
            if not isinstance(value, bool):
                flags.append(f"{flag}={value}")
            elif value:
                flags.append(flag)
        return flags


def _near_start(attackers: int) -> dict[str, Any]:
    # A number past the team's size gives the ball to a random attacker.
    return {"offense_on_ball": attackers + 1, "ball_x_min": 0.6, "ball_x_max": 0.6}


def named_settings(name: str) -> dict[str, Any]:
    """The team sizes and the start that a name such as `2v1` or `2v1-near` stands for."""
    parts = re.fullmatch(r"(\d{1,2})v(\d{1,2})(-near)?", name.strip().lower())
    if not parts:
        raise InputError(
            f"Unknown scenario '{name}'. Write NvM or NvM-near for N attackers and M defenders, such as 2v1-near."
        )
    attackers = int(parts[1])
    start = _near_start(attackers)
    if not parts[3]:
        start = {key: getattr(Scenario, key) for key in start}
    return {"offense_agents": attackers, "defense_npcs": int(parts[2]), **start}


def match_settings(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """A named scenario's settings, with those given on top. The name fixes how many play on each side."""
    named = named_settings(name)
    attackers, defenders = named["offense_agents"], named["defense_npcs"]
    for key in ("offense_agents", "offense_npcs"):
        if not isinstance(given.get(key, 0), numbers.Integral):
            raise InputError(f"{key} must be a whole number, not {given[key]!r}.")
    agents = given.get("offense_agents", attackers - given.get("offense_npcs", 0))
    settings = {**named, "offense_agents": agents, "offense_npcs": max(0, attackers - agents), **given}
    if agents < 1 or (agents + settings["offense_npcs"], settings["defense_npcs"]) != (attackers, defenders):
        raise InputError(
            f"Scenario {name} does not fit {agents} learning attackers, {settings['offense_npcs']} scripted ones and "
            f"{settings['defense_npcs']} defenders. Change one or the other."
        )
    return settings


def clipped_like_upstream(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Upstream clips each end of the ball's range to the pitch, and then raises a maximum to its minimum."""
    clipped = dict(settings)
    for axis, (lowest, highest) in _BALL_RANGES.items():
        for name in (f"ball_{axis}_min", f"ball_{axis}_max"):
            value = settings.get(name, getattr(Scenario, name))
            if isinstance(value, numbers.Real) and not math.isnan(value):  # `Scenario` refuses anything else
                lowest = clipped[name] = min(max(float(value), lowest), highest)
    if clipped.get("frames_per_trial") == 1:  # an episode has at least one step
        clipped["frames_per_trial"] = rules.HIDDEN_CYCLES
    return clipped

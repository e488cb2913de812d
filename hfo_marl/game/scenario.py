"""Who plays, and under which of upstream's match settings."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.teams import SCRIPTS, TEAM_OPTIONS, defense_named, labelled, offense_named

FEATURE_SETS, ACTION_SETS = ("low", "high"), ("low", "mid", "high")
# A client chooses these, so they are no flags of a server.
CLIENT_SETTINGS = ("feature_set", "defense_feature_set", "action_set", "defense_action_set")
_CHOICES = {"feature_set": FEATURE_SETS, "defense_feature_set": FEATURE_SETS, "action_set": ACTION_SETS}
_BALL_RANGES = {"x": (0.0, 1.0), "y": (-1.0, 1.0)}


def check_choices(settings: object, choices_by_name: Mapping[str, Sequence[str]]) -> None:
    for name, choices in choices_by_name.items():
        if getattr(settings, name) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(settings, name)!r}.")


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A match, in the words of upstream's launcher, and how its agents see and act.

    A time limit of 0 or less means none. *Agents* are the players that a client controls; *npcs* are scripted.
    """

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
    defense_agents: int = 0
    agent_play_goalie: bool = False
    offense_team: str = "base"
    defense_team: str = "base"
    feature_set: str = "low"  # the attackers'
    defense_feature_set: str = "low"
    action_set: str = "low"
    defense_action_set: str | None = None  # None for the attackers'

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type is int and not isinstance(value, numbers.Integral):
                raise InputError(f"{field.name} must be a whole number, not {value!r}.")
        self._check_range("offense_agents", 0, len(rules.OFFENSE_SHIRTS))
        self._check_range("offense_npcs", 0, len(rules.OFFENSE_SHIRTS))
        self._check_range("defense_npcs", 0, len(rules.DEFENSE_SHIRTS))
        self._check_range("defense_agents", 0, len(rules.DEFENSE_SHIRTS))
        if self.defenders > len(rules.DEFENSE_SHIRTS):
            raise InputError(f"A match has at most {len(rules.DEFENSE_SHIRTS)} defenders, not {self.defenders}.")
        if self.agent_play_goalie and not self.defense_agents:
            raise InputError("agent_play_goalie makes a defense agent the keeper. Set defense_agents to 1 or more.")
        check_choices(self, _CHOICES)
        for name, named in (("offense_team", offense_named), ("defense_team", defense_named)):
            try:
                object.__setattr__(self, name, named(str(getattr(self, name))))
            except ValueError as wanted:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.") from None
        if self.defense_action_set not in (None, *ACTION_SETS):
            raise InputError(f"defense_action_set must be one of {', '.join(ACTION_SETS)}.")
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
    def defenders(self) -> int:
        return self.defense_agents + self.defense_npcs

    @property
    def agents(self) -> int:
        return self.offense_agents + self.defense_agents

    @property
    def players(self) -> int:
        return self.attackers + self.defenders

    def team_of(self, side: int) -> str:
        return getattr(self, TEAM_OPTIONS[side])

    @property
    def scripted_teams(self) -> dict[int, str]:
        """The team of each side that has scripted players."""
        npcs = {rules.OFFENSE: self.offense_npcs, rules.DEFENSE: self.defense_npcs}
        return {side: self.team_of(side) for side, count in npcs.items() if count}

    def others(self, side: int) -> tuple[int, int]:
        """How many teammates and opponents a player of one side has."""
        own, other = (self.attackers, self.defenders) if side == rules.OFFENSE else (self.defenders, self.attackers)
        return own - 1, other

    @property
    def feature_sets(self) -> tuple[str, ...]:
        """Each agent's."""
        return (self.feature_set,) * self.offense_agents + (self.defense_feature_set,) * self.defense_agents

    def action_set_of(self, side: int) -> str:
        return (side == rules.DEFENSE and self.defense_action_set) or self.action_set

    @property
    def action_sets(self) -> tuple[str, ...]:
        """Each agent's."""
        return tuple(map(self.action_set_of, self.sides[: self.agents]))

    @property
    def longest_episode(self) -> float:
        """In steps."""
        return self.frames_per_trial - 1 if self.frames_per_trial > 0 else math.inf

    @property
    def shirts(self) -> tuple[int, ...]:
        """Every player's number: the agents in joining order, then scripted attackers, then scripted defenders."""
        defense = sorted(rules.DEFENSE_SHIRTS[: self.defenders])
        agents = defense[: self.defense_agents] if self.agent_play_goalie else defense[self.defense_npcs :]
        return (
            *sorted(rules.OFFENSE_SHIRTS[: self.offense_agents]),
            *agents,
            *sorted(rules.OFFENSE_SHIRTS[self.offense_agents : self.attackers]),
            *(shirt for shirt in defense if shirt not in agents),
        )

    @property
    def sides(self) -> tuple[int, ...]:
        """In the order of `shirts`."""
        agents = (rules.OFFENSE,) * self.offense_agents + (rules.DEFENSE,) * self.defense_agents
        return agents + (rules.OFFENSE,) * self.offense_npcs + (rules.DEFENSE,) * self.defense_npcs

    @property
    def roster(self) -> list[tuple[int, int]]:
        """Each player's side and number."""
        return list(zip(self.sides, self.shirts, strict=True))

    @property
    def agent_shirts(self) -> list[tuple[int, int]]:
        return self.roster[: self.agents]

    @property
    def name(self) -> str:
        """The name that `named_settings` knows; it leaves out settings that were changed one by one."""
        near = all(getattr(self, key) == value for key, value in _near_start(self.attackers).items())
        return f"{self.attackers}v{self.defenders}{'-near' if near else ''}"

    def launcher_flags(self) -> list[str]:
        flags = []
        for name in (field.name for field in dataclasses.fields(Scenario)):
            flag, value = "--" + name.replace("_", "-"), getattr(self, name)
            if name in CLIENT_SETTINGS:
                continue
            if not isinstance(value, bool):
                flags.append(f"{flag}={value}")
            elif value:
                flags.append(flag)
        return flags


@dataclasses.dataclass(frozen=True)
class MixedScenario(Scenario):
    """Teammates may see and act differently: `levels` has each agent's feature set and action set."""

    levels: tuple[tuple[str, str], ...] = ()

    @property
    def feature_sets(self) -> tuple[str, ...]:
        return tuple(features for features, _ in self.levels)

    @property
    def action_sets(self) -> tuple[str, ...]:
        return tuple(actions for _, actions in self.levels)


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
    for key in ("offense_agents", "offense_npcs", "defense_agents", "defense_npcs"):
        if not isinstance(given.get(key, 0), numbers.Integral):
            raise InputError(f"{key} must be a whole number, not {given[key]!r}.")
    agents = given.get("offense_agents", attackers - given.get("offense_npcs", 0))
    defense_agents = given.get("defense_agents", 0)
    settings = named | {
        "offense_agents": max(0, agents),
        "offense_npcs": max(0, attackers - agents),
        "defense_agents": defense_agents,
        "defense_npcs": max(0, defenders - defense_agents),
        **given,
    }
    sizes = tuple(settings[f"{side}_agents"] + settings[f"{side}_npcs"] for side in ("offense", "defense"))
    if sizes != (attackers, defenders) or agents + defense_agents < 1:
        learning = f", {defense_agents} of them learning" if defense_agents else ""
        raise InputError(
            f"Scenario {name} does not fit {agents} learning attackers, {settings['offense_npcs']} scripted ones and "
            f"{sizes[1]} defenders{learning}. Change one or the other."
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


def script_names(scenario: Scenario, side: int) -> list[str]:
    """Who can play for a side's agents on the simulator: the SCRIPTS, and then any other models that it names."""
    return list(dict.fromkeys([*SCRIPTS[side], *labelled(scenario.team_of(side))]))

"""A fitted model of a team, and its file. `sim/scripted/` plays it, and `modelling/` fits it.

A model has a network for each *role*: keeper, defender and attacker. That sees the ball, the player, its four nearest
teammates and opponents one by one and any others in sum, who can reach the ball first, and a short history of its own
commands and of the ball. It gives the chances of staying, turning, dashing, tackling and kicking, with each one's
direction and power.

A model is an ensemble of four *members*, which began from other weights and learned from other batches. Each episode
draws one, and a temperature from 0 to 1 for its defenders' choices. So a policy gains little from one member's quirk.

Two things follow rules. The keeper catches whenever it can. An attacker with the ball uses the skills, by nine *habits*
such as its shooting distance, which for the shipped models are fitted to the team's goal rates on upstream.
"""

import dataclasses
import functools
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.teams import SHIPPED_MODELS, labelled, models_in
from hfo_marl.system.files import DamagedFileError, open_archive, write_archive
from hfo_marl.system.paths import named_path

FORMAT = 3
SHIPPED = Path(__file__).with_name("models")

KEEPER, DEFENDER, ATTACKER = range(3)
ROLES = ("keeper", "defender", "attacker")
LAYERS = 3
WIDTH = 128  # of a network's inputs, and of every layer's array
FIRST_UNITS = 64  # of the first layer, which costs the most. Its other weights are 0, and no gradient reaches them
HABITS = 9  # the numbers in `sim.scripted.attackers.Habits`
_HABIT_RANGES = (-0.2, 0.6), (-0.4, 0.8), (0, 0.4), (14, 28), (-0.1, 0.4), (-0.6, 0.2), (0.3, 1.1), (0, 3), (-4, 3)
_CACHE_LINE = 64  # bytes


def role_of(side: int, shirt: int) -> int:
    return ATTACKER if side == rules.OFFENSE else KEEPER if shirt == rules.KEEPER_SHIRT else DEFENDER


@dataclasses.dataclass
class TeamModel:
    """An ensemble: each of its members has a network for each role, and each episode is played by one member."""

    networks: np.ndarray  # [role, member, layer, input, output], with the bias after the inputs; float16
    habits: np.ndarray  # [member, habit]: how its attackers play the ball
    roles: list[str]  # those that it can play
    source: str  # as a flag would name it

    def __post_init__(self) -> None:
        # A vector that straddles two cache lines costs two loads.
        room = np.empty(self.networks.size * 2 + _CACHE_LINE, dtype=np.uint8)
        aligned = room[-room.ctypes.data % _CACHE_LINE :][: self.networks.size * 2].view(np.float16)
        aligned[:] = self.networks.ravel()
        self.networks, self.habits = aligned.reshape(self.networks.shape), self.habits.astype(np.float64)

    @property
    def for_kernels(self) -> tuple[np.ndarray, ...]:
        """Each role's networks, with the same memory seen as uint16."""
        return tuple(self.networks.view(np.uint16))

    def by_team(self, name: str) -> dict[str, "TeamModel"]:
        """The inverse of `joined_models`, by the labels of the teams that a `name` lists."""
        if len(teams := labelled(name)) == 1:
            return dict.fromkeys(teams, self)
        if len(self.habits) % len(teams):
            raise DamagedFileError(f"{self.source} is not the model of {name}. Restore it.")
        parts = zip(np.split(self.networks, len(teams), axis=1), np.split(self.habits, len(teams)), strict=True)
        return {label: TeamModel(*part, self.roles, teams[label]) for label, part in zip(teams, parts, strict=True)}

    def check_plays(self, scenario: Scenario, side: int, for_agents: bool = False) -> None:
        for its_side, shirt in scenario.roster[0 if for_agents else scenario.agents :]:
            if its_side == side and (role := ROLES[role_of(side, shirt)]) not in self.roles:
                fix = "with --side offense" if side == rules.OFFENSE else "to logs of a defense in which one plays"
                raise InputError(f"The model {self.source} has no {role}, which {scenario.name} needs. Fit it {fix}.")

    def save(self, path: Path, about: Mapping[str, Any] | None = None) -> None:
        networks = {role: self.networks[ROLES.index(role)] for role in self.roles}
        header = {"format": FORMAT, "model_of_a_team": self.roles, "about": about or {}}
        write_archive(path, header, networks | {"habits": self.habits})


def is_model_file(path: Path) -> bool:
    """Policies end in .npz too."""
    if not path.is_file():
        return False
    with open_archive(path, sys.maxsize) as (header, _):
        return "model_of_a_team" in header


def read_model(path: Path) -> TeamModel:
    with open_archive(path, FORMAT) as (header, arrays):
        if "model_of_a_team" not in header:
            fix = (
                "A policy plays the other side by --opponent."
                if "about" in header
                else "`hfo-marl fit-team` makes one."
            )
            raise DamagedFileError(f"{path} is not a model of a team. {fix}")
        roles = [role for role in ROLES if role in arrays]
        habits = arrays.get("habits", np.empty(0))
        shape = (*habits.shape[:1], LAYERS, WIDTH + 1, WIDTH)
        is_whole = habits.shape[1:] == (HABITS,) and habits.size and all(arrays[role].shape == shape for role in roles)
        if not is_whole or not all(np.isfinite(arrays[name]).all() for name in (*roles, "habits")):
            raise DamagedFileError(f"{path} has damaged networks. Fit it again.")
        networks = np.stack([arrays[role] if role in roles else np.zeros(shape, np.float16) for role in ROLES])
    return TeamModel(networks, habits, roles, str(path))


@functools.cache
def shipped_model(team: str) -> TeamModel:
    return dataclasses.replace(_varied() if team == "varied" else read_model(SHIPPED / f"{team}.npz"), source=team)


def _varied() -> TeamModel:
    """Defenders that meet one set of habits learn what it never tries, such as a long shot at an open goal."""
    runners = load_model("helios,helios,helios,helios,helios,base")
    low, high = np.transpose(_HABIT_RANGES)
    habits = np.random.default_rng(0).uniform(low, high, runners.habits.shape)
    return dataclasses.replace(runners, habits=habits, roles=[ROLES[ATTACKER]])


def load_model(name: str) -> TeamModel:
    """The model that a team's option names."""
    parts = [shipped_model(one) if one in SHIPPED_MODELS else read_model(named_path(one)) for one in models_in(name)]
    return parts[0] if len(parts) == 1 else joined_models(parts, name)


def joined_models(parts: Sequence[TeamModel], source: str) -> TeamModel:
    """One ensemble, in which each part has as many members."""
    members = np.arange(math.lcm(*(len(part.habits) for part in parts)))
    return TeamModel(
        np.concatenate([part.networks.take(members, axis=1, mode="wrap") for part in parts], axis=1),
        np.concatenate([part.habits.take(members, axis=0, mode="wrap") for part in parts]),
        [role for role in ROLES if all(role in part.roles for part in parts)],
        source,
    )

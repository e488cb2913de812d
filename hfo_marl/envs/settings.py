"""Reads the keywords that all environments take."""

import dataclasses
import numbers
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.config.classes import find_class, is_users, named
from hfo_marl.config.declaring import convert
from hfo_marl.config.options import FIELDS
from hfo_marl.config.starts import find_starts
from hfo_marl.errors import InputError, suggestion
from hfo_marl.game.drill import Drill
from hfo_marl.game.rewards import REWARDS, Reward
from hfo_marl.game.scenario import Scenario, check_choices, clipped_like_upstream, match_settings
from hfo_marl.game.starts import Starts

Seeds = int | Sequence[int | None] | None  # for a whole batch, or for each of its matches

LONGEST_MESSAGE = 1000  # characters, as the servers are started with

_CHOICES = {
    "action_form": ("tuple", "box", "discrete"),
    "inputs": ("raw", "compact"),
    "kicks": ("plain", "aimed"),
    "backend": ("builtin", "served", "hfo"),
}
_WITHOUT_EFFECT = ("headless", "no_logging", "verbose")  # launcher flags that are not about the match


@dataclasses.dataclass(frozen=True)
class EnvSettings:
    """All keywords but those of the scenario."""

    action_form: str
    inputs: str = "raw"
    kicks: str = "plain"
    reward: str | type[Reward] = "shaped"
    starts: str | Path | type[Starts] | None = None
    max_cycles: int | None = None
    message_size: int = LONGEST_MESSAGE
    seed: int | None = None
    backend: str = "builtin"
    # Only a server back end reads these.
    host: str = "127.0.0.1"
    port: int | None = None
    open_ports: bool = False
    log_dir: str | Path | None = None

    def __post_init__(self) -> None:
        check_choices(self, _CHOICES)
        check_limit("max_cycles", self.max_cycles)
        if not isinstance(self.message_size, numbers.Integral) or self.message_size < 0:
            raise InputError(f"message_size must be a whole number of characters, not {self.message_size!r}.")

    def chosen_starts(self) -> Drill | type[Starts] | None:
        return None if self.starts is None else find_starts(convert(FIELDS["starts"], named(self.starts)))

    def reward_class(self) -> type[Reward]:
        reward = self.reward
        if isinstance(reward, type) and issubclass(reward, Reward):
            return reward
        if isinstance(reward, str) and (is_users(reward) or reward.lower() in REWARDS):
            return find_class(reward if is_users(reward) else reward.lower(), REWARDS, Reward)
        raise InputError(
            f"reward must be one of {', '.join(REWARDS)}, a subclass of hfo_marl.game.rewards.Reward or "
            f"'module:Class', not {reward!r}."
        )


def check_limit(name: str, steps: Any) -> None:
    if steps is not None and not (isinstance(steps, numbers.Integral) and int(steps) > 0):
        raise InputError(f"{name} must be a positive whole number or None, not {steps!r}.")


def random_states(seeds: Seeds, size: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Returns a state for each match, and which matches have one. A seed in a list gives what it gives a lone match."""
    if seeds is None:
        return np.zeros(size, dtype), np.zeros(size, dtype=bool)
    if isinstance(seeds, int | np.integer):
        return np.random.SeedSequence(seeds).generate_state(size, dtype), np.ones(size, dtype=bool)
    if np.shape(np.array(seeds, dtype=object)) != (size,):
        raise InputError(f"seed must be a whole number, or a list with one or None for each of the {size} match(es).")
    states = [np.random.SeedSequence(seed or 0).generate_state(1, dtype)[0] for seed in seeds]
    return np.array(states), np.array([seed is not None for seed in seeds])


def read_keywords(keywords: dict[str, Any], default_attackers: int) -> tuple[Scenario, EnvSettings]:
    of_match, others = ([field.name for field in dataclasses.fields(kind)] for kind in (Scenario, EnvSettings))
    known = [*of_match, *others, "scenario"]
    for key in keywords:
        if key not in (*known, *_WITHOUT_EFFECT):
            raise InputError(f"Unknown setting '{key}'.{suggestion(key, known)}")
    given = {key: value for key, value in keywords.items() if key in of_match}
    scenario = _scenario(keywords.get("scenario"), given, default_attackers)
    chosen = {key: value for key, value in keywords.items() if key in others}
    if chosen.get("action_form") is None:
        chosen["action_form"] = "discrete" if scenario.action_set == "high" else "tuple"
    return scenario, EnvSettings(**chosen)


def _scenario(name: str | None, given: dict[str, Any], default_attackers: int) -> Scenario:
    if "feature_set" in given:
        given = {"defense_feature_set": given["feature_set"], **given}
    if name:
        settings = match_settings(name, given)
    else:
        only_defends = given.get("defense_agents") and given.get("offense_npcs")
        settings = {"offense_agents": 0 if only_defends else default_attackers, **given}
    if settings["offense_agents"] == 0 and not settings.get("defense_agents"):
        raise InputError("An environment needs offense_agents or defense_agents of 1 or more.")
    return Scenario(**clipped_like_upstream(settings))

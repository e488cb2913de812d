"""From lists of values to the checked settings of a grid."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import Fields, declared_options
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import LIMITS, checked
from hfo_marl.errors import InputError
from hfo_marl.runs.fingerprints import Fingerprints, fingerprints_for
from hfo_marl.runs.guests import load_guests
from hfo_marl.specs import HFO
from hfo_marl.system import ram
from hfo_marl.tasks.choosing import task_for
from hfo_marl.training.checks.ram import planned_bytes, team_process_bytes
from hfo_marl.training.checks.settings import check_parts
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.plan import check_rank_count, config_for

_MOST_RUNS = 100_000


def _seeds(values: Sequence[Any]) -> list[int]:
    """0..4 is a range."""
    spans = []
    for value in values:
        first, dots, last = str(value).partition("..")
        low, high = (checked({"seed": end})["seed"] for end in (first, last if dots else first))
        if high < low:
            raise InputError(f"The seeds {value} are an empty range. Write {last}..{first}.")
        spans.append((low, high + 1))
    check_size(sum(stop - start for start, stop in spans))
    return list(dict.fromkeys(seed for span in spans for seed in range(*span)))


def check_size(runs: int) -> None:
    if runs > _MOST_RUNS:
        raise InputError(f"A grid may have up to {_MOST_RUNS:,} runs, not {runs:,}. Check the lists of values.")


def _values(name: str, given: Any, own: Fields) -> list[Any]:
    one_network = name == "hidden" and isinstance(given, list) and all(isinstance(size, int) for size in given)
    values = given if isinstance(given, list) and not one_network else [given]
    if not values:
        raise InputError(f"{name} has an empty list. Give it a value, or leave it out.")
    if name == "seed":
        return _seeds(values)
    return list(dict.fromkeys(values if name == "preset" else (checked({name: value}, own)[name] for value in values)))


@dataclasses.dataclass(frozen=True)
class Setting:
    """A point of the grid, without its seed."""

    point: dict[str, Any]
    request: Request
    config: Config
    ranks: int
    fingerprints: Fingerprints

    @property
    def task(self) -> str:
        """What it plays. Methods are compared on a task, whatever their rewards, features and actions."""
        config = self.config
        return config.env.env or (str(config.match.scenario) if config.run.game == HFO else config.run.game)

    @property
    def has_default_limit(self) -> bool:
        """A preset's counts as one."""
        return not self.request.typed.keys() & LIMITS

    @property
    def default_steps(self) -> int | None:
        """Its budget, if that was left to the defaults."""
        return self.config.run.max_steps if self.has_default_limit else None

    def with_steps(self, steps: int) -> "Setting":
        return _checked_setting(self.point | {"max_steps": steps})


def _checked_setting(point: dict[str, Any]) -> Setting:
    """Makes the checks that training will make."""
    request = Request.of(point, declared_options(point))
    ranks = ranks_for(request.given)
    config = config_for(request.given, ranks)
    check_rank_count(config, ranks)
    task = task_for(config, load_guests(config))
    team_size = 1 if config.run.one_process else task.spec.seats
    plans = check_parts(config, task, request, range(task.spec.seats // team_size))
    learning = [config.run.topology != "apex" or rank < team_size for rank in range(ranks)]
    own = [planned_bytes(config, task.spec, plans, learns) for learns in learning]
    ram.check_room(ram.total([*own, *[team_process_bytes(config, task)] * (ranks // team_size)]))
    return Setting(point, request, config, ranks, fingerprints_for(config.settings()))


def _points(axes: Mapping[str, list[Any]], own: Fields) -> Iterator[dict[str, Any]]:
    """A hyper-parameter is an axis only for the classes that declare it."""
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        foreign = point.keys() & own.keys() - declared_options(point).keys()
        if all(point.pop(name) == axes[name][0] for name in foreign):
            yield point


def settings_of(axes: Mapping[str, list[Any]], own: Fields, is_an_arm: bool) -> Iterator[Setting]:
    by_mode_and_ro = len(axes.get("ro", ())) > 1 and (is_an_arm or len(axes.get("exploration", ())) > 1)
    for point in _points(axes, own):
        setting = _checked_setting(point)
        if not by_mode_and_ro or setting.config.exploration.intrinsic_name:
            yield setting
        elif point.pop("ro") == axes["ro"][0]:  # it has no effect, so one run will do
            yield _checked_setting(point)


def axes_of(grid: Mapping[str, Any], own: Fields) -> dict[str, list[Any]]:
    """Each option's checked values, in the order of the options."""
    return {name: _values(name, grid[name], own) for name in ("preset", *FIELDS, *own) if name in grid}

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
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.ram import planned_bytes, team_process_bytes
from hfo_marl.training.checks.settings import check_parts
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.plan import columns_for
from hfo_marl.training.planning.resolve import check_rank_count, config_for
from hfo_marl.training.schedules import check_stop_condition

_MOST_RUNS = 100_000


def _seeds(values: Sequence[Any]) -> list[int]:
    """The seeds that some values name, where 0..4 is a range."""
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


def _values(name: str, given: Any, declared: Fields) -> list[Any]:
    one_network = name == "hidden" and isinstance(given, list) and all(isinstance(size, int) for size in given)
    values = given if isinstance(given, list) and not one_network else [given]
    if not values:
        raise InputError(f"{name} has an empty list. Give it a value, or leave it out.")
    if name == "seed":
        return _seeds(values)
    return list(
        dict.fromkeys(values if name == "preset" else (checked({name: value}, declared)[name] for value in values))
    )


@dataclasses.dataclass(frozen=True)
class GridPoint:
    """One combination of a grid's values, without its seed. `options` has a value for each axis."""

    options: dict[str, Any]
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
        """Whether the user has named no limit. A preset's limit counts as a default."""
        return not self.request.typed.keys() & LIMITS

    @property
    def default_steps(self) -> int | None:
        """The budget in steps if it was left to the defaults, and else None."""
        return self.config.run.max_steps if self.has_default_limit else None

    def with_steps(self, steps: int) -> "GridPoint":
        return _checked_point(self.options | {"max_steps": steps})


def _checked_point(options: dict[str, Any]) -> GridPoint:
    """Makes the checks that training will make."""
    request = Request.of(options, declared_options(options))
    ranks = ranks_for(request.given)
    config = config_for(request.given, ranks)
    check_rank_count(config, ranks)
    check_stop_condition(config.run, columns_for(config))
    task = task_for(config, load_guests(config))
    team_size = 1 if config.run.one_process else task.spec.seats
    plans = check_parts(config, task, request, range(task.spec.seats // team_size))
    learning = [config.run.topology != "apex" or rank < team_size for rank in range(ranks)]
    by_rank = [planned_bytes(config, task.spec, plans, learns) for learns in learning]
    ram.check_room(ram.total([*by_rank, *[team_process_bytes(config, task)] * (ranks // team_size)]))
    return GridPoint(options, request, config, ranks, fingerprints_for(config.settings()))


def _combinations(axes: Mapping[str, list[Any]], declared: Fields) -> Iterator[dict[str, Any]]:
    """Yields each combination of the axes' values. A hyper-parameter is an axis only for the classes declaring it."""
    for values in itertools.product(*axes.values()):
        options = dict(zip(axes, values, strict=True))
        foreign = options.keys() & declared.keys() - declared_options(options).keys()
        if all(options.pop(name) == axes[name][0] for name in foreign):
            yield options


def points_of(axes: Mapping[str, list[Any]], declared: Fields, is_an_arm: bool) -> Iterator[GridPoint]:
    by_mode_and_ro = len(axes.get("ro", ())) > 1 and (is_an_arm or len(axes.get("exploration", ())) > 1)
    for options in _combinations(axes, declared):
        point = _checked_point(options)
        if not by_mode_and_ro or point.config.exploration.intrinsic_name:
            yield point
        elif options.pop("ro") == axes["ro"][0]:  # it has no effect, so one run will do
            yield _checked_point(options)


def axes_of(grid: Mapping[str, Any], declared: Fields) -> dict[str, list[Any]]:
    """Each option's checked values, in the order of the options."""
    return {name: _values(name, grid[name], declared) for name in ("preset", *FIELDS, *declared) if name in grid}

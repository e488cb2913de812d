"""From lists of values to the checked settings of a grid."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import Fields, declared_options
from hfo_marl.config.declaring import as_text
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import LIMITS, checked, flattened
from hfo_marl.errors import InputError
from hfo_marl.runs.fingerprints import Fingerprints, fingerprints_for
from hfo_marl.runs.folder import Arm
from hfo_marl.runs.players import load_stored_players
from hfo_marl.runs.results import game_option
from hfo_marl.runs.stages import Stage
from hfo_marl.sweeps.stages import SEED_MARK, source_for
from hfo_marl.system import ram
from hfo_marl.system.console import log
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.ram import planned_bytes, team_process_bytes
from hfo_marl.training.checks.settings import check_parts, check_settings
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
    _check_size(sum(stop - start for start, stop in spans))
    return list(dict.fromkeys(seed for span in spans for seed in range(*span)))


def _check_size(runs: int) -> None:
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
class Axes:
    """The checked values of an arm's grid."""

    arm: Arm | None
    values: dict[str, list[Any]]  # of each option but the seed, in the order of the options
    seeds: list[int]
    runs_here: bool  # or else on a cluster, whose RAM, GPUs and servers each trainer checks for itself

    @property
    def varied(self) -> list[str]:
        return [name for name, values in self.values.items() if len(values) > 1]


@dataclasses.dataclass(frozen=True)
class GridPoint:
    """One combination of a grid's values, without its seed."""

    axes: Axes
    options: dict[str, Any]
    request: Request
    config: Config
    ranks: int
    fingerprints: Fingerprints
    only_seed: int | None  # if each seed starts from a run of its own, and so is a point of its own
    stage: Stage | None

    @property
    def game(self) -> str:
        settings = self.config.settings()
        return settings[game_option(settings)]


def _checked_point(axes: Axes, options: dict[str, Any], only_seed: int | None) -> GridPoint:
    """Makes the checks that training will make."""
    source, stage = (None, None) if only_seed is None else source_for(options["init_from"], only_seed)
    request = Request.of(options | {"init_from": source} if source else options, declared_options(options))
    ranks = ranks_for(request.given)
    config = config_for(request.given, ranks)
    check_rank_count(config, ranks)
    check_stop_condition(config.run, columns_for(config))
    task = task_for(config, load_stored_players(config, None))
    team_size = 1 if config.run.one_process else task.spec.seats
    seats = range(task.spec.seats // team_size)
    if axes.runs_here:
        plans = check_parts(config, task, request, seats)
        learning = [config.run.topology != "apex" or rank < team_size for rank in range(ranks)]
        by_rank = [planned_bytes(config, task.spec, plans, learns) for learns in learning]
        ram.check_room(ram.total([*by_rank, *[team_process_bytes(config, task)] * (ranks // team_size)]))
    else:
        check_settings(config, task, request, seats)
    return GridPoint(axes, options, request, config, ranks, fingerprints_for(config.settings()), only_seed, stage)


def _points_of(axes: Axes, declared: Fields) -> Iterator[GridPoint]:
    """Yields each combination of the axes' values. A hyper-parameter is an axis only for the classes declaring it."""
    by_mode_and_ro = "ro" in axes.varied and (axes.arm or "exploration" in axes.varied)
    for values in itertools.product(*axes.values.values()):
        options = dict(zip(axes.values, values, strict=True))
        foreign = options.keys() & declared.keys() - declared_options(options).keys()
        if any(options.pop(name) != axes.values[name][0] for name in foreign):
            continue
        seeds = axes.seeds if SEED_MARK in (options.get("init_from") or "") else [None]
        points = [_checked_point(axes, options, seed) for seed in seeds]
        if not by_mode_and_ro or points[0].config.exploration.intrinsic_name:
            yield from points
        elif options.pop("ro") == axes.values["ro"][0]:  # it has no effect, so one run will do
            yield from (_checked_point(axes, options, seed) for seed in seeds)


@contextlib.contextmanager
def _name_arm_in_errors(arm: Arm | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the arm '{arm.name}': {error}") if arm else error from None


def _share_budgets(points: list[GridPoint]) -> None:
    """Gives all points that name no limit the largest default of their game. A preset's limit counts as a default."""
    defaults: dict[str, set[int]] = {}
    without_limit = {place: point for place, point in enumerate(points) if not point.request.typed.keys() & LIMITS}
    for point in without_limit.values():
        if point.config.run.max_steps:
            defaults.setdefault(point.game, set()).add(point.config.run.max_steps)
    for place, point in without_limit.items():
        if not point.config.run.max_steps and point.game in defaults:
            raise InputError(
                f"Some runs of {point.game} would be limited by steps, and others by episodes. "
                "Give max_steps or max_episodes, so that they can be compared."
            )
        if point.config.run.max_steps and point.config.run.max_steps < (steps := max(defaults[point.game])):
            with _name_arm_in_errors(point.axes.arm):
                points[place] = _checked_point(point.axes, point.options | {"max_steps": steps}, point.only_seed)
    for game, budgets in defaults.items():
        if len(budgets) > 1:
            log.info(
                f"runs of {game} without a limit get {max(budgets):,} steps, the largest of their defaults, so "
                "that they can be compared. max_steps sets another budget."
            )


def _check_arms_differ(points: Sequence[GridPoint]) -> None:
    first_with: dict[tuple[str, ...], Arm] = {}
    for point in points:
        values = tuple(map(as_text, flattened(point.config.settings()).values()))
        if (arm := point.axes.arm) and (first := first_with.setdefault(values, arm)) != arm:
            raise InputError(
                f"The arms '{first.name}' and '{arm.name}' would train the same runs. Make them differ, or remove "
                "one. A flag overrides every arm's value."
            )


def grid_points(grids: Mapping[Arm | None, Mapping[str, Any]], declared: Fields, runs_here: bool) -> list[GridPoint]:
    """The checked points of all arms. `declared` are the options of users' classes."""
    names, all_axes, points = ("preset", *FIELDS, *declared), [], list[GridPoint]()
    for arm, grid in grids.items():
        with _name_arm_in_errors(arm):
            values = {name: _values(name, grid[name], declared) for name in names if name in grid}
        if not runs_here and len(precisions := values.get("precision", [])) > 1 and "auto" in precisions:
            raise InputError("On a cluster, it is not known what precision auto comes to. Compare the other values.")
        seeds = values.pop("seed", [0])
        all_axes.append(Axes(arm, values, seeds, runs_here))
    _check_size(sum(len(axes.seeds) * math.prod(map(len, axes.values.values())) for axes in all_axes))
    for axes in all_axes:
        with _name_arm_in_errors(axes.arm):
            points += _points_of(axes, declared)
    _share_budgets(points)
    _check_arms_differ(points)
    return points

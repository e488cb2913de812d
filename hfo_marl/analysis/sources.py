"""Finds the runs among the paths that a user names. A file that cannot be read is noted, and the rest go on."""

import collections
import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.analysis.summary import ARM, RunSummary, Series, bin_logs
from hfo_marl.config import FIELDS, Config
from hfo_marl.config.lineup import Lineup
from hfo_marl.config.options import HYPERPARAMETERS
from hfo_marl.config.settings import flattened, from_settings
from hfo_marl.errors import InputError, describe_os_error
from hfo_marl.game.rules import DEFENSE, OFFENSE
from hfo_marl.game.spec import side_of, spec_of
from hfo_marl.runs import columns, upgrade
from hfo_marl.runs.fingerprints import as_settings
from hfo_marl.runs.folder import RunFolder, settings_checksum
from hfo_marl.runs.reading import Log, is_older_state_log, map_log, parse_older_name, place_in_run
from hfo_marl.runs.results import best_evaluation, describe_conditions, last_evaluation, most_overshoot
from hfo_marl.runs.software import describe_software
from hfo_marl.runs.stages import stage_settings
from hfo_marl.specs import HFO, GameSpec


class RunCollection:
    """The summaries of the runs under some paths. `policy`, "last" or "best", chooses their final evaluations."""

    def __init__(self, paths: Sequence[Path], policy: str = "last") -> None:
        self._policy = policy
        self.runs: list[RunSummary] = []
        self.problems: list[str] = []  # what was left out, and why
        self.warnings: list[str] = []
        runs: dict[Path, set[int]] = {}  # with the ranks that were named; none stands for all
        bare: dict[Path, None] = {}
        for path in (found for named in paths for found in self._expand(named)):
            if path.is_dir():
                runs.setdefault(path.resolve(), set())
            elif place := place_in_run(path):
                runs.setdefault(place[0].resolve(), set()).add(place[1])
            elif _needs_a_config(path):
                self.problems.append(f"{path} is of a run that has lost its config.json, which names the columns.")
            else:
                bare[path.resolve()] = None
        for path, name in _distinct_names(list(runs)).items():
            with self._record_problems():
                self.runs.append(self._summarize_run(RunFolder(path), name, sorted(runs[path])))
        self._summarize_bare_logs(list(bare))

    @contextlib.contextmanager
    def _record_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))
        except OSError as error:
            self.problems.append(describe_os_error(error))

    def _expand(self, path: Path) -> list[Path]:
        def walk(folder: Path) -> Iterator[Path]:
            with self._record_problems():
                if RunFolder(folder).config.exists():
                    yield folder
                    return
                for entry in sorted(folder.iterdir()):
                    if entry.is_dir() and entry.resolve() not in (folder.resolve(), *folder.resolve().parents):
                        yield from walk(entry)
                    elif entry.suffix.lower() == ".npy":
                        yield entry

        found = list(walk(path)) if path.is_dir() else [path]
        if not found:
            self.problems.append(f"{path} holds no run folder and no .npy file.")
        return found

    def _logs(self, places: Sequence[tuple[Path, int, str]]) -> list[Log]:
        logs = []
        for place in places:
            with self._record_problems():
                logs.append(map_log(*place))
        return [log for log in logs if len(next(iter(log.values())))]

    def _settings(self, folder: RunFolder, description: Mapping[str, Any]) -> tuple[Config, dict[str, Any]]:
        """A run's config, and its settings as flags have them."""
        stored = description["settings"]
        if description.get("settings_checksum") not in (None, settings_checksum(stored)):
            self.warnings.append(f"{folder.config} was edited, so its settings may not be those that the run had.")
        if lacking := upgrade.lacking_options(stored):
            fault = f"{folder.config} lacks {', '.join(lacking[:5])} under 'settings'."
            if {"scenario", "algorithm", "exploration", "seed"}.intersection(lacking):
                raise InputError(f"{fault} Restore the file.")
            self.warnings.append(f"{fault} The default is assumed.")
        settings = upgrade.settings(stored)
        try:
            config = from_settings({name: settings[name] for name in (*FIELDS, HYPERPARAMETERS) if name in settings})
            return config, flattened(settings | config.settings())
        except InputError as error:
            raise InputError(f"{folder.config} has a setting that cannot be: {error}") from None

    def _summarize_run(self, folder: RunFolder, name: str, ranks: Sequence[int]) -> RunSummary:
        description = folder.read_config()
        config, settings = self._settings(folder, description)
        spec = folder.read_spec() or spec_of(_lineup(folder, config).scenario)
        # Further teams play other episodes, and a second group has other rewards.
        seats = len(spec.first_group.seats) if spec.has_goals else spec.seats
        ranks = ranks or [rank for rank in folder.ranks() if rank < seats]
        sides = {side_of(spec.group_of(rank % spec.seats)) for rank in ranks if spec.has_goals}
        if len(sides) > 1:
            raise InputError(f"The named logs of {folder.path} are of both sides. Name those of one.")
        result = folder.read_result()  # before the logs, which are then whole if it has finished
        logged_values = description["logged_values"]
        series = self._series(folder, config, spec, ranks, logged_values)
        settings["exploration"] = config.exploration.reported_mode
        settings["one_process"] &= spec.seats > 1
        settings |= _budget(config, description["ranks"], result)
        settings |= as_settings(description["fingerprints"], config.settings()) | stage_settings(folder)
        if config.run.topology != "team":  # more teams mean larger batches, or more actors
            settings["ranks"] = description["ranks"]
        if arm := folder.read_arm():
            settings[ARM] = arm.name
        run = RunSummary(name, settings, series, logged_values=logged_values, policy=self._policy, arm=arm)
        run.software = describe_software(description["software"])
        run.is_unfinished, run.steps = not result, result.get("steps") or None
        run.defends, run.is_external = DEFENSE in sides, spec.is_external
        logs = folder.read_columns() | {"episodes": [*description["columns"], *columns.outcome_columns(spec)]}
        run.empty_columns = {name for table in logs.keys() - series.keys() for name in logs[table]}
        if settings["game"] == HFO:
            run.conditions = _conditions_by_table(_lineup(folder, config), config.eval_backend, run)
            logged = [rank for rank in ranks if folder.log(rank, "states").exists()]
            for states in self._logs([(folder.path, rank, "states") for rank in logged]):
                run.add_positions(states)
        return run

    def _series(
        self, folder: RunFolder, config: Config, spec: GameSpec, ranks: Sequence[int], logged_values: Sequence[str]
    ) -> dict[str, Series]:
        """The binned logs that have rows, by table. A run shorter than an episode has only evaluations."""
        series, problems = {}, len(self.problems)
        if episodes := self._logs([(folder.path, rank, "episodes") for rank in ranks]):
            if spec.is_external:  # an agent that appears late has no row for an episode that it missed
                most_rows = max(len(log["steps"]) for log in episodes)
                episodes = [log for log in episodes if len(log["steps"]) == most_rows]
            series["episodes"] = bin_logs(episodes, {"steps": "total_steps"}, columns.outcome_columns(spec))
        elif len(self.problems) > problems:
            raise InputError(f"{folder.path} has no log of episodes that can be read.")
        if evaluations := self._logs([(folder.path, 0, "evaluations")] if folder.evaluations.exists() else []):
            series["evaluations"] = bin_logs(evaluations, {"steps": "total_steps", "episodes": ""})
            series["evaluations"].final = (best_evaluation if self._policy == "best" else last_evaluation)(folder)
        if not series:
            raise InputError(f"{folder.path} has logged no episode and no evaluation yet.")
        if progress := self._logs([(folder.path, rank, "progress") for rank in ranks[:1]]):
            if config.run.topology != "team" and episodes:  # a row's number counts one team's episodes
                del series["episodes"].positions["episodes"]
            # The machine's measurements are the first rank's. A user's values are the team's mean.
            others = self._logs([(folder.path, rank, "progress") for rank in ranks[1:] if logged_values])
            progress += [{name: log[name] for name in logged_values} for log in others]
            series["progress"] = bin_logs(progress, {"steps": "total_steps", "episodes": "total_episodes"})
            # Only the progress log has the clock; the others are placed on it by their steps.
            for axis, column in (("seconds", "seconds"), ("episodes", "total_episodes")):
                for table in series.values():
                    known = np.append(0, progress[0]["total_steps"]), np.append(0, progress[0][column])
                    table.positions.setdefault(axis, np.interp(table.positions["steps"], *known))
        return series

    def _summarize_bare_logs(self, files: Sequence[Path]) -> None:
        """Adds the runs of .npy files that lie in no run folder.

        The logs of one run's ranks have the same mode and ro, and began in the same second or with the same seed.
        """
        teams = _teams([file for file in files if not is_older_state_log(file)])
        state_logs = [file for file in files if is_older_state_log(file)]
        names = _distinct_names([team[0] for team in teams])
        folders = _distinct_names(list({team[0].parent for team in teams}))
        for team in teams:
            first, name = team[0], names[team[0]]
            name, older = name.removesuffix(".npy"), parse_older_name(first)
            if not older and name.encode(errors="replace").decode() != name:
                self.problems.append(f"The name of {first} is not UTF-8, so it cannot label a curve. Rename the file.")
                continue
            logs = [_without_unused_rows(log) for log in self._logs([(file, 0, "episodes") for file in team])]
            if not (logs := [log for log in logs if len(log["episode_reward"])]):
                if not any(str(first) in problem for problem in self.problems):
                    self.problems.append(f"{first} has no episodes.")
                continue
            if len(logs[0]["episode_reward"]) == len(columns.CLASSIC) < len(logs[0]):
                self.warnings.append(f"{first} is read as six episodes. If it is transposed, save `array.T`.")
            # Such a name says nothing of the algorithm, so its folder may.
            settings = older.settings | {"folder": folders[first.parent]} if older else {"file": name}
            run = RunSummary(name, settings, {"episodes": bin_logs(logs, {})})
            self.runs.append(run)
            # Of several runs that fit, a state log goes to the one in its own folder.
            rivals = {other[0].parent for other in teams if other is not team and _same_run(other[0], *team)}
            for twin in [file for file in state_logs if _same_run(file, *team)]:
                if twin.parent == first.parent or twin.parent not in rivals:
                    state_logs.remove(twin)
                    for states in self._logs([(twin, 0, "states")]):
                        run.add_positions(_without_unused_rows(states))
        self.problems += [
            f"{file} is a state log, and its episode log was not given or not readable." for file in state_logs
        ]


def _budget(config: Config, ranks: int, result: Mapping[str, Any]) -> dict[str, Any]:
    """The limits that held for a run, where those in its settings would mislead."""
    run, budget = config.run, dict[str, Any]()
    if (run.max_steps or run.max_episodes or run.stop_when) and result.get("stopped_by") != "max_seconds":
        budget["max_seconds"] = None  # a clock that has not run out changes nothing
    for limit, used in (("max_steps", result.get("steps")), ("max_episodes", result.get("episodes"))):
        if isinstance(used, int) and used >= (getattr(run, limit) or math.inf) + most_overshoot(config, ranks):
            budget[limit] = used  # it was resumed with a limit that it had passed
    return budget


def _lineup(folder: RunFolder, config: Config) -> Lineup:
    try:
        return config.lineup
    except InputError as error:
        raise InputError(f"{folder.config} has a match that cannot be: {error}") from None


def _conditions_by_table(lineup: Lineup, eval_backend: str, run: RunSummary) -> dict[str, str]:
    """Each log's opponent and view. A run may train against the Helios model, and be evaluated against Helios."""

    def words_on(backend: str) -> str:
        conditions = dataclasses.replace(lineup, backend=backend).conditions(DEFENSE if run.defends else OFFENSE)
        return describe_conditions(conditions, name_side=False).strip()

    evaluated = words_on(eval_backend)
    if lineup.self_play:
        evaluated = evaluated.replace("a pool", "the scripted teams")
    return dict.fromkeys(run.series, words_on(lineup.backend)) | {"evaluations": evaluated}


def _needs_a_config(file: Path) -> bool:
    """Whether it lies where a run has a log other than that of its episodes."""
    if file.name == "evaluations.npy":
        return RunFolder(file.parent).rank(0).is_dir()
    return file.name in ("progress.npy", "states.npy") and bool(re.fullmatch(r"rank[0-9]+", file.parent.name))


def _distinct_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each path's name, with as many of its folders as it takes to tell it from the others."""
    names: dict[Path, str] = {}
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        ends = {path: Path(*path.parts[-depth:]) for path in paths}
        counts = collections.Counter(ends.values())
        names = {path: str(end) for path, end in ends.items() if counts[end] == 1} | names
    return {path: names[path] for path in paths}


def _teams(files: Sequence[Path]) -> list[list[Path]]:
    """Gathers the logs of each run's ranks, those in one folder first."""
    teams: list[dict[int, Path]] = []
    for file in sorted(files, key=lambda file: file.name):
        rank = name.rank if (name := parse_older_name(file)) else 0
        fitting = [team for team in teams if rank not in team and _same_run(file, *team.values())]
        beside = [team for team in fitting if any(other.parent == file.parent for other in team.values())]
        if not fitting:
            teams.append({})
        (beside or fitting or teams[-1:])[0][rank] = file
    return [list(team.values()) for team in teams]


def _same_run(file: Path, *others: Path) -> bool:
    name = parse_older_name(file)
    return name is not None and any(name.same_run_as(other) for other in map(parse_older_name, others) if other)


def _without_unused_rows(log: Log) -> Log:
    """Older trainers saved an array of zeros that they had filled only partly."""
    rows = len(next(iter(log.values())))
    while rows:
        start = max(0, rows - 4096)
        used = np.any([column[start:rows].reshape(rows - start, -1).any(axis=1) for column in log.values()], axis=0)
        if used.any():
            return {name: column[: start + np.flatnonzero(used)[-1] + 1] for name, column in log.items()}
        rows = start
    return {name: column[:0] for name, column in log.items()}

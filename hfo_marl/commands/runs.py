"""`hfo-marl runs`.

The best policy's figure is from fresh seeds, so only a finished run has one. A + after the commit means that there were
uncommitted changes. --json prints `runs`, each with `run`, `arm`, `game`, `algorithm`, `seed`, `state`, `done` (the
share of its limit), `steps`, `seconds`, `measure`, `last`, `best`, `software`, `error` and `fingerprints`.

States:
    running: A trainer has the folder open.
    finished: It has reached a limit.
    stopped: It was interrupted or killed, and can be resumed.
    failed: A sweep's run ended with an error.
    unreadable: A file is damaged, or cannot be read.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hfo_marl.analysis.tables import aligned, plain_row, printable
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError, describe_os_error
from hfo_marl.runs.fingerprints import as_settings
from hfo_marl.runs.folder import RunFolder, read_about
from hfo_marl.runs.results import (
    HOW_TO_MEASURE_THE_BEST,
    MEASURES,
    best_evaluation,
    game_option,
    last_evaluation,
    last_row,
    share_done,
)
from hfo_marl.runs.software import describe_software
from hfo_marl.system.console import log

_DEFAULT_HOME = Path("agent_log")
_KEYS = "run arm game algorithm seed state done steps seconds measure last best software error fingerprints"


def _has_begun(folder: RunFolder) -> bool:
    if folder.path.is_dir():
        os.stat(f"{folder.path}/.")  # raises if it may not be entered, which `exists` hides from Python 3.14 on
    return folder.config.exists() or folder.log(0, "episodes").exists()


def _find(path: Path) -> Iterator[Path]:
    """Yields the runs at or below a path.

    A sweep's run that failed before it began has only its output. A folder that cannot be read may be a run.
    """
    folder = RunFolder(path)
    try:
        is_run = _has_begun(folder) or ("seed=" in path.name and folder.last_error())
        entries = list(path.iterdir()) if not is_run and path.is_dir() else []
        stems = {entry.with_suffix("") if entry.suffix == ".log" and entry.is_file() else entry for entry in entries}
    except OSError:
        is_run, stems = True, set()
    if is_run:
        yield path
    here = Path(os.path.realpath(path))
    for stem in sorted(stems):
        if Path(os.path.realpath(stem)) not in (here, *here.parents):
            yield from _find(stem)


def _state(folder: RunFolder) -> dict[str, Any]:
    if folder.is_running():
        return {"state": "running"}
    if folder.read_result():
        return {"state": "finished", "done": 1.0}
    error = folder.last_error()
    return {"state": "failed", "error": f"{error} (see {folder.output})"} if error else {"state": "stopped"}


def _results(folder: RunFolder) -> dict[str, Any]:
    """The evaluations of the last policy, and of the one in policy.npz."""
    logged = last_row(folder, "evaluations")
    if not (column := next((column for column in MEASURES if column in logged), None)):
        return {}
    if folder.policy.exists() and not read_about(folder.policy):
        raise InputError(f"{folder.policy} is damaged. Resume the run to have it written again.")
    last, best = last_evaluation(folder), best_evaluation(folder)
    return {"measure": MEASURES[column], "last": last.get(column), "best": best.get(column)}


def _facts(folder: RunFolder) -> dict[str, Any]:
    description, progress = folder.read_config(), last_row(folder, "progress")
    settings = description["settings"]
    return {
        "game": settings.get(game_option(settings)),
        "algorithm": settings.get("algorithm"),
        "seed": settings.get("seed"),
        "done": share_done(settings, progress),
        "steps": int(progress.get("total_steps", 0)),
        "seconds": progress.get("seconds", 0.0),
        "software": describe_software(description["software"]),
        "fingerprints": as_settings(description["fingerprints"], settings),
        **_results(folder),
    }


def describe_run(folder: RunFolder) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(_KEYS.split()) | {"run": str(folder.path)}
    try:
        if folder.path.is_dir():
            os.listdir(folder.path)  # one that cannot be listed would pass for an empty run
        row["arm"] = arm.name if (arm := folder.read_arm()) else None
        row |= _facts(folder) if _has_begun(folder) else {}
        row |= _state(folder)
    except (InputError, OSError) as error:
        row |= {"state": "unreadable", "error": describe_os_error(error) if isinstance(error, OSError) else str(error)}
    return plain_row(row)


def _cells(row: dict[str, Any], with_fingerprints: bool) -> dict[str, str]:
    def shown(key: str, form: str = "") -> str:
        return "-" if row[key] is None else format(row[key], form)

    is_under_way = row["done"] is not None and row["state"] not in ("finished", "unreadable")
    return {
        **{key: shown(key) for key in ("run", "game", "algorithm", "seed")},
        "state": row["state"] + (f" at {row['done']:.0%}" if is_under_way else ""),
        "steps": shown("steps", ","),
        "time": "-" if row["seconds"] is None else tqdm.format_interval(row["seconds"]),
        "measure": shown("measure"),
        "last policy": shown("last", ".3f"),
        "best policy": shown("best", ".3f"),
        "made by": shown("software"),
        **({"fingerprints": " ".join((row["fingerprints"] or {}).values()) or "-"} if with_fingerprints else {}),
    }


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl runs", description="Lists the runs in some folders, with their state and result.")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help=f"Default: {_DEFAULT_HOME}.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    options = parser.parse_fully(arguments)
    homes = options.folders or [_DEFAULT_HOME]
    for home in homes:
        if not home.is_dir():
            raise InputError(f"{home} is no folder. Name a run's folder, or one that holds runs.")
    rows = [describe_run(RunFolder(path)) for path in dict.fromkeys(path for home in homes for path in _find(home))]
    if options.json:
        print(json.dumps({"runs": rows}))
    elif not rows:
        print(f"There is no run in {' or '.join(map(str, homes))}.")
    else:
        with_fingerprints = any(row["fingerprints"] for row in rows)
        lines = [_cells(row, with_fingerprints) for row in rows]
        print(aligned([list(lines[0]), *(list(line.values()) for line in lines)]), flush=True)
        for row in rows:
            if row["error"]:
                print(printable(f"{row['run']}: {row['error']}"), file=sys.stderr)
        if any(row["state"] == "finished" and row["measure"] and row["best"] is None for row in rows):
            log.info(HOW_TO_MEASURE_THE_BEST)

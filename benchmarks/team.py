"""The team benchmark: tunes and trains the arms of a file by its rules, and compares them with ours.

With HFO_HOME set, the policies also play on upstream. The same command goes on where it stopped. Without a file it
trains our own arms again, and publishes their results.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from recording import HERE, RESULTS, record

import hfo_marl
from hfo_marl.errors import InputError
from hfo_marl.runs.folder import RunFolder
from hfo_marl.sweeps.study import read_sweep_file

# By the deadline, one attacker often cannot fetch the ball and dribble it all the way.
TASKS = {
    "2v1": {"scenario": "2v1", "defense_team": "helios", "frames_per_trial": 90},
    "2v2": {"scenario": "2v2", "defense_team": "base", "frames_per_trial": 90},
    "3v1": {"scenario": "3v1", "defense_team": "helios", "frames_per_trial": 80},
    "3v2": {"scenario": "3v2", "defense_team": "base", "frames_per_trial": 90},
}
TUNING_SEEDS = {"2v1": [101], "2v2": [102], "3v2": [103]}
REPORTED_TASKS = ["2v1", "2v2", "3v1"]  # at 3v2 the simulator is too far from upstream
RULES = {
    "feature_set": "high",
    "action_set": "high",
    "max_steps": 600_000,
    "num_envs": 256,
    "eval_every": 100_000,
    "eval_episodes": 1000,
    "one_process": True,
}
MOST_CANDIDATES = 4
SEEDS = [11, 12, 13, 14, 15]
CONTROLS = {"frozen": {"teammate": "frozen", "episodes": 1000}, "upstream": {"backend": "hfo", "episodes": 150}}
IMAGES = HERE.parent / "docs/images"
OUR_RUNS = RESULTS / "team_runs.tar.xz"
KEPT_OF_A_RUN = ("config.json", "arm.json", "result.json", "evaluations.npy")  # all that `analyze` needs

Arms = dict[str, dict]  # each one's options, by its name


def hfo_marl_command(*words: object) -> None:
    if status := subprocess.run([sys.executable, "-m", "hfo_marl.cli", *map(str, words)]).returncode:
        raise SystemExit(status)


def candidates_in(path: Path) -> dict[str, list[dict]]:
    """By arm, every combination of the values that it lists."""
    file, candidates = read_sweep_file(path), {}
    if not file.arms:
        raise InputError(f'{path} has no arm. Put your options under a heading such as [arms."My method"].')
    for name, options in file.arms.items():
        options = file.common | options
        if fixed := options.keys() & {*RULES, *TASKS["2v1"], "seed", "seeds", "max_seconds", "max_episodes", "out"}:
            raise InputError(f"The benchmark sets {', '.join(sorted(fixed))}. Remove that from {path}.")
        axes = [value if isinstance(value, list) else [value] for value in options.values()]
        candidates[name] = [dict(zip(options, values, strict=True)) for values in itertools.product(*axes)]
        if not 0 < len(candidates[name]) <= MOST_CANDIDATES:
            raise InputError(f"'{name}' has {len(candidates[name])} candidates, and may have 1 to {MOST_CANDIDATES}.")
    return candidates


def as_toml(options: dict) -> list[str]:
    texts = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in options.items()}
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in texts.items()]


def sweep(folder: Path, task: str, arms: Arms, seeds: list[int]) -> dict[str, list[Path]]:
    """Trains, and returns each arm's runs in the order of their seeds."""
    lines = as_toml({"out": str(folder), "seed": seeds, **TASKS[task], **RULES})
    for name, options in arms.items():
        lines += [f"[arms.{json.dumps(name, ensure_ascii=False)}]", *as_toml(options)]
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / "sweep.toml").write_text("\n".join(lines))
    hfo_marl_command("sweep", file)
    runs = {name: [] for name in arms}
    for run in (RunFolder(path.parent) for path in folder.glob("*/arm.json")):
        runs.get(run.read_arm().name, []).append((run.read_config()["settings"]["seed"], run.path))
    for name in (name for name in arms if len(runs[name]) != len(seeds)):
        raise InputError(f"{folder} has runs of another version of '{name}'. Rename the arm, or give another --out.")
    return {name: [path for _, path in sorted(found)] for name, found in runs.items()}


def goal_rate(run: Path) -> float:
    return float(hfo_marl.load_log(run, table="evaluations")["eval_goal_rate"][-1])


def tune(out: Path, candidates: dict[str, list[dict]]) -> tuple[Arms, list[dict]]:
    """Each arm's candidate with the best mean over the tasks, and all the trials."""
    trials = {
        f"{name} {number}": {"arm": name, "options": options, "goal_rates": []}
        for name, listed in candidates.items()
        for number, options in enumerate(listed, 1)
        if len(listed) > 1
    }
    arms = {label: trial["options"] for label, trial in trials.items()}
    for task, seeds in TUNING_SEEDS.items() if trials else ():
        for label, runs in sweep(out / "tuning" / task, task, arms, seeds).items():
            trials[label]["goal_rates"] += map(goal_rate, runs)
    chosen = {name: listed[0] for name, listed in candidates.items()}
    for trial in sorted(trials.values(), key=lambda trial: np.mean(trial["goal_rates"])):
        chosen[trial["arm"]] = trial["options"]
    return chosen, list(trials.values())


def control(name: str, options: dict, run: Path) -> float:
    """The last policy's goal rate in one of the CONTROLS. It is kept beside the run."""
    if not (path := run.with_name(f"{run.name}.{name}.json")).exists():
        settings = RunFolder(run).read_config()["settings"]
        # Loading a policy imports only the classes that are named.
        classes = {option: settings[option] for option in ("network", "head") if ":" in (settings[option] or "")}
        if ":" in settings["algorithm"]:
            __import__(settings["algorithm"].partition(":")[0])
        result = hfo_marl.evaluate(run, policy="last", seed=settings["seed"], **classes, **options)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())["goal_rate"]


def rows_of(runs: dict[str, dict[str, list[Path]]]) -> list[dict]:
    """For each task and arm, every seed's goal rates."""
    controls, rows = [name for name in CONTROLS if name != "upstream" or "HFO_HOME" in os.environ], []
    # A fork of a process that has used torch's threads would hang.
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        for task, by_arm in runs.items():
            for arm, paths in by_arm.items():
                pending = {name: pool.map(partial(control, name, CONTROLS[name]), paths) for name in controls}
                rows.append({"task": task, "arm": arm, "simulator": list(map(goal_rate, paths)), **pending})
        for row in rows:
            row |= {name: list(row[name]) for name in controls}
            means = (f"{name} {np.mean(row[name]):.3f}" for name in ("simulator", *controls))
            print(f"{row['task']}, {row['arm']}: {', '.join(means)}", flush=True)
    return rows


def publish_runs(out: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(OUR_RUNS, "w:xz") as archive:
        for path in sorted(path for name in KEPT_OF_A_RUN for path in (out / "runs").glob(f"*/*/{name}")):
            archive.add(path, path.relative_to(out / "runs"), filter=anonymous)


def report(out: Path, baseline: str | None) -> None:
    """With a baseline, our runs are in it too."""
    if baseline:
        with tarfile.open(OUR_RUNS) as archive:
            archive.extractall(out / "ours", filter="data")
    for task in REPORTED_TASKS:
        runs = [out / "runs" / task, *([out / "ours" / task, "--baseline", baseline] if baseline else [])]
        hfo_marl_command(
            "analyze", *runs, "--columns", "eval_goal_rate", "--threshold", 0.4, "--out", out / "report" / task
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="Your arms, in the form of benchmarks/team.toml.")
    parser.add_argument("--out", type=Path, default=Path("agent_log/team"), help="Default: agent_log/team.")
    options = parser.parse_args()
    candidates, ours = candidates_in(options.file or HERE / "team.toml"), candidates_in(HERE / "team.toml")
    if options.file and (taken := candidates.keys() & ours.keys()):
        raise InputError(f"{', '.join(sorted(taken))} is the name of one of our arms. Choose another.")
    chosen, trials = tune(options.out, candidates)
    runs = {task: sweep(options.out / "runs" / task, task, chosen, SEEDS) for task in REPORTED_TASKS}
    rows = rows_of(runs)
    if not options.file:
        publish_runs(options.out)
        record("team", rows, chosen=chosen)
        record("team_tuning", trials)
    report(options.out, next(iter(chosen)) if options.file else None)
    for task in () if options.file else REPORTED_TASKS:
        shutil.copy(options.out / "report" / task / "figures/eval_goal_rate.png", IMAGES / f"team_{task}.png")


if __name__ == "__main__":
    try:
        main()
    except hfo_marl.HfoMarlError as error:
        raise SystemExit(f"Error: {error}") from None

"""The docs' tables of measured figures, from the files in benchmarks/results."""

import itertools
import json
import tarfile
from pathlib import Path

import numpy as np

from hfo_marl.analysis.comparisons import holm_corrected, welch_test
from hfo_marl.analysis.statistics import mean_interval
from hfo_marl.config.declaring import as_flag
from tools.markdown import as_code, table

RESULTS = Path(__file__).parents[1] / "benchmarks/results"


def load(name: str) -> dict:
    return json.loads((RESULTS / f"{name}.json").read_text())


def _source(result: dict) -> str:
    commit = result["commit"][:7] + " with changes" * result["modified"]
    return f"*By `{result['command']}`, at commit {commit}, on {result['cores']} cores of {result['processor']}.*"


def _by(rows: list[dict], key: str) -> dict[str, list[dict]]:
    return {value: [row for row in rows if row[key] == value] for value in dict.fromkeys(row[key] for row in rows)}


def significant_pairs(rows: list[dict], backend: str) -> list[tuple[dict, dict]]:
    """Of a task's arms, each with the better one first. The test is that of `analyze`."""
    pairs = list(itertools.combinations(sorted(rows, key=lambda row: -np.mean(row[backend])), 2))
    p_values = [welch_test(*(np.array(row[backend]) for row in pair))[0] for pair in pairs]
    return [pair for pair, p_value in zip(pairs, holm_corrected(np.array(p_values)), strict=True) if p_value < 0.05]


def team(task: str) -> str:
    def with_interval(rates: list[float]) -> str:
        return "{:.3f} ({:.2f} to {:.2f})".format(np.mean(rates), *mean_interval(np.array(rates)).clip(0, 1))

    rows = sorted(_by(load("team")["rows"], "task")[task], key=lambda row: -np.mean(row["simulator"]))
    pairs = significant_pairs(rows, "simulator")
    return table(
        ["Algorithm", "Simulator", "Upstream", "One attacker frozen", "Significantly better than"],
        (
            [
                row["arm"],
                with_interval(row["simulator"]),
                with_interval(row["upstream"]),
                f"{np.mean(row['frozen']):.3f}",
                "; ".join(worse["arm"] for better, worse in pairs if better is row),
            ]
            for row in rows
        ),
    )


def team_agreement() -> str:
    result, rows = load("team"), []
    for task, arms in _by(result["rows"], "task").items():
        gaps = [np.mean(row["simulator"]) - np.mean(row["upstream"]) for row in arms]
        ours, theirs = significant_pairs(arms, "simulator"), significant_pairs(arms, "upstream")
        reversed_pairs = sum(
            np.mean(better[other]) < np.mean(worse[other])
            for pairs, other in ((ours, "upstream"), (theirs, "simulator"))
            for better, worse in pairs
        )
        gap = f"{np.mean(gaps):+.3f} ({min(gaps):+.3f} to {max(gaps):+.3f})"
        rows.append([task, gap, f"{len(ours)}, {len(theirs)}", reversed_pairs])
    headings = ["Simulator less upstream: mean (range)", "Significant differences: on the simulator, on upstream"]
    with tarfile.open(RESULTS / "team_runs.tar.xz") as runs:
        seconds = [json.load(runs.extractfile(one))["seconds"] for one in runs if one.name.endswith("result.json")]
    timing = f"Its {len(seconds)} reported runs trained for {sum(seconds) / 60:.0f} minutes in all, on one core each."
    return f"{table(['Task', *headings, 'Of those, reversed on the other'], rows)}\n\n{_source(result)} {timing}"


def team_tuning() -> str:
    rows = []
    for arm, trials in _by(load("team_tuning")["rows"], "arm").items():
        trials.sort(key=lambda trial: -np.mean(trial["goal_rates"]))
        chosen = as_code(as_flag(*item) for item in load("team")["chosen"][arm].items())
        rows.append([arm, chosen, ", ".join(f"{np.mean(trial['goal_rates']):.2f}" for trial in trials)])
    return table(["Algorithm", "Chosen", "Its four candidates' mean goal rates"], rows)

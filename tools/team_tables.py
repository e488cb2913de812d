"""The team benchmark's tables."""

import itertools
import json
import tarfile

import numpy as np

from hfo_marl.analysis.comparisons import holm_corrected, welch_test
from hfo_marl.analysis.statistics import mean_interval
from hfo_marl.config.declaring import as_flag
from tools.markdown import table
from tools.recorded import RESULTS, load, rows_by, source


def significant_pairs(rows: list[dict], backend: str) -> list[tuple[dict, dict]]:
    """Of a task's arms, each with the better one first. The test is that of `analyze`."""
    pairs = list(itertools.combinations(sorted(rows, key=lambda row: -np.mean(row[backend])), 2))
    p_values = [welch_test(*(np.array(row[backend]) for row in pair))[0] for pair in pairs]
    return [pair for pair, p_value in zip(pairs, holm_corrected(np.array(p_values)), strict=True) if p_value < 0.05]


def results(task: str) -> str:
    def with_interval(rates: list[float]) -> str:
        return "{:.3f} ({:.2f} to {:.2f})".format(np.mean(rates), *mean_interval(np.array(rates)).clip(0, 1))

    rows = sorted(rows_by("team", "task")[task], key=lambda row: -np.mean(row["simulator"]))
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


def agreement() -> str:
    rows = []
    for task, arms in rows_by("team", "task").items():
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
    return f"{table(['Task', *headings, 'Of those, reversed on the other'], rows)}\n\n{source('team')} {timing}"


def tuning() -> str:
    rows = []
    for arm, trials in rows_by("team_tuning", "arm").items():
        trials.sort(key=lambda trial: -np.mean(trial["goal_rates"]))
        chosen = " ".join(as_flag(*item) for item in load("team")["chosen"][arm].items())
        rows.append([arm, f"`{chosen}`", ", ".join(f"{np.mean(trial['goal_rates']):.2f}" for trial in trials)])
    return table(["Algorithm", "Chosen", "Its four candidates' mean goal rates"], rows)

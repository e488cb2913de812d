"""Reads what the benchmarks have recorded in benchmarks/results."""

import json
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "benchmarks/results"


def load(name: str) -> dict:
    return json.loads((RESULTS / f"{name}.json").read_text())


def source(name: str) -> str:
    result = load(name)
    commit = result["commit"][:7] + " with changes" * result["modified"]
    return f"*By `{result['command']}`, at commit {commit}, on {result['cores']} cores of {result['processor']}.*"


def rows_by(name: str, key: str) -> dict[str, list[dict]]:
    groups: dict[str, list[dict]] = {}
    for row in load(name)["rows"]:
        groups.setdefault(row[key], []).append(row)
    return groups

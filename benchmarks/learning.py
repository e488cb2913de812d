"""What the algorithms reach with their defaults: `learning.py STUDY...`. The studies are those of learning.toml.

The same command goes on where it stopped. A study that plays on upstream needs HFO_HOME.
"""

import sys
import tomllib
from functools import partial
from pathlib import Path

from common import HERE, REAL_TEAMS, evaluated, hfo_marl_command, in_parallel, progress
from recording import record

import hfo_marl
from hfo_marl.runs.folder import RunFolder

HOME = Path("agent_log/learning")
UPSTREAM_EPISODES = 200


def measured(study: str, name: str, case: dict, seed: int) -> dict:
    """The last policy is measured, as the best one was also the luckiest."""
    run = RunFolder(HOME / study / f"{name} {seed}")
    if not run.result.exists():
        resume = ["--resume"] * run.config.exists()
        hfo_marl_command("train", *case["flags"].split(), "--seed", seed, "--run-dir", run.path, *resume)
    evaluations = hfo_marl.load_log(run.path, table="evaluations")
    side = "offense" if "--defense-agents" in case["flags"] else "defense"
    on_upstream = partial(evaluated, run.path, policy="last", backend="hfo", episodes=UPSTREAM_EPISODES)
    return {
        "name": name,
        "flags": case["flags"],
        "seed": seed,
        "steps": int(progress(run.path)["total_steps"][-1]),
        "score": float(evaluations["eval_return" if "eval_return" in evaluations else "eval_goal_rate"][-1]),
        "upstream": {
            team: on_upstream(run.path / f"against {team}.json", **{f"{side}_team": REAL_TEAMS[team]})["goal_rate"]
            for team in case.get("upstream", [])
        },
    }


if __name__ == "__main__":
    studies = tomllib.loads((HERE / "learning.toml").read_text())
    if not sys.argv[1:] or set(sys.argv[1:]) - studies.keys():
        raise SystemExit(f"Name some of: {', '.join(studies)}.")
    for study in sys.argv[1:]:
        cases = studies[study].items()
        runs = [partial(measured, study, name, case, seed) for name, case in cases for seed in case["seeds"]]
        record(study, in_parallel(runs))

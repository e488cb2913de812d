"""Trains high-level teams on the simulator, and plays each there and on upstream (HFO_HOME).

`learners_on_both.py FOLDER [SEED]`. A learner finds and uses the simulator's flaws, so a gap between its two goal rates
shows one. FOLDER keeps the runs and the results for the next time.
"""

import contextlib
import itertools
import json
import sys
from pathlib import Path

import hfo_marl

SCENARIOS, DEADLINES = ("2v1", "2v2", "3v2"), (90, 500)
STEPS = {"vdn": 300_000, "qmix": 300_000, "ppo": 1_000_000}
EPISODES = {"builtin": 4000, "hfo": 400}

folder, seed = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
for algorithm, scenario, deadline in itertools.product(STEPS, SCENARIOS, DEADLINES):
    run = folder / f"{algorithm}_{scenario}_{deadline}_{seed}"
    if not (results := run.with_suffix(".json")).exists():
        task = {"scenario": scenario, "frames_per_trial": deadline, "feature_set": "high", "action_set": "high"}
        with contextlib.redirect_stdout(sys.stderr):
            hfo_marl.run_training(**task, algorithm=algorithm, max_steps=STEPS[algorithm], seed=seed, run_dir=run)
        played = [
            hfo_marl.evaluate(run, policy="last", backend=backend, episodes=episodes, seed=seed)
            for backend, episodes in EPISODES.items()
        ]
        results.write_text(json.dumps(played))
    ours, theirs = (result["goal_rate"] for result in json.loads(results.read_text()))
    print(f"{algorithm}, {scenario}, {deadline} steps: {ours:.3f} here, {theirs:.3f} on upstream", flush=True)

"""Plays fixed policies on the simulator and on upstream (HFO_HOME): `opponents.py SCENARIO [RUN...]`.

The scripted striker always plays; each trained run plays too.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from hfo_marl import load_policy
from hfo_marl.backends.hfo import HfoTask
from hfo_marl.evaluation.episodes import describe, evaluate
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.processes.group import Group
from hfo_marl.processes.tuning import tune_process

tune_process(threads=1)
scenario = Scenario(**named_settings(sys.argv[1]))
for name, team in {"striker": striker_moves, **{run: load_policy(run).moves for run in sys.argv[2:]}}.items():
    for backend, matches, episodes in (("builtin", 500, 4000), ("hfo", 1, 500)):
        with tempfile.TemporaryDirectory() as logs:
            game = HfoTask(scenario, backend).open(matches, [7], Group(), Path(logs, "server"))
            with contextlib.closing(game):
                print(
                    f"{scenario.name}, {name}, {backend}: {describe(evaluate(team, game, episodes).summary())}",
                    flush=True,
                )

"""Plays fixed attackers on the simulator and on upstream (HFO_HOME): `opponents.py SCENARIO DEFENSE ATTACKERS...`.

DEFENSE is base or helios. Attackers are striker, high-striker, or a run.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.episodes import describe, evaluate
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import attackers_named
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.task import HfoTask

tune_process(threads=1)
match = Scenario(**named_settings(sys.argv[1]), defense_team=sys.argv[2])
for name in sys.argv[3:]:
    team, scenario = attackers_named(name, match)
    for backend, matches, episodes in (("builtin", 500, 4000), ("hfo", 1, 500)):
        with tempfile.TemporaryDirectory() as logs:
            game = HfoTask(scenario, backend).open(matches, [4747], RankGroup(), Path(logs, "server"))
            with contextlib.closing(game):
                print(
                    f"{scenario.name}, {name}, {backend}: {describe(evaluate(team, game, episodes).summary())}",
                    flush=True,
                )

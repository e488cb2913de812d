"""The simulator's speed at 2v2 against each model, beside another checkout's: `opponents_speed.py FOLDER`.

The two take turns, so that a busy machine slows both alike. The striker's commands are worked out beforehand.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.sim.simulator import Simulator

CASES = (("base", 256), ("base", 4096), ("helios", 256), ("helios", 4096))
CYCLES, ROUNDS = 150, 5


def steps_per_second(defense, matches):
    simulator, script = Simulator(Scenario(**named_settings("2v2"), defense_team=defense), matches, 0), []
    for _ in range(CYCLES):
        kind, power, direction = np.moveaxis(striker_moves(simulator.observations), 2, 0)
        command = kind + (kind == 2), np.where(kind == 1, direction, power), direction  # upstream's kick is 3
        script.append(np.stack(command, axis=2))
        simulator.restart(simulator.step(script[-1]) != 0)
    simulator.seed(0)
    started = time.perf_counter()
    for commands in script:
        simulator.restart(simulator.step(commands) != 0)
    return CYCLES * matches / (time.perf_counter() - started)


def measured_in(checkout):
    environment = {**os.environ, "PYTHONPATH": str(checkout)}
    return list(map(float, subprocess.check_output([sys.executable, __file__], env=environment).split()))


if not sys.argv[1:]:
    print(*(steps_per_second(*case) for case in CASES))
    sys.exit()
speeds = np.array([[measured_in(one) for one in (Path(__file__).parents[1], sys.argv[1])] for _ in range(ROUNDS)])
for (defense, matches), (here, there) in zip(CASES, speeds.transpose(2, 1, 0), strict=True):
    rates = f"{np.median(here):,.0f} steps/s here, {np.median(there):,.0f} there"
    print(f"{defense}, {matches} matches: {rates}, a ratio of {np.median(here / there):.2f}")

"""Measures speeds, and the default run. It needs an idle machine, upstream (HFO_HOME) and Stable-Baselines3."""

import contextlib
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from common import rates, wait_until
from recording import record
from speed_of_commands import default_runs, seconds_compiling
from speed_of_learning import comparisons

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import attackers_named
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags
from hfo_marl.sim.simulator import Simulator
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.connections import MatchControls

CYCLES, BATCHES = 150, (1, 256, 4096)


def upstream_rate(name: str, scratch: Path, seconds: float = 8.0) -> float:
    """Cycles of upstream's own scripted team per second of processor time."""
    settings = named_settings(name)
    scenario = Scenario(**{**settings, "offense_agents": 0, "offense_npcs": settings["offense_agents"]})
    folder = Path(tempfile.mkdtemp(dir=scratch))
    log, flags = folder / "server.log", launcher_flags(scenario, 0)

    def next_trial_end(server: ServerProcess) -> np.ndarray:
        seen = log.read_text().count("EndOfTrial")
        wait_until(lambda: log.read_text().count("EndOfTrial") > seen, seconds=60, pause=0.02)
        frame = int(re.findall(r"EndOfTrial: \d+ / \d+ (\d+)", log.read_text())[-1])
        worked = sum(sum(child.cpu_times()[:2]) for child in psutil.Process(server.pid).children(recursive=True))
        return np.array([frame, worked])

    with contextlib.closing(ServerProcess(find_installation("hfo"), flags, log)) as server:
        before = next_trial_end(server)
        time.sleep(seconds)
        frames, worked = next_trial_end(server) - before
    return frames / worked


def replayed_play(name: str, striker: str, size: int) -> Callable[[], None]:
    """A scripted striker's matches, with its commands worked out beforehand. Features and restarts are included."""
    team, scenario = attackers_named(striker, Scenario(**named_settings(name)))
    simulator, controls, script = Simulator(scenario, size, 0, 1), MatchControls(scenario), []
    for _ in range(CYCLES):
        script.append(controls.commands(team(simulator.observations), simulator.observations))
        simulator.restart(simulator.step(script[-1]) != rules.IN_GAME)

    def play() -> None:
        simulator.seed(0)
        for commands in script:
            simulator.restart(simulator.step(commands) != rules.IN_GAME)

    return play


def simulator_rates(name: str, striker: str, scratch: Path) -> dict:
    plays = rates([replayed_play(name, striker, size) for size in BATCHES], 1.0)
    return {
        "scenario": name,
        "high_level": striker == "high-striker",
        "by_matches": {size: rate * CYCLES * size for rate, size in zip(plays, BATCHES, strict=True)},
        "upstream": upstream_rate(name, scratch),
    }


if __name__ == "__main__":
    tune_process(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        games = [("1v0", "striker"), ("2v1", "striker"), ("2v2", "striker"), ("2v2", "high-striker")]
        record("simulator_speed", [simulator_rates(*game, scratch) for game in games])
        record("default_run", default_runs(scratch), seconds_compiling=seconds_compiling(scratch))
        record("learning_speed", comparisons(scratch))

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
from eager_td3 import EagerTd3
from recording import record
from speed_of_commands import default_runs, seconds_compiling
from speed_of_ppo import ppo_comparisons

from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import attackers_named, striker_moves
from hfo_marl.replay import episodes
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags
from hfo_marl.sim.simulator import Simulator
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.connections import MatchControls
from hfo_marl.tasks.task import task_for
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.layouts import plan_store
from hfo_marl.training.learners.replay import ReplayLearner
from hfo_marl.training.planning.resolve import config_for
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.returns import with_returns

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


def filled_learner() -> ReplayLearner:
    config = config_for({"exploration": "EG"}, ranks=2)
    scenario, random = config.lineup.scenario, np.random.default_rng(0)
    spec = task_for(config).spec
    bundle, plan = AgentBundle(config, spec, range(1)), plan_store(config, spec, range(1))
    learner, episode = ReplayLearner(config, bundle, plan, Stopwatch()), plan.layout.empty(100)
    matches = Simulator(scenario, 1, 0)
    for row in episode:
        plan.layout.observations(row)[:] = matches.observations[0]
        plan.layout.actions(row)[:] = bundle.act(matches.observations[0], 1.0, np.zeros(2))
        commands = MatchControls(scenario).commands(striker_moves(matches.observations), matches.observations)
        matches.restart(matches.step(commands) != rules.IN_GAME)
    episode[:, :, episodes.REWARD] = random.random(episode.shape[:2])
    for _ in range(plan.capacity // len(episode)):
        learner.store.add(*with_returns([episode], bundle, plan))
    return learner


def td3_comparison() -> dict:
    config = config_for({}, ranks=2)
    inputs, hidden, rows = (
        encoder_for(task_for(config).spec.first_group, "compact").size,
        config.learning.hidden,
        config.learning.batch_size,
    )
    learner, eager = filled_learner(), EagerTd3(inputs, hidden, rows)
    # In pairs, as every second update moves the actor.
    pairs = rates([lambda: (learner.update(1.0), learner.update(1.0)), lambda: (eager.update(), eager.update())], 2.0)
    ours, theirs = 2 * np.array(pairs)
    return {"what": "TD3's updates at 2v0", "beside": "eager PyTorch", "rates": [ours, theirs], "ratio": ours / theirs}


if __name__ == "__main__":
    tune_process(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        games = [("1v0", "striker"), ("2v1", "striker"), ("2v2", "striker"), ("2v2", "high-striker")]
        record("simulator_speed", [simulator_rates(*game, scratch) for game in games])
        record("default_run", default_runs(scratch), seconds_compiling=seconds_compiling(scratch))
        record("learning_speed", [td3_comparison(), *ppo_comparisons(scratch)])

"""Measures everything that docs/results.md says about speed. Run it on an idle machine; all of it takes an hour.

With HFO_HOME set, upstream's server is measured in the same run, and so is Stable-Baselines3 if it is installed.
"""

import argparse
import contextlib
import itertools
import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from common import rates, wait_until
from eager_td3 import EagerTd3
from peak import peak_flops
from speed_of_commands import default_run, first_run, time_to_score
from speed_of_ppo import ppo_against_eager, ppo_against_sb3, ppo_at_3v3, ppo_learning, ppo_scaling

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


def upstream_rates(name: str, scratch: Path, seconds: float = 8.0) -> tuple[float, float]:
    """Cycles of upstream's own scripted team per second, and per second of processor time."""
    settings = named_settings(name)
    scenario = Scenario(**{**settings, "offense_agents": 0, "offense_npcs": settings["offense_agents"]})
    folder = Path(tempfile.mkdtemp(dir=scratch))
    log, flags = folder / "server.log", launcher_flags(scenario, 0)

    def next_trial_end(server: ServerProcess) -> np.ndarray:
        seen = log.read_text().count("EndOfTrial")
        wait_until(lambda: log.read_text().count("EndOfTrial") > seen, seconds=60, pause=0.02)
        frame, now = int(re.findall(r"EndOfTrial: \d+ / \d+ (\d+)", log.read_text())[-1]), time.perf_counter()
        worked = sum(sum(child.cpu_times()[:2]) for child in psutil.Process(server.pid).children(recursive=True))
        return np.array([frame, now, worked])

    with contextlib.closing(ServerProcess(find_installation("hfo"), flags, log)) as server:
        before = next_trial_end(server)
        time.sleep(seconds)
        frames, elapsed, worked = next_trial_end(server) - before
    return frames / elapsed, frames / worked


def replayed_play(name: str, striker: str, size: int, threads: int, cycles: int = 150) -> Callable[[], None]:
    """A scripted striker's matches, with its commands worked out beforehand. Features and restarts are included."""
    team, scenario = attackers_named(striker, Scenario(**named_settings(name)))
    simulator, controls, script = Simulator(scenario, size, 0, threads), MatchControls(scenario), []
    for _ in range(cycles):
        script.append(controls.commands(team(simulator.observations), simulator.observations))
        simulator.restart(simulator.step(script[-1]) != rules.IN_GAME)

    def play() -> None:
        simulator.seed(0)
        for commands in script:
            simulator.restart(simulator.step(commands) != rules.IN_GAME)

    return play


def simulator(scratch: Path, _: Path | None) -> None:
    shapes = ((1, 1), (256, 1), (4096, 1), (4096, 2))
    print("steps/s by (matches, threads)", *shapes, "upstream", "per core", "ratio per core", sep=" | ")
    for name, striker in (*((name, "striker") for name in ("1v0", "2v0", "2v1", "2v2")), ("2v2", "high-striker")):
        speeds = rates([replayed_play(name, striker, *shape) for shape in shapes], 1.0)
        speeds = [speed * 150 * size for speed, (size, _) in zip(speeds, shapes, strict=True)]
        if "HFO_HOME" in os.environ:
            on_both_cores, per_core = upstream_rates(name, scratch)
            speeds += [on_both_cores, per_core, speeds[2] / per_core]
        print(name, striker, *(f"{speed:,.0f}" for speed in speeds), sep=" | ")


def filled_learner(compiled: bool) -> ReplayLearner:
    config = config_for({"compiled": compiled, "exploration": "EG"}, ranks=2)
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


def updates(scratch: Path, _: Path | None) -> None:
    config = config_for({}, ranks=2)
    inputs, hidden, rows = (
        encoder_for(task_for(config).spec.first_group, "compact").size,
        config.learning.hidden,
        config.learning.batch_size,
    )
    fast, plain, eager = filled_learner(True), filled_learner(False), EagerTd3(inputs, hidden, rows)
    calls = [
        lambda: (fast.update(1.0), fast.update(1.0)),
        lambda: (plain.update(1.0), plain.update(1.0)),
        lambda: (eager.update(), eager.update()),
    ]
    ours, uncompiled, baseline = rates(calls, 2.0)

    def forward_flops(sizes: tuple[int, ...]) -> int:
        return 2 * rows * sum(a * b for a, b in itertools.pairwise(sizes))

    actor, critic = forward_flops((inputs, *hidden, 9)), forward_flops((inputs + 9, *hidden, 1))
    first_layers = forward_flops((inputs, hidden[0]))  # no gradient is taken of the observation
    critic_update = actor + 2 * critic + 2 * (3 * critic - first_layers)
    actor_update = 3 * actor - first_layers + 2 * (2 * critic - first_layers)
    peak = peak_flops(in_bfloat16=False)
    print(f"updates/s: {2 * ours:.0f}; with --no-compiled {2 * uncompiled:.0f}; eager baseline {2 * baseline:.0f}")
    print(
        f"  {ours / baseline:.2f} times the baseline; "
        f"{ours * (2 * critic_update + actor_update) / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"
    )


if __name__ == "__main__":
    measures = (
        simulator,
        updates,
        first_run,
        time_to_score,
        default_run,
        ppo_against_sb3,
        ppo_against_eager,
        ppo_at_3v3,
        ppo_scaling,
        ppo_learning,
    )
    parts = {part.__name__: part for part in measures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--against", type=Path, help="Another checkout, whose commands are timed by turns.")
    arguments = parser.parse_args()
    tune_process(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            parts[name](Path(folder), arguments.against)

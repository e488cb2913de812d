"""What the defaults reach in games of --env: python benchmarks/other_games.py OUT CASE... [--seeds 1 2 3]

Results are the best policy's and the last one's, on 100 episodes that chose nothing.
`kaz-pixels-*` stops with Ctrl-C and resumes.
"""

import argparse
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from common import HERE, progress, start, train
from pettingzoo.butterfly import knights_archers_zombies_v11

import hfo_marl
from hfo_marl.config.presets import KAZ
from hfo_marl.evaluation.episodes import describe
from hfo_marl.tasks.gym.making import make_env

SPREAD = "mpe2.simple_spread_v4:parallel_env"
HIDDEN = "hidden_velocities:cartpole"
GAME_FOLDERS = [str(HERE.parent / name) for name in ("tests", "examples")]
CASES = {
    "cartpole-dqn": ("CartPole-v1", "--algorithm dqn"),
    "cartpole-ppo": ("CartPole-v1", "--algorithm ppo"),
    "hidden-r2d2": (HIDDEN, "--algorithm r2d2"),
    "hidden-gru-ppo": (HIDDEN, "--algorithm ppo --network gru"),
    "hidden-ppo": (HIDDEN, "--algorithm ppo"),
    "pendulum-td3": ("Pendulum-v1", "--algorithm td3"),
    "orchard-dqn": ("games:Orchard", "--algorithm dqn --max-steps 51e3"),
    "orchard-ppo": ("games:Orchard", "--algorithm ppo --max-steps 81e3"),
    "spread-mappo": (SPREAD, "--algorithm mappo --max-steps 337e3"),
    "spread-qmix": (SPREAD, "--algorithm qmix --max-steps 117e3"),
    "kaz-vectors": (KAZ, "--preset kaz-vectors"),
}
PIXEL_CASES = ("kaz-pixels-dqn", "kaz-pixels-ppo")


def random_rate(env: Any, seconds: float = 15) -> float:
    """Steps a second of random play in this process."""
    steps, started = 0, time.perf_counter()
    env.reset(seed=0)
    while (elapsed := time.perf_counter() - started) < seconds:
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        steps += 1
        if not env.agents:
            env.reset(seed=steps)
    return steps / elapsed


def learn(case: str, seed: int, folder: Path) -> None:
    (name, flags), started = CASES[case], time.perf_counter()
    train(1, f"--env {name} {flags} --seed {seed}", folder, PYTHONPATH=os.pathsep.join(GAME_FOLDERS))
    seconds, result = time.perf_counter() - started, hfo_marl.evaluate(folder, env=name)
    steps = progress(folder)["total_steps"][-1]
    print(f"{case}, seed {seed}, {steps:,.0f} steps in {seconds:.0f} s: {describe(result)}", flush=True)
    print(f"  the last policy: {describe(hfo_marl.evaluate(folder, env=name, policy='last'))}", flush=True)


def on_images(algorithm: str, seed: int, folder: Path, minutes: int) -> None:
    own_rate = random_rate(knights_archers_zombies_v11.parallel_env(obs_method="image"))
    spared_rate = random_rate(make_env(KAZ, '{"obs_method": "image"}'))
    running, sizes = start(1, f"--preset kaz-pixels --algorithm {algorithm} --seed {seed}", folder), []
    for _ in range(2 * minutes):
        time.sleep(30)
        oldest = sorted(running.children(), key=psutil.Process.create_time)[:2]  # an evaluation's come and go
        sizes.append(sum(process.memory_info().rss for process in (running, *oldest)) / 1e6)
    running.send_signal(signal.SIGINT)
    if running.wait():
        raise SystemExit(folder.with_suffix(".log").read_text())
    stopped = progress(folder)
    steps, seconds = stopped["total_steps"][-1], stopped["seconds"][-1]
    train(1, f"--resume --max-steps {steps + 400:.0f}", folder)
    returns = hfo_marl.load_log(folder)["team_return"]
    print(f"{algorithm}, seed {seed}: {steps / seconds:.1f} steps/s")
    print(f"  the game alone {own_rate:.1f}, or as a worker has it {spared_rate:.1f}")
    print(f"  {steps:,.0f} steps, resumed to {progress(folder)['total_steps'][-1]:,.0f}")
    print(f"  MB of the trainer and its workers, every 30 s: {np.round(sizes).astype(int).tolist()}")
    print(
        f"  return while exploring, by quarter: {[round(float(part.mean()), 2) for part in np.array_split(returns, 4)]}"
    )
    print(f"  greedy: {hfo_marl.evaluate(folder, policy='last', episodes=8)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="+", choices=[*CASES, *PIXEL_CASES])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--minutes", type=int, default=15, help="before the Ctrl-C of `kaz-pixels-*`")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    sys.path += GAME_FOLDERS
    for seed in options.seeds:
        for case in options.cases:
            folder = options.out / f"{case}-{seed}"
            if case in PIXEL_CASES:
                on_images(case.rpartition("-")[2], seed, folder, options.minutes)
            else:
                learn(case, seed, folder)


if __name__ == "__main__":
    main()

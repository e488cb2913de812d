"""Made the files in this folder, with commit 8b957c3 on the path. They stand for users' stored runs: never remake them.

For each run, `expected/NAME.npz` has what that commit read and did: the logs by column, the policy's moves on a fixed
sequence of observations, and the episodes that followed a resume.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from hfo_marl.launcher import training_command

from hfo_marl import evaluate, load_log, load_policy

SMALL = "--num-envs 2 --hidden 4 --eval-every 200 --eval-episodes 4 --log-every 100 --max-steps 330 --seed 3"
HFO = "--frames-per-trial 20"
REPLAY = "--batch-size 16 --replay-size 100 --piece-steps 20 --warmup-steps 100 --steps-per-update 8"
ROLLOUTS = "--algorithm ppo --steps-per-update 64 --minibatches 2"
ENV = "--env-workers 0 --env stored_games:"
SEQUENCES = "--gru-size 4 --sequence-length 4 --burn-in-length 2"
RUNS = {
    "td3": (2, f"{HFO} {REPLAY}"),
    "ppo": (1, f"{HFO} {ROLLOUTS} --scenario 2v2"),
    "gru_ppo": (1, f"{HFO} {ROLLOUTS} --scenario 2v1 --network gru --gru-size 4"),
    "self_play": (1, f"{HFO} {ROLLOUTS} --scenario 1v1 --self-play --pool-every 100 --pool-size 2"),
    "episode_mappo": (1, f"{HFO} {ROLLOUTS} --scenario 2v1 --whole-episodes --central-critic"),
    "qmix": (1, f"{REPLAY} {ENV}Pair --algorithm qmix"),
    "r2d2": (1, f"{REPLAY} {SEQUENCES} --algorithm r2d2 --game cue-recall"),
    "mappo": (1, f"{ROLLOUTS} {ENV}Pair --central-critic"),
    "images": (1, f'{REPLAY} {ENV}Camera --algorithm dqn --frame-stack 2 --network-args {{"width":8,"channels":[4]}}'),
    "image_and_vector": (1, f"{REPLAY} {ENV}CameraAndGauges --algorithm dqn"),
}


def moves_of(name):
    """From the observations of the policy's own play, as one match in which no memory is reset."""
    team = load_policy(name)
    with tempfile.TemporaryDirectory() as scratch:
        env = team.about["settings"]["env"]
        evaluate(name, episodes=3, save_trajectories=f"{scratch}/play.npz", **({"env": env} if env else {}))
        seen = np.load(f"{scratch}/play.npz")["observations"][:24].astype(np.float32)
    seen = np.pad(seen, [(0, 0), (0, 0), (0, team.spec.row_size - seen.shape[2])], constant_values=1)
    seen = seen[:, np.arange(len(team)) % seen.shape[1]]  # of a self-play run, only the attackers were evaluated
    memory = np.zeros((1, len(team), team.memory_size), np.float32)
    return {"observations": seen, "moves": np.concatenate([team.moves(step[None], memory) for step in seen])}


def logs_of(folder):
    ranks = range(len(list(folder.glob("rank*"))))
    places = [(0, "evaluations"), *((rank, table) for rank in ranks for table in ("episodes", "progress"))]
    return {
        f"log/{rank}/{table}/{name}": column
        for rank, table in places
        for name, column in load_log(folder, rank, table).items()
    }


if __name__ == "__main__":
    Path("expected").mkdir()
    for name, (ranks, flags) in RUNS.items():
        subprocess.run(training_command(ranks, f"{SMALL} {flags} --run-dir {name}".split()), check=True)
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(name, Path(scratch, name))
            subprocess.run(training_command(ranks, ["--resume", str(copy), "--max-steps", "460"]), check=True)
            resumed = {f"resumed/{column}": values for column, values in load_log(copy).items()}
        np.savez_compressed(f"expected/{name}.npz", **moves_of(name), **logs_of(Path(name)), **resumed)
    subprocess.run([sys.executable, "-m", "hfo_marl.cli", "sweep", "arms.toml"], check=True)
    # Nothing reads these, and they would double the size.
    for pattern in ("*.png", "step-000000000000.npz", "*.log"):
        for path in Path().rglob(pattern):
            path.unlink()

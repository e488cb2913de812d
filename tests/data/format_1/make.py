"""Made the files in this folder, with commit a3a66c5 on the path. They stand for users' stored runs: never remake them.

For each run, and each shipped policy, `expected/NAME.npz` has what that commit read and did: the logs by column, the
policy's actions on fixed observations, and the episodes that followed a resume.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from hfo_marl.launcher import training_command

from hfo_marl import load_log, load_policy
from hfo_marl.game.actions import commands_from_moves
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.sim.simulator import Simulator

SMALL = """--num-envs 2 --hidden 16 --batch-size 16 --frames-per-trial 20 --replay-size 120 --eval-every 200
    --eval-episodes 4 --log-every 100 --max-steps 330 --seed 3"""
OFF_POLICY = "--warmup-steps 100 --steps-per-update 8"
USERS = "--reward own_parts:Hurried --intrinsic own_parts:VisitCounts --algorithm own_parts:ClippedTd3"
RUNS = {
    # Its replay is too small for an update's steps, so that it has wrapped around.
    "ppo": (2, "--algorithm ppo --steps-per-update 200 --minibatches 2 --replay-size 100"),
    "paddpg": (1, f"{OFF_POLICY} --algorithm paddpg --inputs raw --retention"),
    "mpdqn": (1, f"{OFF_POLICY} --algorithm mpdqn --prioritized"),
    "rnd_explorer": (1, f"{OFF_POLICY} --exploration RND+EG --explorer mixed"),
    "aimed_keeper": (1, f"{OFF_POLICY} --scenario 1v1-near --state-log-size 10"),
    "apex": (2, f"{OFF_POLICY} --scenario 1v0 --topology apex --send-steps 30 --max-steps 1500"),
    "own_classes": (1, f"{OFF_POLICY} {USERS}"),
}


def actions_of(source):
    team = load_policy(source)
    simulator, seen = Simulator(team.scenario, 4, seed=0), []
    for _ in range(60):
        seen.append(simulator.observations.copy())
        simulator.restart(simulator.step(commands_from_moves(striker_moves(seen[-1]))) != 0)
    seen = np.concatenate(seen)
    can_kick = (seen[:, :, 12] > 0).any(axis=1)
    seen = np.concatenate([seen[can_kick][:12], seen[~can_kick][::16][:12]])
    kinds, parameters = zip(*(policy.act(seen[:, agent]) for agent, policy in enumerate(team)), strict=True)
    return {"observations": seen, "kinds": np.stack(kinds, axis=1), "parameters": np.stack(parameters, axis=1)}


def logs_of(folder, ranks):
    places = [(0, "evaluations"), *((rank, table) for rank in range(ranks) for table in ("episodes", "progress"))]
    places += [(0, "states")] * (folder / "rank0/states.npy").exists()
    return {
        f"log/{rank}/{table}/{name}": column
        for rank, table in places
        for name, column in load_log(folder, rank, table).items()
    }


if __name__ == "__main__":
    Path("expected").mkdir()
    for name, (ranks, flags) in RUNS.items():
        subprocess.run(training_command(ranks, f"{SMALL} {flags} --run-dir {name}".split()), check=True)
        Path(name, "curve.png").unlink()  # nothing reads it
        for first in Path(name).glob("rank*/checkpoints/step-000000000000.npz"):
            first.unlink()  # to halve the size
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(name, Path(scratch, name))
            subprocess.run(training_command(ranks, ["--resume", str(copy), "--max-steps", "420"]), check=True)
            resumed = {f"resumed/{column}": values for column, values in load_log(copy).items()}
        np.savez_compressed(f"expected/{name}.npz", **actions_of(name), **logs_of(Path(name), ranks), **resumed)
    for name in ("1v0", "2v0", "1v1-near", "2v1-near"):
        np.savez_compressed(f"expected/{name}.npz", **actions_of(name))

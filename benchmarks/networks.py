"""How soon each kind of network learns 2v0, with the default command's two ranks."""

import tempfile
from pathlib import Path

from common import HERE, progress, train
from torch import nn

import hfo_marl

SEEDS = (1, 2, 3)
UNTIL_IT_SCORES = "--eval-every 5e4 --eval-episodes 500 --stop-when eval_goal_rate>=0.97 --max-seconds 300"
LARGE_TD3 = f"--config {HERE / 'large_td3.toml'}"


class TwoLayers(nn.Sequential):
    def __init__(self, input_shape, width=128):
        super().__init__(nn.Linear(input_shape[0], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())


if __name__ == "__main__":
    for network in ("mlp", "networks:TwoLayers", "attention"):
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as scratch:
                train(
                    2,
                    f"--network {network} --seed {seed} {LARGE_TD3} {UNTIL_IT_SCORES}",
                    folder := Path(scratch, "run"),
                )
                rate, log = hfo_marl.evaluate(folder, network=network, episodes=2000)["goal_rate"], progress(folder)
                done = f"{log['total_steps'][-1]:,.0f} steps, {log['seconds'][-1]:.0f} s"
                print(f"{network}, seed {seed}: {done}, then {rate:.3f} on fresh episodes", flush=True)

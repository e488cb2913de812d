"""What a run reports at its end."""

import json
import shlex
import sys

import numpy as np
import pytest
from gymnasium import Env, spaces
from helpers import TINY, train_here

import hfo_marl
from hfo_marl import load_log
from hfo_marl.game.rewards import ShapedReward

pytestmark = pytest.mark.usefixtures("no_curves")

QUICK = {"algorithm": "dqn", "env_workers": 0, "hidden": "4", "warmup_steps": 10_000, "num_envs": 8}


class Lottery(Env):
    """Every policy returns 0.1."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(self.np_random.random() < 0.1), True, False, {}


def result_of(folder):
    return json.loads((folder / "result.json").read_text())


def test_the_best_policys_figure_is_from_fresh_seeds_and_not_the_maximum_of_noise(tmp_path, capsys):
    results = []
    for seed in range(4):
        options = {"max_steps": 320, "eval_every": 8, "eval_episodes": 16, "seed": seed, **QUICK}
        results.append(result_of(hfo_marl.run_training(env=Lottery, run_dir=tmp_path / str(seed), **options)))
        assert f"return {results[-1]['best']['return']:.2f}" in capsys.readouterr().out
    assert np.mean([result["best"]["return"] for result in results]) == pytest.approx(0.1, abs=0.09)
    assert np.mean([result["chosen_by"]["return"] for result in results]) > 0.24


def test_of_groups_that_may_be_rivals_the_latest_policy_is_kept(tmp_path, capsys):
    options = "--env games:Zoo --env-workers 0 --num-envs 2 --steps-per-update 16 --minibatches 1 --epochs 1"
    train_here(options, "--actor-lr 0.1 --max-steps 160 --eval-every 16 --eval-episodes 1 --run-dir", tmp_path)
    returns = load_log(tmp_path, table="evaluations")["eval_return"]
    assert returns[-1] < returns.max()
    assert hfo_marl.load_policy(tmp_path).about["step"] == 160
    assert "Latest policy, from step 160" in capsys.readouterr().out


def test_the_shaped_return_does_not_stand_in_for_a_users_reward(tmp_path):
    train_here(TINY, "--reward users:Fined --max-steps 16 --run-dir", tmp_path)
    best = result_of(tmp_path)["best"]
    assert (best["reward"], "return" in best, best["episodes"]) == (None, False, 8)


def test_the_commands_that_it_prints_work_for_a_folder_that_looks_like_a_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train_here(TINY, "--max-steps 16 --run-dir=-x")
    lines = capsys.readouterr().out.splitlines()
    train_here("--max-steps 32", *shlex.split(lines[-1])[3:])
    assert result_of(tmp_path / "-x")["steps"] == 32
    assert "  hfo-marl evaluate ./-x" in lines


def test_a_reward_that_exits_is_no_finished_run(tmp_path):
    class Leaving(ShapedReward):
        calls = 0

        def compute(self, step):
            self.calls += 1
            return sys.exit(0) if self.calls > 30 else super().compute(step)

    with pytest.raises(hfo_marl.HfoMarlError, match=r"called sys.exit\(0\) at step 60.*checkpoint is intact"):
        hfo_marl.run_training(reward=Leaving, num_envs=2, max_steps=100, run_dir=tmp_path)

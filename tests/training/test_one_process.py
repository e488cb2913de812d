"""One process with every seat, the functions for a notebook, and the policies that a run keeps."""

import json
import os
import random
import signal

import numpy as np
import pytest
import torch
from helpers import DATA, TINY, assert_same_run, checkpoints, contents, flags, saved_arrays, train_here
from torch import nn

import hfo_marl
from hfo_marl import HfoMarlError, cli, load_log, load_policy
from hfo_marl.game.rewards import ShapedReward
from hfo_marl.training.launcher import ranks_for

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = dict(zip([word[2:].replace("-", "_") for word in flags(TINY)[::2]], flags(TINY)[1::2], strict=True))


@pytest.mark.parametrize(
    "options", ["--scenario 4v5 --algorithm td3", "--scenario 2v0 --exploration CE --state-log-size 9"]
)
def test_all_seats_in_one_process_resume_exactly(tmp_path, options):
    for name, steps in (("whole", 1500), ("parted", 1100)):
        train_here(TINY, options, "--max-steps", steps, "--run-dir", tmp_path / name)
    train_here("--resume --max-steps 1500 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    np.testing.assert_equal(*(load_log(tmp_path / name, 1) for name in ("whole", "parted")))
    team = load_policy(tmp_path / "whole", "last")
    shared = "4v5" in options
    assert len(team) == (4 if shared else 2)
    assert np.array_equal(*(own["actor/0/matrix"] for own in team.networks[:2])) == shared
    assert bool(saved_arrays(tmp_path / "whole", 0, "learner/seat1/")) != shared


def test_another_seats_damaged_log_refuses_the_resume(tmp_path):
    train_here(TINY, "--scenario 2v0 --max-steps 700 --run-dir", tmp_path)
    np.save(tmp_path / "rank1/episodes.npy", np.load(tmp_path / "rank0/episodes.npy"))
    before = contents(tmp_path)
    with pytest.raises(HfoMarlError, match=r"rank1/episodes\.npy"):
        train_here("--resume --max-steps 900 --run-dir", tmp_path)
    assert contents(tmp_path) == before


def test_one_process_takes_every_seat_on_a_server(backend, tmp_path):
    options = "--scenario 2v0 --num-envs 1 --max-episodes 3 --eval-backend builtin --backend"
    train_here(TINY, options, backend, "--run-dir", tmp_path)
    first, second = (load_log(tmp_path, seat) for seat in range(2))
    late_start = [[38, 39, 39]] * (backend == "hfo")  # on a busy machine, upstream's first may be a cycle short
    assert first["steps"].tolist() == second["steps"].tolist() in [[39] * 3, *late_start]
    assert first["dashes"].tolist() != second["dashes"].tolist()


def test_launchers_start_one_process_when_told_to():
    assert ranks_for({"scenario": "4v5", "one_process": True}) == 1


def test_a_notebook_trains_its_own_class_and_is_left_as_it_was(tmp_path, monkeypatch, capsys, request):
    class InACell(nn.Sequential):
        def __init__(self, input_shape, sizes):
            super().__init__(nn.Linear(input_shape[0], sizes.pop()), nn.Tanh())

    def surroundings():
        states = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
            torch.ones(1).dtype,
        )
        return *states, torch.get_num_threads(), signal.getsignal(signal.SIGINT), np.float32(1e-38) / 4 > 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "4")  # as on a cluster
    torch.set_flush_denormal(False)
    torch.set_default_dtype(torch.float64)
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    before = surroundings()
    options = {"scenario": "2v0", "network": InACell, "network_args": {"sizes": [8]}, "max_steps": 8e2, "threads": 2}
    with torch.no_grad():
        folder = hfo_marl.run_training(**SMALL, **options)
    assert f"hfo_marl.run_training(resume='{folder}')" in capsys.readouterr().out
    assert folder.parent.name == "agent_log"
    assert hfo_marl.evaluate(folder, network=InACell, episodes=3)["episodes"] == 3
    assert surroundings() == before
    with pytest.raises(ValueError, match="Did you mean 'max_steps'"):
        hfo_marl.run_training(max_step=5)
    with pytest.raises(ValueError, match="not an instance of InACell"):
        hfo_marl.run_training(network=InACell((1,), [1]))
    with pytest.raises(ValueError, match="already exists"):
        hfo_marl.run_training(run_dir=folder)
    with pytest.raises(ValueError, match="Did you mean 'episodes'"):
        hfo_marl.evaluate(folder, episode=5)


class PressesCtrlC(ShapedReward):
    calls = 0

    def compute(self, step):
        self.calls += 1
        if self.calls == 50 and os.environ.pop("PRESS", None):
            signal.raise_signal(signal.SIGINT)
        return super().compute(step)


def test_an_interrupt_in_a_notebook_saves_the_run(tmp_path, tiny_run, monkeypatch):
    monkeypatch.setenv("PRESS", "1")
    with pytest.raises(KeyboardInterrupt):
        hfo_marl.run_training(**SMALL, reward=PressesCtrlC, max_steps=3000, run_dir=tmp_path / "parted")
    assert checkpoints(tmp_path / "parted")[-1].stem == "step-000000000800"
    assert_same_run(hfo_marl.run_training(resume=tmp_path / "parted"), tiny_run, 1)


def test_evaluate_returns_what_json_prints_with_the_teams_return(capsys):
    assert cli.main(flags("evaluate 2v0 --episodes 40 --seed 3 --json")) == 0
    result = hfo_marl.evaluate("2v0", episodes=40, seed=3)
    assert result == json.loads(capsys.readouterr().out)
    assert (result["reward"], result["return"] > 2 * 5 * result["goal_rate"]) == ("shaped", True)
    assert hfo_marl.evaluate("2v0", episodes=40, seed=3, reward="sparse")["return"] == 2 * result["goal_rate"]


def test_a_users_reward_gives_the_return_only_when_it_is_named(tmp_path):
    folder = hfo_marl.run_training(**SMALL, reward="users:Fined", fine=3, max_steps=32, run_dir=tmp_path)
    plain, fined = (hfo_marl.evaluate(folder, episodes=4, reward=name) for name in ("shaped", "users:Fined"))
    assert (plain["reward"], fined["reward"]) == ("shaped", "users:Fined")
    assert fined["return"] == pytest.approx(plain["return"] - 3 * 39)


def test_a_run_keeps_its_best_and_last_policies_and_snapshots(tmp_path, capsys):
    train_here(TINY, "--max-steps 1100 --snapshot-every 500 --run-dir", tmp_path)
    train_here("--resume --max-steps 2100 --run-dir", tmp_path)
    assert [load_policy(tmp_path, choice).about["step"] for choice in ("last", 500, "1e3", 1008)] == [
        2112,
        512,
        1008,
        1008,
    ]
    last = load_policy(tmp_path, "last")[0].actor.weights.detach().numpy()
    np.testing.assert_array_equal(last, *saved_arrays(tmp_path, 0, "networks/policy_mean.").values())
    assert hfo_marl.evaluate(tmp_path, policy=1500, episodes=1)["step"] == 1504
    assert cli.main(flags("replay", tmp_path, "--policy last --episodes 1 --out", tmp_path / "match.html")) == 0
    assert cli.main(flags("evaluate", tmp_path, "--policy 700")) == 2
    assert "those of the steps 500, 1000, 1500, 2000" in capsys.readouterr().err

    checkpoints(tmp_path)[-1].unlink()
    train_here("--resume --max-steps 1200 --run-dir", tmp_path)
    assert (load_policy(tmp_path, "last").about["step"], len(list(tmp_path.glob("snapshots/*")))) == (1200, 2)
    assert {2112, 1504, 2000} <= {load_policy(path).about["step"] for path in tmp_path.glob("rank0/set-aside/*.npz")}


@pytest.mark.parametrize(
    ("source", "choice", "message"),
    [
        ("2v0", "last", "is a single one"),
        (DATA / "format_1/mpdqn", "last", "no last policy yet.*--resume"),
        (DATA / "format_1/mpdqn", "latest", "must be best, last or"),
        (DATA / "format_1/mpdqn", 100, "Train with --snapshot-every"),
    ],
)
def test_a_policy_that_is_not_there_is_not_replaced_by_another(source, choice, message):
    with pytest.raises(HfoMarlError, match=message):
        load_policy(source, choice)


def test_a_dangling_link_in_the_place_of_agent_log_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent_log").symlink_to(tmp_path / "purged")
    with pytest.raises(hfo_marl.HfoMarlError, match="agent_log"):
        hfo_marl.run_training(game="masked-action", max_steps=10)

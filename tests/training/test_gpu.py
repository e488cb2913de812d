"""--device cuda, on a stand-in that refuses what a GPU refuses."""

import numpy as np
import pytest
import torch
from helpers import TINY, assert_same_run, saved_arrays, train_here
from stand_in_gpu import stand_in_gpu

from hfo_marl import HfoMarlError, load_log
from hfo_marl.distributed.group import LostRankError, communicating
from hfo_marl.training import loop

pytestmark = pytest.mark.usefixtures("no_curves")

MAPPO = """--algorithm mappo --scenario 2v0 --num-envs 8 --steps-per-update 80 --minibatches 4 --hidden 16
    --frames-per-trial 7 --eval-every 0 --eval-episodes 1 --log-every 80 --lr-decay-steps 1e6"""


@pytest.fixture
def gpu():
    with stand_in_gpu() as gpu:
        yield gpu


def test_the_stand_in_is_strict(gpu):
    there = torch.ones(2).to("cuda") * 2
    assert (there.is_cuda, there.sum().item(), gpu.transfers) == (True, 4, {"up": 1, "down": 1})
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2)
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


def test_a_step_takes_one_upload_and_one_download_and_an_update_one_more_download(tmp_path, monkeypatch, gpu):
    counts, step = [], loop._cycle

    def counted_step(*arguments, **keywords):
        gpu.transfers.clear()
        flags = step(*arguments, **keywords)
        counts.append((gpu.transfers["up"], gpu.transfers["down"]))
        return flags

    monkeypatch.setattr(loop, "_cycle", counted_step)
    train_here(MAPPO, "--device cuda --epochs 3 --advantage-share 0.5 --max-steps 248 --run-dir", tmp_path)
    assert counts == [(1, 1), *([(1, 1)] * 9 + [(7, 2)]) * 3]


def test_ppo_learns_there_what_it_learns_on_the_cpu_and_resumes_on_either(tmp_path, gpu):
    for name, options in (
        ("cpu", "--no-compiled --precision float32 --max-steps 400"),
        ("whole", "--device cuda --max-steps 400"),
    ):
        train_here(MAPPO, options, "--run-dir", tmp_path / name)
    train_here(MAPPO, "--device cuda --max-steps 240 --run-dir", tmp_path / "parted")
    train_here("--resume --max-steps 400 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    for name, array in saved_arrays(tmp_path / "cpu", 0, "networks/").items():
        np.testing.assert_allclose(saved_arrays(tmp_path / "whole", 0, name)[name], array, atol=1e-4)
    train_here("--resume --device cpu --max-steps 560 --run-dir", tmp_path / "parted")
    assert load_log(tmp_path / "parted", table="progress")["updates"][-1] == 6


@pytest.mark.parametrize(
    "options",
    [
        "--exploration RND --prioritized --scenario 2v0 --central-critic",
        "--algorithm paddpg --exploration CE",
        "--algorithm mpdqn",
        "--algorithm ppo --warmup-steps 0 --steps-per-update 300 --minibatches 2 --network attention --optimizer sgd",
        "--algorithm agent57 --scenario 1v1 --steps-per-update 100 --sequence-length 4",
        "--algorithm qmix --network gru --game dying-seat --steps-per-update 100",
        "--algorithm mappo --network gru --warmup-steps 0 --steps-per-update 300 --minibatches 2",
    ],
)
def test_every_algorithm_runs_there(tmp_path, gpu, options):
    train_here(
        TINY, "--frames-per-trial 9 --eval-every 0 --device cuda --max-steps 700", options, "--run-dir", tmp_path
    )
    assert load_log(tmp_path, table="progress")["updates"][-1] > 0
    assert gpu.transfers["up"] > 40


def test_a_cuda_error_is_shown_as_itself(tmp_path, gpu):
    gpu.failing = ("var_mean",)
    with pytest.raises(HfoMarlError, match=r"The GPU failed: CUDA error: an illegal.* The last checkpoint is intact"):
        train_here(MAPPO, "--device cuda --max-steps 200 --run-dir", tmp_path)
    for error, shown in (
        (torch.OutOfMemoryError("CUDA out of memory."), "CUDA out of memory"),
        (RuntimeError("Connection reset"), "Another rank"),
    ):
        with pytest.raises(HfoMarlError, match=shown) as raised, communicating():
            raise error
        assert isinstance(raised.value, LostRankError) == ("CUDA" not in shown)

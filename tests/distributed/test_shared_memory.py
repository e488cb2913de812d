"""Ranks of one machine average through shared memory, and notice a lost rank as they do through gloo."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import TINY, rows_in, start_training

from hfo_marl.distributed.group import RankGroup
from hfo_marl.distributed.shared_memory import SharedSums
from hfo_marl.errors import RunError


def on_ranks(size, work, hidden=False):
    """Threads stand for the ranks."""
    offers, barrier = [None] * size, threading.Barrier(size, timeout=20)

    def as_rank(rank):
        def gather(value):
            offers[rank] = value | {"files": "/nowhere"} if hidden and rank and isinstance(value, dict) else value
            barrier.wait()
            gathered = list(offers)
            barrier.wait()
            return gathered

        return work(RankGroup(rank, size, sums=SharedSums(rank, size, gather, timeout=20)))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(as_rank, range(size)))


def tensors_of(rank):
    generator = torch.Generator().manual_seed(rank)
    shapes = [((), torch.float32), ((0,), torch.float32), ((3,), torch.float64), ((300, 200), torch.float32)] * 20
    tensors = [torch.randn(shape, dtype=kind, generator=generator) for shape, kind in shapes]
    return [tensor.T if tensor.ndim == 2 else tensor for tensor in tensors]


@pytest.mark.parametrize("size", [2, 3])
def test_all_ranks_get_the_same_mean_of_any_tensor(size):
    def averaged(group):
        for tensor in (tensors := tensors_of(group.rank)):
            group.average(tensor)
        return tensors

    wanted = [sum(parts) / size for parts in zip(*map(tensors_of, range(size)), strict=True)]
    torch.testing.assert_close(on_ranks(size, averaged), [wanted] * size, atol=0, rtol=0)


def test_tensors_of_other_sizes_are_refused():
    with pytest.raises(RunError, match="same sizes"):
        on_ranks(2, lambda group: group.average(torch.ones(1 + group.rank)))


def test_gloo_gets_a_large_tensor_and_all_of_them_if_any_rank_cannot_share():
    def taken(group):
        return [group.sums.takes(torch.empty(size)) for size in (10, 2 * 10**6)]

    assert on_ranks(2, taken) == [[True, False]] * 2
    assert on_ranks(2, taken, hidden=True) == [[False, False]] * 2


@pytest.mark.parametrize(("number", "message"), [(signal.SIGKILL, "has died or left"), (signal.SIGSTOP, "silent")])
def test_a_rank_that_is_lost_amid_the_updates_is_named(tmp_path, number, message):
    options = "--scenario 1v0 --topology data-parallel --steps-per-update 0.1 --eval-every 0 --rank-timeout 3"
    with start_training(tmp_path, 2, TINY, options, "--log-every 16 --max-steps 1e9 --run-dir run") as running:
        running.wait_until(lambda: rows_in(tmp_path / "run/rank0/progress.npy") > 22)
        assert any("memfd:hfo_marl" in part.path for part in running.rank(0).memory_maps())
        (lost := running.rank(1)).send_signal(number)
        running.wait_until(lambda: message in running.output, seconds=20)
        if number == signal.SIGSTOP:
            lost.kill()

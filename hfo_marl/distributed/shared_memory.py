"""Sums tensors over the ranks of one machine, through memory that they share.

gloo passes each all-reduce between three threads, and where every core has a rank, they wait for their turns. That
takes several times as long as the copying. Here a pipe from each rank to each other says when a part is ready, and by
closing, that its rank has died. Nothing has a name in the file system: a rank opens the others' files through /proc.
"""

import ctypes
import mmap
import os
import select
import time
from collections.abc import Callable
from typing import Any

import torch

from hfo_marl.errors import RunError

MOST_RANKS = 8  # each adds up all parts
_SLOT_BYTES = 4 * 2**20  # a larger tensor takes long enough for gloo's waiting not to matter
_NOTE_BYTES = 8
_CLOSE_ON_EXEC = 1
_AWAKE_SECONDS = 1e-3  # most waits are shorter, and a core that sleeps is slow to wake


def _anonymous_file() -> int:
    """Conda's builds of Python have no `os.memfd_create`."""
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"hfo_marl", _CLOSE_ON_EXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class SharedSums:
    """All ranks must make it together. `gather` is their all-gather of a value for JSON."""

    def __init__(self, rank: int, size: int, gather: Callable[[Any], list[Any]], timeout: float) -> None:
        self._rank, self._timeout, self._turn = rank, timeout, 0
        memory, pipes = _anonymous_file(), {str(other): os.pipe() for other in range(size) if other != rank}
        os.ftruncate(memory, 2 * size * _SLOT_BYTES)
        offers = gather({"files": f"/proc/{os.getpid()}/fd", "memory": memory, "pipes": pipes})
        self._incoming = [reading for reading, _ in pipes.values()]
        try:
            self._outgoing = [
                os.open(f"{offer['files']}/{offer['pipes'][str(rank)][1]}", os.O_WRONLY)
                for offer in offers[:rank] + offers[rank + 1 :]
            ]
            with open(f"{offers[0]['files']}/{offers[0]['memory']}", "r+b") as file:
                # Two sets take turns, so that a rank may write its next part while another still reads the last.
                self._slots = torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8).view(2, size, -1)
            has_opened = True
        except OSError:  # a sandbox may hide other processes' files
            has_opened = False
        self._works = all(gather(has_opened))
        for unneeded in (memory, *(writing for _, writing in pipes.values())):
            os.close(unneeded)

    def takes(self, tensor: torch.Tensor) -> bool:
        return self._works and tensor.is_cpu and tensor.nbytes <= _SLOT_BYTES

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replaces it by the sum of all ranks', which is the same to the last bit on each."""
        self._turn ^= 1
        parts = [slot[: tensor.nbytes].view(tensor.dtype).view(tensor.shape) for slot in self._slots[self._turn]]
        parts[self._rank].copy_(tensor)
        self._meet(tensor.nbytes.to_bytes(_NOTE_BYTES))
        tensor.copy_(parts[0])
        for part in parts[1:]:
            tensor += part

    def _meet(self, note: bytes) -> None:
        """Raises a RuntimeError for a rank that is lost, as gloo does."""
        try:
            for pipe in self._outgoing:
                os.write(pipe, note)
        except BrokenPipeError:
            raise RuntimeError("A rank has left.") from None
        awake_until = time.perf_counter() + _AWAKE_SECONDS
        for pipe in self._incoming:
            watch = select.poll()
            watch.register(pipe, select.POLLIN)
            while not watch.poll(0) and time.perf_counter() < awake_until:
                os.sched_yield()
            if not watch.poll(1000 * self._timeout):
                raise RuntimeError("Timed out.")
            if not (theirs := os.read(pipe, _NOTE_BYTES)):
                raise RuntimeError("A rank has left.")
            if theirs != note:
                raise RunError("Ranks that share weights must average tensors of the same sizes, in the same order.")

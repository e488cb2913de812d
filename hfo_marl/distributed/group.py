"""Ranks that exchange arrays over gloo. A group of one needs no process group, and does the same."""

import contextlib
import dataclasses
import datetime
import json
import os
import socket
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from hfo_marl.config import LONGEST_WAIT
from hfo_marl.distributed.shared_memory import MOST_RANKS, SharedSums
from hfo_marl.distributed.signals import STORE_VARIABLE, in_background
from hfo_marl.errors import HfoMarlError, InputError, RunError, SharedError, describe_os_error

Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 0.5
_KNOCK_SECONDS = 30.0
_RENDEZVOUS_TIMEOUT = datetime.timedelta(minutes=5)


def is_cuda_error(error: BaseException) -> bool:
    """Whether the GPU has failed. Torch often says so from a later call than the one that failed."""
    return isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError)


def from_cuda(error: BaseException) -> RunError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return RunError(f"The GPU failed: {cause}. A run can change to --device cpu, also on --resume.")


class LostRankError(RunError):
    def __init__(self, cause: Exception) -> None:
        hung = "timed out" in str(cause).lower()
        what = "stayed silent for longer than --rank-timeout" if hung else "has died or left"
        super().__init__(f"Another rank {what}.")


@contextlib.contextmanager
def communicating() -> Iterator[None]:
    try:
        yield
    except HfoMarlError:
        raise
    except RuntimeError as error:
        raise (from_cuda if is_cuda_error(error) else LostRankError)(error) from None


@contextlib.contextmanager
def _courteous_threads() -> Iterator[None]:
    """Threads that start meanwhile do not preempt another on waking.

    With as many ranks as cores, gloo's threads otherwise keep interrupting each other, and an all-reduce takes three
    times as long.
    """
    applies = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
    if applies:
        with contextlib.suppress(OSError):  # a sandbox may forbid it, which costs only speed
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        if applies and os.sched_getscheduler(0) == os.SCHED_BATCH:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@dataclasses.dataclass(frozen=True)
class RankGroup:
    """Some ranks, as one of them sees it. `handle` is torch's process group."""

    rank: int = 0
    size: int = 1
    handle: Any = None
    sums: SharedSums | None = None

    def __deepcopy__(self, memo: dict) -> "RankGroup":
        """A copy of an agent still has the same ranks to talk to."""
        return self

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Starts an all-gather, and returns the function that waits for its result [rank, ...]."""
        if self.size == 1:
            return lambda: array[None].copy()
        gathered = np.empty((self.size, *array.shape), dtype=array.dtype)
        parts = list(torch.from_numpy(gathered).unbind())
        with communicating():
            work = dist.all_gather(parts, torch.from_numpy(array), self.handle, async_op=True)

        def wait() -> np.ndarray:
            with communicating():
                work.wait()
            return gathered

        return wait

    def held_seats(self, seats: int) -> range:
        """This rank's, in a team with so many. A team of one rank holds all."""
        return range(self.rank, self.rank + 1) if self.size > 1 else range(seats)

    def gather(self, array: np.ndarray) -> np.ndarray:
        return self.start_gather(array)()

    def gather_json(self, value: Any) -> list[Any]:
        """As torch's all_gather_object, without its pickle."""
        text = json.dumps(value).encode()
        longest = int(self.gather(np.array([len(text)])).max())
        return [json.loads(row.tobytes()) for row in self.gather(np.frombuffer(text.ljust(longest), np.uint8).copy())]

    def average(self, tensor: torch.Tensor) -> None:
        if self.size > 1:
            with communicating():
                if self.sums and self.sums.takes(tensor):
                    self.sums.add_up(tensor)
                else:
                    dist.all_reduce(tensor, group=self.handle)
            tensor /= self.size

    def with_shared_sums(self, timeout: float) -> "RankGroup":
        """The same ranks, which then average faster if they are few and on one machine. All must call it."""
        if not (1 < self.size <= MOST_RANKS and _is_on_one_machine()):
            return self
        sums = SharedSums(self.rank, self.size, self.gather_json, min(timeout, LONGEST_WAIT))
        return dataclasses.replace(self, sums=sums)

    def together(self, work: Callable[[], Result]) -> Result:
        """Runs each rank's own work, however long it takes, and fails on all ranks if it fails on one.

        The ranks keep hearing from each other meanwhile, so that a slow one is not taken for a hung one.
        """
        future = in_background(work)
        while self.gather(np.array([len(futures.wait([future], _HEARTBEAT_SECONDS).not_done)], dtype=np.uint8)).any():
            pass
        error = future.exception()
        if isinstance(error, OSError):
            error = RunError(describe_os_error(error))
        if error is not None and is_cuda_error(error):
            error = from_cuda(error)
        if error is not None and not isinstance(error, HfoMarlError):
            raise error
        for failure in self.gather_json(error and (str(error), error.exit_code)):
            if failure:
                raise SharedError(failure[0], failure[1], leads=self.rank == 0)
        return future.result()

    def from_first(self, work: Callable[[], Any]) -> Any:
        """Runs work on rank 0, and gives its result, which JSON must be able to hold, to all."""
        return self.gather_json(self.together(work if self.rank == 0 else lambda: None))[0]

    def split(self, parts: Sequence[Sequence[int]], timeout: float) -> "RankGroup":
        """Returns the part that this rank is in, or a group of itself alone. All ranks of the world must call it."""
        joined = RankGroup()
        for members in parts:
            if len(members) > 1:
                with communicating(), _courteous_threads():
                    handle = dist.new_group(list(members), datetime.timedelta(seconds=min(timeout, LONGEST_WAIT)))
                if self.rank in members:
                    joined = RankGroup(list(members).index(self.rank), len(members), handle)
        return joined


def _fresh_prefix(store: dist.Store, rank: int, size: int) -> str:
    """A prefix that all ranks agree on. The store outlives a restart, and still has the dead ranks' addresses.

    torchrun's restart count will not do, as a node that has come back counts from zero. So each rank asks under a
    random name, and rank 0 answers with its own random name, which is the prefix.
    """
    name = uuid.uuid4().hex
    if rank > 0:
        store.set(f"hfo_marl/asks/{rank}", name)
        prefix = store.get(f"hfo_marl/answers/{name}").decode()
        store.add(f"hfo_marl/heard/{prefix}", 1)
        return prefix
    deadline = time.monotonic() + _RENDEZVOUS_TIMEOUT.total_seconds()
    while store.add(f"hfo_marl/heard/{name}", 0) < size - 1:
        if time.monotonic() > deadline:
            raise RuntimeError("not all of them have started")
        for other in range(1, size):
            store.set(f"hfo_marl/answers/{store.get(f'hfo_marl/asks/{other}').decode()}", name)
        time.sleep(0.01)
    return name


def _open_store(on_one_machine: bool) -> dist.Store:
    if path := os.environ.get(STORE_VARIABLE):
        store = dist.FileStore(path, -1)
        store.set_timeout(_RENDEZVOUS_TIMEOUT)
        return store
    if on_one_machine and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        # torchrun holds the store. If it has been killed, torch would keep retrying for the whole time-out.
        socket.create_connection((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])), _KNOCK_SECONDS).close()
    return next(dist.rendezvous("env://", timeout=_RENDEZVOUS_TIMEOUT))[0]


def _is_on_one_machine() -> bool:
    return os.environ.get("LOCAL_WORLD_SIZE") == os.environ["WORLD_SIZE"]


def leave_world() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def join_world(timeout: float) -> RankGroup:
    """Joins the ranks that torchrun started."""
    size, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
    if size == 1:
        return RankGroup()
    if on_one_machine := _is_on_one_machine():
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ["GLOO_SOCKET_IFNAME"] = loopback  # even if a cluster names its own interface for every job
    try:
        store = _open_store(on_one_machine)
        store = dist.PrefixStore(_fresh_prefix(store, rank, size), store)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=_RENDEZVOUS_TIMEOUT)
    except (RuntimeError, ValueError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The ranks could not meet ({cause}). They need a running torchrun; see docs/scaling.md."
        ) from None
    return RankGroup(rank, size).split([range(size)], timeout)

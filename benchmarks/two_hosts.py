"""Runs each topology on two hosts, loses the second and brings it back. It needs root and iproute2.

The hosts are network namespaces with a link between them and no other. Each has a working folder of its own, as if
they shared no file system.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from common import ENVIRONMENT, kill, progress, rows_in, wait_until

HOSTS = [f"hfo-marl-{os.getpid()}-{number}" for number in range(2)]
ADDRESSES = ("10.77.0.1", "10.77.0.2")
FLAGS = "--scenario 2v0 --num-envs 64 --hidden 64-64 --replay-size 5e4 --log-every 2000"
FLAGS += " --eval-episodes 50 --checkpoint-seconds 2"


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def start_host(number: int, topology: str, scratch: Path) -> psutil.Popen:
    torchrun = f"""-m torch.distributed.run --nnodes=2 --nproc_per_node=2 --max-restarts=3 --rdzv-backend=c10d
        --rdzv-endpoint={ADDRESSES[0]}:29400 --rdzv-id=hosts --rdzv-conf=is_host={int(number == 0)},last_call_timeout=1
        --local-addr={ADDRESSES[number]}
        -m hfo_marl.train {FLAGS} --topology {topology} --max-steps 1e9 --run-dir run"""
    folder = scratch / f"{topology}{number}"
    folder.mkdir(exist_ok=True)
    with (folder / "output.txt").open("a") as output:
        command = ["ip", "netns", "exec", HOSTS[number], sys.executable, *torchrun.split()]
        return psutil.Popen(
            command,
            cwd=folder,
            stdout=output,
            stderr=output,
            env={**ENVIRONMENT, "GLOO_SOCKET_IFNAME": "link", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
        )


def lose_and_regain_a_host(topology: str, scratch: Path) -> None:
    first, second = (scratch / f"{topology}{number}" for number in range(2))
    hosts = [start_host(number, topology, scratch) for number in range(2)]
    try:
        wait_until(
            lambda: rows_in(second / "run/rank3/episodes.npy") > 200 and rows_in(first / "run/rank0/progress.npy") > 40
        )
        kill(hosts[1])
        lost_at = progress(first / "run")["total_steps"][-1]
        hosts[1] = start_host(1, topology, scratch)
        wait_until(lambda: "Resuming at step" in (first / "output.txt").read_text(), seconds=120)
        wait_until(lambda: progress(first / "run")["total_steps"][-1] > lost_at + 50_000)
        hosts[0].terminate()
        hosts[0].wait()
    except BaseException:
        print(*((folder / "output.txt").read_text()[-5000:] for folder in (first, second)), sep="\n")
        raise
    finally:
        for host in hosts:
            kill(host)
    for log in (first / "run/rank0/progress.npy", second / "run/rank3/progress.npy"):
        assert (np.diff(np.load(log)[:, 0]) > 0).all(), f"{log} has a step twice"
    lines = [
        line for line in (first / "output.txt").read_text().splitlines() if line.startswith(("Resuming", "Stopped"))
    ]
    print(f"{topology}: lost a host at step {lost_at:,.0f}.", *lines, sep="\n  ")


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        for name in HOSTS:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"link add name link netns {HOSTS[0]} type veth peer name link netns {HOSTS[1]}")
        for name, address in zip(HOSTS, ADDRESSES, strict=True):
            for setting in (f"address add {address}/24 dev link", "link set dev link up", "link set dev lo up"):
                ip(f"-n {name} {setting}")
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for chosen in sys.argv[1:] or ("apex", "data-parallel"):
            lose_and_regain_a_host(chosen, temporary)

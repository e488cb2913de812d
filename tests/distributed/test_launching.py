"""How runs start and end on the systems that users have."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import (
    ENVIRONMENT,
    ROOT,
    TINY,
    Background,
    cli_command,
    copy_of_the_kernels,
    flags,
    is_alive,
    rows_in,
    run,
    start_training,
    wait_until,
)

from hfo_marl import load_log

ON_PATH = {**ENVIRONMENT, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def test_a_launched_run_listens_on_loopback_only_and_outlives_a_hang_up_under_nohup(tmp_path):
    log = tmp_path / "run/rank0/episodes.npy"
    command = [
        "nohup",
        sys.executable,
        *flags("-m hfo_marl.training.launcher", TINY, "--max-seconds 200 --run-dir run"),
    ]
    with Background(command, tmp_path / "output.txt", cwd=tmp_path) as running:
        running.wait_until(lambda: rows_in(log) > 10)
        links = [link for process in (running.handle, *running.family()) for link in process.net_connections()]
        addresses = {link.laddr.ip for link in links if link.status == psutil.CONN_LISTEN}
        running.process.send_signal(signal.SIGHUP)
        rows = rows_in(log)
        running.wait_until(lambda: rows_in(log) > rows + 200)
        assert "Stopped" not in running.output
    assert addresses == {"127.0.0.1"}


def test_no_launcher_of_ours_opens_a_port_for_the_ranks_to_meet(tmp_path):
    with start_training(tmp_path, 2, TINY, "--run-dir run") as running:
        running.wait_until(lambda: len(running.find("hfo_marl.train")) == 2)
        assert running.handle.net_connections() == []


@pytest.mark.slow
def test_the_printed_command_resumes_where_the_hosts_name_does_not_resolve(tmp_path):
    isolated = flags("unshare --user --map-root-user --uts --net sh -c")
    prepare = "ip link set lo up && hostname no-such-host.invalid"
    if not shutil.which("unshare") or run([*isolated, prepare], check=False).returncode:
        pytest.skip("this machine makes no namespaces")
    start = f"torchrun --nproc_per_node=2 --local-addr=127.0.0.1 -m hfo_marl.train {' '.join(TINY.split())}"
    how = {"cwd": tmp_path, "env": ON_PATH}
    printed = run([*isolated, f"{prepare} && {start} --max-steps 160 --run-dir run"], **how).stdout.splitlines()[-1]
    with Background([*isolated, f"{prepare} && {printed} --max-steps 320"], tmp_path / "output.txt", **how) as resumed:
        assert resumed.finish(60) == 0
    assert "Resuming at step 160" in resumed.output


@pytest.mark.parametrize("victim", ["torchrun", "a rank"])
@pytest.mark.slow
def test_ranks_leave_when_another_process_is_killed_while_they_meet(tmp_path, victim):
    with start_training(tmp_path, 2, TINY, "--run-dir run") as running:
        running.wait_until(lambda: len(running.find("hfo_marl.train")) == 2 and running.rank(1))
        late, waiting = running.rank(1), running.rank(0)
        late.suspend()
        # It has imported torch, and then done nothing for a while.
        running.wait_until(lambda: waiting.memory_info().rss > 2e8 and waiting.cpu_percent(1.0) < 20)
        (running.handle if victim == "torchrun" else late).kill()
        wait_until(lambda: not is_alive(waiting), 15)
        if victim == "torchrun":
            late.resume()
            wait_until(lambda: not is_alive(late), 30)
    assert "Stopped before training began" in running.output
    assert not (tmp_path / "run").exists()


def test_a_rank_whose_plain_torchrun_died_before_it_started_leaves(tmp_path):
    orphan = "WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 RANK=0 MASTER_ADDR=127.0.0.1 TORCHELASTIC_USE_AGENT_STORE=True"
    with socket.socket() as closed:  # bound, so that nothing else can be listening there
        closed.bind(("127.0.0.1", 0))
        port = f"MASTER_PORT={closed.getsockname()[1]}"
        command = flags("env", orphan, port, Path(sys.executable), "-m hfo_marl.train")
        assert "could not meet" in run(command, check=False, cwd=tmp_path, timeout=60).stderr


@pytest.mark.slow
def test_a_rank_that_must_compile_says_so_is_waited_for_and_costs_no_training_time(tmp_path, tiny_run):
    """Rank 0 has lost the networks' kernels, as on a node of its own."""
    copy_of_the_kernels(tmp_path / "cache0", "passes.*", "td3_kernels.*", "matmul.*")
    rank = f'[ "$RANK" = 0 ] && export XDG_CACHE_HOME="$PWD/cache0"; exec {shlex.quote(sys.executable)} "$@"'
    command = ["torchrun", "--nproc_per_node=2", "--local-addr=127.0.0.1", "--no-python", "sh", "-c", rank, "sh"]
    options = flags("-m hfo_marl.train", TINY, "--rank-timeout 6 --max-seconds 6 --max-steps 1200 --run-dir cold")
    result = run([*command, *options], cwd=tmp_path, env=ON_PATH)
    assert result.stderr.count("Compiling kernels") == 1
    assert "Reached --max-steps" in result.stdout
    assert load_log(tmp_path / "cold", 1, "progress")["updates"][-1] > 0


@pytest.mark.slow
def test_a_huge_time_out_is_no_time_out(tmp_path):
    options = "--rank-timeout 1e30 --server-timeout 1e20 --backend served --num-envs 1 --eval-backend builtin"
    with start_training(tmp_path, 2, TINY, options, "--max-steps 100 --run-dir run") as running:
        assert running.finish(150) == 0, running.output


@pytest.mark.parametrize(
    "command",
    [
        cli_command("evaluate 1v0 --episodes 2"),
        [sys.executable, *flags("-m hfo_marl.train", TINY, "--max-steps 100 --run-dir run")],
    ],
    ids=["evaluate", "train"],
)
def test_a_command_whose_reader_has_gone_finishes_its_work(tmp_path, command):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path, env=ENVIRONMENT, check=False)
    os.close(writing)
    assert (result.returncode, b"Error" in result.stderr) == (0, False)
    assert (tmp_path / "run/result.json").exists() == ("run" in command)


def test_so_does_one_whose_terminal_was_closed():
    window, terminal = os.openpty()
    os.close(window)
    result = subprocess.run(cli_command("--help"), stdout=terminal, stderr=terminal, env=ENVIRONMENT, check=False)
    os.close(terminal)
    assert result.returncode == 0


@pytest.mark.parametrize("module", ["train", "training.launcher", "cli sweep"])
def test_windows_gets_one_clear_line(module):
    name, *arguments = module.split()
    program = (
        f"import runpy, sys; sys.modules['fcntl'] = None; runpy.run_module('hfo_marl.{name}', run_name='__main__')"
    )
    result = run([sys.executable, "-c", program, *arguments], check=False)
    assert re.fullmatch(r"Error.* need Linux\. On Windows, run them in WSL\.\n", result.stderr)


SLURM = {
    "scontrol": 'echo "scontrol $*" >>calls; [ "$1" != show ] || echo node01',
    "scancel": 'echo "scancel $*" >>calls; kill "$(cat step)"',
    "srun": """trap 'sleep 0.3; echo saved >>calls; exit 143' TERM
        echo $$ >step; echo "srun $* within $TORCH_ELASTIC_SHUTDOWN_TIMEOUT" >>calls
        while [ -z "$ENDS" ]; do sleep 0.05; done; exit "$ENDS" """,
}


@pytest.mark.parametrize("script", ["slurm.sbatch", "train_node.sh"])
def test_slurm_jobs_on_one_head_node_meet_on_different_ports(tmp_path, script):
    shutil.copytree(ROOT / "launch", tmp_path / "launch")
    (tmp_path / "launch/environment.sh").write_text("")
    for name, text in {"scontrol": "echo node01", "srun": 'shift; exec "$@"', "python": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"SLURM_JOB_NODELIST": "a", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "8"}
    environment |= {"NODES": "2", "RANKS_PER_NODE": "8", "HEAD": "node01", "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def port_of(job):
        result = run(["bash", f"launch/{script}"], cwd=tmp_path, env=environment | {"SLURM_JOB_ID": str(job)})
        return re.search(r"--rdzv-endpoint=node01:(\d+)", result.stdout)[1]

    assert port_of(5) == port_of(5) != port_of(6)


@pytest.mark.parametrize("ends_with", ["", "0", "3"])
def test_the_slurm_example_saves_and_requeues_before_its_time_limit(tmp_path, ends_with):
    """With stand-ins for Slurm's commands."""
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_NODELIST": "a", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "8", "SLURM_JOB_ID": "5"}
    environment = {**job, "ENDS": ends_with, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    script, calls = ROOT / "launch/slurm.sbatch", tmp_path / "calls"
    with Background(["bash", script], tmp_path / "output.txt", cwd=tmp_path, env=environment) as batch:
        batch.wait_until(lambda: calls.exists() and "srun" in calls.read_text())
        if not ends_with:
            batch.process.send_signal(signal.Signals["SIG" + re.search(r"--signal=B:(\w+)@", script.read_text())[1]])
        assert batch.finish(20) == int(ends_with or 0)
    _, srun, *later = calls.read_text().splitlines()
    assert re.fullmatch(r"srun --cpus-per-task=8 .* within 120", srun)
    assert later == ([] if ends_with else ["scancel --signal=TERM 5", "saved", "scontrol requeue 5"])

"""Sweeps with --executor slurm, on a stand-in for Slurm."""

import contextlib
import io
import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from helpers import ROOT, assert_same_run, flags, train_here, wait_until
from mock_slurm import MockSlurm

from hfo_marl import cli
from hfo_marl.commands import sweep
from hfo_marl.distributed.signals import in_background
from hfo_marl.runs.folder import RunFolder
from hfo_marl.sweeps import scheduler, slurm
from hfo_marl.sweeps.slurm_options import SlurmOptions

RUN = """--scenario 1v0 --num-envs 16 --hidden 32-32 --batch-size 32 --warmup-steps 500 --frames-per-trial 40
    --replay-size 3000 --eval-every 2000 --eval-episodes 8 --log-every 1000 --steps-per-update 16 --max-steps 4000"""
SLOW_REWARD = """
import os, pathlib, time
from hfo_marl.game.rewards import ShapedReward

class Slow(ShapedReward):
    def compute(self, step):
        if "SLURM_JOB_ID" in os.environ and os.path.exists("slow"):
            pathlib.Path("stepped").touch()
            time.sleep(0.05)
        return super().compute(step)
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'slurm'}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for module, name in ((slurm, "_POLL_SECONDS"), (slurm, "_STOP_POLL_SECONDS"), (scheduler, "_POLL_SECONDS")):
        monkeypatch.setattr(module, name, 0.03)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)  # sweeps run in threads here
    with contextlib.closing(MockSlurm(tmp_path / "slurm")) as mock:
        yield mock


@pytest.fixture
def start_sweep(cluster, monkeypatch):
    """Starts a sweep in a thread. It is a future, whose `stop.set()` stands for a Ctrl-C."""
    started, local = [], threading.local()
    monkeypatch.setattr(sweep.StopSignals, "install", lambda self: local.stop.is_set)

    def start(*parts):
        stop = threading.Event()

        def work():
            local.stop = stop
            sweep.main(flags(RUN, "--executor slurm --out runs", *parts))

        started.append(future := in_background(work))
        future.stop = stop
        return future

    yield start
    for future in started:
        future.stop.set()
        future.exception(30)


@pytest.fixture
def said(monkeypatch):
    """Waits until a sweep has said something, and returns all that sweeps have said."""
    lines = io.StringIO()
    monkeypatch.setattr(scheduler.SweepProgress, "say", lambda self, line: lines.write(f"{line}\n"))

    def wait_for(text=""):
        wait_until(lambda: text in lines.getvalue(), 60)
        return lines.getvalue()

    return wait_for


@pytest.fixture
def slow_reward(tmp_path, monkeypatch):
    (tmp_path / "slowed.py").write_text(SLOW_REWARD)
    (tmp_path / "slow").touch()
    monkeypatch.syspath_prepend(tmp_path)
    yield "--reward slowed:Slow"
    sys.modules.pop("slowed", None)


def train_a_little(cluster, number, output):
    def openings():
        return output.read_text().count(" back end, in ")

    before, stepped = openings(), Path("stepped")
    cluster.start(number)
    wait_until(lambda: openings() > before, 150)
    for _ in range(2):
        stepped.unlink(missing_ok=True)
        wait_until(stepped.exists)


def test_a_run_that_is_out_of_time_cancelled_and_stopped_ends_as_a_local_one(
    cluster, start_sweep, said, slow_reward, tmp_path, no_curves
):
    home = tmp_path / "it's 100%j $(touch made) `touch made`"
    train_here(RUN, slow_reward, "--run-dir local")
    options = [slow_reward, "--partition long --time 1:30:00 --sbatch mem=8G exclusive --out", home]
    first = start_sweep(*options)
    asked = {"partition": "long", "time": "90", "cpus-per-task": "1", "mem": "8G", "exclusive": "", "requeue": ""}
    assert cluster.job(1).options.items() >= asked.items()
    train_a_little(cluster, 1, home / "seed=0.log")
    cluster.warn_of_time(1)
    said("Slurm job 1 ran out of time or was interrupted on node7, and is back in the queue")
    train_a_little(cluster, 1, home / "seed=0.log")
    cluster.end(1, "CANCELLED")
    said("Slurm job 1 was cancelled, so it is submitted again")
    train_a_little(cluster, 2, home / "seed=0.log")
    first.stop.set()
    assert "its runs have saved" in str(first.exception(60))
    assert (home / "seed=0.log").read_text().count("Stopped and saved") == 3

    (tmp_path / "slow").unlink()
    second = start_sweep(*options)
    cluster.start(3)
    second.result(150)
    assert_same_run(tmp_path / "local", home / "seed=0", 1)
    assert not [*tmp_path.rglob("*.pkl"), *tmp_path.rglob("made")]


def test_a_lost_node_is_named_and_the_other_runs_go_on_when_one_is_given_up(cluster, start_sweep, said, tmp_path):
    running = start_sweep("--seed 0 1 --cores 3 --cores-per-run 2")
    cluster.job(1).state = "RUNNING"
    (cluster.folder / "node_state").write_text("down*")
    cluster.wait_for_a_look()
    cluster.job(1).state = "PENDING"
    said("seed=0: Slurm job 1 lost its node node7, and is back in the queue")
    for number, state in enumerate(["PREEMPTED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY"], 1):
        cluster.end(number, state)
    assert "2 of 2 runs failed" in str(running.exception(30))
    assert "job 3 lost its node node7, and the sweep gives up" in RunFolder(tmp_path / "runs/seed=0").last_error()
    assert "seed=1 failed: Error: Slurm job 4 ran out of memory on node7" in said()


def test_a_full_queue_or_a_silent_controller_only_delays_a_sweep(cluster, start_sweep, said, capsys):
    running = start_sweep("--seed 0..2 --cores 2")
    cluster.job(2)
    (cluster.folder / "silent").touch()
    (cluster.folder / "refusal").write_text("sbatch: error: QOSMaxSubmitJobPerUserLimit\n")
    cluster.end(1, "FAILED")
    cluster.wait_for_a_look()
    assert "failed" not in said()
    (cluster.folder / "silent").unlink()
    said("A run waits for others to end, as Slurm refused its job: sbatch: error: QOSMaxSubmitJobPerUserLimit")
    (cluster.folder / "refusal").unlink()
    cluster.end(2, "FAILED")
    assert cluster.job(3).options["job-name"].startswith("seed=2")
    running.stop.set()
    running.exception(30)
    assert cluster.job(3).state == "CANCELLED"
    assert capsys.readouterr().err.count("Slurm does not answer") == 1


def test_a_job_beyond_its_partitions_limit_is_cancelled(cluster, start_sweep, said):
    running = start_sweep("--time 30-0")
    cluster.job(1).reason = "PartitionTimeLimit"
    assert "1 of 1 runs failed" in str(running.exception(30))
    assert "Slurm job 1 can never start (PartitionTimeLimit). Lower --time" in said()
    wait_until(lambda: cluster.job(1).state == "CANCELLED", 30)


def test_sweeps_that_name_a_run_differently_submit_it_once(cluster, start_sweep, said):
    start_sweep("--tau 0.1 0.2")
    cluster.job(2)
    start_sweep("--tau 0.2 --seed 0 1")
    cluster.job(3)
    said("seed=0 waits, as another sweep is working on that run")
    start_sweep("--tau 0.3 --seed 1")
    cluster.job(4)
    names = [job.options["job-name"].rpartition("-")[0] for job in cluster.jobs.values()]
    assert names == ["tau=0.1_seed=0", "tau=0.2_seed=0", "seed=1", "seed=1_2"]


def test_a_killed_sweeps_job_is_taken_over_and_does_nothing_once_it_is_replaced(
    cluster, start_sweep, said, tmp_path, monkeypatch
):
    monkeypatch.setattr(slurm.SlurmExecutor, "stop", lambda self: None)  # as if it were killed
    for text in ("", "seed=0 still has the job of an earlier sweep"):
        running = start_sweep()
        cluster.job(1), said(text)
        running.stop.set()
        running.exception(30)
    assert len(cluster.jobs) == 1
    cluster.job(1).options["job-name"] = "another job with that id"
    wait_until(lambda: "another" in (cluster.folder / "queue").read_text())
    start_sweep()
    cluster.job(2)
    cluster.start(1)
    wait_until(lambda: cluster.job(1).state == "COMPLETED")
    assert not (tmp_path / "runs/seed=0").exists()


def test_a_queued_job_does_not_train_on_edited_code(cluster, start_sweep, said, slow_reward, tmp_path):
    running = start_sweep(slow_reward)
    cluster.job(1)
    (tmp_path / "slowed.py").write_text(SLOW_REWARD.replace("0.05", "0.06"))
    cluster.start(1)
    assert "1 of 1 runs failed" in str(running.exception(60))
    assert "--reward slowed:Slow has changed since the sweep began" in said()
    assert not (tmp_path / "runs/seed=0").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Slurm refuses a job of 1 core(s): sbatch: error: invalid partition"),
        (["--device=cuda", "--replay-size=1e9"], "Slurm refuses"),  # what this machine lacks does not count
        (["--precision", "auto", "float32"], "what precision auto comes to"),
        (["--executor=pbs"], "local or slurm"),
        (["--time=4h"], "--time must be minutes"),
        (["--time=0"], "--time must be minutes"),
        (["--cores-per-run=0"], "--cores-per-run must be"),
        (["--partition=a\nb"], "--partition must be"),
        (["--sbatch=comment=a\nb"], "--sbatch takes"),
        (["--sbatch=time=5"], "Use --time"),
        (["--out=runs/a\nb"], "Choose another --out"),
    ],
)
def test_what_slurm_cannot_take_stops_the_sweep_before_it_writes(cluster, tmp_path, capsys, words, message):
    (cluster.folder / "refusal").write_text("sbatch: error: invalid partition\n")
    assert cli.main([*flags("sweep", RUN, "--executor slurm --out runs"), *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_missing_sbatch_or_submitit_or_executor_is_named(cluster, tmp_path, capsys, monkeypatch):
    def refusal(text):
        assert cli.main(flags("sweep", RUN, text, "--out runs")) == 2
        return capsys.readouterr().err

    assert "Add --executor slurm" in refusal("--partition long")
    monkeypatch.setitem(sys.modules, "submitit", None)
    assert "pip install 'submitit" in refusal("--executor slurm")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs Slurm's sbatch" in refusal("--executor slurm")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("time", "minutes"), [(90, 90), ("1:01", 2), ("04:00:00", 240), ("1-2", 1560), ("1-0:30", 1470), ("2-0:0:1", 2881)]
)
def test_a_time_is_read_as_sbatch_reads_it(time, minutes):
    assert SlurmOptions.of({"time": time}, None).minutes == minutes

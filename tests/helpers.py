"""Starts the product as a user would, and reads what it leaves."""

import contextlib
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from hfo_marl import load_log
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed import torchrun
from hfo_marl.game.controls import Controls
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.runs.columns import SYSTEM
from hfo_marl.runs.folder import stored_settings
from hfo_marl.training import session
from hfo_marl.training.launcher import training_command

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1"}
WITH_USERS = {**ENVIRONMENT, "PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}:{ROOT / 'examples'}"}

# A run that takes a second or two, and still learns, logs, evaluates and wraps its replay around. Its schedule
# does not follow its limit, so that a lower limit can stand for a stop.
TINY = """--num-envs 16 --hidden 32-32 --batch-size 32 --warmup-steps 500 --frames-per-trial 40 --replay-size 3000
    --eval-every 2000 --eval-episodes 8 --log-every 1000 --steps-per-update 16 --lr-decay-steps 1e5"""


def copy_of_the_kernels(home, *left_out):
    """Returns a folder for XDG_CACHE_HOME, so that a test compiles only what it must."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hfo_marl")
    shutil.copytree(cache, home / "hfo_marl", ignore=shutil.ignore_patterns("legacy-*", "*.tmp.*", *left_out))
    return home


def flags(*parts):
    """Text is split at spaces; paths and numbers stay whole."""
    return [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]


def train_here(*parts):
    """One rank, in this process."""
    session.train(parse_request(flags(*parts), stored_settings), lambda: False)


def run(command, check=True, timeout=240, **keywords):
    keywords.setdefault("env", ENVIRONMENT)
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **keywords)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def _torchrun(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.exit(torchrun.main(arguments))


def train(ranks, *parts, **keywords):
    """Where it can, torchrun runs in a fork of this process. Importing torch anew would take a third of the time."""
    command = training_command(ranks, flags(*parts))
    if ranks == 1 or keywords.keys() - {"env"}:
        return run(command, **keywords)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        arguments = command[3:], dict(keywords.get("env", ENVIRONMENT)), (output, errors)
        launcher = multiprocessing.get_context("fork").Process(target=_torchrun, args=arguments)
        launcher.start()
        launcher.join(240)
        launcher.kill()
        output.seek(0), errors.seek(0)
        result = subprocess.CompletedProcess(command, launcher.exitcode, output.read(), errors.read())
    assert result.returncode == 0, result.stdout + result.stderr
    return result


class Background:
    def __init__(self, command, log, **keywords):
        self.log = log
        keywords.setdefault("env", ENVIRONMENT)
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **keywords)
        self.handle = psutil.Process(self.process.pid)
        self._family = set()

    @property
    def output(self):
        return self.log.read_text()

    def family(self):
        """Every descendant that has been seen, alive or not."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family |= set(self.handle.children(recursive=True))
        return self._family

    def find(self, word):
        """The living descendants that have a word in their command line, oldest first."""
        found = [child for child in self.family() if is_alive(child) and word in " ".join(child.cmdline())]
        return sorted(found, key=lambda child: child.pid)

    def rank(self, rank):
        return next(child for child in self.find("hfo_marl.train") if child.environ()["RANK"] == str(rank))

    def wait_until(self, condition, seconds=150):
        wait_until(lambda: condition() or self.process.poll() is not None, seconds)
        assert condition(), self.output

    def finish(self, seconds=90):
        self.family()
        return self.process.wait(seconds)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.family(), self.handle):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


def start_training(tmp_path, ranks, *parts, restarts=0):
    return Background(training_command(ranks, flags(*parts), restarts), tmp_path / "output.txt", cwd=tmp_path)


def cli_command(*parts):
    return [sys.executable, "-m", "hfo_marl.cli", *flags(*parts)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def rows_in(path):
    return len(np.load(path)) if path.exists() else 0


def checkpoints(folder, rank=0):
    return sorted((folder / f"rank{rank}" / "checkpoints").glob("*.npz"))


def tensorboard_steps(folder, tag):
    """As written, without the purging that TensorBoard's own reader adds."""
    files = sorted((folder / "rank0/tensorboard").iterdir())
    events = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    return [event.step for event in events for value in event.summary.value if value.tag == tag]


def contents(folder):
    """Every file's bytes, and every folder."""
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def saved_arrays(folder, rank, prefix):
    with np.load(checkpoints(folder, rank)[-1]) as saved:
        return {name: saved[name] for name in saved if name.startswith(prefix)}


def assert_same_logs(first, second, rank):
    np.testing.assert_equal(load_log(first, rank), load_log(second, rank))
    ours, theirs = (load_log(folder, rank, "progress") for folder in (first, second))
    for name in ours:
        if not (name in SYSTEM or name.endswith("_seconds")):
            np.testing.assert_array_equal(ours[name], theirs[name], name)


def assert_logs_open_whole(folder, recorded, more_columns_than):
    """`recorded` has what a release read from the run, under log/RANK/TABLE/COLUMN."""
    logs = {key: values for key, values in recorded.items() if key.startswith("log/")}
    assert len(logs) > more_columns_than
    for key, values in logs.items():
        _, rank, table, column = key.split("/")
        np.testing.assert_array_equal(load_log(folder, int(rank), table)[column], values, key)


def assert_same_run(first, second, ranks):
    """Bit for bit: weights, optimizers, replay, the best policy and every logged figure but the machine's."""
    for rank in range(ranks):
        for prefix in ("networks/", "learner/", "judge/", ("optimizers/", "global_random/")):
            ours, theirs = (saved_arrays(folder, rank, prefix) for folder in (first, second))
            assert ours
            np.testing.assert_equal(ours, theirs)
        assert_same_logs(first, second, rank)
    np.testing.assert_equal(*(load_log(folder, table="evaluations") for folder in (first, second)))


def commands_from_moves(moves):
    """At the low level, where a command does not depend on what was seen."""
    return Controls(spec_of(Scenario()).first_group).commands(moves, observations=None)

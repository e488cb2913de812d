"""Training and evaluating through real servers and clients."""

import contextlib
import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import needs_upstream
from helpers import (
    ENVIRONMENT,
    cli_command,
    flags,
    is_alive,
    rows_in,
    run,
    saved_arrays,
    start_training,
    train,
    wait_until,
)

from hfo_marl import HfoMarlError, evaluate, load_log
from hfo_marl.config.run_options import ServerOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.game import geometry, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.replay import episodes
from hfo_marl.server import detached
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, free_port, launcher_flags
from hfo_marl.tasks.hfo.task import HfoTask

SMALL = (
    "--hidden 32-32 --batch-size 32 --warmup-steps 200 --frames-per-trial 30 --eval-backend builtin --eval-episodes 4"
)


def server_of(running, backend):
    """The process that simulates: not its guard, nor upstream's launcher."""
    return running.find("bin/rcssserver" if backend == "hfo" else "hfo_marl.cli serve")[-1]


def test_a_policy_from_the_simulator_scores_on_a_server_and_can_be_watched_there(backend, learned_run, tmp_path):
    result = json.loads(run(cli_command("evaluate", learned_run, "--episodes 20 --json --backend", backend)).stdout)
    assert (result["episodes"], result["backend"]) == (20, backend)
    assert result["goal_rate"] >= 0.7
    run(cli_command("replay", learned_run, "--episodes 1 --backend", backend, "--out", tmp_path / "match.html"))
    assert '"ending":"' in (tmp_path / "match.html").read_text()


@pytest.mark.slow
def test_fine_tuning_on_two_servers_gets_the_hidden_last_step_right(backend, learned_run, tmp_path):
    options = "--num-envs 2 --max-episodes 12 --eval-episodes 2 --backend"
    train(2, options, backend, "--init-from", learned_run, "--run-dir", tmp_path)
    rows = saved_arrays(tmp_path, 0, "learner/replay/rows")["learner/replay/rows/0"]
    last = np.flatnonzero(rows[:, 0, episodes.STEPS_LEFT] == 1)
    goals = last[load_log(tmp_path)["status"] == rules.GOAL]
    assert len(goals) >= 6
    assert np.abs(rows[goals, :, episodes.REWARD] - 5).max() < 0.3  # across the reset it would be off by about 3
    assert len(list(tmp_path.glob("rank0/server*.log"))) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)])
def test_a_lost_server_costs_one_episode_until_the_restarts_are_used_up(backend, tmp_path, number):
    log = tmp_path / "run/rank0/episodes.npy"
    options = "--max-seconds 200 --server-timeout 3 --server-restarts 1 --run-dir run --backend"
    with start_training(tmp_path, 2, SMALL, "--untouched-time -1", options, backend) as running:
        running.wait_until(lambda: rows_in(log) > 3)
        server_of(running, backend).send_signal(number)
        running.wait_until(lambda: "Restart 1 of 1" in running.output, 30)
        rows = rows_in(log)
        running.wait_until(lambda: rows_in(log) > rows + 3)
        server_of(running, backend).send_signal(number)
        assert running.finish() != 0
        assert not any(map(is_alive, running.family()))
    assert running.output.count("all 1 --server-restarts are used") == 1
    played = load_log(tmp_path / "run")
    unlogged = np.diff(played["total_steps"] - np.cumsum(played["steps"]), prepend=0)
    assert np.count_nonzero(unlogged) == 1
    assert unlogged.max() <= 30
    assert len(saved_arrays(tmp_path / "run", 1, "learner/replay/rows"))  # it saved before it gave up


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_trainer(backend, tmp_path, number):
    with start_training(
        tmp_path, 1, SMALL, "--scenario 1v1 --max-seconds 200 --run-dir run --backend", backend
    ) as running:
        running.wait_until(lambda: rows_in(tmp_path / "run/rank0/episodes.npy") > 0)
        family = running.family()
        assert len(family) >= 3
        running.process.send_signal(number)
        wait_until(lambda: not any(map(is_alive, family)), 15)


@pytest.mark.slow
def test_ranks_join_a_server_that_a_script_started(backend, tmp_path):
    def script(*parts):
        return run([sys.executable, "-m", "hfo_marl.server.detached", *flags(*parts)], cwd=tmp_path).stdout

    port = int(re.search(r"port (\d+)", script("start --frames-per-trial 30 --backend", backend))[1])
    try:
        guard = detached.running(port).guard
        family = [guard, *guard.children(recursive=True)]
        train(2, SMALL, "--max-episodes 5 --backend", backend, "--port", port, "--run-dir", tmp_path / "run")
    finally:
        script("stop --port", port)
    assert rows_in(tmp_path / "run/rank1/episodes.npy") == 5
    assert not any(map(is_alive, family))


def test_a_result_never_names_another_match_than_a_started_server_plays(tmp_path):
    port = free_port()
    detached.start(
        flags("--backend served --scenario 2v2 --defense-team helios --port", port, "--log-file", tmp_path / "log")
    )
    try:
        with pytest.raises(HfoMarlError, match="with --defense-team helios, not --defense-team base"):
            evaluate("2v2", backend="served", port=port, defense_team="base", episodes=1)
    finally:
        detached.stop(flags("--port", port))


@needs_upstream
def test_upstreams_partial_view_trains_and_a_dead_keeper_is_noticed(tmp_path):
    log = tmp_path / "run/rank0/episodes.npy"
    options = "--scenario 1v1 --backend hfo --no-fullstate --max-seconds 200 --run-dir run"
    with start_training(tmp_path, 1, SMALL, options) as running:
        running.wait_until(lambda: rows_in(log) > 15)
        running.find("sample_player")[-1].kill()
        running.wait_until(lambda: "lost server" in running.output, 30)
        rows = rows_in(log)
        running.wait_until(lambda: rows_in(log) > rows)
    assert np.isfinite(np.load(log)[-1, :5]).all()


def test_upstream_is_never_stood_in_for(learned_run):
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "HFO_HOME"}
    result = run(
        cli_command("legacy --") + cli_command("evaluate", learned_run, "--backend hfo"), check=False, env=environment
    )
    assert result.returncode == 2
    assert "set HFO_HOME" in result.stderr


def connect(backend, scenario, options, log_stem):
    return HfoTask(scenario, backend, options).open(1, [0], RankGroup(), log_stem).connection


@contextlib.contextmanager
def one_match(backend, tmp_path, scenario, *more_flags):
    """A connection to a server that is started as a script would start it."""
    all_flags = [*launcher_flags(scenario, 1), *more_flags]
    server = ServerProcess(find_installation(backend), all_flags, tmp_path / "log", on_loopback=True)
    with contextlib.closing(server):
        server.await_seat(0)
        options = ServerOptions(port=server.port)
        with contextlib.closing(connect(backend, scenario, options, tmp_path / "client")) as connection:
            yield connection


STAND = np.zeros((1, 1, 3), dtype=np.float32)


def test_the_first_observation_is_of_the_first_episode(backend, tmp_path):
    with one_match(backend, tmp_path, Scenario(deterministic=True)) as connection:
        first = connection.observations.copy()
        np.testing.assert_allclose(connection.step(STAND).next_observations[..., 13:54], first[..., 13:54], atol=1e-3)


# A stand-in for upstream's client. It shows the cycles before the kick-off, and misses an episode's end.
CLIENT = """
import types, numpy as np
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.simulator import Simulator

SCRIPT = [(0, -20), (0, -20), (0, 5), (0, 5), (0, 30), (0, 30), (4, 10), (0, 10), (4, 20), (0, 20)]  # status, x

class HFOEnvironment:
    cycle = 0
    def connectToServer(self, config_dir, **_):
        assert "Formation" in open(config_dir + "/normal-formation.conf").read()
    def getState(self):
        match = Simulator(Scenario(), 1, 0)
        match.place(0, [40, 0, 0, 0], [[SCRIPT[self.cycle][1], 0, 0, 0, 0, 8000, 1, 1]])
        return match.observations[0, 0]
    def step(self):
        self.cycle += 1
        return SCRIPT[self.cycle][0]
    def act(self, *_): pass
    def hear(self): return ""
    def getUnum(self): return 11
    def getNumTeammates(self): return 0
    def getNumOpponents(self): return 0
    def playerOnBall(self): return types.SimpleNamespace(side=0, unum=-1)
"""


def test_a_client_without_bin_joins_and_neither_its_early_views_nor_a_missed_end_are_trusted(tmp_path, monkeypatch):
    (tmp_path / "hfo").mkdir()
    (tmp_path / "hfo/__init__.py").write_text(CLIENT)
    (tmp_path / "hfo/libhfo_c.so").touch()
    monkeypatch.setenv("HFO_HOME", str(tmp_path))
    with pytest.raises(ValueError, match="give its --port"):
        connect("hfo", Scenario(), ServerOptions(), tmp_path / "server")
    connection = connect("hfo", Scenario(), ServerOptions(port=free_port()), tmp_path / "client")
    with contextlib.closing(connection):
        assert geometry.locate(connection.observations[0])[0, 1, 0] == pytest.approx(5, abs=1e-3)
        statuses = [connection.step(STAND).status[0] for _ in range(6)]
    assert statuses == [0, rules.SERVER_DOWN, 0, rules.SERVER_DOWN, 0, rules.OUT_OF_TIME]


@needs_upstream
def test_an_episode_whose_end_a_paused_client_missed_is_dropped(tmp_path):
    with one_match("hfo", tmp_path, Scenario(untouched_time=20), "--no-sync") as connection:
        time.sleep(3)
        statuses = [connection.step(STAND).status[0] for _ in range(45)]
    assert [status for status in statuses if status][:3] == [rules.SERVER_DOWN, rules.SERVER_DOWN, rules.OUT_OF_TIME]


@needs_upstream
def test_upstreams_client_alone_is_enough_to_join_a_server(tmp_path):
    """That is what its `pip install .` leaves."""
    server = ServerProcess(find_installation("hfo"), launcher_flags(Scenario(), 1), tmp_path / "log", on_loopback=True)
    shutil.copytree(Path(os.environ["HFO_HOME"], "hfo"), tmp_path / "site/hfo")
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "HFO_HOME"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    with contextlib.closing(server):
        server.await_seat(0)
        result = run(
            cli_command("evaluate 1v0 --episodes 10 --json --backend hfo --port", server.port), env=environment
        )
    assert json.loads(result.stdout)["goal_rate"] >= 0.9

"""The processes that play a game of --env, and games that go wrong."""

import contextlib
import json
import os
import signal
import threading
import time

import gymnasium
import numpy as np
import psutil
import pytest
from helpers import WITH_USERS, Background, checkpoints, flags, is_alive, rows_in, wait_until

import hfo_marl
from hfo_marl import HfoMarlError, load_log
from hfo_marl.config.game_options import EnvOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.tasks.gym import game as env_game
from hfo_marl.tasks.gym.task import EnvTask
from hfo_marl.training.launcher import training_command

pytestmark = pytest.mark.usefixtures("no_curves")


def opened(name, matches, arguments=None, **options):
    task = EnvTask(EnvOptions(name, json.dumps(arguments or {}), **options))
    return contextlib.closing(task.open(matches, [1], RankGroup(), None))


def test_a_match_is_the_same_however_many_workers_there_are():
    moves, seen = np.random.default_rng(0).integers(3, size=(30, 3, 2, 1)), []
    for workers in (0, 2):
        with opened("games:Orchard", 3, env_workers=workers) as game:
            seen.append([game.step(move).after.observations for move in moves])
    np.testing.assert_equal(*seen)
    assert not np.array_equal(seen[0][0][0], seen[0][0][1])


def test_a_worker_that_is_lost_again_and_again_ends_the_game(monkeypatch):
    monkeypatch.setattr(env_game, "_MOST_LOSSES_IN_A_ROW", 2)
    with opened("games:Faulty", 1, {"always": "die"}) as game:
        assert game.step(np.zeros((1, 1, 1))).status == game.spec.dropped
        with pytest.raises(HfoMarlError, match=r"ended with code 3. That is 2 lost with no episode in between"):
            game.step(np.zeros((1, 1, 1)))


def test_a_worker_that_dies_or_hangs_costs_its_episode_and_ctrl_c_saves(tmp_path):
    trigger, log = tmp_path / "trigger", tmp_path / "run/rank0/episodes.npy"
    options = "--env games:Faulty --num-envs 1 --env-timeout 2 --eval-every 0 --max-steps 1e9 --run-dir run --env-args"
    command = training_command(1, [*flags(options), json.dumps({"trigger": str(trigger)})])
    with Background(command, tmp_path / "output.txt", cwd=tmp_path, env=WITH_USERS) as running:
        for fault in ("die", "hang", None):
            rows = rows_in(log)
            running.wait_until(lambda rows=rows: rows_in(log) > rows + 20)
            running.family()
            if fault:
                trigger.write_text(fault)
                running.wait_until(
                    lambda fault=fault: {"die": "code 3", "hang": "silent for 2 s"}[fault] in running.output
                )
        running.process.send_signal(signal.SIGINT)
        assert running.finish() == 0, running.output
        assert not any(map(is_alive, running.family()))
    assert "Stopped and saved" in running.output
    assert "Traceback" not in running.output
    played = load_log(tmp_path / "run")
    unlogged = np.diff(played["total_steps"] - np.cumsum(played["steps"]), prepend=0)
    assert set(played["steps"]) == {10}
    assert np.count_nonzero(unlogged) == 2
    assert unlogged.max() <= 10


@pytest.mark.slow
def test_a_hung_worker_does_not_outlive_a_killed_trainer(tmp_path):
    program = (
        "import numpy, tasks.test_env_workers as t\n"
        """with t.opened("games:Faulty", 1, {"always": "hang"}) as game:\n"""
        "    game.start_step(numpy.zeros((1, 1, 1))); print('under way', flush=True); game.step(None)"
    )
    with Background([training_command(1, [])[0], "-c", program], tmp_path / "output.txt", env=WITH_USERS) as running:
        running.wait_until(lambda: "under way" in running.output)
        (worker,) = running.find("tasks.gym.worker")
        running.process.kill()
        wait_until(lambda: not is_alive(worker), 10)


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("raise", 1, r"failed in play: KeyError: 'the roof fell in' \(.*games.py, line \d+\)"),
        ("nan", 0, "'agent' has an observation that is NaN or infinite, at step"),
        ("shape", 0, r"of shape \(3,\), where its space declares \(2,\)"),
        ("reward", 0, "has the reward inf"),
        ("jackpot", 0, r"has the reward 1e\+39"),
        ("exit", 0, "SystemExit: the players went home"),
    ],
)
def test_a_game_that_goes_wrong_gets_one_message_and_its_run_can_go_on(
    tmp_path, fault, workers, message, monkeypatch, capfd
):
    trigger, folder, real_step = tmp_path / "trigger", tmp_path / "run", env_game.EnvGame.step

    def step(game, moves):
        if rows_in(folder / "rank0/episodes.npy") == 8:
            trigger.write_text(fault)
        return real_step(game, moves)

    options = {"env": "games:Faulty", "env_args": {"trigger": str(trigger)}, "env_workers": workers, "num_envs": 2}
    with monkeypatch.context() as patch, pytest.raises(HfoMarlError, match=f"{message}.*last checkpoint is intact"):
        patch.setattr(env_game.EnvGame, "step", step)
        hfo_marl.run_training(max_steps=200, eval_episodes=1, run_dir=folder, **options)
    assert int(checkpoints(folder)[-1].stem[5:]) >= 80
    assert "talks" not in capfd.readouterr().out
    trigger.unlink()
    hfo_marl.run_training(resume=folder, env_workers=0)
    assert load_log(folder, table="progress")["total_steps"][-1] == 200


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("", "raise on rank 1"),
        pytest.param("--algorithm dqn --topology apex", "raise on rank 1", marks=pytest.mark.slow),
    ],
)
def test_all_ranks_save_when_the_game_of_one_goes_wrong(tmp_path, options, fault):
    trigger, folder = tmp_path / "trigger", tmp_path / "run"
    options += (
        " --env games:Faulty --env-workers 0 --num-envs 2 --eval-every 0 --max-steps 1e9 --run-dir run --env-args"
    )
    command = training_command(2, [*flags(options), json.dumps({"trigger": str(trigger)})])
    with Background(command, tmp_path / "output.txt", cwd=tmp_path, env=WITH_USERS) as running:
        running.wait_until(lambda: rows_in(folder / "rank0/episodes.npy") > 10)
        trigger.write_text(fault)
        assert running.finish() == 1
    assert running.output.count("KeyError: 'the roof fell in'") == 1
    saved = {checkpoints(folder, rank)[-1].stem for rank in ((0,) if "apex" in options else (0, 1))}
    assert len(saved) == 1
    assert int(saved.pop()[5:]) >= 100


@pytest.mark.parametrize(("workers", "closing_seconds"), [(0, 0), (1, 1.2)])
def test_a_game_is_closed_however_long_that_takes_and_nothing_that_it_started_is_left(
    tmp_path, workers, closing_seconds
):
    arguments = {"notes": str(tmp_path), "closing_seconds": closing_seconds}
    with opened("games:Untidy", 2, arguments, env_workers=workers, env_timeout=2.2) as game:
        game.start_step(np.zeros((2, 1, 1)))
    started = [int(path.stem) for path in tmp_path.glob("*.started")]
    assert (len(started), len(list(tmp_path.glob("*.closed")))) == (6, 3)  # one game was only described
    assert not [pid for pid in started if psutil.pid_exists(pid) and is_alive(psutil.Process(pid))]


def test_a_second_ctrl_c_stops_a_game_that_hangs_in_this_process_and_saves(tmp_path):
    trigger, folder = tmp_path / "trigger", tmp_path / "run"

    def press_twice():
        wait_until(lambda: rows_in(folder / "rank0/episodes.npy") > 0)
        (tmp_path / "draft").write_text("hang")
        (tmp_path / "draft").rename(trigger)
        wait_until(lambda: not trigger.exists())
        for _ in range(2):
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_twice, daemon=True).start()
    options = {"env_args": {"trigger": str(trigger)}, "env_workers": 0, "num_envs": 2, "eval_every": 0}
    with pytest.raises(KeyboardInterrupt) as stop:
        hfo_marl.run_training(env="games:Faulty", max_steps=1e9, run_dir=folder, **options)
    assert "games.py, line" in str(stop.value.__context__)
    assert int(checkpoints(folder)[-1].stem[5:]) >= 20


@pytest.mark.parametrize("name", ["CartPole-v1", "ShortPole-v0"])
def test_a_game_that_this_process_has_registered_is_the_one_that_is_played(name, monkeypatch):
    stock = gymnasium.spec("CartPole-v1").entry_point
    monkeypatch.setitem(gymnasium.registry, name, gymnasium.envs.registration.EnvSpec(name, stock, max_episode_steps=2))
    with opened(name, 1, env_timeout=21) as game:  # no other test has it described with that time-out
        assert [game.step(np.zeros((1, 1, 1))).status[0] for _ in range(2)] == [0, 2]

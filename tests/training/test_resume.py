"""No run is lost: stops, restarts and faults, with real ranks and real signals."""

import resource
import shutil
import signal
import time

import numpy as np
import pytest
from helpers import (
    TINY,
    assert_same_logs,
    assert_same_run,
    checkpoints,
    flags,
    is_alive,
    rows_in,
    start_training,
    tensorboard_steps,
    train,
    train_here,
    wait_until,
)

from hfo_marl import HfoMarlError, load_log, load_policy
from hfo_marl.config.requests import parse_request
from hfo_marl.evaluation.periodic import PeriodicEvaluator
from hfo_marl.game.rewards import REWARDS, ShapedReward
from hfo_marl.runs.folder import RunFolder
from hfo_marl.training import session

pytestmark = pytest.mark.usefixtures("no_curves")

CURIOUS = f"{TINY} --exploration RND+EG --state-log-size 50 --seed 7"
STEPS = 9600


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(2, CURIOUS, "--max-steps", STEPS, "--run-dir", folder)
    return folder


def assert_as_if_unbroken(folder, unbroken):
    assert_same_run(folder, unbroken, 2)
    np.testing.assert_equal(load_log(folder, 1, "states"), load_log(unbroken, 1, "states"))
    np.testing.assert_equal(load_policy(folder).networks, load_policy(unbroken).networks)
    for tag, table in (("training/updates", "progress"), ("evaluation/goal_rate", "evaluations")):
        assert tensorboard_steps(folder, tag) == load_log(unbroken, table=table)["total_steps"].tolist()


def has_played(folder):
    return lambda: rows_in(folder / "rank1/episodes.npy") > 50


def test_one_process_logs_what_a_rank_for_each_seat_does(tmp_path, unbroken):
    train_here(CURIOUS, "--scenario 2v0 --max-steps", STEPS, "--run-dir", tmp_path)
    for seat in range(2):
        assert_same_logs(tmp_path, unbroken, seat)
        np.testing.assert_equal(load_log(tmp_path, seat, "states"), load_log(unbroken, seat, "states"))
    np.testing.assert_equal(load_policy(tmp_path).networks, load_policy(unbroken).networks)


def test_stops_by_a_limit_and_by_signals_and_their_resumes_equal_an_unbroken_run(tmp_path, unbroken):
    folder = tmp_path / "run"
    log, resuming = folder / "rank1/episodes.npy", flags("--resume --max-steps", STEPS, "--run-dir", folder)
    train(2, CURIOUS, "--max-steps 2222 --run-dir", folder)
    for number in (signal.SIGINT, signal.SIGTERM):
        step, rows = int(checkpoints(folder)[-1].stem[5:]), rows_in(log)
        with start_training(tmp_path, 2, *resuming) as running:
            running.wait_until(lambda rows=rows: rows_in(log) > rows + 20)
            running.process.send_signal(number)
            assert running.finish(25) == 128 + number
        assert f"hfo-marl train --resume --run-dir {folder}" in running.output
        assert "Traceback" not in running.output
        assert checkpoints(folder, 0)[-1].name == checkpoints(folder, 1)[-1].name
        assert step < int(checkpoints(folder)[-1].stem[5:]) < STEPS
        assert rows_in(folder / "rank0/episodes.npy") > rows + 20
    train(2, "--resume --run-dir", folder)
    assert_as_if_unbroken(folder, unbroken)


@pytest.mark.slow
def test_torchrun_restarts_a_killed_rank_into_the_folder_that_the_run_chose(tmp_path, unbroken):
    with start_training(tmp_path, 2, CURIOUS, "--checkpoint-seconds 0.3 --max-steps", STEPS, restarts=1) as running:
        running.wait_until(lambda: any(has_played(folder)() for folder in tmp_path.glob("agent_log/*")))
        running.rank(1).kill()
        assert running.finish() == 0, running.output
    (folder,) = tmp_path.glob("agent_log/*")
    assert running.output.count(" back end, in ") == 2
    assert_as_if_unbroken(folder, unbroken)


@pytest.mark.slow
def test_a_hung_rank_ends_the_other_with_a_message(tmp_path):
    with start_training(tmp_path, 2, TINY, "--max-seconds 200 --rank-timeout 8 --run-dir run") as running:
        running.wait_until(has_played(tmp_path / "run"))
        waiting, started = running.rank(0), time.monotonic()
        running.rank(1).suspend()
        wait_until(lambda: not is_alive(waiting))
    assert time.monotonic() - started < 20
    assert "Another rank stayed silent" in running.output


@pytest.mark.slow
def test_ranks_save_and_leave_when_torchrun_is_killed(tmp_path):
    with start_training(tmp_path, 2, TINY, "--max-seconds 200 --run-dir run") as running:
        running.wait_until(has_played(tmp_path / "run"))
        ranks = running.family()
        running.process.kill()
        wait_until(lambda: not any(map(is_alive, ranks)), 25)
    assert "Stopped and saved" in running.output


@pytest.mark.parametrize(
    "options",
    [
        "--algorithm paddpg",
        "--algorithm mpdqn",
        "--algorithm ppo --warmup-steps 0 --steps-per-update 700 --exploration RND",
        "--algorithm mappo --warmup-steps 0 --steps-per-update 700 --exploration CE --scenario 1v1-near",
        "--prioritized --retention --exploration CE+EG --explorer intrinsic --scenario 1v1-near",
        "--no-compiled --inputs raw --update-after-episode",
    ],
)
def test_every_learner_resumes_exactly(tmp_path, options):
    train_here(TINY, options, "--max-steps 5000 --run-dir", tmp_path / "whole")
    train_here(TINY, options, "--max-steps 3333 --run-dir", tmp_path / "parted")
    train_here("--resume --max-steps 5000 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    assert np.isfinite(load_log(tmp_path / "whole")["critic_loss"]).any()


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-9999] + b"!" + data[-9998:], lambda data: b""]
)
def test_a_damaged_newest_checkpoint_falls_back_with_a_warning(tmp_path, tiny_run, capsys, damage):
    shutil.copytree(tiny_run, tmp_path / "whole")
    train_here("--resume --max-steps 4000 --run-dir", tiny_run)
    newest = checkpoints(tiny_run)[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    for folder in (tiny_run, tmp_path / "whole"):
        train_here("--resume --max-steps 5000 --run-dir", folder)
    assert "skipping the checkpoint of step 4,000" in capsys.readouterr().err
    assert_same_run(tiny_run, tmp_path / "whole", 1)
    assert len(checkpoints(tiny_run)) == 2


def test_without_any_whole_checkpoint_the_logs_are_left_alone(tiny_run):
    before = load_log(tiny_run)
    for path in checkpoints(tiny_run):
        path.write_bytes(b"rubbish")
    with pytest.raises(HfoMarlError, match="no checkpoint that all ranks have whole"):
        train_here("--resume --run-dir", tiny_run)
    np.testing.assert_equal(load_log(tiny_run), before)


def test_two_trainers_cannot_write_one_folder(tiny_run):
    with RunFolder(tiny_run).lock(0), pytest.raises(HfoMarlError, match="Another trainer"):
        train_here("--resume --max-steps 9000 --run-dir", tiny_run)


def test_a_run_stops_on_a_logged_quantity(tmp_path, capsys):
    train_here(TINY, "--stop-when updates>=100 --run-dir", tmp_path)
    assert "Reached --stop-when" in capsys.readouterr().out
    updates = load_log(tmp_path, table="progress")["updates"]
    assert updates[-3] < 100 <= updates[-2]
    train_here("--resume --run-dir", tmp_path)
    np.testing.assert_array_equal(load_log(tmp_path, table="progress")["updates"], updates)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_stop_during_an_evaluation_loses_no_row_and_does_not_finish_the_run(tmp_path, tiny_run, monkeypatch, rows):
    folder, playing, play = tmp_path / "parted", [], PeriodicEvaluator._play

    def play_and_signal(*arguments):
        playing.append(rows_in(folder / "evaluations.npy") == rows)  # the second in turn, or the closing one
        return play(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(PeriodicEvaluator, "_play", play_and_signal)
        session.train(parse_request(flags(TINY, "--max-steps 3000 --run-dir", folder)), lambda: any(playing))
    assert rows_in(folder / "evaluations.npy") == rows
    assert not (folder / "result.json").exists()
    train_here("--resume --run-dir", folder)
    assert_same_run(folder, tiny_run, 1)


def test_a_nan_stops_the_run_and_leaves_the_checkpoint(tiny_run, monkeypatch):
    class Poisoned(ShapedReward):
        calls = 0

        def compute(self, step):
            self.calls += 1
            return np.full(len(step.status), np.nan if self.calls > 20 else 0)

    with monkeypatch.context() as patch, pytest.raises(HfoMarlError, match=r"diverged.*NaN.*checkpoint is intact"):
        patch.setitem(REWARDS, "shaped", Poisoned)
        train_here("--resume --max-steps 9000 --run-dir", tiny_run)
    train_here("--resume --max-steps 4000 --run-dir", tiny_run)
    assert np.isfinite(load_log(tiny_run)["episode_reward"]).all()


@pytest.mark.parametrize("option", ["--critic-lr 1e30", "--exploration RND --explorer none --ro 1e30"])
def test_an_option_that_is_far_too_high_is_named_when_learning_diverges(tmp_path, option):
    with pytest.raises(HfoMarlError, match=r"diverged.*--critic-lr or --ro"):
        train_here(TINY, option, "--max-steps 3000 --run-dir", tmp_path)


def test_a_full_disk_stops_the_run_and_leaves_the_checkpoint(tiny_run):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    before = [path.read_bytes() for path in checkpoints(tiny_run)]
    result = train(1, "--resume --max-steps 4000 --run-dir", tiny_run, check=False, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "No room on the disk" in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.read_bytes() for path in sorted((tiny_run / "rank0/checkpoints").iterdir())] == before


def test_logs_open_at_any_moment_and_after_a_kill(tmp_path):
    log, counts = tmp_path / "run/rank0/episodes.npy", []
    with start_training(tmp_path, 1, TINY, "--frames-per-trial 3 --max-seconds 200 --run-dir run") as running:
        running.wait_until(lambda: rows_in(log))
        while len(counts) < 500 or counts[-1] == counts[0]:
            counts.append(rows_in(log))
    assert counts == sorted(counts)
    assert (np.load(log)[:, 6] == 2).all()


def test_a_newer_format_is_refused(tiny_run):
    config = tiny_run / "config.json"
    config.write_text(config.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(HfoMarlError, match="Upgrade hfo_marl"):
        train_here("--resume --run-dir", tiny_run)

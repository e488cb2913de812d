"""What `evaluate`, `replay`, `export` and `tournament` report, and how they write the files that users name."""

import contextlib
import csv
import json
import resource
import signal

import numpy as np
import pytest
from helpers import Background, cli_command, contents, flags
from permissions import with_mode

import hfo_marl
from hfo_marl import HfoMarlError, cli
from hfo_marl.game import rules
from hfo_marl.system.files import replacing
from hfo_marl.tasks.hfo.connections import SimulatorConnection

pytestmark = pytest.mark.usefixtures("no_curves")

UNTRAINED = {"max_steps": 8, "num_envs": 2, "hidden": "16", "eval_episodes": 1, "eval_every": 0, "replay_size": 2000}


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines()))


@contextlib.contextmanager
def disk_with_room_for(size):
    """No file may grow beyond it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_no_other_reward_takes_the_place_of_a_users_that_is_not_named(tmp_path, capsys):
    match = {"scenario": "1v0", "frames_per_trial": 5}
    folder = hfo_marl.run_training(**UNTRAINED, **match, reward="users:Fined", run_dir=tmp_path / "run")
    table, dataset = tmp_path / "episodes.csv", tmp_path / "data.npz"
    result = hfo_marl.evaluate(folder, episodes=2, save_episodes=table)
    assert (result["reward"], "return" in result, "return" in rows_of(table)[0]) == (None, False, False)
    assert cli.main(flags("evaluate", folder, "--episodes 2")) == 0
    assert capsys.readouterr().out.endswith("For its return, add --reward users:Fined.\n")
    with pytest.raises(HfoMarlError, match="Add --reward users:Fined"):
        hfo_marl.evaluate(folder, episodes=2, save_trajectories=dataset)
    assert not dataset.exists()
    named = hfo_marl.evaluate(folder, episodes=2, reward="users:Fined", save_trajectories=dataset)
    assert named["return"] == pytest.approx(np.load(dataset)["rewards"].sum() / 2)


def test_another_games_table_has_one_return_and_its_dataset_each_agents_own_ending(tmp_path):
    game = {"env": "games:Shifts", "env_workers": 0, "env_args": {"bonus": 100}}
    folder = hfo_marl.run_training(**UNTRAINED, **game, algorithm="dqn", run_dir=tmp_path / "run")
    files = {"save_episodes": tmp_path / "episodes.csv", "save_trajectories": tmp_path / "data.npz"}
    result, data = hfo_marl.evaluate(folder, **game, episodes=1, **files), np.load(files["save_trajectories"])
    (row,) = rows_of(files["save_episodes"])
    assert "team_return" not in row
    assert float(row["return"]) == result["return"] == data["rewards"].sum() == 113
    assert not data["terminations"].any()
    assert data["truncations"][[2, 5], [0, 1]].all()


def test_a_dataset_keeps_the_numbers_beside_an_image(tmp_path):
    game = {"env": "games:NumberedTwice", "env_workers": 0}
    folder = hfo_marl.run_training(**UNTRAINED, **game, algorithm="dqn", run_dir=tmp_path / "run")
    hfo_marl.evaluate(folder, **game, episodes=1, save_trajectories=tmp_path / "data.npz")
    with np.load(tmp_path / "data.npz") as data:
        assert data["next_vectors"].any()
        np.testing.assert_array_equal(data["next_vectors"][..., 0], 1000.0 * data["next_observations"][..., 0])


def test_an_older_policys_nudges_to_a_teammate_are_no_passes():
    assert 0.3 < hfo_marl.evaluate("2v2", episodes=40)["passes"] < 6  # with them it has about 20


@pytest.fixture
def first_episode_is_lost(monkeypatch):
    """As a server's connection reports it."""
    play = SimulatorConnection.step

    def step(connection, moves):
        outcome = play(connection, moves)
        if not hasattr(connection, "has_lost"):
            outcome.status[0] = connection.has_lost = rules.SERVER_DOWN
        return outcome

    monkeypatch.setattr(SimulatorConnection, "step", step)


@pytest.mark.usefixtures("first_episode_is_lost")
def test_a_result_counts_the_lost_episodes(tmp_path, capsys):
    result = hfo_marl.evaluate("2v0", episodes=3)
    assert (result["episodes"], sum(result["outcomes"].values()), result["lost_episodes"]) == (3, 3, 1)
    assert cli.main(flags("evaluate 2v0 --episodes 3")) == 0
    assert "over 3 episodes, not counting 1 lost" in capsys.readouterr().out
    assert cli.main(flags("tournament 2v2 --episodes 2 --frames-per-trial 5 --out", tmp_path)) == 0
    assert "2v2 against base: 1 lost episode(s)" in capsys.readouterr().out
    assert json.loads((tmp_path / "tournament.json").read_text())["matches"][0]["lost_episodes"] == 1


OUTPUTS = [
    ("evaluate 2v0 --episodes 2 --save-episodes", "new/episodes.csv"),
    ("evaluate 2v0 --episodes 2 --save-trajectories", "data.npz"),
    ("replay 2v0 --episodes 2 --out", "match.html"),
    ("export 2v0 --out", "team"),
    ("tournament 2v2 --episodes 2 --out", "results"),
]


@pytest.mark.parametrize(("words", "name"), OUTPUTS)
@pytest.mark.parametrize("obstacle", ["read-only", "full"])
def test_an_output_that_cannot_be_written_is_refused_before_any_play(tmp_path, capsys, words, name, obstacle):
    with with_mode(tmp_path, 0o555) if obstacle == "read-only" else disk_with_room_for(0):
        assert cli.main(flags(words, tmp_path / name)) == 2
    assert capsys.readouterr().err.startswith("Error: Cannot write")
    assert not contents(tmp_path)


@pytest.mark.parametrize(("option", "name"), [("--save-episodes", "episodes.csv"), ("--save-trajectories", "data.npz")])
def test_a_disk_that_fills_up_costs_neither_the_result_nor_the_older_file(tmp_path, capsys, option, name):
    assert cli.main(flags("evaluate 2v0 --episodes 1", option, tmp_path / name)) == 0
    before, _ = contents(tmp_path), capsys.readouterr()
    with disk_with_room_for(5000):
        assert cli.main(flags("evaluate 2v0 --episodes 300 --json", option, tmp_path / name)) == 1
    output, error = capsys.readouterr()
    assert json.loads(output)["episodes"] == 300
    assert error.startswith(f"Error: No room on the disk to write {tmp_path / name}")
    assert contents(tmp_path) == before


def test_a_tournament_does_not_overwrite_a_users_file(tmp_path, capsys):
    (tmp_path / "tournament.pdf").write_text("my thesis")
    assert cli.main(flags("tournament 2v2 --episodes 2 --out", tmp_path)) == 2
    assert capsys.readouterr().err.startswith(f"Error: {tmp_path / 'tournament.pdf'} would be overwritten")
    assert list(contents(tmp_path).values()) == [b"my thesis"]


def test_a_table_is_written_through_a_link_and_keeps_its_mode(tmp_path):
    (tmp_path / "private.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private.csv")
    hfo_marl.evaluate("2v0", episodes=2, save_episodes=tmp_path / "link.csv")
    assert (len(rows_of(tmp_path / "private.csv")), (tmp_path / "private.csv").stat().st_mode & 0o777) == (2, 0o600)


def test_two_writers_of_one_file_leave_one_of_them_whole(tmp_path):
    with replacing(tmp_path / "match.gif") as slow:
        slow.write(b"slow")
        with replacing(tmp_path / "match.gif") as quick:
            quick.write(b"the quick one")
    assert list(contents(tmp_path).values()) == [b"slow"]


def test_a_replay_that_is_terminated_leaves_nothing(tmp_path):
    (folder := tmp_path / "films").mkdir()
    with Background(cli_command("replay 2v0 --episodes 50 --out", folder / "match.gif"), tmp_path / "log") as replay:
        replay.wait_until(lambda: any(folder.glob("*.partial")))
        replay.process.terminate()
        assert replay.finish() == 128 + signal.SIGTERM
    assert not contents(folder)

"""A resume either goes on exactly, or is refused with every file unchanged. No recovery deletes a file."""

import contextlib
import errno
import fcntl
import io
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import (
    DATA,
    TINY,
    assert_same_run,
    checkpoints,
    contents,
    tensorboard_steps,
    train,
    train_here,
)
from permissions import with_mode
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hfo_marl import HfoMarlError, load_log, load_policy
from hfo_marl.distributed.group import RankGroup
from hfo_marl.runs.folder import RunFolder, stored_settings
from hfo_marl.training import loop
from hfo_marl.training.checks import resuming

OPTIONS = f"{TINY} --eval-every 800 --log-every 200 --state-log-size 20"

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    home = tmp_path_factory.mktemp("originals")
    train_here(OPTIONS, "--max-steps 2000 --run-dir", home / "unbroken")
    train_here(OPTIONS, "--max-steps 900 --run-dir", home / "stopped")
    train_here("--resume --max-steps 1500 --run-dir", home / "stopped")
    return home


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals / "stopped", tmp_path / "run")


def resume(folder):
    train_here("--resume --max-steps 2000 --run-dir", folder)


def assert_refused(folder, message, meanwhile=None):
    before = contents(folder)
    with meanwhile or contextlib.nullcontext(), pytest.raises(HfoMarlError, match=message):
        resume(folder)
    assert contents(folder) == before


def assert_exact(folder, unbroken, tensorboard=True):
    assert_same_run(folder, unbroken, 1)
    np.testing.assert_equal(load_log(folder, table="states"), load_log(unbroken, table="states"))
    np.testing.assert_equal(load_policy(folder).networks, load_policy(unbroken).networks)
    for tag in ("training/updates", "evaluation/goal_rate"):
        shown, logged = (tensorboard_steps(run, tag) for run in (folder, unbroken))
        # If TensorBoard's files were harmed, they may lack steps from before the resume.
        assert shown == [step for step in logged if tensorboard or step in shown or step > 1504]


def harm(path, kind, random):
    """Returns what must hold while the run resumes."""
    content = bytearray(path.read_bytes())
    if kind == "remove":
        path.unlink()
    elif kind in ("unreadable", "read-only"):
        return with_mode(path, 0 if kind == "unreadable" else 0o444)
    elif kind == "flock":
        file = path.open("rb")
        fcntl.flock(file, fcntl.LOCK_EX)
        return file
    elif kind == "cut":
        path.write_bytes(content[: random.integers(len(content) + 1) * 9 // 10])
    elif content:
        content[random.integers(len(content))] ^= 1 << random.integers(8)
        path.write_bytes(content)
    return contextlib.nullcontext()


@pytest.mark.parametrize("seed", range(int(os.environ.get("DAMAGE_SEEDS", 1))))
@pytest.mark.parametrize("kind", ["flip", "cut", "remove", "unreadable", "read-only", "flock"])
def test_whatever_befalls_one_file_a_resume_is_exact_or_changes_nothing(originals, tmp_path, kind, seed):
    random, outcomes = np.random.default_rng(seed), {}
    names = sorted(name for name, content in contents(originals / "stopped").items() if content is not False)
    for number, name in enumerate(names):
        folder = shutil.copytree(originals / "stopped", tmp_path / str(number))
        meanwhile = harm(folder / name, kind, random)
        before = contents(folder)
        try:
            with meanwhile:
                resume(folder)
        except HfoMarlError:
            outcomes[name] = "refused"
            assert contents(folder) == before, name
        else:
            outcomes[name] = "exact"
            assert_exact(folder, originals / "unbroken", tensorboard=name.parent.name != "tensorboard")
            assert {path for path in before if path.parent.name != "checkpoints"} <= set(contents(folder)), name
    assert len(outcomes) == 15
    assert set(outcomes.values()) == {"exact", "refused"}


@pytest.mark.parametrize("lost", ["rank0", "rank0/checkpoints"])
def test_a_finished_run_without_its_ranks_folders_is_not_started_again(folder, lost):
    shutil.rmtree(folder / lost)
    assert_refused(folder, "no checkpoint that all ranks have whole")


def test_a_run_that_had_stored_nothing_but_its_settings_starts_again(originals, folder):
    shutil.rmtree(folder / "rank0")
    for name in ("policy.npz", "policy-last.npz", "result.json", "evaluations.npy"):
        (folder / name).unlink()
    resume(folder)
    assert_exact(folder, originals / "unbroken")


@pytest.mark.parametrize("part", ["newest", "folder"])
def test_a_checkpoint_that_may_not_be_read_is_not_called_damaged(folder, part):
    newest = checkpoints(folder)[-1]
    assert_refused(folder, "Permission denied", with_mode(newest if part == "newest" else newest.parent, 0))


def test_nor_is_one_on_a_failing_disk(folder):
    class Failing(io.FileIO):
        def read(self, *_):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    newest, opens = checkpoints(folder)[-1], Path.open

    def open_failing(path, *arguments, **keywords):
        return Failing(path) if path == newest else opens(path, *arguments, **keywords)

    assert_refused(folder, f"Cannot read .*{newest.name}: Input/output", mock.patch.object(Path, "open", open_failing))


def test_a_folder_that_may_not_be_written_refuses_the_run_before_it_begins(folder):
    assert_refused(folder, "Cannot write in", with_mode(folder / "rank0/checkpoints", 0o555))


@pytest.mark.parametrize("lost", ["cut short", "removed"])
def test_a_fall_back_sets_aside_the_checkpoint_the_policy_and_the_logs(folder, capsys, lost):
    newest = checkpoints(folder)[-1]
    newest.write_bytes(newest.read_bytes()[:-30]) if lost == "cut short" else newest.unlink()
    kept = {
        path.read_bytes() for path in (newest, *folder.glob("policy*"), folder / "rank0/episodes.npy") if path.exists()
    }
    train_here("--resume --max-steps 1000 --run-dir", folder)
    assert "set-aside" in capsys.readouterr().err
    assert kept <= set(contents(folder / "rank0/set-aside").values())


def test_a_policy_that_is_outscored_over_fewer_episodes_is_set_aside(folder):
    train_here("--resume --max-steps 1600 --run-dir", folder)
    best = load_policy(folder).about["step"]
    train_here("--resume --eval-episodes 1 --max-steps 1700 --run-dir", folder)
    assert load_policy(folder).about["step"] > best
    assert best in [load_policy(path).about["step"] for path in folder.glob("rank0/set-aside/policy*")]


@pytest.mark.parametrize("name", ["result.json", "policy.npz"])
def test_a_folder_in_a_files_place_refuses_the_run_before_it_begins(folder, name):
    (folder / name).unlink(missing_ok=True)
    (folder / name).mkdir()
    assert_refused(folder, "is a folder")


def test_another_ranks_folder_does_not_stand_in(folder):
    stranger = DATA / "format_1/ppo"
    shutil.rmtree(folder)
    shutil.copytree(stranger, folder, ignore=shutil.ignore_patterns("rank*"))
    shutil.copytree(stranger / "rank1", folder / "rank0")
    with pytest.raises(HfoMarlError, match="checkpoints of another rank"):
        resuming.find_start(RankGroup(), RunFolder(folder), RunFolder(folder).read_columns(), [0], learns=True)


def test_another_runs_folder_does_not_either(folder, tmp_path):
    train_here(OPTIONS, "--seed 1 --max-steps 1500 --run-dir", tmp_path / "other")
    shutil.rmtree(folder / "rank0")
    shutil.copytree(tmp_path / "other/rank0", folder / "rank0")
    assert_refused(folder, "seed is 0, not 1")


def test_what_one_of_two_ranks_refuses_changes_nothing_on_the_other(tmp_path):
    folder = shutil.copytree(DATA / "run_format_1", tmp_path / "run")
    (folder / "rank1/progress.npy").unlink()
    before = contents(folder)
    result = train(2, "--resume --max-steps 600 --run-dir", folder, check=False)
    assert result.stderr.count("rank1/progress.npy") == 1
    assert contents(folder) == before


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))
    return (folder / "config.json").read_bytes()


EDITED_SETTINGS = {
    "discount is 0.5, not 0.9": lambda config: config["settings"].update(discount=0.5),
    "lack 'tau'": lambda config: config["settings"].pop("tau"),
    "eval_episodes is 3": lambda config: config["settings"].update(eval_episodes=3),
    "lack 'scenario'": lambda config: config["settings"].update(scenario=None),
}


@pytest.mark.parametrize(
    "edit",
    [
        *EDITED_SETTINGS.values(),
        lambda config: config["settings"].pop("hold_back"),
        lambda config: config.update(settings={}, settings_checksum=None),
    ],
)
def test_edited_settings_give_way_to_the_checkpoints_and_are_set_aside(originals, folder, capsys, edit):
    edited = edit_config(folder, edit)
    resume(folder)
    assert "config.json were edited" in capsys.readouterr().err
    assert (folder / "rank0/set-aside/config.json").read_bytes() == edited
    assert (
        stored_settings(folder)
        == stored_settings(originals / "unbroken")
        == RunFolder(folder).read_config()["settings"]
    )
    assert_exact(folder, originals / "unbroken")


@pytest.mark.parametrize("named", EDITED_SETTINGS)
def test_they_are_refused_by_name_if_the_checkpoint_has_none(tmp_path, named):
    edit_config(folder := shutil.copytree(DATA / "format_1/mpdqn", tmp_path / "run"), EDITED_SETTINGS[named])
    assert_refused(folder, named)


@pytest.mark.parametrize("stored_by", ["today", "the release"])
@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda config: config["columns"].reverse(), r'columns is \["passes"'),
        (lambda config: config.pop("progress_columns"), "lacks 'progress_columns'"),
    ],
)
def test_an_edit_to_the_columns_is_refused_by_name(folder, tmp_path, stored_by, edit, named):
    if stored_by == "the release":
        folder = shutil.copytree(DATA / "format_1/mpdqn", tmp_path / "released")
    edit_config(folder, edit)
    assert_refused(folder, named)


def test_the_flags_of_a_resume_hold_though_it_saved_no_checkpoint(originals, folder, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "train", mock.Mock(side_effect=KeyboardInterrupt))
        resume(folder)
    train_here("--resume --run-dir", folder)
    assert "edited" not in capsys.readouterr().err
    assert_exact(folder, originals / "unbroken")


def test_a_config_that_an_editor_only_saved_again_is_no_edit(originals, folder):
    config = json.loads((folder / "config.json").read_text())
    text = json.dumps(config, indent="\t", sort_keys=True).replace("\n", "\r\n")
    (folder / "config.json").write_text(text, encoding="utf-8-sig")
    resume(folder)
    assert_exact(folder, originals / "unbroken")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.asfortranarray, "in Fortran order"),
        (lambda rows: rows.astype(np.float32), "as float32"),
        (lambda rows: np.c_[rows, rows], "13 columns"),
        (lambda rows: rows[:-1], "lacks some"),
        (lambda rows: rows[::-1], "not those that were logged"),
    ],
)
def test_a_log_that_was_saved_again_in_another_form_is_refused_by_name(folder, change, cause):
    log = folder / "rank0/episodes.npy"
    np.save(log, change(np.load(log)))
    assert_refused(folder, f"episodes.npy: .*{cause}")


def test_stray_files_do_no_harm(originals, folder):
    strays = ["rank0/tensorboard/events.out.tfevents.000001 (copy).hfo_marl", "rank0/checkpoints/notes.txt", "rank²"]
    for name in strays:
        (folder / name).write_bytes(b"")
    resume(folder)
    assert all((folder / name).exists() for name in strays)
    assert_exact(folder, originals / "unbroken")


def test_an_open_tensorboard_follows_a_second_resume_from_one_checkpoint(folder):
    board = EventAccumulator(str(folder / "rank0/tensorboard"))
    for limit in (1500, 1500, 2000):  # the first two end at once, and save no new checkpoint
        train_here("--resume --max-steps", limit, "--run-dir", folder)
        board.Reload()
    shown = {event.step for event in board.Scalars("training/updates")}
    assert shown >= set(load_log(folder, table="progress")["total_steps"])


def test_a_file_system_without_locks_gets_a_warning(originals, folder, monkeypatch, capsys):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    resume(folder)
    assert "cannot be locked" in capsys.readouterr().err
    assert_exact(folder, originals / "unbroken")


def test_a_new_run_whose_source_cannot_be_used_leaves_no_folder(tmp_path):
    team = load_policy(DATA / "format_1/mpdqn")
    team.about["head"] = "scores-and-parameters"
    team.save(tmp_path / "policy.npz")
    with pytest.raises(HfoMarlError, match="stored network"):
        train_here("--init-from", tmp_path, "--run-dir", tmp_path / "run")
    assert list(tmp_path.iterdir()) == [tmp_path / "policy.npz"]

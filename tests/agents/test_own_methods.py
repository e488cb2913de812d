"""A user's classes have hyper-parameters, log values, and see their teammates."""

import json
from typing import ClassVar

import numpy as np
import pytest
from helpers import (
    ROOT,
    TINY,
    WITH_USERS,
    assert_same_run,
    cli_command,
    flags,
    run,
    saved_arrays,
    tensorboard_steps,
    train,
    train_here,
)

from hfo_marl import HfoMarlError, cli, load_log
from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.config.requests import parser_for
from hfo_marl.training.learners.learner import Learner

pytestmark = pytest.mark.usefixtures("no_curves")

EXAMPLE = f"{TINY} --scenario 2v0 --network own_method:Residual --intrinsic own_method:KeepApart"


def test_the_example_is_short():
    assert len((ROOT / "examples/own_method.py").read_text().splitlines()) < 60


@pytest.mark.slow
def test_the_example_repeats_from_its_seed_and_resumes_bit_for_bit_on_two_ranks(tmp_path):
    options, whole, parted = (
        f"{EXAMPLE} --share-weights --wanted-gap 20 --seed 5 --steps-per-update 64",
        tmp_path / "a",
        tmp_path / "b",
    )
    opening = train(2, options, "--max-steps 2000 --run-dir", whole, env=WITH_USERS).stdout.splitlines()[0]
    train(2, options, "--max-steps 1300 --run-dir", parted, env=WITH_USERS)
    train(2, "--resume --max-steps 2000 --run-dir", parted, env=WITH_USERS)
    assert_same_run(whole, parted, 2)
    np.testing.assert_equal(*(saved_arrays(whole, rank, ("networks/", "optimizers/")) for rank in range(2)))
    assert "intrinsic own_method:KeepApart, network own_method:Residual" in opening
    assert (load_log(whole, 1, "progress")["teammate_gap"] > 1).all()
    assert tensorboard_steps(whole, "method/crowded_share") == [1008, 2000]


@pytest.mark.slow
def test_the_example_is_swept_over_its_hyperparameter_and_its_values_are_in_the_report(tmp_path, capsys):
    (tmp_path / "study.toml").write_text("wanted-gap = [1, 90]")
    command = cli_command(
        "sweep", tmp_path / "study.toml", EXAMPLE, "--one-process --max-steps 1100 --out", tmp_path / "runs"
    )
    run(command, env=WITH_USERS)
    shown = "--metric crowded_share --columns teammate_gap crowded_share --json --out"
    assert cli.main(flags("analyze", tmp_path / "runs", shown, tmp_path)) == 0
    near, far = json.loads(capsys.readouterr().out)["groups"]
    assert near["group"] == "wanted_gap=1.0 (own_method:KeepApart, own_method:Residual)"
    assert (near["mean"] < 0.1, far["mean"], far["settings"]) == (True, 1, {"wanted_gap": 90})
    section = (tmp_path / "report.html").read_text().partition("<h2>Your logged values</h2>")[2].partition("<h2>")[0]
    assert all(f"<figcaption>{name}<" in section for name in ("teammate_gap", "crowded_share"))


def test_hyperparameters_come_from_flags_and_files_are_stored_and_hold_on_resume(tmp_path):
    (tmp_path / "run.toml").write_text("fine = 2\nrounds = 3")
    options = "--algorithm users:Scaled --rounds 4 --no-eager --style FANCY --stop-when seen_rounds>3 --config"
    train_here(TINY, options, tmp_path / "run.toml", "--run-dir", folder := tmp_path / "run")
    settings = json.loads((folder / "config.json").read_text())["settings"]
    assert settings["hyperparameters"] == {"rounds": 4, "eager": False, "style": "fancy", "tag": "", "fine": 2}
    assert settings["discount"] == 0.5
    train_here("--resume --fine 2 --stop-when none --max-steps 2000 --run-dir", folder)
    progress = load_log(folder, table="progress")
    assert (progress["fines"].tolist(), progress["seen_rounds"].tolist()) == ([2, 2], [4, 4])
    assert np.median(load_log(folder)["episode_reward"]) == pytest.approx(-2 * 39, abs=1)
    with pytest.raises(HfoMarlError, match=r"--fine cannot change on --resume: the run has 2\.0"):
        train_here("--resume --fine 1 --run-dir", folder)
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"rounds": 4', '"rounds": 5'))
    train_here("--resume --run-dir", folder)
    assert json.loads((folder / "config.json").read_text())["settings"]["hyperparameters"]["rounds"] == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--reward users:Fined --fine -1", "--fine must be at least 0"),
        ("--reward users:Fined --fien 1", "Did you mean '--fine'"),
        ("--algorithm users:Scaled --rounds 1.5", "whole number"),
        ("--fine 1", "Unknown option '--fine'"),
    ],
)
def test_a_hyperparameter_is_checked_as_any_option_is(tmp_path, text, message):
    with pytest.raises(HfoMarlError, match=message):
        train_here(text, "--run-dir", tmp_path)


def test_help_lists_the_named_classes_flags():
    assert "--fine" in parser_for(flags("--reward users:Fined --help")).format_help()


def test_a_sweep_varies_a_hyperparameter_only_for_the_class_that_has_it(tmp_path, capsys):
    assert cli.main(flags("sweep --fine 1 2 --reward sparse users:Fined --dry-run --out", tmp_path)) == 0
    assert [line.split(":")[0].strip() for line in capsys.readouterr().out.splitlines()[1:]] == [
        "reward=sparse_seed=0",
        "reward=users-Fined_fine=1.0_seed=0",
        "reward=users-Fined_fine=2.0_seed=0",
    ]


class Witness(IntrinsicReward):
    """Notes all that it is shown of each step. Its reward tells the steps apart."""

    sees_teammates = True
    logged_values = ("rows",)
    notes: ClassVar[list] = []

    def novelty(self, steps):
        self.log(rows=len(steps.rewards))
        self.update(steps)
        return steps.observations.sum(axis=1) + steps.moves.sum(axis=1) + 10 * steps.seats

    def update(self, steps):
        parts = (steps.seats, steps.ended, steps.truncated, steps.observations, steps.moves, *steps.teammates)
        self.notes.append(np.column_stack([part.reshape(len(part), -1) for part in parts]))
        return 0.0


@pytest.mark.parametrize(
    "options",
    [
        f"{TINY} --scenario 3v0 --frames-per-trial 9 --no-share-experience --predictor-every 4",
        "--game dying-seat --share-weights --warmup-steps 500 --num-envs 16",
    ],
    ids=["3v0", "dying-seat"],
)
def test_an_intrinsic_reward_is_shown_the_same_in_play_and_from_the_replay(tmp_path, monkeypatch, options):
    in_play, from_replay, learn = [], [], Learner.finish_update

    def learn_and_note(*arguments):
        Witness.notes = from_replay
        sums, Witness.notes = learn(*arguments), in_play
        return sums

    monkeypatch.setattr(Witness, "notes", in_play)
    monkeypatch.setattr(Learner, "finish_update", learn_and_note)
    train_here(options, f"--intrinsic {__name__}:Witness --max-steps 1200 --run-dir", tmp_path)
    replayed = np.concatenate(from_replay)
    assert len(replayed) > 1000
    assert {row.tobytes() for row in replayed} <= {row.tobytes() for row in np.concatenate(in_play)}
    assert set(replayed[:, 1]) == {0, 1}
    assert load_log(tmp_path, table="progress")["rows"].min() > 12  # a refresh, of one short episode, logs nothing


def test_an_intrinsic_reward_sees_what_its_teammate_saw_did_and_earned(tmp_path, monkeypatch):
    monkeypatch.setattr(Witness, "notes", [])
    options = "--scenario 2v0 --share-weights --num-envs 1 --frames-per-trial 4 --max-steps 6 --ro 1"
    train_here(TINY, options, f"--intrinsic {__name__}:Witness --run-dir", tmp_path)
    notes = np.array(Witness.notes[-6:])  # [step, seat, column]
    own, theirs, their_rewards = notes[..., 3:77], notes[..., 77:151], notes[..., 151]
    assert notes[:, :, 0].tolist() == [[0, 1]] * 6
    assert notes[:, 0, 1].tolist() == notes[:, 1, 2].tolist() == [0, 0, 1] * 2
    np.testing.assert_array_equal(theirs, own[:, ::-1])
    rewards = (own.sum(axis=2) + 10 * notes[..., 0])[:, ::-1]
    np.testing.assert_allclose(their_rewards, [[0, 0], *rewards[:2], [0, 0], *rewards[3:5]], atol=1e-3)

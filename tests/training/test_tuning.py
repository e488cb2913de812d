"""`run_training` under a tuner: its callback, and keeping quiet."""

import json

import optuna
import pytest
import torch
from helpers import ROOT, assert_same_run

import hfo_marl
from hfo_marl import load_log

pytestmark = pytest.mark.usefixtures("no_curves")

SHORT = dict(scenario="1v0", num_envs=8, frames_per_trial=10, warmup_steps=80, eval_every=160, eval_episodes=2)
SHORT |= dict(max_steps=480, replay_size=2000, quiet=True)


def test_a_callback_gets_each_evaluation_and_changes_nothing(tmp_path):
    seen = []

    def meddle(evaluation):
        seen.append((evaluation["step"], evaluation["goal_rate"]))
        evaluation["outcomes"].clear()
        hfo_marl.evaluate("1v0", episodes=1)
        assert torch.tensor(1e-38) / 100 == 0  # the run still flushes denormals
        return len(seen)

    watched = hfo_marl.run_training(**SHORT, callback=meddle, run_dir=tmp_path / "watched")
    log = load_log(watched, table="evaluations")
    assert seen == list(zip(log["total_steps"], log["eval_goal_rate"], strict=True))
    assert_same_run(watched, hfo_marl.run_training(**SHORT, run_dir=tmp_path / "plain"), 1)
    assert json.loads((watched / "result.json").read_text())["chosen_by"]["outcomes"]


@pytest.mark.parametrize("error", [None, OSError("mine"), optuna.TrialPruned()])
def test_a_callback_stops_a_run_that_then_resumes_exactly(tmp_path, error):
    def stop(evaluation):
        if error and evaluation["step"] == 160:
            raise error
        return evaluation["step"] == 160

    try:
        hfo_marl.run_training(**SHORT, callback=stop, run_dir=tmp_path / "parted")
        assert error is None
    except (OSError, optuna.TrialPruned) as raised:
        assert raised is error
    assert load_log(tmp_path / "parted", table="progress")["total_steps"][-1] == 160
    assert not (tmp_path / "parted/result.json").exists()
    hfo_marl.run_training(resume=tmp_path / "parted", quiet=True)
    assert_same_run(tmp_path / "parted", hfo_marl.run_training(**SHORT, run_dir=tmp_path / "whole"), 1)


def test_a_run_that_is_told_to_stop_at_its_limit_is_finished(tmp_path):
    hfo_marl.run_training(**SHORT, callback=lambda evaluation: evaluation["step"] == 480, run_dir=tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["stopped_by"] == "max_steps"


def test_a_callback_that_is_no_function_is_refused_before_training(tmp_path):
    with pytest.raises(hfo_marl.HfoMarlError, match="callback takes a function"):
        hfo_marl.run_training(**SHORT, callback=[print], run_dir=tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_quiet_leaves_warnings_and_a_callbacks_own_words_and_ends_with_the_run(tmp_path, capfd):
    hfo_marl.run_training(**SHORT | dict(eval_every=0), clip=0.1, callback=lambda _: print("mine"), run_dir=tmp_path)
    printed, warned = capfd.readouterr()
    assert (printed, warned.startswith("Warning: --clip"), warned.count("\n")) == ("mine\n", True, 1)
    hfo_marl.run_training(resume=tmp_path)
    assert "Reached --max-steps" in capfd.readouterr().out


def test_the_example_has_a_trial_pruned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    from tune_with_optuna import objective

    run_training, small = hfo_marl.run_training, dict(num_envs=8, eval_episodes=2, frames_per_trial=10)
    monkeypatch.setattr(hfo_marl, "run_training", lambda **options: run_training(**options, **small))
    states = []
    for pruner in (optuna.pruners.NopPruner(), optuna.pruners.ThresholdPruner(lower=2)):
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
        study.optimize(lambda trial: objective(trial, max_steps=64, eval_every=32), n_trials=1)
        states.append((study.trials[0].state.name, len(study.trials[0].intermediate_values)))
    assert states == [("COMPLETE", 4), ("PRUNED", 1)]

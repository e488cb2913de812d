"""An option does what it says, or the run says that it does not."""

import json
import time

import numpy as np
import pytest
from helpers import TINY, flags, rows_in, train_here

import hfo_marl
from hfo_marl import HfoMarlError, cli, hyperparameter, load_log, load_policy
from hfo_marl.agents.td3 import Td3
from hfo_marl.networks.compiled import passes
from hfo_marl.training.bundle import AgentBundle

pytestmark = pytest.mark.usefixtures("no_curves")


def test_without_compiled_networks_no_evaluation_runs_their_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "forward", lambda *_: pytest.fail("a kernel ran"))
    train_here(TINY, "--no-compiled --max-steps 600 --run-dir", tmp_path)
    assert rows_in(tmp_path / "evaluations.npy") == 2
    assert cli.main(flags("evaluate", tmp_path, "--episodes 2")) == 0


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ("--algorithm ppo --n-step 3 --tau 0.1 --clip 0.1", ["--n-step", "--tau"]),
        ("--exploration EG --epochs 2 --ro 2 --alpha 1 --n-step 3", ["--epochs", "--ro", "--alpha"]),
        ("--exploration RND --ro 2 --epsilon-final 0 --no-share-weights", ["--epsilon-final", "--no-share-weights"]),
        ("--priority-exponent 1 --hold-back 0", ["--priority-exponent", "--hold-back"]),
        ("--preset classic --scenario 1v0 --exploration EG", []),
        (
            "--algorithm ppo --network gru --steps-per-update 64 --sequence-length 99 --no-retrace",
            ["--sequence-length", "--no-retrace"],
        ),
        ("--game masked-action --action-noise 1 --target-noise 1", ["--action-noise", "--target-noise"]),
        ("--scenario 2v1 --algorithm vdn --no-team-reward", ["--no-team-reward"]),
        ("--algorithm ppo --exploration RND+EG", ["--exploration"]),
        ("--burn-in-length 3 --no-lifelong-novelty", ["--burn-in-length", "--no-lifelong-novelty"]),
    ],
)
def test_an_option_that_does_not_apply_gets_a_warning(tmp_path, capsys, options, idle):
    train_here("--num-envs 2 --hidden 16 --max-steps 2 --eval-episodes 1 --run-dir", tmp_path, options)
    warnings = [line.split()[1] for line in capsys.readouterr().err.splitlines() if "has no effect" in line]
    assert sorted(warnings) == sorted(idle)


def test_a_refusal_names_the_preset_that_causes_it(tmp_path):
    with pytest.raises(HfoMarlError, match=r"which --preset classic sets\. .* add --warmup-steps 0"):
        train_here("--preset classic --scenario 1v0 --algorithm ppo --run-dir", tmp_path)


@pytest.mark.parametrize("every", [0, 64])
def test_the_last_policy_is_evaluated_however_long_that_takes(tmp_path, monkeypatch, every):
    clock, start = time.monotonic, time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: start + 1e4 * (clock() - start))  # each evaluation takes hours
    train_here(TINY, "--max-seconds 0.001 --eval-every", every, "--run-dir", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["stopped_by"] == "max_seconds"
    assert load_log(tmp_path, table="evaluations")["total_steps"][-1] == result["steps"]


def test_more_episodes_than_an_evaluation_could_finish_are_refused(tmp_path):
    with pytest.raises(HfoMarlError, match="--eval-episodes must be at most"):
        train_here("--eval-episodes 1e12 --run-dir", tmp_path)


@pytest.mark.parametrize("players", ["--offense-npcs 1", "--offense-agents 1", "--scenario 2v1 --offense-npcs 1"])
def test_a_policy_plays_beside_a_scripted_teammate(players, capsys):
    assert cli.main(flags("evaluate 2v1-near --episodes 100 --json", players)) == 0
    assert json.loads(capsys.readouterr().out)["goal_rate"] > 0.5


def test_the_saved_policy_is_a_running_mean_of_the_one_that_learns(tmp_path, monkeypatch):
    actors, average = [], AgentBundle.average_policy

    def noting(modules, earlier_updates):
        actors[earlier_updates:] = [modules.agents[0].policy.actor.to_arrays()["0/matrix"]]
        average(modules, earlier_updates)

    monkeypatch.setattr(AgentBundle, "average_policy", noting)
    train_here(TINY, "--policy-average 1 --max-steps 1000 --run-dir", tmp_path)
    saved = load_policy(tmp_path, "last").networks[0]["actor/0/matrix"]
    np.testing.assert_allclose(saved, np.mean(actors, axis=0), atol=1e-6)
    assert not np.allclose(saved, actors[-1], atol=1e-3)


def test_a_long_episode_is_learned_from_before_it_ends_and_is_logged_whole(tmp_path):
    train_here(TINY, "--warmup-steps 0 --piece-steps 5 --log-every 160 --max-steps 640 --run-dir", tmp_path)
    progress = load_log(tmp_path, table="progress")
    assert (progress["total_episodes"][0], progress["updates"][0] > 0) == (0, True)
    assert load_log(tmp_path)["steps"].max() == 39


@pytest.mark.parametrize("name", ["actor_noise", "burn_in_length", "clip"])
def test_a_hyperparameter_cannot_take_a_built_in_options_name(tmp_path, name):
    with pytest.raises(HfoMarlError, match=f"declares '{name}', but .* is taken"):
        hfo_marl.run_training(algorithm=type("Mine", (Td3,), {name: hyperparameter(1)}), run_dir=tmp_path)


def test_an_option_of_another_algorithm_is_idle_for_a_subclass_too(capsys):
    assert cli.main(flags("train --dry-run --algorithm users:Scaled --clip 0.1 --policy-delay 3 --rounds 2")) == 0
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == ["--clip"]

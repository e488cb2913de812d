"""Runs that meet several teams: each is evaluated apart, and the hardest chooses the policy."""

import numpy as np
import pytest
from helpers import assert_same_run, contents, flags, train_here

import hfo_marl
from hfo_marl import cli
from hfo_marl.commands.playing import _config
from hfo_marl.config.requests import parse_request
from hfo_marl.game.team_model import DEFENDER, KEEPER, load_model, shipped_model
from hfo_marl.game.teams import labelled, teams_in
from hfo_marl.runs.folder import RunFolder
from hfo_marl.sim.scripted.model import STAY
from hfo_marl.tasks.task import task_for
from hfo_marl.training import compiling
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

TINY = """--num-envs 16 --steps-per-update 256 --minibatches 2 --eval-every 1024 --eval-episodes 60 --log-every 512
    --lr-decay-steps 4096 --critic-warmup-steps 0"""


@pytest.fixture
def statues(tmp_path):
    """The file of a defense that never moves."""
    model = load_model("base,base")
    model.networks[[KEEPER, DEFENDER], :, -1, -1, STAY] = 1000
    model.save(path := tmp_path / "statues.npz")
    return path


def test_a_list_names_teams_of_any_kind_by_labels_that_differ():
    name = "Base,press,a,b/we.toml, x/base.npz,y/we.npz"
    assert teams_in(name) == ["base", "press", "a,b/we.toml", "x/base.npz", "y/we.npz"]
    assert list(labelled(name)) == ["base", "press", "we", "base_", "we_"]
    assert teams_in("base,nobody") == []


def test_a_joined_model_comes_apart_into_its_teams():
    parts = load_model("base,helios,wrighteagle").by_team("base,helios,wrighteagle")
    for name, part in parts.items():
        np.testing.assert_array_equal(part.networks, shipped_model(name).networks)
    assert len(parts) == 3


def test_the_hardest_opponent_chooses_the_policy_and_a_run_resumes_without_the_files(
    tmp_path, statues, capsys, monkeypatch
):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    text = flags("--init-from 3v3 --actor-lr 3e-3", TINY, "--defense-team", f"helios,{statues}")
    train_here(*text, "--max-steps 4096 --run-dir", whole)
    assert "Against each: helios 0." in capsys.readouterr().out
    log, result = hfo_marl.load_log(whole, table="evaluations"), RunFolder(whole).read_result()
    hard, easy = log["eval_offense_vs_helios"], log["eval_offense_vs_statues"]
    np.testing.assert_allclose(log["eval_goal_rate"], (hard + easy) / 2)
    assert [one["episodes"] for one in result["best"]["by_opponent"].values()] == [30, 30]
    assert result["best"]["opponent"] == f"Helios model and {statues}"
    assert (hard != easy).any()
    train_here(*text, "--max-steps 2048 --run-dir", parts)
    statues.unlink()
    monkeypatch.setattr(compiling, "will_be_cached", lambda _: True)  # as on a new machine
    train_here("--max-steps 4096 --resume --run-dir", parts)
    assert_same_run(whole, parts, ranks=1)


@pytest.mark.parametrize(
    ("text", "better", "worse"),
    [
        ("--scenario 3v3", (0.5, 0.6), (0.4, 1.0)),
        ("--scenario 3v3", (0.57, 0.77), (0.58, 0.6)),
        ("--offense-npcs 1 --defense-agents 1", (0.5, 0.4), (0.6, 0.0)),
    ],
)
def test_a_score_is_mostly_that_against_the_hardest(text, better, worse):
    task = task_for(config_for(parse_request(flags(text)).given, 1))
    scores = [
        task.score(
            {
                "goal_rate": np.mean(rates),
                "by_opponent": {rate: {"goal_rate": rate, "steps_to_goal": 80} for rate in rates},
            }
        )
        for rates in (better, worse)
    ]
    assert scores[0] > scores[1]


def test_a_team_that_is_listed_twice_is_evaluated_once():
    config = config_for(parse_request(flags("--scenario 3v3 --defense-team base,helios,base")).given, 1)
    assert list(task_for(config).for_evaluation().by_opponent()) == ["base", "helios"]


def test_upstream_plays_those_of_a_list_that_it_has(tmp_path):
    config = config_for(parse_request(flags("--scenario 3v3 --eval-backend hfo")).given, 1)
    assert list(task_for(config).for_evaluation().by_opponent()) == ["base", "helios"]
    train_here(
        "--scenario 3v3 --hidden 16 --max-steps 256 --defense-team wrighteagle,helios", TINY, "--run-dir", tmp_path
    )
    assert _config(hfo_marl.load_policy(tmp_path), {"backend": "hfo"}, ()).match.defense_team == "helios"


def test_a_scripted_offense_meets_base_alone_at_any_size():
    assert hfo_marl.evaluate("helios", scenario="3v3", episodes=1)["opponent"] == "base"


def test_a_pool_of_self_play_takes_fitted_models(tmp_path, statues):
    run = tmp_path / "run"
    text = "--self-play --init-from 2v2 --pool-every 512 --pool-size 2 --practice-until 0 --max-steps 1024"
    train_here(text, TINY, "--eval-episodes 300 --defense-team", f"wrighteagle,{statues}", "--run-dir", run)
    result = RunFolder(run).read_result()
    scripts = ["base", "press", "mark", "tackle", "wrighteagle", "statues"]
    assert [member["name"] for member in result["pools"]["defense"]][:6] == list(result["best"]["anchors"]) == scripts
    assert hfo_marl.load_log(run, table="evaluations")["eval_offense_vs_statues"][-1] > 0.8
    statues.unlink()
    train_here("--max-steps 2048 --resume --run-dir", run)
    hfo_marl.load_policy(run).side("offense").save(alone := tmp_path / "alone.npz")
    assert hfo_marl.evaluate(run, episodes=20) == hfo_marl.evaluate(alone, episodes=20)  # against base itself


def test_a_pool_takes_no_real_team():
    with pytest.raises(hfo_marl.HfoMarlError, match="takes models"):
        config_for(parse_request(flags("--self-play --scenario 2v2 --backend builtin --defense-team a.toml")).given, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("evaluate 2v2 --defense-team base,press", "lists a team that is no model"),
        ("evaluate 2v2 --defense-team base,helios --backend hfo", "upstream plays one at a time"),
        ("evaluate 2v2 --defense-team base,team.toml", "upstream plays one at a time"),
        ("evaluate 2v2 --defense-team wrighteagle --backend hfo", "plays only on the simulator"),
        ("evaluate 2v2-defense --offense-team wrighteagle", "must be one of base, helios,"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    assert cli.main(flags(words)) == 2
    assert cause in capsys.readouterr().err
    assert not contents(tmp_path)

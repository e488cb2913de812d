"""Every algorithm learns each diagnostic game through the real loop, and fails where it lacks the ability."""

import json

import numpy as np
import pytest
from helpers import assert_same_run, flags, saved_arrays

import hfo_marl
from hfo_marl import HfoMarlError, cli, load_log
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.replay import episodes
from hfo_marl.specs import GameSpec
from hfo_marl.tasks.diagnostic import DIAGNOSTIC_GAMES

pytestmark = pytest.mark.usefixtures("no_curves")

BEST_RETURNS = {"delayed-reward": 1, "masked-action": 2.5, "dying-seat": 1.4, "team-reward": 1.4}


def last_result(folder, game, **options):
    options = {"max_steps": 7000, "eval_every": 0, "eval_episodes": 1, "share_weights": True, **options}
    return hfo_marl.evaluate(hfo_marl.run_training(game=game, run_dir=folder, **options), policy="last")


@pytest.mark.parametrize(
    ("game", "algorithm"),
    [
        pytest.param(game, algorithm, marks=[pytest.mark.slow] * (algorithm == "agent57"))
        for game in BEST_RETURNS
        for algorithm in ALGORITHMS
        if algorithm not in ("ippo", "bc") and (ALGORITHMS[algorithm].takes_parameters or game != "delayed-reward")
    ],
)
def test_each_algorithm_learns_each_game(tmp_path, game, algorithm):
    options = {"share_weights": False} if algorithm == "happo" else {"team_reward": game == "team-reward"}
    result = last_result(tmp_path, game, algorithm=algorithm, **options)
    assert result["goal_rate"] == 1
    assert result["return"] == pytest.approx(BEST_RETURNS[game], abs=0.05)


@pytest.mark.parametrize(("game", "lacking"), [("delayed-reward", {"discount": 0.3}), ("team-reward", {})])
def test_a_game_is_not_learned_without_the_ability_that_it_tests(tmp_path, game, lacking):
    assert last_result(tmp_path, game, **lacking)["goal_rate"] == 0


def test_a_masked_kind_is_an_error():
    game = DIAGNOSTIC_GAMES["masked-action"](4, 0, range(1))
    with pytest.raises(HfoMarlError, match="does not allow"):
        game.step(game.view.masks.argmin(axis=2)[..., None])


@pytest.mark.parametrize("options", [{"prioritized": True, "exploration": "CE+EG"}, {"team_reward": True}])
def test_a_dead_seat_earns_and_teaches_nothing_and_its_run_resumes_exactly(tmp_path, options):
    for name, steps in (("whole", 1600), ("parted", 1300)):
        hfo_marl.run_training(game="dying-seat", max_steps=steps, state_log_size=5, run_dir=tmp_path / name, **options)
    hfo_marl.run_training(resume=tmp_path / "parted", max_steps=1600)
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    saved = saved_arrays(tmp_path / "whole", 0, "learner/replay/")
    rows = saved["learner/replay/rows/0"]
    dead = rows[..., episodes.INACTIVE] > 0
    assert 0.3 < dead.mean() < 0.9
    assert not rows[dead][:, [episodes.REWARD, episodes.INTRINSIC, episodes.RETURN]].any()
    if tree := saved.get("learner/replay/priorities/tree", np.zeros(0)).tolist():
        assert not np.array(tree[len(tree) // 2 :][: dead.size])[dead.ravel()].any()
    log = load_log(tmp_path / "whole", 1)
    assert (log["wait_count"] + log["grab_count"]).mean() < 2 < log["steps"].min()


def test_another_games_run_stores_its_specs_and_becomes_a_report(tmp_path, capsys):
    folder = hfo_marl.run_training(game="dying-seat", max_steps=300, state_log_size=5, run_dir=tmp_path / "run")
    stored = json.loads((folder / "config.json").read_text())["specs"]
    assert GameSpec.from_json(stored) == hfo_marl.load_policy(folder).spec == DIAGNOSTIC_GAMES["dying-seat"].spec
    assert cli.main(flags("analyze", folder, "--columns miss_share eval_miss --out", tmp_path)) == 0
    assert cli.main(flags("replay", folder, "--out", tmp_path / "match.gif")) == 2
    assert "cannot be drawn" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"backend": "served"}, {"reward": "sparse"}, {"network": "attention"}])
def test_what_is_for_hfo_is_refused_elsewhere(tmp_path, options):
    with pytest.raises(ValueError, match="HFO"):
        hfo_marl.run_training(game="team-reward", run_dir=tmp_path, **options)

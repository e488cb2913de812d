"""The three complete methods in examples/."""

import ast
import re

import numpy as np
import pytest
from helpers import ROOT, WITH_USERS, assert_same_run, train

import hfo_marl

pytestmark = pytest.mark.usefixtures("no_curves")

GAMES = {
    "hybrid_sac:HybridSac": "delayed-reward",
    "qr_dqn:QrDqn": "masked-action",
    "commnet:TalkingTeam": "teammate-cue",
}


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


@pytest.mark.parametrize("algorithm", GAMES)
def test_it_is_short_and_uses_documented_names_only(algorithm):
    source = (ROOT / "examples" / f"{algorithm.partition(':')[0]}.py").read_text()
    nodes, docs = list(ast.walk(ast.parse(source))), (ROOT / "docs/reference/api.md").read_text()
    docs += (ROOT / "docs/reference/options.md").read_text()
    ours = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("hfo_marl")]
    names = {alias.name for node in ours for alias in node.names}
    owners = r"(self\.)?(setup(\.options)?|policy|head|batch|self|actor|critics)"
    names |= {
        one.attr for one in nodes if isinstance(one, ast.Attribute) and re.fullmatch(owners, ast.unparse(one.value))
    }
    names -= {one.name for one in nodes if isinstance(one, ast.FunctionDef)}
    names -= {
        getattr(one, "attr", getattr(one, "id", "")) for one in nodes if isinstance(getattr(one, "ctx", 0), ast.Store)
    }
    assert names
    assert [name for name in names if not re.search(rf"\b{name}\b|--{name.replace('_', '-')}", docs)] == []
    assert len(source.splitlines()) < 100


@pytest.mark.parametrize(("algorithm", "game"), GAMES.items())
def test_it_learns_a_diagnostic_game_and_resumes_exactly(tmp_path, algorithm, game):
    options = {"game": game, "algorithm": algorithm, "eval_every": 0, "eval_episodes": 100}
    whole = hfo_marl.run_training(**options, max_steps=6400, run_dir=tmp_path / "whole")
    hfo_marl.run_training(**options, max_steps=3200, run_dir=tmp_path / "parted")
    assert_same_run(whole, hfo_marl.run_training(resume=tmp_path / "parted", max_steps=6400), 1)
    assert hfo_marl.load_log(whole, table="evaluations")["eval_goal_rate"][-1] == 1


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("method", "low", "high"),
    [
        ("--algorithm commnet:TalkingTeam", 0.95, 1),
        ("--algorithm commnet:TalkingTeam --network commnet:LateCommNet", 0.95, 1),
        ("--algorithm mappo", 0.44, 0.56),
    ],
)
def test_only_a_team_that_talks_names_its_teammates_cue(tmp_path, ranks, method, low, high):
    arguments = f"--game teammate-cue {method} --max-steps 6400 --eval-every 0 --eval-episodes 1000 --run-dir"
    train(ranks, arguments, tmp_path, env=WITH_USERS)
    assert low <= hfo_marl.load_log(tmp_path, table="evaluations")["eval_goal_rate"][-1] <= high
    assert np.all(hfo_marl.load_log(tmp_path, 1)["steps"] == 2)

"""--opponent, --teammate and tournaments."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from helpers import assert_same_run, contents, flags, train, train_here
from PIL import Image

import hfo_marl
from hfo_marl import cli, load_log, load_policy
from hfo_marl.errors import HfoMarlError

pytestmark = pytest.mark.usefixtures("no_curves")

PPO = """--algorithm ppo --num-envs 8 --hidden 16 --frames-per-trial 40 --eval-every 0 --eval-episodes 4 --log-every 200
    --steps-per-update 64 --minibatches 2 --lr-decay-steps 1e5"""


@pytest.fixture(scope="module")
def high_level(tmp_path_factory):
    folder = tmp_path_factory.mktemp("high")
    train_here(PPO, "--scenario 2v2 --feature-set high --action-set high --max-steps 200 --run-dir", folder)
    return folder


def test_a_match_is_the_same_whichever_side_is_the_guest():
    attack = hfo_marl.evaluate("2v2", opponent="2v2-defense", episodes=100)
    defend = hfo_marl.evaluate("2v2-defense", opponent="2v2", episodes=100)
    assert (attack["side"], attack["opponent"]) == ("offense", "2v2-defense")
    assert (defend["side"], defend["opponent"]) == ("defense", "2v2")
    assert attack["outcomes"] == defend["outcomes"]
    assert attack["goal_rate"] < hfo_marl.evaluate("2v2", episodes=100)["goal_rate"] - 0.2


def test_a_teammate_takes_one_seat(high_level):
    whole = hfo_marl.evaluate("2v2", episodes=100)
    itself = hfo_marl.evaluate("2v2", teammate="2v2", episodes=100)
    assert (itself["teammates"], itself["outcomes"]) == ("2v2", whole["outcomes"])
    assert 0 < itself["passes"] == whole["passes"]
    assert hfo_marl.evaluate("2v2", teammate="frozen", episodes=100)["passes"] < whole["passes"] / 10
    scripted = hfo_marl.evaluate("2v2", teammate="base", episodes=20)
    assert scripted == hfo_marl.evaluate("2v2", offense_npcs=1, episodes=20)
    for run, teammate in (("2v2", high_level), (high_level, "2v2"), ("2v2-defense", "2v2-defense")):
        assert hfo_marl.evaluate(run, teammate=teammate, episodes=2)["teammates"] == str(teammate)


@pytest.mark.slow
def test_guests_play_on_a_server(backend, high_level, tmp_path):
    match = ("--teammate", high_level, "--opponent 2v2-defense --backend", backend)
    assert cli.main(flags("replay 2v2 --episodes 2", *match, "--out", tmp_path / "match.html")) == 0
    assert "against 2v2-defense" in (tmp_path / "match.html").read_text()
    train_here(PPO, "--scenario 2v2 --num-envs 1 --max-steps 130", *match, "--run-dir", tmp_path / "run")
    assert load_log(tmp_path / "run", table="progress")["updates"][-1] >= 1


@pytest.mark.slow
def test_a_run_keeps_a_copy_of_its_opponent_and_resumes_exactly_on_two_ranks(tmp_path):
    whole, parts, opponent = tmp_path / "whole", tmp_path / "parts", tmp_path / "opponent.npz"
    load_policy("2v2-defense").save(opponent)
    for folder, steps in ((whole, 1200), (parts, 560)):
        train(2, PPO, "--scenario 2v2 --opponent", opponent, "--max-steps", steps, "--run-dir", folder)
    opponent.unlink()
    train(2, "--resume --max-steps 1200 --run-dir", parts)
    assert_same_run(whole, parts, ranks=2)
    assert (load_log(whole)["status"] == 2).any()  # in 40 cycles, base would not get to the ball
    assert hfo_marl.evaluate(parts, episodes=2)["opponent"] == str(opponent)
    assert hfo_marl.evaluate(parts, episodes=2, defense_team="base")["opponent"] == "base"


@pytest.mark.parametrize("damage", [None, b"PK rubbish"])
def test_a_missing_or_damaged_copy_is_named_and_nothing_changes(tmp_path, damage):
    train_here(PPO, "--scenario 2v2 --teammate 2v2 --max-steps 100 --run-dir", tmp_path)
    copy = tmp_path / "teammate.npz"
    copy.write_bytes(damage) if damage else copy.unlink()
    before = contents(tmp_path)
    with pytest.raises(HfoMarlError, match=r"teammate\.npz.* is (missing|damaged).*Restore"):
        train_here("--resume --max-steps 200 --run-dir", tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--scenario 3v3 --opponent 2v2-defense", "--opponent 2v2-defense cannot play.*plays 2v2"),
        ("--scenario 2v2 --opponent 2v2", "--opponent 2v2 cannot play.*no defense"),
        ("--scenario 2v2 --teammate 2v0", "--teammate 2v0 cannot play.*plays 2v0"),
        ("--scenario 2v2 --opponent nowhere", "--opponent nowhere cannot play.*not a run folder"),
        ("--scenario 2v0 --opponent 2v2-defense", "has none"),
        ("--scenario 1v1 --teammate base", "no place for a --teammate"),
        ("--scenario 2v2 --opponent press --backend served", "only on the simulator"),
        ("--scenario 2v2 --teammate press", "whole defense"),
        ("--scenario 2v2 --opponent base --defense-team helios", "different teams"),
    ],
)
def test_a_guest_that_does_not_fit_is_named(tmp_path, text, message):
    with pytest.raises(HfoMarlError, match=message):
        train_here(text, "--run-dir", tmp_path)
    assert not contents(tmp_path)


def test_a_tournament_has_every_pair_with_the_figures_of_evaluate(high_level, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(high_level, "=$weak$")
    assert cli.main(flags("tournament 2v2 =$weak$ 2v2-defense press --episodes 60 --json")) == 0
    table = json.loads(capsys.readouterr().out)
    assert table == json.loads((tmp_path / "tournament/tournament.json").read_text())
    offenses, defenses = ({own["name"]: own["rating"] for own in table[side]} for side in ("offenses", "defenses"))
    assert (list(offenses), list(defenses)) == (["base", "2v2", "=$weak$"], ["base", "2v2-defense", "press"])
    goals = {name: sum(own["goal_rate"] for own in table["matches"] if own["offense"] == name) for name in offenses}
    assert sorted(offenses, key=offenses.get) == sorted(goals, key=goals.get)
    assert min(offenses["2v2"], offenses["base"]) > offenses["=$weak$"] + 300
    assert defenses["2v2-defense"] > 100 > abs(defenses["base"]) * 1000
    matches = {(match["offense"], match["defense"]): match for match in table["matches"]}
    alone = hfo_marl.evaluate("2v2", opponent="2v2-defense", episodes=60)
    assert len(matches) == 9 and matches["2v2", "2v2-defense"]["goal_rate_interval"] == alone["goal_rate_interval"]
    with (tmp_path / "tournament/tournament.csv").open() as file:
        assert [row["offense"] for row in csv.DictReader(file)][-1] == "'=$weak$"
    assert np.asarray(Image.open(tmp_path / "tournament/tournament.png")).std() > 10


@pytest.mark.parametrize(
    ("runs", "message"), [("2v2 1v1", "1v1 cannot attack base.*plays 1v1"), ("helios", "at least one trained team")]
)
def test_a_tournament_is_checked_before_any_match(tmp_path, capsys, runs, message):
    assert cli.main(flags("tournament", runs, "--out", tmp_path / "out")) == 2
    assert re.match(f"Error: .*{message}", capsys.readouterr().err)
    assert not contents(tmp_path)

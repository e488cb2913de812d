"""The match report."""

import json
import re

import numpy as np
import pytest
from helpers import flags

import hfo_marl
from hfo_marl import cli
from hfo_marl.errors import InputError


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    options = {"report": folder / "report", "game_logs": folder / "logs"}
    return folder, hfo_marl.evaluate("3v3", defense_team="helios", episodes=20, **options)


def surveys_in(folder):
    return json.loads((folder / "report.json").read_text())["surveys"]


def test_it_has_the_evaluations_figures_and_each_ending_links_to_replays_of_it(reported):
    folder, result = reported
    (survey,), page = surveys_in(folder / "report"), (folder / "report/report.html").read_text()
    endings = {name: count for name, count in result["endings"].items() if count}
    assert {name: row["episodes"] for name, row in survey["endings"].items()} == endings
    assert survey["events"] == pytest.approx(result["events"])
    assert len(survey["shots"]) == round(20 * result["events"]["shots"])
    assert sum(count for *_, count in survey["passes"]) == round(20 * result["events"]["passes"])
    frames = sum(row["episodes"] * (row["steps"] + 1) for row in survey["endings"].values())
    assert np.sum(survey["cells"]["offense"]) == sum(survey["gaps"]) == pytest.approx(3 * frames)
    assert (
        set(re.findall(r'href="replays.html#(\w+)"', page))
        == {one["ending"] for one in survey["replays"]}
        == set(endings)
    )
    failures = {name.replace("_", " "): count for name, count in endings.items() if name != "goal"}
    assert failures[re.findall(r"The commonest other ending is <b>(.*?)</b>", page)[0]] == max(failures.values())


def test_its_replays_are_as_long_as_episodes_are(tmp_path):
    hfo_marl.evaluate("3v3", defense_team="helios", episodes=300, report=tmp_path)
    (survey,) = surveys_in(tmp_path)
    shares = [len(one["commands"]) / survey["endings"][one["ending"]]["steps"] for one in survey["replays"]]
    assert np.mean(shares) == pytest.approx(1, abs=0.12)


def test_a_report_and_its_game_logs_stand_side_by_side_and_agree(reported, tmp_path):
    folder, _ = reported
    assert cli.main(flags("report", folder / "report", folder / "logs", "--out", tmp_path)) == 0
    first, second = surveys_in(tmp_path)
    assert first["endings"] == second["endings"]
    assert first["events"] == pytest.approx(second["events"], abs=1e-3)
    assert 'href="replays-2.html#goal"' in (tmp_path / "report.html").read_text()
    assert (tmp_path / "replays-2.html").is_file()


def test_it_replaces_only_its_own_files_and_says_so_before_it_plays(reported, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="choose another --report"):
        hfo_marl.evaluate("no such policy", report=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
    for source in ("report", "report/report.html", "report/report.json"):
        assert cli.main(flags("report", reported[0] / source, "--out", reported[0] / "report")) == 2
    (tmp_path / "report.json").write_text('{"format": 1, "surveys": [{"title": 3}]}')
    assert cli.main(flags("report", tmp_path, "--out", tmp_path / "out")) == 2
    assert "is not that of a match report" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", ["1v0", "2v2-defense", "base --scenario 2v1", "2v2 --teammate frozen"])
def test_any_line_up_gets_one(tmp_path, arguments):
    assert cli.main(flags("evaluate", arguments, "--episodes 2 --report", tmp_path)) == 0
    assert surveys_in(tmp_path)[0]["episodes"] == 2
    assert "nan" not in (tmp_path / "report.html").read_text()

"""Played episodes as a GIF and as a page."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ENVIRONMENT, TINY, Background, cli_command, flags, run
from PIL import Image

import hfo_marl
from hfo_marl import cli
from hfo_marl.training.launcher import training_command


def test_replay_writes_a_gif(learned_run, tmp_path):
    assert cli.main(flags("replay", learned_run, "--episodes 1 --out", tmp_path / "match.gif")) == 0
    assert Image.open(tmp_path / "match.gif").n_frames > 20
    assert cli.main(flags("replay", learned_run, "--out", tmp_path / "match.mp4")) == 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_pauses_and_scrubs_in_a_browser(learned_run, tmp_path):
    named, page = tmp_path / "<b>$run", tmp_path / "match.html"
    shutil.copy(learned_run / "policy.npz", named)
    assert cli.main(flags("replay", named, "--episodes 2 --out", page)) == 0
    scrub = "<script>step.value = 7; step.dispatchEvent(new Event('input'))</script>"
    page.write_text(page.read_text() + scrub)
    browser = flags("chromium --headless --disable-gpu --disable-background-networking --no-first-run --dump-dom")
    browser += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    shown = run([*browser, Path(page).as_uri()]).stdout
    assert re.search(
        r'id="play">Play<.*id="clock">Step 7 of \d+<.*Attacker 11</td><td[^>]*>(dash|turn|kick)', shown, re.DOTALL
    )
    assert "<h1>&lt;b&gt;$run" in shown


def episodes_in(page):
    return json.loads(re.search(r"const match = (.*);\n", page.read_text())[1])["episodes"]


def test_any_episode_of_an_evaluation_is_played_again(tmp_path, capsys):
    hfo_marl.evaluate("2v2", episodes=40, seed=3, save_episodes=tmp_path / "episodes.csv")
    rows = list(csv.DictReader((tmp_path / "episodes.csv").open()))
    replay = flags("replay 2v2 --episodes 40 --seed 3 --out", page := tmp_path / "match.html", "--only")
    assert cli.main([*replay, "37, blocked shot"]) == 0
    wanted = [row for row in rows if row["episode"] == "37" or row["ending"] == "blocked_shot"]
    assert len(wanted) > 1
    for row, episode in zip(wanted, episodes_in(page), strict=True):
        assert (episode["number"], episode["ending"]) == (int(row["episode"]), row["ending"])
        assert len(episode["commands"]) == int(row["steps"])
        assert sum(sum(agent["rewards"]) for agent in episode["agents"]) == pytest.approx(
            float(row["return"]), abs=0.05
        )
    assert "shot" in {choice for agent in episodes_in(page)[0]["agents"] for choice in agent["choices"]}
    for only, message in (("40", "no episode 40 among 40"), ("wide_sot", "wide_shot"), ("pass_out", "No episode has")):
        assert cli.main([*replay, only]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("team", ["1v0", "2v2"])
def test_a_shipped_policys_value_foretells_its_return_and_it_plays_its_likeliest_kind(tmp_path, team):
    page = tmp_path / "match.html"
    assert cli.main(flags("replay", team, "--episodes 20 --out", page)) == 0
    discount, values, returns = hfo_marl.load_policy(team).about["settings"]["discount"], [], []
    for episode in episodes_in(page):
        agent, rewards = episode["agents"][0], np.mean([one["rewards"] for one in episode["agents"]], axis=0)
        values += agent["values"]
        returns += [rewards[step:] @ discount ** np.arange(len(rewards) - step) for step in range(len(rewards))]
        chosen = [
            shares[agent["kinds"].index(kind)]
            for kind, shares in zip(agent["choices"], agent["probabilities"], strict=True)
        ]
        np.testing.assert_array_equal(chosen, np.max(agent["probabilities"], axis=1))
    assert np.corrcoef(values, returns)[0, 1] > 0.3
    assert np.mean(values) == pytest.approx(np.mean(returns), rel=0.4)


@pytest.mark.usefixtures("no_curves")
@pytest.mark.parametrize(
    ("options", "has_values", "has_probabilities"),
    [
        ({"algorithm": "paddpg"}, True, False),
        ({"algorithm": "mpdqn"}, True, False),
        ({"algorithm": "dqn", "action_set": "high"}, True, False),
        ({"algorithm": "ppo", "network": "gru"}, True, True),
        ({"algorithm": "mappo"}, False, True),
    ],
)
def test_each_algorithm_shows_what_it_has(tmp_path, options, has_values, has_probabilities):
    small = {"scenario": "2v1", "num_envs": 2, "max_steps": 4, "eval_episodes": 1, "frames_per_trial": 6}
    folder = hfo_marl.run_training(**small, **options, run_dir=tmp_path / "run")
    page = tmp_path / "match.html"
    assert cli.main(flags("replay", folder, "--episodes 1 --out", page)) == 0
    agent = episodes_in(page)[0]["agents"][1]
    assert (bool(agent["values"]), bool(agent["probabilities"])) == (has_values, has_probabilities)


def test_a_scripted_offense_can_be_watched(monkeypatch, capsys):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert cli.main(flags("watch base --scenario 2v1 --episodes 1")) == 0
    assert re.search(r"base: .* after \d+ steps", capsys.readouterr().out)


@pytest.mark.usefixtures("no_curves")
def test_without_a_display_watch_says_so_and_follows_a_run_until_it_stops(tmp_path):
    training = training_command(
        1, flags(TINY, "--scenario 1v0 --checkpoint-seconds 0.2 --max-steps 1e9 --run-dir", tmp_path / "run")
    )
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "DISPLAY"}
    with Background(training, tmp_path / "trainer.txt") as trainer:
        trainer.wait_until(lambda: (tmp_path / "run/config.json").exists())
        with Background(cli_command("watch", tmp_path / "run"), tmp_path / "watch.txt", env=environment) as watch:
            watch.wait_until(lambda: len(set(re.findall(r"Policy of step ([\d,]+)", watch.output))) > 1)
            trainer.process.terminate()
            assert watch.process.wait(60) == 0
    assert "no window opens, as there is no display" in watch.output

"""`hfo-marl adapt` in a tiny form, against a rule-based team on the built-in server."""

import json
import signal

import numpy as np
import pytest
from helpers import Background, cli_command, contents, flags, is_alive, run, wait_until

import hfo_marl
from hfo_marl import cli
from hfo_marl.adapting.rounds import AdaptFolder
from hfo_marl.game.team_model import DEFENDER, read_model, shipped_model
from hfo_marl.modelling.recorded_game import load_recording
from hfo_marl.tasks.task import score_against_all

TINY = (
    "--round-episodes 6 --eval-episodes 7 --fit-updates 60 --num-envs 32 --steps-per-update 1024 --frames-per-trial 150"
)


def rounds_in(folder):
    return folder.read_progress().rounds if folder.rounds.exists() else []


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """It is stopped in its second round, killed in a later one, and resumed to its end."""
    home = tmp_path_factory.mktemp("a folder")
    folder, outputs = AdaptFolder(home / "run"), []
    first = cli_command("adapt 2v2 --defense-team press --rounds 50", TINY, "--run-dir", folder.path)
    for command, number, rounds in (
        (first, signal.SIGINT, 1),
        (cli_command("adapt --resume", folder.path), signal.SIGKILL, 2),
    ):
        with Background(command, home / "output.txt") as running:
            running.wait_until(
                lambda rounds=rounds: len(rounds_in(folder)) >= rounds and running.find("client_process")
            )
            family = running.family()
            running.process.send_signal(number)
            assert running.finish() == (0 if number == signal.SIGINT else -number)
            wait_until(lambda family=family: not any(map(is_alive, family)), 30)
        outputs.append(running.output)
    outputs.append(run(cli_command("adapt --rounds 3 --resume", folder.path)).stdout)
    return folder, outputs


class TestAFinishedRun:
    def test_it_went_on_from_each_stop(self, adapted):
        folder, outputs = adapted
        assert "Stopped and saved. To go on:\n  hfo-marl adapt --resume --run-dir" in outputs[0]
        steps = [one.step for one in rounds_in(folder)]
        assert len(steps) == 4
        assert steps[0] == 0
        assert (np.diff(steps) > 0).all()
        assert list(hfo_marl.load_log(folder.path, table="evaluations")["total_steps"]) == steps
        assert sum(load_recording(path).episodes for path in folder.recordings()) >= 4 * 6

    def test_it_keeps_the_policy_that_did_best_on_the_server_and_reports_fresh_episodes(self, adapted):
        folder, outputs = adapted
        rounds, result = rounds_in(folder), folder.read_result()
        chosen = next(one for one in rounds if one.step == hfo_marl.load_policy(folder.path).about["step"])
        assert chosen.real["goal_rate"] == max(one.real["goal_rate"] for one in rounds)
        assert (result["chosen_by"], result["best"]["episodes"], result["best"]["opponent"]) == (
            chosen.real,
            7,
            "press",
        )
        assert f"goal rate {result['best']['goal_rate']:.3f}" in outputs[-1]
        assert [one.model and one.model["opponent"] for one in rounds] == [None, *["a model of press"] * 3]
        assert folder.figure.read_bytes().startswith(b"\x89PNG")

    def test_its_model_has_learned_the_teams_defense(self, adapted):
        folder, _ = adapted
        fitted, first = read_model(folder.copy_of("defense_team")), shipped_model("helios")
        assert not np.allclose(fitted.networks[DEFENDER], first.networks[DEFENDER], atol=1e-3)
        assert fitted.roles == ["keeper", "defender"]
        fit = rounds_in(folder)[-1].fit["defender"]
        assert fit["choices_predicted"] > 0.5

    def test_its_folder_is_a_run_for_the_other_commands(self, adapted, tmp_path, capsys):
        folder, _ = adapted
        assert hfo_marl.evaluate(folder.path, episodes=2)["opponent"] == "a model of press"
        assert hfo_marl.evaluate(folder.path, episodes=2, policy=0, defense_team="press")["opponent"] == "press"
        for words in (
            ["replay", "--episodes=1", f"--out={tmp_path / 'match.html'}"],
            ["export", f"--out={tmp_path / 'team'}"],
            ["analyze", f"--out={tmp_path / 'report'}"],
            ["fit-team", "--updates=1", f"--out={tmp_path / 'model.npz'}"],
            ["runs", "--json"],
        ):
            capsys.readouterr()
            assert cli.main([words[0], str(folder.path), *words[1:]]) == 0
        (row,) = json.loads(capsys.readouterr().out)["runs"]
        assert (row["state"], row["best"]) == ("finished", folder.read_result()["best"]["goal_rate"])
        with pytest.raises(hfo_marl.HfoMarlError, match="resumes by that command"):
            hfo_marl.run_training(resume=folder.path)


def test_defenders_adapt_too_and_are_chosen_by_the_goals_that_they_let_in(tmp_path):
    folder = AdaptFolder(tmp_path / "run")
    output = run(
        cli_command(
            "adapt 2v2-defense --scenario 2v2 --offense-team base --backend served --rounds 1",
            TINY,
            "--run-dir",
            folder.path,
        )
    ).stdout
    rounds = rounds_in(folder)
    assert [list(one.fit) for one in rounds] == [["attacker"]] * 2
    assert folder.read_result()["chosen_by"]["goal_rate"] == min(one.real["goal_rate"] for one in rounds)
    assert "lets in" in output
    assert cli.main(flags("fit-team", folder.path, "--updates 1 --out", tmp_path / "model.npz")) == 0
    assert read_model(tmp_path / "model.npz").roles == ["attacker"]


def test_several_teams_are_each_played_and_fitted_and_the_hardest_chooses_the_policy(tmp_path, capsys):
    folder = AdaptFolder(tmp_path / "run")
    output = run(cli_command("adapt 2v2 --defense-team base,mark --rounds 1", TINY, "--run-dir", folder.path)).stdout
    output += run(cli_command("adapt --rounds 2 --resume", folder.path)).stdout
    rounds, result = rounds_in(folder), folder.read_result()
    scores = [score_against_all([team["goal_rate"] for team in one.real["by_opponent"].values()]) for one in rounds]
    assert scores[[one.step for one in rounds].index(result["best_step"])] == max(scores)
    assert [(name, one["episodes"]) for name, one in result["best"]["by_opponent"].items()] == [
        ("base", 7),
        ("mark", 7),
    ]
    assert list(rounds[-1].fit) == ["base/keeper", "base/defender", "mark/keeper", "mark/defender"]
    assert output.count("%  mark\n") == output.count("%  base\n") == 3
    logged = hfo_marl.load_log(folder.path, table="evaluations")["eval_offense_vs_mark"]
    assert logged == pytest.approx([one.real["by_opponent"]["mark"]["goal_rate"] for one in rounds])
    models = read_model(folder.copy_of("defense_team")).by_team("base,mark")
    for label, start, other in (("base", "base", "helios"), ("mark", "helios", "base")):
        assert sum(load_recording(path).episodes for path in folder.recordings(label)) >= 3 * 6
        moved, apart = (np.abs(models[label].networks - shipped_model(name).networks).max() for name in (start, other))
        assert 0 < moved < apart
    assert hfo_marl.evaluate(folder.path, episodes=2)["opponent"] == "a model of base,mark"
    assert cli.main(flags("fit-team", folder.path, "--out", tmp_path / "model.npz")) == 2
    assert "has met several teams" in capsys.readouterr().err


def test_with_no_time_only_the_first_round_and_the_closing_evaluation_are_played(tmp_path):
    folder = AdaptFolder(tmp_path / "run")
    words = "adapt 1v1 --defense-team tackle --max-seconds 0.1 --lr-final-share 0.5"
    assert "has no effect" not in run(cli_command(words, TINY, "--run-dir", folder.path)).stderr
    assert "lr_final_share" in folder.read_config()["typed"]
    assert [one.step for one in rounds_in(folder)] == [0]
    assert folder.read_result()["stopped_by"] == "max_seconds"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("2v2", "Name a policy to begin with, and a team"),
        ("--defense-team press", "Name a policy to begin with, and a team"),
        ("2v2 --defense-team base,wrighteagle", "wrighteagle is a model, and adapt is for a real team"),
        ("2v2 --defense-team base,helios,base", "listed twice"),
        ("2v2 --defense-team base,press --backend hfo", "press plays only on the simulator"),
        ("2v2 --defense-team press --backend builtin", "records the team on a server"),
        ("2v2 --defense-team press --backend hfo", "plays only on the simulator"),
        ("2v2 --offense-team base --backend served", "the team to adapt to is its --defense-team"),
        ("2v0 --defense-team press", "must play the whole defense"),
        ("2v2 --defense-team press --max-steps 5", "adapt sets --max-steps itself"),
        ("2v2 --defense-team press --rounds 0", "--rounds must be at least 1"),
        ("2v2 3v3 --defense-team press", "Unknown option '3v3'"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    assert cli.main(flags("adapt", words)) == 2
    assert cause in capsys.readouterr().err
    assert not contents(tmp_path)

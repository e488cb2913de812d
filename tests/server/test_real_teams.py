"""Team files: what they may say, when their commands are run, and what a team that misbehaves costs."""

import json
import sys
import zipfile

import psutil
import pytest
from conftest import needs_upstream
from helpers import DATA, ROOT, TINY, cli_command, contents, is_alive, run, train_here

import hfo_marl
from hfo_marl import cli
from hfo_marl.adapting.rounds import AdaptFolder
from hfo_marl.errors import InputError
from hfo_marl.modelling.recorded_game import load_recording
from hfo_marl.runs.folder import RunFolder, settings_checksum
from hfo_marl.server.team_file import read_team_file

FAKE = f"{sys.executable} {DATA / 'fake_player.py'} {{port}} {{team}}"


def team_file(folder, player="", keeper="", name="Fake"):
    path = folder / "team.toml"
    path.write_text(
        f'name = "{name}"\nplayer = "{FAKE} {player}"\nkeeper = "{FAKE} {keeper}"\n[env]\nGREETING = "hello"\n'
    )
    return str(path)


def fake_processes():
    found = psutil.process_iter(["cmdline", "cwd"])
    return [one for one in found if "fake" in " ".join(one.info["cmdline"] or ()) and is_alive(one)]


def test_commands_are_split_into_words_and_found_from_the_files_own_folder(tmp_path):
    (program := tmp_path / "my team/bin/run").parent.mkdir(parents=True)
    program.touch(mode=0o755)
    command = "bin/run 'two words' ; rm $HOME > {port}"
    text = f'name = "A"\r\nfolder = "my team"\r\nplayer = "{command}"\r\n[env]\r\nN = 3\r\n'
    (tmp_path / "a.toml").write_bytes(text.encode("utf-8-sig"))
    team = read_team_file(str(tmp_path / "a.toml"))
    assert team.player == [str(program), "two words", ";", "rm", "$HOME", ">", "{port}"]
    assert (team.folder, team.keeper, team.env) == (str(program.parents[1]), None, {"N": "3"})


def test_the_example_is_a_team_file(tmp_path, monkeypatch):
    (program := tmp_path / "wrighteaglebase/Release/WEBase").parent.mkdir(parents=True)
    program.touch(mode=0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    team = read_team_file(str(ROOT / "examples/wrighteagle.toml"))
    assert team.keeper == [*team.player, "-goalie", "on"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name = "A"', "lacks the key 'player'"),
        ('name = "A"\n[env]\nplayer = "true"', "Move it above"),
        ('name = "A"\nplayer = "true"\ngoalie = "true"', "unknown key 'goalie'"),
        ('name = "A team"\nplayer = "true"', "up to 15 letters"),
        ('name = "A"\nplayer = ["true"]', "one text in quotes"),
        ('name = "A"\nplayer = "true {prot}"', "Did you mean 'port'"),
        ('name = "A"\nplayer = "true \'"', "cannot be split into words"),
        ('name = "A"\nplayer = "./run"', "run, which is not there"),
        ('name = "A"\nplayer = "./a.toml"', "may not be executed"),
        ('name = "A"\nplayer = "true"\nfolder = "gone"', "gone, which is not there"),
        ('name = "A"\nplayer = "true"\nenv = "N=3"', "env as a table"),
        ("name = A", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_team_file(str(tmp_path / "a.toml"))


@pytest.mark.parametrize("backend", ["builtin", "served"])
def test_a_real_team_plays_only_on_upstream(tmp_path, backend):
    with pytest.raises(InputError, match="only with --backend hfo"):
        hfo_marl.evaluate("2v2", defense_team=team_file(tmp_path), backend=backend)


def test_a_stored_run_or_policy_never_starts_a_team(tmp_path):
    train_here(TINY, "--scenario 1v1 --max-steps 500 --run-dir", folder := tmp_path / "run")
    stored = {"backend": "hfo", "eval_backend": "hfo", "defense_team": team_file(tmp_path)}
    policy, description = hfo_marl.load_policy(folder), RunFolder(folder).read_config()
    for settings in (policy.about["settings"], description["settings"]):
        settings |= stored
    policy.save(folder / "policy.npz")
    description["settings_checksum"] = settings_checksum(description["settings"])
    RunFolder(folder).config.write_text(json.dumps(description))
    before = contents(folder)
    for attempt in (
        lambda: hfo_marl.evaluate(folder),
        lambda: hfo_marl.evaluate(folder / "policy.npz", backend="hfo"),
        lambda: hfo_marl.run_training(resume=folder),
    ):
        with pytest.raises(InputError, match=r"started only if you name it. Add --defense-team .*team\.toml"):
            attempt()
    (other := tmp_path / "other").mkdir()
    with pytest.raises(InputError, match="--defense-team cannot change on --resume"):
        hfo_marl.run_training(resume=folder, defense_team=team_file(other))
    assert contents(folder) == before


@needs_upstream
class TestOnUpstream:
    @pytest.fixture(autouse=True)
    def no_process_is_left(self, tmp_path):
        yield
        assert not [one for one in fake_processes() if one.info["cwd"] == str(tmp_path)]

    def test_a_team_plays_either_side_and_both(self, tmp_path):
        team = team_file(tmp_path, player="spawning")
        result = hfo_marl.evaluate("2v2", defense_team=team, episodes=3)
        assert (result["backend"], result["opponent"], result["lost_episodes"]) == ("hfo", team, 0)
        assert hfo_marl.evaluate("2v2-defense", offense_team=team, episodes=1)["outcomes"]["goal"] == 0
        assert (
            hfo_marl.evaluate("2v2", offense_team=team, offense_npcs=1, defense_team=team, episodes=1)["episodes"] == 1
        )

    def test_a_team_attacks_in_a_policys_place_and_is_recorded(self, tmp_path):
        options = {"scenario": "2v1", "episodes": 2, "frames_per_trial": 20, "save_trajectories": tmp_path / "play.npz"}
        result = hfo_marl.evaluate(team := team_file(tmp_path), **options)
        assert (result["backend"], result["offense"], result["episodes"]) == ("hfo", team, 2)
        assert (tmp_path / "play.npz").is_file()

    @pytest.mark.parametrize(
        ("habit", "cause"),
        [
            ("absent", "ended with exit code 1 before it had joined as Fake"),
            ("renamed", "joined as Other, not as Fake"),
            ("idle", "sent no command that moved or turned it"),
            ("mute", "sends no commands"),
            ("crashing 0", "ended by signal 6 in cycle"),
        ],
    )
    def test_a_team_that_cannot_play_gets_one_error_with_its_output(self, tmp_path, capsys, habit, cause):
        assert cli.main(["evaluate", "2v2", "--defense-team", team_file(tmp_path, keeper=habit), "--episodes=1"]) != 0
        output, errors = capsys.readouterr()
        assert not output
        assert errors.count("Error: ") == 1
        assert cause in errors
        assert "warming up hello" in errors

    def test_adapt_learns_from_a_team_that_keeps_crashing_and_leaves_no_run_if_it_cannot_start(self, tmp_path):
        words = cli_command("adapt 2v2 --rounds 1 --round-episodes 8 --eval-episodes 4 --fit-updates 5 --run-dir")
        words += [str(tmp_path / "run"), "--defense-team"]
        assert "no formation file" in run([*words, team_file(tmp_path, keeper="absent")], check=False).stderr
        assert not (tmp_path / "run").exists()
        run([*words, team_file(tmp_path, keeper="crashing 2")])
        folder = AdaptFolder(tmp_path / "run")
        assert [one.real["lost_episodes"] for one in folder.read_progress().rounds] == [2, 2]
        assert sum(load_recording(path).episodes for path in folder.recordings()) == 16

    def test_each_crash_costs_one_episode_however_many_there_are(self, tmp_path):
        team, logs = team_file(tmp_path, keeper="crashing 2"), tmp_path / "logs"
        result = hfo_marl.evaluate("2v2", defense_team=team, episodes=24, game_logs=logs)
        assert (result["episodes"], result["lost_episodes"]) == (24, 11)
        fitted = ["fit-team", str(logs), "--out", str(tmp_path / "model.npz"), "--updates=1"]
        assert cli.main(fitted) == 0
        with zipfile.ZipFile(tmp_path / "model.npz") as archive:
            assert json.loads(archive.read("header.json"))["about"]["episodes"] == 24

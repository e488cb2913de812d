"""`hfo-marl runs`: each run's state and result, and the cause if it cannot be read."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import DATA, flags
from permissions import with_mode

from hfo_marl import cli, load_log
from hfo_marl.runs.folder import ATTEMPT_MARK, RunFolder


def listed(capsys, *folders):
    assert cli.main(flags("runs --json", *folders)) == 0
    return json.loads(capsys.readouterr().out)["runs"]


@pytest.mark.parametrize("name", ["rank0/progress.npy", "evaluations.npy", "policy.npz", "result.json", "config.json"])
def test_a_run_with_a_damaged_file_is_listed_with_the_cause(tmp_path, capsys, monkeypatch, name):
    monkeypatch.chdir(shutil.copytree(DATA / "format_1/mpdqn", tmp_path / "run"))
    Path(name).write_bytes(Path(name).read_bytes()[:20])
    (row,) = listed(capsys, ".")
    assert (row["state"], name in row["error"]) == ("unreadable", True)
    Path("config.json").unlink()
    assert "no config.json" in listed(capsys, tmp_path)[0]["error"]


def test_runs_are_listed_with_their_state_and_result(learned_run, tmp_path, capsys):
    for name in ("damaged", "failed", "finished", "going", "stopped"):
        folder = shutil.copytree(DATA / "format_1/mpdqn", tmp_path / "study" / name)
        if name != "finished":
            (folder / "result.json").unlink()
    (tmp_path / "study/damaged/config.json").write_text("{")
    (tmp_path / "study/failed.log").write_text(f"Error: an old one\n{ATTEMPT_MARK}Error: No room\n")
    (tmp_path / "study/seed=0.log").write_text("Error: It never began\n")
    with RunFolder(tmp_path / "study/going").lock(0):
        *rows, ours = listed(capsys, tmp_path, learned_run)
        assert cli.main(flags("runs", tmp_path)) == 0
    assert [row["state"] for row in rows] == ["unreadable", "failed", "finished", "running", "failed", "stopped"]
    assert rows[1]["error"].startswith("Error: No room")
    assert re.search(r"going +1v0 +mpdqn +\d+ +running at 100% +330 ", capsys.readouterr().out)
    result, evaluations = RunFolder(learned_run).read_result(), load_log(learned_run, table="evaluations")
    assert (ours["steps"], ours["best"]) == (result["steps"], result["best"]["goal_rate"])
    assert ours["last"] == evaluations["eval_goal_rate"][-1]


def test_runs_are_listed_beside_a_folder_that_cannot_be_read(tmp_path, capsys):
    for name in "abc":
        shutil.copytree(DATA / "format_1/mpdqn", tmp_path / name)
    for mode in (0o000, 0o100, 0o400):
        with with_mode(tmp_path / "b", mode):
            rows = listed(capsys, tmp_path)
        assert [row["state"] for row in rows] == ["finished", "unreadable", "finished"]

"""A run's record of the versions and commits that made it."""

import shutil

import numpy as np
from helpers import DATA, ROOT, flags, run, train_here

from hfo_marl.runs.folder import RunFolder


def test_a_run_stores_the_software_that_began_it_and_that_resumed_it(tmp_path, monkeypatch, no_curves):
    folder = RunFolder(shutil.copytree(DATA / "format_1/mpdqn", tmp_path / "run"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "method.py").write_text("first")
    for command in ("init", "add method.py", "-c user.name=a -c user.email=a@localhost commit -m first"):
        run(flags("git", command))
    for limit, text in ((340, "first"), (350, "first"), (360, "edited")):
        (tmp_path / "method.py").write_text(text)
        train_here("--resume --max-steps", limit, "--run-dir", folder.path)
    released, clean, edited = folder.read_config()["software"]
    assert released == {"hfo_marl": "0.1.0"}
    assert clean["project_commit"] == run(flags("git rev-parse HEAD")).stdout.strip()
    assert (clean["project_modified"], edited["project_modified"]) == (False, True)
    assert clean["libraries"]["numpy"] == np.__version__
    ours = run(flags("git rev-parse HEAD"), cwd=ROOT, check=False).stdout.strip()
    assert clean["commit"] == (ours if (ROOT / ".git").exists() else None)

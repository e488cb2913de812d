"""Played episodes as a GIF and as a page."""

import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import flags, run
from PIL import Image

from hfo_marl import cli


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
        r'id="play">Play<.*id="clock">Step 7 of \d+<.*Attacker 11</td><td>(dash|turn|kick)', shown, re.DOTALL
    )
    assert "<h1>&lt;b&gt;$run" in shown

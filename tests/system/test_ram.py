"""A run that cannot fit is refused at the start, with the option that is the cause."""

import io
import re
import resource
import sys
import zipfile

import numpy as np
import pytest
from helpers import flags, run, train, train_here
from PIL import Image

from hfo_marl import HfoMarlError, cli, load_policy
from hfo_marl.analysis.gifs import write_gif
from hfo_marl.game.drawing import draw_match
from hfo_marl.game.frames import COLUMNS
from hfo_marl.game.scenario import Scenario
from hfo_marl.review.episode import Episode
from hfo_marl.review.player import gif_frames
from hfo_marl.system.ram import cgroup_room
from hfo_marl.tasks.hfo.task import HfoTask

VERSION_2 = ("0::/a/b", "a", "memory.max")
VERSION_1 = ("4:memory:/a/b", "memory/a", "memory.limit_in_bytes")


@pytest.mark.parametrize(
    ("version", "files", "room"),
    [
        (VERSION_2, {"memory.stat": "anon 300\nfile 600\n"}, 700),
        (VERSION_1, {"memory.stat": "total_rss 300\ntotal_cache 600\n"}, 700),
        (VERSION_2, {"memory.stat": "anon 300\nfile 600\nshmem 500\n"}, 200),
        (VERSION_1, {"memory.stat": "total_rss 300\ntotal_shmem 500\n"}, 200),
        (VERSION_1, {"memory.usage_in_bytes": "400\n"}, 600),
        (VERSION_2, {}, 1000),
    ],
)
def test_a_parent_cgroups_limit_counts_with_whatever_files_it_has(tmp_path, version, files, room):
    line, folder, limit_file = version
    (tmp_path / folder / "b").mkdir(parents=True)
    (tmp_path / "membership").write_text(line)
    for name, text in {f"b/{limit_file}": "max\n", limit_file: "1000\n", **files}.items():
        (tmp_path / folder / name).write_text(text)
    assert cgroup_room(tmp_path / "membership", tmp_path) == room


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("--batch-size 1e9", "Lower --batch-size 1000000000"),
        ("--hidden 99999-99999-99999", "Lower --hidden 99999-99999"),
        ("--state-log-size 1e10", "Lower --state-log-size"),
        ("--algorithm ppo --steps-per-update 1e10", "Lower --steps-per-update"),
        (
            "--backend served --num-envs 20000 --frames-per-trial 2",
            "Lower --num-envs 20000, as each match has processes",
        ),
    ],
)
def test_the_advice_names_the_option_that_takes_the_memory(tmp_path, monkeypatch, text, advice):
    monkeypatch.setattr(HfoTask, "open", lambda *_: pytest.fail("it would start servers"))
    with pytest.raises(HfoMarlError, match=advice):
        train_here(text, "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_evaluation_counts_its_servers_too(monkeypatch, capsys):
    monkeypatch.setattr(HfoTask, "open", lambda *_: pytest.fail("it would start servers"))
    assert cli.main(flags("evaluate 1v0 --backend served --num-envs 20000 --episodes 20000")) == 2
    assert "Lower --num-envs" in capsys.readouterr().err


@pytest.mark.parametrize("limit", ["over what it imports", "under it"])
def test_ulimit_gets_a_clear_refusal(tmp_path, limit):
    program = "import psutil, hfo_marl.training.session; print(psutil.Process().memory_info().vms)"
    size = 300_000_000 if limit == "under it" else int(run([sys.executable, "-c", program]).stdout) + 500_000_000
    result = train(
        1,
        "--replay-size 1GB --run-dir",
        tmp_path / "run",
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size)),
    )
    assert re.fullmatch(r"Error.*`ulimit -v`.*\n", result.stderr)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("trick", ["a member", "a member's header", "the settings"])
def test_a_small_policy_file_cannot_claim_much_memory(tmp_path, trick):
    team, path = load_policy("1v0"), tmp_path / "policy.npz"
    if trick == "the settings":
        team.about["settings"]["hidden"] = [99_999, 99_999]
    team.save(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive, archive.open("agent0/more.npy", "w") as member:
        size = {"a member": 50_000_000, "a member's header": 10**13, "the settings": 0}[trick]
        np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": (size,)})
        member.write(bytes(size if trick == "a member" else 0))
    with pytest.raises(HfoMarlError, match=r"would expand to|its header promises|sizes that its settings give"):
        load_policy(path)


def test_a_gifs_frames_are_not_held_in_ram():
    scenario, frames, sizes = Scenario(), 300, []
    shown = np.zeros((frames, 2, COLUMNS), np.float32)
    shown[:, 0, 0], shown[:, 1, 0], shown[:, 1, 1] = np.arange(frames) / 10, 50 - np.arange(frames) / 10, 20
    episode = Episode(0, scenario.roster, shown, 4)

    def held():
        blocks = Image.core.get_stats()
        return blocks["allocated_blocks"] - blocks["freed_blocks"]

    class Watched(io.BytesIO):
        def write(self, content):
            sizes.append(held())
            return super().write(content)

    before = held()
    write_gif(gif_frames([episode], "1v0"), file := Watched())
    assert max(sizes) - before < 30  # images in Pillow's memory
    gif = Image.open(io.BytesIO(file.getvalue()))
    assert gif.n_frames == frames
    gif.seek(200)
    drawn = draw_match(shown[200], scenario.roster, "1v0, episode 0, step 200")
    assert np.abs(np.asarray(gif.convert("RGB"), dtype=int) - drawn).max() < 60

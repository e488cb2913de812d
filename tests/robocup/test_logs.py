"""RoboCup's game logs, out and in."""

import gzip
import json
import re
import tracemalloc

import numpy as np
import pytest
from helpers import TINY, flags, train_here

from hfo_marl import cli
from hfo_marl.game import actions, frames
from hfo_marl.game.scenario import Scenario
from hfo_marl.review.logged import LoggedMatch
from hfo_marl.robocup.shows import EVERYONE, ShowReader, ShowWriter, rows_of
from hfo_marl.sim.simulator import Simulator


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "match.rcg"
    assert cli.main(flags("replay 4v5 --defense-team helios --episodes 16 --out", path)) == 0
    return path


def read(path):
    return [(episode.ending, episode.steps) for episode in LoggedMatch(path).episodes()]


def test_a_show_keeps_a_frame_and_lists_all_22_players_as_viewers_demand():
    scenario = Scenario(offense_agents=0, offense_npcs=2, defense_npcs=2)
    simulator, writer, reader = Simulator(scenario, 1, 0), ShowWriter(scenario.roster, {1: "a", -1: "b"}), ShowReader()
    contacts = set()
    for cycle in range(3000):
        frame = simulator.frames()[0]
        shown = reader.read(record := f"(show {cycle} {writer.objects(frame)})").frame[rows_of(scenario.roster)]
        np.testing.assert_allclose(shown[:, : frames.COMMAND], frame[:, : frames.COMMAND], atol=6e-3)
        if cycle:
            np.testing.assert_array_equal(*(one[1:, [frames.COMMAND, frames.CONTACT]] for one in (shown, frame)))
        contacts |= set(frame[:, frames.CONTACT])
        simulator.restart(simulator.step(np.zeros((1, 0, 3), np.float32)) > 0)
    assert contacts == {frames.NO_CONTACT, frames.KICKED, frames.TACKLED, frames.CAUGHT}
    assert re.findall(r"\(\(([lr]) (\d+)\)", record) == [("lr"[side < 0], str(shirt)) for side, shirt in EVERYONE]


def test_replay_writes_a_pair_that_replay_and_fit_team_read(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(flags("replay", log)) == 0
    assert re.search(r"tackle at -?\d+°", (tmp_path / "match.html").read_text().replace("\\u00b0", "°"))
    assert cli.main(flags("replay", log)) == 2  # it would replace that page unasked
    (tmp_path / "mine.rcl").write_text("mine")
    assert cli.main(flags("replay 1v0 --out mine.rcg")) == 2
    assert cli.main(flags("fit-team", log, "--updates 1 --out model.npz")) == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: re.sub(r"(\(s \S+ \S+ \S+) \S+\)", r"\1)", text.replace("ULG5", "ULG4")),
        lambda text: text.replace("ULG5", "ULG6").replace("(v h 90) ", "(v h 90) (fp 0 0) "),
    ],
)
def test_other_versions_and_line_ends_read_alike_also_gzipped(log, tmp_path, change):
    (path := tmp_path / "other.rcg.gz").write_bytes(gzip.compress(change(log.read_text()).encode(), 1))
    assert read(path) == read(log)


def test_without_the_referees_calls_the_endings_are_worked_out(log, tmp_path):
    (path := tmp_path / "bare.rcg").write_text(re.sub(r".*\(referee.*\n", "", log.read_text()))
    assert read(path) == read(log)[:-1]  # nothing tells that the last one has ended
    assert len({ending for ending, _ in read(path)}) > 1


def test_a_log_that_is_cut_short_is_named_and_its_whole_episodes_are_read(log, tmp_path, capsys):
    content = gzip.compress(log.read_bytes(), 1)
    (path := tmp_path / "cut.rcg.gz").write_bytes(content[: len(content) // 2])
    assert 2 < len(episodes := read(path)) < 16
    assert episodes == read(log)[: len(episodes)]
    assert "cut.rcg.gz is cut short after cycle" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: ["ULG\x03\x00\x01"], "not a game log of version 4 to 6"),
        (lambda lines: lines[:6], "has no cycle of a match"),
        (lambda lines: lines[:30], "has no whole episode"),
        (lambda lines: [*lines[:19], lines[19][:300], *lines[20:]], "damaged in line 20"),
        (lambda lines: [*lines[:19], lines[19][300:], *lines[20:]], "damaged in line 20"),
        (lambda lines: [*lines[:19], re.sub(r"\(b\) \S+", "(b) nan", lines[19]), *lines[20:]], "damaged in line 20"),
        (lambda lines: [*lines[:19], "(" * 10**6], "line 20, which is far too long"),
    ],
)
def test_a_damaged_or_foreign_log_is_named_with_the_place(log, tmp_path, capsys, change, message):
    (path := tmp_path / "bad.rcg").write_text("\n".join(change(log.read_text().splitlines())) + "\n")
    for command, out in (("replay", "out.html"), ("report", "out")):
        assert cli.main(flags(command, path, "--out", tmp_path / out)) == 2
        assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def full_match(path, cycles, name="Reds"):
    """The left team's number 9 shoots a goal every 50 cycles, and the right team's number 9 in between."""
    writer, lines = ShowWriter(EVERYONE, {1: name, -1: "Blues"}), ["ULG5", f"(team 1 {name} Blues 0 0)"]
    for cycle in range(cycles):
        side, age, frame = 1 - 2 * (cycle // 25 % 2), cycle % 25, np.zeros((23, frames.COLUMNS), np.float32)
        frame[1:, frames.X], frame[1:, frames.Y], frame[:, frames.COMMAND] = (
            np.linspace(-40, 40, 22),
            20,
            actions.NOOP_COMMAND,
        )
        frame[0, frames.X] = side * (40 + 2.6 * max(0, age - 19))
        frame[shooter := 9 if side > 0 else 20, :2] = side * 39.5, 0
        if age == 20:
            frame[shooter, [frames.COMMAND, frames.CONTACT]] = actions.KICK_COMMAND, frames.KICKED
        lines += {0: [f"(playmode {cycle + 1} play_on)"], 24: [f"(playmode {cycle + 1} goal_{'lr'[side < 0]})"]}.get(
            age, []
        )
        lines.append(f"(show {cycle + 1} {writer.objects(frame)})")
    path.write_text("\n".join([*lines, '(msg 1 1 "(result)")\n']))
    return path


def test_a_full_match_is_seen_from_each_teams_side_and_their_names_stay_text(tmp_path):
    path = full_match(tmp_path / "match.rcg", 75, name := "</script><b>")
    assert cli.main(flags("report", path, "--out", tmp_path / "out")) == 0
    left, right = json.loads((tmp_path / "out/report.json").read_text())["surveys"]
    assert {ending: row["episodes"] for ending, row in left["endings"].items()} == {
        f"goal for {name}": 2,
        "goal for Blues": 1,
    }
    assert (left["shots"], right["shots"]) == ([[40, 0, "goal", 0], [40, 0, "goal", 2]], [[40, 0, "goal", 1]])
    assert cli.main([*flags("replay", path, "--out", tmp_path / "out/goals.html", "--only"), "Goal for blues"]) == 0
    assert cli.main(flags("replay", path, "--out", tmp_path / "out/goals.html", "--only goal")) == 0
    assert not [page for page in (tmp_path / "out").glob("*.html") if name in page.read_text()]


def test_a_long_log_is_reported_in_flat_memory_and_refused_as_one_replay(tmp_path, monkeypatch, capsys):
    peaks = []
    for cycles in (400, 1600):
        path = full_match(tmp_path / f"{cycles}.rcg", cycles)
        tracemalloc.start()
        assert sum(1 for _ in LoggedMatch(path).episodes()) == cycles // 25
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    monkeypatch.setattr("hfo_marl.commands.replay.LONGEST", 1000)
    assert cli.main(flags("replay", path, "--out", tmp_path / "out.html")) == 2
    assert "Choose episodes with --only" in capsys.readouterr().err
    assert cli.main(flags("replay", path, "--only 60 --out", tmp_path / "out.html")) == 0


@pytest.mark.usefixtures("no_curves")
def test_training_logs_its_first_match_and_a_resumed_run_adds_a_pair(tmp_path):
    train_here(TINY, "--scenario 2v1 --one-process --game-logs --max-steps 1600 --run-dir", tmp_path)
    train_here("--resume --max-steps 3200 --run-dir", tmp_path)
    logs = sorted((tmp_path / "rank0/game_logs").iterdir())
    assert [path.name for path in logs] == ["game0001.rcg", "game0001.rcl", "game0002.rcg", "game0002.rcl"]
    assert [steps for _, steps in read(logs[0])] == [39, 39]

"""Reading logs, binning and grouping them, and a report from start to end."""

import csv
import itertools
import json
import operator
import pickle
import re
import shutil
import urllib.parse

import numpy as np
import pytest
from helpers import DATA, TINY, flags, train_here
from PIL import Image

from hfo_marl import cli, load_log
from hfo_marl.analysis.groups import group_runs, smoothed
from hfo_marl.analysis.sources import RunCollection
from hfo_marl.analysis.summary import HEAT_EDGES, RunSummary, bin_logs
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.simulator import Simulator

OLDER = "{rank}_2021-01-05 10:11:{second:02}.131415_{seed}_{mode}-ro:0.1.npy"


def older_log(folder, rewards, rank=0, seed=57384584, mode="RND+EG", width=6):
    path = folder / OLDER.format(rank=rank, second=seed % 60, seed=seed, mode=mode)
    np.save(path, np.c_[rewards, np.ones((len(rewards), width - 1))])
    return path


def analyze(capsys, out, *parts):
    assert cli.main(flags("analyze", *parts, "--json --out", out)) == 0
    return json.loads(capsys.readouterr().out)


def test_smoothing_leaves_a_straight_line_where_it_is_from_the_first_point(tmp_path):
    (summary,) = RunCollection([older_log(tmp_path, 5 + np.arange(1, 4001))]).runs
    positions, values = smoothed(summary, "episode_reward", "episodes", 0.2)
    np.testing.assert_allclose(values, 5 + positions)


def test_binning_in_chunks_loses_no_row_and_skips_nan():
    values = np.random.default_rng(0).normal(size=200_001)
    values[::7] = np.nan
    series = bin_logs([{"loss": values}], {})
    assert (series.sums.sum(), series.counts.sum()) == pytest.approx((np.nansum(values), np.isfinite(values).sum()))
    assert series.final["loss"] == pytest.approx(np.nanmean(values[180_000:]))


def test_older_logs_are_grouped_by_their_names_and_summed_up(tmp_path, capsys):
    for seed, final in enumerate((1, 2, 3, 10)):
        for rank in range(2):
            older_log(tmp_path, [0.5] * 10 * (seed + 1) + [final] * 60, rank, seed, width=8)
    older_log(tmp_path, [0.5] * 50, mode="CE")
    result = analyze(capsys, tmp_path / "out", tmp_path, "--threshold 1.5 --smooth 0 --columns column_7")
    other, ours = result["groups"]
    assert (ours["settings"], ours["runs"], ours["mean"], ours["iqm"]) == ({"exploration": "RND+EG"}, 4, 4, 2.5)
    assert (ours["reached"], ours["episodes_to_threshold"]) == (3, 36)  # the median of 21, 31, 41 and never
    assert (other["reached"], other["episodes_to_threshold"], other["mean_low"]) == (0, None, None)


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ([{"seed": 0, "log_every": 5}, {"seed": 1, "log_every": 9}], ["run"]),
        ([{"seed": 0, "log_every": 5}, {"seed": 0, "log_every": 10}], ["log_every=5", "log_every=10"]),
        ([{"seed": 0, "max_episodes": 5}, {"seed": 1, "max_episodes": 9}], ["max_episodes=5", "max_episodes=9"]),
        ([{"seed": 0, "alpha": 1}, {"seed": 1, "alpha": 3}], ["alpha=1", "alpha=3"]),
        ([{"tau": 1, "algorithm": "ppo"}, {"tau": 2, "algorithm": "td3"}], ["algorithm=ppo", "algorithm=td3"]),
    ],
)
def test_only_repeats_are_pooled(settings, labels):
    assert [group.label for group in group_runs([RunSummary("run", of_run, {}) for of_run in settings])] == labels


def test_a_loss_reaches_its_threshold_from_above(tmp_path):
    np.save(tmp_path / "log.npy", np.arange(10.0, 0, -1)[:, None].repeat(6, axis=1))
    (group,) = group_runs(RunCollection([tmp_path]).runs)
    assert group.summary("critic_loss", 3, 0)["episodes_to_threshold"] == 8


def test_an_older_state_log_gives_positions_and_unused_rows_are_dropped(tmp_path):
    log = older_log(tmp_path, np.ones(5))
    np.save(log, np.r_[np.load(log), np.zeros((9000, 6))])
    simulator = Simulator(Scenario(), 1, 0)
    simulator.place(0, [40.3, 10.2, 0, 0], [[10.2, -20.2, 0, 0, 70, 8000, 1, 1]])
    np.save(log.with_name("timestep-" + log.name), simulator.observations[0].repeat(3, axis=0))
    (summary,) = RunCollection([tmp_path]).runs
    assert summary.series["episodes"].final["episode_reward"] == 1
    for name, place in (("agents", (10.2, -20.2)), ("ball", (40.3, 10.2))):
        assert (
            summary.heat[name][
                tuple(np.searchsorted(edges, at) - 1 for edges, at in zip(HEAT_EDGES, place, strict=True))
            ]
            == 3
        )


def test_bad_files_are_named_with_their_cause_and_the_rest_analyzed(tmp_path, capsys):
    good = older_log(tmp_path, np.ones(50))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut short.npy").write_bytes(good.read_bytes()[:-50])
    (tmp_path / "header.npy").write_bytes(good.read_bytes()[:30])
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps([1]))
    np.save(tmp_path / "pickled.npy", np.array([{}, {}]))
    np.save(tmp_path / "shape.npy", np.ones((5, 2)))
    result = analyze(capsys, tmp_path / "out", tmp_path, tmp_path / "No such.npy", "--columns episode_reward")
    causes = dict(re.fullmatch(r"Cannot read .*/(.*?)\.npy: (.*)", line).groups() for line in result["left_out"])
    assert len(causes) == 7
    assert all(name in cause for name, cause in causes.items())
    assert result["groups"][0]["mean"] == 1
    assert cli.main(flags("analyze", tmp_path / "empty.npy", "--out", tmp_path / "none")) == 2


def test_a_name_stays_text_in_the_page_and_the_csv(tmp_path, capsys):
    name = '=cmd|"<img src=x onerror=alert(1)> $x_$'
    np.save(tmp_path / f"{name}.npy", np.ones((9, 6)))
    analyze(capsys, tmp_path / "out", tmp_path / f"{name}.npy", "--columns episode_reward")
    assert "<img src=x" not in (tmp_path / "out/report.html").read_text()
    with (tmp_path / "out/summary.csv").open() as file:
        assert next(csv.DictReader(file))["group"] == "'" + name


def test_a_run_becomes_a_whole_report(learned_run, tmp_path, capsys):
    (group,) = analyze(
        capsys, tmp_path, learned_run, "--x time --threshold 0.5 --columns eval_goal_rate critic_loss memory_mb"
    )["groups"]
    evaluations, progress = (load_log(learned_run, table=table) for table in ("evaluations", "progress"))
    assert group["mean"] == evaluations["eval_goal_rate"][-1]
    assert group["steps_to_threshold"] == evaluations["total_steps"][evaluations["eval_goal_rate"] >= 0.5][0]
    assert 0 < group["seconds_to_threshold"] <= progress["seconds"][-1]
    for name in ("eval_goal_rate", "critic_loss", "memory_mb", "outcomes", "positions-1"):
        assert Image.open(tmp_path / f"figures/{name}.png").width > 800
        assert (tmp_path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert not re.search(r'(src|href)="(?!data:)', (tmp_path / "report.html").read_text())


def test_a_log_inside_a_run_keeps_its_column_names(learned_run):
    assert list(load_log(learned_run / "rank1/episodes.npy")) == list(load_log(learned_run, 1))
    assert len(group_runs(RunCollection([learned_run, learned_run / "rank1/episodes.npy"]).runs)[0].runs) == 1


def labels(*paths):
    return {group.label: len(group.runs) for group in group_runs(RunCollection(paths).runs)}


def test_a_named_intrinsic_reward_is_not_reported_as_the_one_that_it_replaces(tmp_path):
    for seed, mode in enumerate(("", "--exploration EG")):
        train_here(
            TINY, f"--scenario 2v0 --intrinsic CE {mode} --max-steps 800 --seed {seed} --run-dir", tmp_path / str(seed)
        )
    assert labels(tmp_path) == {"2v0 td3 EG (CE)": 2}


def test_logs_of_one_name_in_two_folders_are_two_groups(tmp_path):
    for folder in ("td3", "ppo"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "log.npy", np.ones((9, 6)))
    assert labels(tmp_path) == {"file=ppo/log": 1, "file=td3/log": 1}


@pytest.mark.parametrize(
    "respell",
    [
        *(operator.methodcaller("replace", ":", sign) for sign in ("", "%3A", "_", "-", ".", " ", "\uf03a", "\ua789")),
        urllib.parse.quote,
        str.upper,
    ],
)
def test_older_names_are_read_however_their_signs_were_changed(tmp_path, respell):
    for mode, seed, rank in itertools.product(("RND+EG", "CE"), (1, 2), (0, 1)):
        path = older_log(tmp_path, np.ones(9), rank, seed, mode)
        path.rename(path.with_name(respell(path.name)))
    assert labels(tmp_path) == {"exploration=CE": 2, "exploration=RND+EG": 2}
    assert {run.settings["ro"] for run in RunCollection([tmp_path]).runs} == {0.1}


def test_older_logs_in_two_folders_are_two_groups(tmp_path):
    for seed, folder in enumerate(("td3", "ppo")):
        (tmp_path / folder).mkdir()
        older_log(tmp_path / folder, np.ones(9), seed=seed)
    assert labels(tmp_path) == {"folder=ppo": 1, "folder=td3": 1}


def test_a_log_that_may_be_transposed_gets_a_warning(tmp_path, capsys):
    np.save(tmp_path / "short.npy", np.ones((6, 12)))
    (warning,) = analyze(capsys, tmp_path / "out", tmp_path, "--columns episode_reward")["warnings"]
    assert "short.npy is read as six episodes" in warning


def test_a_runs_log_of_another_width_or_without_its_config_is_left_out(tmp_path):
    wider, bare = (shutil.copytree(DATA / "format_1/mpdqn", tmp_path / name) for name in ("wider", "bare"))
    np.save(wider / "rank0/episodes.npy", np.ones((40, 14)))
    (bare / "config.json").unlink()
    assert "names 13 columns" in RunCollection([wider]).problems[0]
    assert [run.name for run in RunCollection([bare]).runs] == ["episodes"]


def test_a_log_of_three_columns_gives_their_curves(tmp_path, capsys):
    np.save(tmp_path / "PDQN1.npy", np.c_[np.linspace(0, 9, 50), np.full(50, 80), np.arange(50) >= 20])
    np.save(tmp_path / "other.npy", np.full((50, 3), 0.5))
    assert list(load_log(tmp_path / "other.npy")) == ["episode_reward", "column_1", "column_2"]
    (group,) = analyze(capsys, tmp_path / "out", tmp_path / "PDQN1.npy")["groups"]
    assert (group["metric"], group["mean"]) == ("goal_rate", 1)
    assert {path.stem for path in tmp_path.glob("out/figures/*.png")} == {"episode_reward", "steps", "goal_rate"}


def with_header(path, shape):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})


def with_config(path, edit):
    config = shutil.copytree(DATA / "format_1/mpdqn", path) / "config.json"
    content = json.loads(config.read_text())
    edit(content)
    config.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("turned.npy", lambda path: np.save(path, np.ones((6, 500))), "transposed"),
        ("long.npy", lambda path: np.save(path, np.ones((20, 200))), "transposed"),
        ("caf\udce9.npy", lambda path: np.save(path, np.ones((9, 6))), "not UTF-8"),
        ("negative.npy", lambda path: with_header(path, (-5, 6)), "impossible shape"),
        ("wide.npy", lambda path: with_header(path, (0, 10**6)), "too many columns"),
        ("keyless", lambda path: with_config(path, lambda config: config.pop("progress_columns")), "progress_columns"),
        ("nameless", lambda path: with_config(path, lambda config: config["columns"].clear()), "episode_reward"),
        ("typo", lambda path: with_config(path, lambda config: config["settings"].update(offense_agents="x")), "'x'"),
    ],
)
def test_an_odd_file_is_named_and_left_out(tmp_path, name, make, cause):
    np.save(tmp_path / "good.npy", np.ones((9, 6)))
    make(tmp_path / name)
    collection = RunCollection([tmp_path])
    assert [run.name for run in collection.runs] == ["good"]
    (problem,) = collection.problems
    assert name in problem
    assert cause in problem

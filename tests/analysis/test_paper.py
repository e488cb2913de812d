"""What `analyze` gives a paper: names, order, comparisons, LaTeX, and the numbers behind each figure."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from helpers import DATA, flags, run
from PIL import Image

from hfo_marl import cli, load_log
from hfo_marl.analysis import figures, latex
from hfo_marl.analysis.comparisons import compare
from hfo_marl.analysis.groups import group_runs
from hfo_marl.analysis.sources import RunCollection

# Each run's goal rates at three evaluations. All that did not score were captured.
RATES = {
    0.1: [(0.2, 0.9, 0.5), (0.1, 0.8, 0.6), (0.3, 0.95, 0.7)],
    0.5: [(0.1, 0.2, 0.1), (0.2, 0.3, 0.3), (0.1, 0.4, 0.55)],
}
AWKWARD = r"[1] *_ours_ 50% & $x^2$ #{}~ \input{/etc/passwd} <a|b> -- λ=0.9 é 漢"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    for ro, runs in RATES.items():
        for seed, rates in enumerate(np.array(runs)):
            folder = shutil.copytree(DATA / "format_1/rnd_explorer", home / f"{ro}-{seed}")
            config = json.loads((folder / "config.json").read_text())
            config["settings"] |= {"ro": ro, "seed": seed}
            (folder / "config.json").write_text(json.dumps(config))
            np.save(folder / "evaluations.npy", np.c_[[100, 200, 300], rates, [50] * 3, 1 - rates, np.zeros((3, 2))])
    return home


def analyze(capsys, study, out, *words):
    assert cli.main(["analyze", str(study), "--out", str(out), "--columns", "eval_goal_rate", *words]) == 0
    return capsys.readouterr()


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_labels_order_and_width_reach_every_table_and_figure(study, tmp_path, capsys):
    words = ["--label", "ro=0.1", "Ours", "--label", "0.5", "Theirs", "--order", "Theirs", "--width", "8.5cm"]
    printed = analyze(capsys, study, tmp_path, *words)
    assert re.search(
        r"last policy.*reached 0\.9  steps to 0\.9.*\nTheirs .* 0/3 +never.*\nOurs .* 2/3 +200 ", printed.out
    )
    assert Image.open(tmp_path / "figures/eval_goal_rate.png").width == int(8.5 / 2.54 * 200)
    assert re.findall(r"^(\w+) & 3 & \d+ & (\S+)", (tmp_path / "summary.tex").read_text(), re.MULTILINE) == [
        ("Theirs", "0.317"),
        ("Ours", "0.600"),
    ]
    runs = [
        (row["group"], row["seed"], row["value"], row["steps_to_threshold"]) for row in table(tmp_path / "runs.csv")
    ]
    assert runs[2:] == [("Theirs", "2", "0.55", ""), ("Ours", "0", "0.5", "200.0"), ("Ours", "1", "0.6", ""), runs[5]]
    (pair,) = table(tmp_path / "comparisons.csv")
    assert (pair["group"], pair["against"], float(pair["probability"])) == ("Theirs", "Ours", pytest.approx(1 / 9))
    means = [float(row["mean"]) for row in table(tmp_path / "curves/eval_goal_rate.csv") if row["group"] == "Ours"]
    assert means == pytest.approx(np.mean(RATES[0.1], axis=0))
    values = [float(row["value"]) for row in table(tmp_path / "curves/eval_goal_rate.runs.csv")]
    assert values == np.ravel([RATES[0.5], RATES[0.1]]).tolist()


def played_again(source, folder, **fresh):
    """A copy of a run, whose best policy got this on fresh seeds."""
    result = json.loads((shutil.copytree(source, folder) / "result.json").read_text())
    result |= {"best": result["best"] | fresh, "best_step": 200, "chosen_by": result["best"]}
    (folder / "result.json").write_text(json.dumps(result))
    return folder


def test_the_best_policy_counts_with_its_figure_from_fresh_seeds_or_not_at_all(tmp_path, capsys):
    outcomes = {"goal": 1, "captured_by_defense": 9, "out_of_bounds": 0, "out_of_time": 0}
    fresh = played_again(DATA / "release_2/td3", tmp_path / "runs/fresh", goal_rate=0.1, episodes=10, outcomes=outcomes)
    older = shutil.copytree(DATA / "release_2/td3", tmp_path / "runs/older")
    (older / "config.json").write_text((older / "config.json").read_text().replace('"seed": ', '"seed": 1'))
    rates = np.array([0.05, 0.31, 0.12])
    for folder in (fresh, older):
        np.save(folder / "evaluations.npy", np.c_[[100, 200, 300], rates, [50] * 3, 1 - rates, np.zeros((3, 2))])
    result = json.loads(analyze(capsys, tmp_path / "runs", tmp_path, "--policy=best", "--json").out)
    (group,) = result["groups"]
    assert (group["policy"], group["mean"], group["run_names"]) == ("best", 0.1, ["fresh"])
    assert "--resume" in result["warnings"][-1]
    assert table(tmp_path / "curves/outcomes.csv")[0]["eval_captured"] == "0.9"
    assert [float(row["mean"]) for row in table(tmp_path / "curves/eval_goal_rate.csv")] == rates.tolist()
    assert cli.main(flags("analyze --policy best", older, "--out", tmp_path)) == 2
    assert cli.main(flags("runs --json", tmp_path / "runs")) == 0
    assert [(row["last"], row["best"]) for row in json.loads(capsys.readouterr().out)["runs"]] == [
        (0.12, 0.1),
        (0.12, None),
    ]


def test_an_evaluation_that_stopped_its_run_by_being_high_gives_way_to_the_fresh_one(tmp_path):
    folder = played_again(DATA / "release_2/td3", tmp_path / "run", goal_rate=0.1)
    (folder / "result.json").write_text((folder / "result.json").read_text().replace("max_steps", "stop_when"))
    np.save(folder / "evaluations.npy", [[200, 0.31, 50, 0.69, 0, 0]])
    assert RunCollection([folder]).runs[0].final("eval_goal_rate") == 0.1


def test_after_self_play_each_side_has_its_own_best_policy(tmp_path):
    defense = {"side": "defense", "anchors": {"base": 0.3}}
    folder = played_again(DATA / "release_2/self_play", tmp_path / "run", anchors={"mark": 0.6}, defense=defense)
    (group,) = group_runs(RunCollection([folder], "best").runs)
    assert [group.finals(f"eval_{name}").tolist() for name in ("offense_vs_mark", "defense_vs_base")] == [[0.6], [0.3]]
    assert group.sign("eval_defense_vs_base") == -1


def test_a_lower_value_wins_where_lower_is_better(study):
    ours, theirs = groups = group_runs(RunCollection([study]).runs)
    for metric in ("eval_goal_rate", "eval_captured"):
        assert compare(groups, metric)[0]["probability"] == pytest.approx(8 / 9)
    (row,) = compare(groups, "eval_goal_rate", baseline=ours)
    assert (row["group"], row["difference"]) == (theirs.label, pytest.approx(0.95 / 3 - 0.6))


def test_zeros_are_left_out_and_the_figures_of_speed_and_ram_folded(study, tmp_path, monkeypatch):
    def save_nothing(figure, stem):
        stem.touch()
        return stem

    monkeypatch.setattr(figures, "save", save_nothing)
    assert cli.main(flags("analyze", study / "0.1-0", "--out", tmp_path)) == 0
    shown, folded = (tmp_path / "report.html").read_text().split("<summary>Speed and memory")
    assert ('alt="critic_loss"' in shown, 'alt="memory_mb"' in shown, 'alt="memory_mb"' in folded) == (1, 0, 1)
    assert not load_log(study / "0.1-0")["passes"].any()
    assert re.search("Always 0 or empty, and not drawn: [^<]*passes", folded)
    assert not (tmp_path / "figures/passes").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--label ro=7 Ours", "names no group. Choose one of 'ro=0.1', 'ro=0.5'"),
        ("--label ro=0.1 ro=0.5", "two groups"),
        ("--order nope", "--order 'nope'"),
        ("--baseline nope", "--baseline 'nope'"),
        ("--where ro=7", "They have: 0.1, 0.5"),
        ("--where senario=1v0", "Did you mean 'scenario'"),
        ("--width 85", "8.5cm"),
        ("--policy best --metric critic_loss", "is from training"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(study, tmp_path, capsys, words, message):
    assert cli.main(flags("analyze", study, words, "--out", tmp_path / "report")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "report").exists()


def test_a_users_text_stays_text_in_latex():
    assert latex.escaped(r"a_b \input{x} 5%") == r"a\_b \textbackslash{}input\{x\} 5\%"
    assert latex.escaped("[1] λ--é\n") == r"{}[1] \ensuremath{\lambda}-{}-\'{e}(U+000A)"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_tables_compile_without_any_package(study, tmp_path, capsys):
    analyze(capsys, study, tmp_path, "--label", "ro=0.5", AWKWARD)
    every_sign = latex.escaped(" ".join(map(chr, [*range(0x500), *range(0x2000, 0x2300)])))
    body = rf"\input{{summary}}\par\input{{comparisons}} {every_sign}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    run(flags("pdflatex -interaction=nonstopmode -halt-on-error paper.tex"), cwd=tmp_path, errors="replace")
    assert (tmp_path / "paper.pdf").stat().st_size > 1000

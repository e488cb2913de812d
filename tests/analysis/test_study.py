"""Which runs a report counts, what it says of them, and what it leaves alone."""

import csv
import json
import shutil

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from helpers import DATA, contents, flags
from matplotlib import font_manager
from scipy import stats

from hfo_marl import cli
from hfo_marl.analysis import figures, fonts, tables
from hfo_marl.runs.folder import settings_checksum


def edit_json(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def made_up_run(folder, seed, rate, steps=600, **settings):
    """A finished run whose goal rate rises to `rate`."""
    shutil.copytree(DATA / "format_1/mpdqn", folder, ignore=shutil.ignore_patterns("checkpoints", "tensorboard"))
    edit_json(
        folder / "config.json", lambda content: content["settings"].update({"max_steps": steps, **settings}, seed=seed)
    )
    edit_json(folder / "result.json", lambda content: content.update(steps=steps))
    rates = np.array([0.1, rate])
    np.save(folder / "evaluations.npy", np.c_[[steps / 2, steps], rates, [50, 50], 1 - rates, np.zeros((2, 2))])
    return folder


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, rate in enumerate((0.96, 0.97, 0.98)):
        made_up_run(tmp_path / f"runs/{seed}", seed, rate)
    return tmp_path / "runs"


def analyze(capsys, *parts):
    assert cli.main(flags("analyze runs --json --columns eval_goal_rate", *parts)) == 0
    return json.loads(capsys.readouterr().out)


def table(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_reports_intervals_and_bands_are_students(study, capsys):
    (group,) = analyze(capsys)["groups"]
    expected = pytest.approx(stats.t.interval(0.95, 2, 0.97, stats.sem([0.96, 0.97, 0.98])))
    same, last = table("report/curves/eval_goal_rate.csv")
    assert (group["mean_low"], group["mean_high"]) == expected
    assert (float(last["low"]), float(last["high"])) == expected
    assert (same["low"], same["high"]) == ("", "")


def test_budgets_are_separate_groups_and_tables_show_steps(study, capsys):
    for seed in (3, 4):
        made_up_run(study / f"short-{seed}", seed, 0.0, steps=40)
    groups = analyze(capsys)["groups"]
    assert [(group["runs"], group["steps"], group["mean"]) for group in groups] == [
        (2, 40, 0),
        (3, 600, pytest.approx(0.97)),
    ]
    assert {row["group"] for row in table("report/curves/eval_goal_rate.csv")} == {"max_steps=40", "max_steps=600"}
    assert "& 3 & 600 & 0.970 [0.945, 0.995]" in (study.parent / "report/summary.tex").read_text()


def test_a_runs_budget_is_the_one_that_held(study, capsys):
    made_up_run(study / "relabelled", 3, 0.5, steps=6000, max_steps=600)
    made_up_run(study / "in time", 4, 0.97, max_seconds=300)
    cut = made_up_run(study / "cut", 5, 0.2, steps=100, max_steps=600, max_seconds=300)
    edit_json(cut / "result.json", lambda content: content.update(stopped_by="max_seconds"))
    assert sorted((group["steps"], group["runs"]) for group in analyze(capsys)["groups"]) == [
        (100, 1),
        (600, 4),
        (6000, 1),
    ]


def test_unfinished_runs_are_in_no_table_and_change_no_figure(study, capsys):
    (before,), curve = analyze(capsys)["groups"], table("report/curves/eval_goal_rate.csv")
    (made_up_run(study / "stopped", 3, 0.0, steps=100, max_steps=600) / "result.json").unlink()
    (made_up_run(study / "starting", 4, 0.0) / "result.json").unlink()
    np.save(study / "starting/evaluations.npy", np.zeros((0, 6)))
    result = analyze(capsys)
    assert (result["groups"], table("report/curves/eval_goal_rate.csv")) == ([before], curve)
    assert [line.split()[0] for line in result["left_out"]] == ["starting", "stopped"]
    assert len(table("report/runs.csv")) == 3


def test_runs_that_are_all_under_way_give_curves_and_no_table(study, capsys):
    analyze(capsys)
    for result in study.glob("*/result.json"):
        result.unlink()
    assert analyze(capsys)["groups"] == []
    assert len(table("report/curves/eval_goal_rate.csv")) == 2
    assert not (study.parent / "report/summary.tex").exists()


def test_a_finished_run_counts_by_its_evaluations_whatever_else_it_lacks(study, capsys):
    np.save(made_up_run(study / "no episode", 3, 0.57) / "rank0/episodes.npy", np.zeros((0, 13)))
    np.save(made_up_run(study / "no evaluation", 4, 0.0) / "evaluations.npy", np.zeros((0, 6)))
    (group,) = analyze(capsys)["groups"]
    assert (group["metric"], group["runs"], group["mean"]) == ("eval_goal_rate", 4, pytest.approx(0.87))


def test_a_copy_of_a_run_is_no_further_sample(study, capsys):
    before = analyze(capsys)["groups"]
    shutil.copytree(study / "0", study / "copy")
    result = analyze(capsys)
    assert result["groups"] == before
    assert result["left_out"] == ["copy has the settings and the seed of 0, so it is no further sample."]


def test_every_setting_in_which_groups_differ_is_listed(study, capsys):
    made_up_run(study / "other", 0, 0.5, algorithm="paddpg", discount=0.5, eval_episodes=7)
    ours, other = analyze(capsys)["groups"]
    assert other["differing_settings"] == {"eval_episodes": "7", "algorithm": "paddpg", "discount": "0.5"}
    assert table("report/settings.csv")[0] == {"group": "algorithm=mpdqn", **ours["differing_settings"]}
    assert table("report/runs.csv")[-1]["discount"] == "0.5"
    assert "<td>discount</td>" in (study.parent / "report/report.html").read_text()
    assert cli.main(flags("analyze runs --columns steps")) == 0
    assert "\ndiscount " in capsys.readouterr().out


def test_runs_with_more_teams_are_another_group(study, capsys):
    for ranks in (2, 4):
        folder = made_up_run(study / f"teams-{ranks}", ranks, 0.5, topology="data-parallel")
        edit_json(folder / "config.json", lambda content, ranks=ranks: content.update(ranks=ranks))
    assert [group["runs"] for group in analyze(capsys, "--where topology=data-parallel")["groups"]] == [1, 1]


def test_a_report_replaces_and_removes_only_what_it_wrote(study, capsys):
    (thesis := study.parent / "thesis").mkdir()
    (thesis / "summary.tex").write_text("Mine")
    before = contents(thesis)
    assert cli.main(flags("analyze runs --columns steps --out thesis")) == 2
    assert "summary.tex would be overwritten" in capsys.readouterr().err
    assert contents(thesis) == before

    (thesis / "summary.tex").rename(thesis / "chapter.tex")
    analyze(capsys, "steps --out thesis")
    (thesis / "figures/mine.png").write_text("Mine")
    (thesis / "figures/steps.pdf").write_text("Touched up")
    analyze(capsys, "--out thesis")
    left = {path.name for path in thesis.glob("*/*") if not path.name.startswith(("eval_goal_rate", "outcomes"))}
    assert (left, (thesis / "chapter.tex").read_text()) == ({"mine.png", "steps.pdf"}, "Mine")
    before = contents(thesis)
    assert cli.main(flags("analyze runs --columns steps --out thesis")) == 2
    assert contents(thesis) == before


def test_a_logged_value_may_have_the_name_of_another_file(study, capsys):
    for folder in study.iterdir():
        edit_json(folder / "config.json", lambda content: content["progress_columns"].extend(["outcomes", "Steps"]))
        rows = np.load(folder / "rank0/progress.npy")
        np.save(folder / "rank0/progress.npy", np.c_[rows, np.full((len(rows), 2), [7, 8])])
    analyze(capsys, "outcomes steps Steps")
    assert float(table("report/curves/outcomes.csv")[0]["eval_goal_rate"]) == pytest.approx(0.97)
    assert [float(table(f"report/curves/{stem}.csv")[0]["mean"]) for stem in ("outcomes_2", "Steps_2")] == [7, 8]


@pytest.fixture
def font_with_one_character(tmp_path, monkeypatch):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 800)), pen.lineTo((1000, 0)), pen.closePath()
    builder, glyph = FontBuilder(1000), pen.glyph()
    builder.setupGlyphOrder([".notdef", "sign"])
    builder.setupCharacterMap({ord("我"): "sign"})
    builder.setupGlyf({".notdef": glyph, "sign": glyph})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "sign": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "One Sign", "styleName": "Regular", "psName": "OneSign"})
    builder.setupOS2(), builder.setupPost()
    builder.save(tmp_path / "font.ttf")
    monkeypatch.setattr(fonts, "_installed_fonts", lambda: [str(tmp_path / "font.ttf")])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    fonts._family_with.cache_clear()
    yield
    fonts._family_with.cache_clear()


@pytest.mark.filterwarnings("error:Glyph")
def test_a_chinese_label_is_drawn_with_a_font_that_has_it_or_else_explained(study, capsys, font_with_one_character):
    in_figures, in_latex = analyze(capsys, "--label mpdqn 我们")["warnings"]
    assert in_figures.startswith("No font on this machine has '们'")
    assert "XeLaTeX" in in_latex
    assert figures.title_of("我们", []) == "我(U+4EEC)"
    assert tables.aligned([["我们", "a"], ["ours", "b"]]) == "我们  a\nours  b"


def test_settings_that_were_edited_after_the_run_are_named(study, capsys):
    for folder in study.iterdir():
        edit_json(folder / "config.json", lambda c: c.update(settings_checksum=settings_checksum(c["settings"])))
    edit_json(study / "1/config.json", lambda content: content["settings"].update(discount=0.5))
    assert cli.main(flags("analyze runs --columns eval_goal_rate")) == 0
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if "was edited" in line]
    assert "runs/1/config.json" in warning

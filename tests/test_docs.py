"""Runs the docs' commands and code blocks in short forms, page by page, and follows their links."""

import ast
import csv
import glob
import importlib.util
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, cli_command, run, train

import hfo_marl
from hfo_marl import cli
from hfo_marl.commands import sweep
from hfo_marl.config.requests import parse_request
from hfo_marl.game import compact_inputs, features, high_features, plans, scene_inputs
from hfo_marl.runs import columns
from hfo_marl.runs.folder import RunFolder, stored_settings
from hfo_marl.training import session
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.plan import columns_for
from hfo_marl.training.planning.resolve import config_for
from tools import docstrings
from tools.make_docs import PAGES, filled

pytestmark = pytest.mark.usefixtures("no_curves")

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"[#%] (\w+\.(?:py|toml|tex))\n")  # a block that begins so is saved as that file
# These need upstream, a cluster or a second terminal, or set this suite up. Their scripts must exist.
NOT_RUN = r"""source|unshare|sbatch|launch/(test|train_node|train_upstream\w*|exploration_study)\.sh|server_scripts/\S+
    |hfo-marl\ serve|.*--port"""
TRAINS = r"hfo-marl train|launch/train\.sh|python -m hfo_marl\.train|torchrun --nproc_per_node=(\d+) -m hfo_marl\.train"
# The built-in server stands in for upstream's, and a rule-based defense for a real team.
STAND_INS = {"hfo": "served", "team.toml": "press"}
SHORT = {"max_steps": 24, "num_envs": 2, "eval_every": 0, "eval_episodes": 1, "replay_size": 4000}
SHORT_HFO, SHORT_ENV = {"frames_per_trial": 6}, {"env_workers": 0}
SHORT_EPISODES = {"ALE/Pong-v5": '{"max_num_frames_per_episode": 40}', "kaz-pixels": '{"max_cycles": 3}'}


def as_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def short_options(words):
    if "--resume" in words:
        return {"max_steps": 48}
    episodes = next(({"env_args": SHORT_EPISODES[word]} for word in words if word in SHORT_EPISODES), {})
    return SHORT | episodes | (SHORT_ENV if {"--env", "--preset"} & set(words) else SHORT_HFO)


def train_in_this_process(words):
    session.train(parse_request([*words, "--one-process"], stored_settings), lambda: False)


def run_jobs_in_this_process(jobs, cores, interrupted):
    for job in jobs:
        if job.arm:
            job.folder.write_arm(job.arm)
        train_in_this_process(job.flags())
    return []


def run_training_command(words):
    """Topologies get two teams of real ranks. Every other run is quicker in this process."""
    words = [*words, *as_flags(short_options(words))]
    if "--dry-run" in words:
        assert cli.main(["train", *words]) == 0
    elif "--topology" in words:
        train(2, *map(Path, words), "--one-process --backend builtin")
    else:
        train_in_this_process(words)


def run_command(words):
    command = words[0]
    if command == "legacy":
        run(cli_command(*map(Path, words[:2]), Path(sys.executable), *map(Path, words[3:])))
        return
    further = {
        "sweep": [*as_flags(SHORT | SHORT_HFO), "--seed=0", "--one-process=true"],
        "analyze": ["--columns", "eval_goal_rate"],
        "evaluate": [f"--episodes={1 + ('--game-logs' in words)}"],
        "replay": ["--episodes=1"],
        "adapt": ["--rounds=1", "--round-episodes=4", "--eval-episodes=1", "--fit-updates=1", "--servers=1"],
        "fit-team": ["--updates=1"],
        "tournament": ["--episodes=1", "--frames-per-trial=6"],
    }
    assert cli.main([*words, *further.get(command, [])]) == 0


def run_team_benchmark(words, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.delenv("HFO_HOME", raising=False)
    team = importlib.import_module("team")
    monkeypatch.setattr(sys, "argv", ["team.py", *words])
    monkeypatch.setattr(team, "RULES", team.RULES | SHORT | SHORT_HFO)
    monkeypatch.setattr(team, "TUNING_SEEDS", {"2v1": [0]})
    monkeypatch.setattr(team, "REPORTED_TASKS", ["2v1"])
    monkeypatch.setattr(team, "SEEDS", team.SEEDS[:1])
    monkeypatch.setattr(team, "CONTROLS", {"frozen": team.CONTROLS["frozen"] | {"episodes": 1}})
    monkeypatch.setattr(team, "hfo_marl_command", lambda *words: cli.main(list(map(str, words))))
    team.main()
    with open("agent_log/team/report/2v1/summary.csv") as file:
        means = {row["group"]: float(row["mean"]) for row in csv.DictReader(file)}
    assert len(means) == 9
    assert means["QR-DQN"] == 0 < means["VDN"]


def run_shell(block, monkeypatch):
    for line in filter(None, (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())):
        words = line[line[0] == "export" :]
        while words and re.match(r"[A-Z_]+=", words[0]):
            name, _, value = words.pop(0).partition("=")
            if name == "PYTHONPATH":
                monkeypatch.syspath_prepend(value)
        words = [name for word in words for name in (sorted(glob.glob(word)) if "*" in word else []) or [word]]
        words = [",".join(STAND_INS.get(part, part) for part in word.split(",")) for word in words]
        if "press" in words and "--backend" not in words:  # a team's file would imply a server
            words += ["--backend", "served"]
        text = " ".join(words)
        if not words or re.match(NOT_RUN, text, re.VERBOSE):
            assert all((ROOT / script).is_file() for script in re.findall(r"(?:launch|server_scripts)/\S+", text))
        elif launcher := re.match(TRAINS, text):
            run_training_command(words[len(launcher[0].split()) :])
        elif words[0] == "hfo-marl":
            run_command(words[1:])
        elif words[:2] == ["python", "benchmarks/team.py"]:
            run_team_benchmark(words[2:], monkeypatch)
        elif words[0] == "pdflatex":
            if shutil.which("pdflatex"):
                assert "Overfull" not in run(["pdflatex", "-interaction=nonstopmode", *words[1:]]).stdout
        else:
            pytest.fail(f"This test cannot run `{text}` yet.")


def run_python(block):
    """A block that needs a library which is not installed is only compiled."""
    nodes = [node for node in ast.walk(ast.parse(block)) if isinstance(node, ast.Import | ast.ImportFrom)]
    needed = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in nodes}
    if missing := {name for name in needed if not importlib.util.find_spec(name)}:
        assert missing <= {"stable_baselines3", "torchrl", "wandb", "hfo"}
    elif not needed & {"stable_baselines3", "wandb", "hfo"}:  # they would train for minutes, upload, or join a server
        exec(block, {"__name__": "__main__"})


def shorten_python(monkeypatch):
    run_training, evaluate = hfo_marl.run_training, hfo_marl.evaluate

    def short_training(**options):
        words = ["--resume"] * ("resume" in options) + ["--env"] * ("env" in options)
        return run_training(**options | short_options(words) | {"stop_when": None})

    monkeypatch.setattr(hfo_marl, "run_training", short_training)
    monkeypatch.setattr(hfo_marl, "evaluate", lambda run, **options: evaluate(run, **options | {"episodes": 1}))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text())], ids=lambda page: page.stem
)
def test_a_pages_commands_and_code_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setattr(sweep, "run_jobs", run_jobs_in_this_process)
    monkeypatch.setattr(sweep.StopSignals, "install", lambda self: lambda: False)
    shorten_python(monkeypatch)
    for folder in ("examples", "benchmarks"):
        os.symlink(ROOT / folder, folder)
    blocks = BLOCK.findall(page.read_text())
    if any("RUN" in block for language, block in blocks if language in ("sh", "python")):
        game = {"env": "CartPole-v1"} if page.stem == "other_games" else {"scenario": "2v0"}
        assert RunFolder(hfo_marl.run_training(**game, run_dir="RUN")).policy.exists()
    for language, block in blocks:
        if named := FILE_NAME.match(block):
            Path(named[1]).write_text(block)
        elif language == "sh":
            run_shell(block, monkeypatch)
        elif language == "python":
            run_python(block)
        else:
            assert language in ("text", "bibtex"), block
        importlib.invalidate_caches()


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_start_lists_every_page():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"\s]+)', BLOCK.sub("", page.read_text())):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors_in(target), f"{page.name}: {link}"
    start = ROOT / "docs/index.md"
    assert all(f"({page.relative_to(start.parent)})" in start.read_text() for page in PAGES[1:] if page != start)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_generated_parts_are_up_to_date(page):
    assert filled(page.read_text()) == page.read_text(), "Run `python -m tools.make_docs`."


def tables_in(module):
    return [part[1] for part in docstrings.sections(module.__doc__) if not isinstance(part, str)]


@pytest.mark.parametrize(
    ("module", "widths"),
    [
        (features, [features.OTHER_PLAYERS, features.PLAYER_WIDTH]),
        (high_features, [high_features.TEAMMATES]),
        (compact_inputs, [compact_inputs.OWN_WIDTH, compact_inputs.PLAYER_WIDTH]),
        (scene_inputs, [scene_inputs.OWN_WIDTH, scene_inputs.PLAYER_WIDTH]),
        (plans, [plans.WIDTH]),
    ],
)
def test_each_index_of_an_observation_is_described_once(module, widths):
    for table, width in zip(tables_in(module), widths, strict=True):
        spans = [list(map(int, key.split("-"))) for key in table]
        assert [index for span in spans for index in range(span[0], span[-1] + 1)] == list(range(width))


def test_each_column_of_a_log_is_described():
    keys = [name for table in tables_in(columns) for key in table for name in key.split(", ")]
    patterns = {key: re.sub(r"<\w+>", r"\\w+", key) for key in keys}
    runs = [f"--algorithm {name} --scenario 2v1" for name in ("happo", "agent57", "bc")]
    runs += ["--self-play", "--scenario 3v3 --grow-goals 9", "--action-set mid", "--env CartPole-v1 --env-workers 0"]
    names = set()
    for flags in runs:
        given = parse_request(flags.split()).given
        names.update(*columns_for(config_for(given, ranks_for(given))).values())
    assert {name for name in names if not re.fullmatch("|".join(patterns.values()), name)} == set()
    assert [key for key, pattern in patterns.items() if not any(re.fullmatch(pattern, name) for name in names)] == []

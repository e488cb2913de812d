"""Defaults follow from the task, the algorithm, its memory and topology, and a warm start, and from nothing else."""

import json

import pytest
from helpers import flags, train, train_here

from hfo_marl import cli
from hfo_marl.agents import agent57, dqn, mpdqn, paddpg, qmix, r2d2, recurrent_ppo, rollout_ppo, td3, vdn
from hfo_marl.algorithms.traits import when
from hfo_marl.config import FIELDS
from hfo_marl.config.classes import named
from hfo_marl.config.declaring import rule_of, value_type
from hfo_marl.config.requests import parse_request
from hfo_marl.errors import InputError
from hfo_marl.game.rewards import SparseReward
from hfo_marl.training import schedules
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

TASKS = [
    "",
    "--scenario 2v2",
    "--scenario 3v3",
    "--scenario 4v5",
    "--scenario 2v1 --feature-set high --action-set high",
    "--offense-npcs 1 --defense-agents 1 --agent-play-goalie",
    "--scenario 2v2 --self-play",
    "--reward sparse",
    "--backend served",
    "--topology apex",
    "--scenario 2v1 --network gru",
    "--scenario 2v1 --init-from 2v0",
    "--game two-step",
    "--env CartPole-v1 --env-workers 0",
    "--env games:Orchard --env-workers 0",
]
ALGORITHMS = [None, *rule_of(FIELDS["algorithm"]).choices]
WHO_PLAYS = "scenario offense_agents offense_npcs defense_agents defense_npcs self_play opponent teammate"
DECIDING = {
    *f"game env {WHO_PLAYS} feature_set action_set reward backend port".split(),
    *["channel_axis", "nested_pictures"],  # which say what a game's picture is
    *["algorithm", "network", "gru_size", "topology", "one_process", "init_from"],
}
LIMITS = {"max_steps", "max_episodes", "max_seconds", "stop_when"}
SCHEDULE = {"lr_decay_steps", "lr_decay_episodes"}
TEXTS = {
    "hidden": (24, 8),
    "replay_size": "77777",
    "stop_when": "total_steps>=9",
    "optimizer": "sgd",
    "host": "localhost",
    "env_args": '{"render_mode": null}',
}


def settings(text="", **options):
    given = parse_request(flags(text)).given | options
    return config_for(given, ranks_for(given)).settings()


def another_value(name, value):
    rule, kind = rule_of(FIELDS[name]), value_type(FIELDS[name])
    if rule.choices:
        return next(
            choice for choice in reversed(rule.choices) if choice != value and (name, choice) != ("precision", "auto")
        )
    if kind is bool:
        return not value
    if kind in (int, float):
        return next(
            own for own in map(kind, (0.5, 1, 2, 64, 70)) if rule.low <= own <= rule.high and own not in (0, value)
        )
    return TEXTS.get(name, '{"width": 8}')


def assert_no_option_moves_another(task, algorithm, names):
    given = parse_request(flags(task, *["--algorithm", algorithm] * bool(algorithm))).given
    try:
        before = config_for(given, ranks := ranks_for(given)).settings()
    except InputError:  # such as another algorithm than that of --init-from
        return 0
    tried = 0
    for name in names:
        try:
            after = config_for(given | {name: (value := another_value(name, before[name]))}, ranks).settings()
        except InputError:
            continue
        allowed = {name} | (SCHEDULE | {"max_steps"} if name in LIMITS else SCHEDULE if name in SCHEDULE else set())
        allowed |= {"precision"} if name == "device" else set()  # where it is auto
        assert {other for other in after if after[other] != before[other]} <= allowed, (algorithm, name)
        assert after[name] == value, (algorithm, name)
        tried += 1
    return tried


@pytest.mark.parametrize("share", [4, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("task", TASKS)
def test_no_option_moves_another(task, share):
    """Each algorithm gets one in so many of the options, so that each option meets each task at least three times."""
    names, first = [name for name in FIELDS if name not in DECIDING], TASKS.index(task)
    tried = [
        assert_no_option_moves_another(task, algorithm, names[(first + turn) % share :: share])
        for turn, algorithm in enumerate(ALGORITHMS)
    ]
    assert max(tried) > 0.8 * len(names) / share


PARENTS = {
    td3.Td3: "td3",
    paddpg.PaDdpg: "paddpg",
    mpdqn.MpDqn: "mpdqn",
    rollout_ppo.RolloutPpo: "ppo",
    recurrent_ppo.RecurrentPpo: "ppo --network gru",
    dqn.Dqn: "dqn",
    vdn.Vdn: "vdn",
    qmix.Qmix: "qmix",
    r2d2.R2d2: "r2d2",
    agent57.Agent57: "agent57",
}


@pytest.mark.parametrize("parent", PARENTS)
def test_an_empty_subclass_has_its_parents_settings(parent):
    mine = named(type("Mine", (parent,), {}))
    for task in (task for task in TASKS if "--init-from" not in task):
        theirs = settings(f"{task} --algorithm {PARENTS[parent]}")
        assert settings(task, algorithm=mine) == theirs | {"algorithm": mine}, task


def test_a_subclass_gives_defaults_by_trait_by_name_and_beside_its_parents():
    class Mine(td3.Td3):
        policy_delay = 5
        option_defaults = {"tau": 0.3}
        task_defaults = [*td3.Td3.task_defaults, when("defended", discount=0.9, batch_size=7), when(n_step=4)]

    class Later(Mine):
        option_defaults = {"beta": 0.4}

    mine = {"algorithm": named(Later), "policy_delay": 5, "tau": 0.3, "beta": 0.4}
    assert settings(algorithm=named(Later)) == settings() | mine | {"n_step": 4}
    sparse = "--scenario 2v2 --reward sparse"  # which is more specific than being defended
    assert settings(sparse, algorithm=named(Later)) == settings(sparse) | mine | {"batch_size": 7}
    with pytest.raises(InputError, match="Did you mean 'defended'"):
        when("defenders", discount=0.9)


def test_a_subclass_of_the_sparse_reward_has_its_defaults():
    mine = named(type("Mine", (SparseReward,), {}))
    assert settings(reward=mine) == settings("--reward sparse") | {"reward": mine}


def test_a_classs_own_defaults_decide_further_ones_and_its_limit_gives_way():
    mine = named(type("Mine", (td3.Td3,), {"option_defaults": {"reward": "sparse", "max_steps": 777}}))
    assert settings(algorithm=mine) == settings("--reward sparse --max-steps 777") | {"algorithm": mine}
    assert settings(algorithm=mine, max_seconds=5)["max_steps"] is None


@pytest.mark.parametrize("task", [*TASKS, "--preset kaz-vectors --env-workers 0"])
def test_no_clock_ends_a_run_unasked(task):
    own = settings(task)
    assert own["max_seconds"] is None
    assert own["lr_decay_steps"] in (own["max_steps"], 0)


@pytest.mark.parametrize(
    ("text", "steps", "episodes"),
    [
        ("--max-steps 1e6", 10**6, 0),
        ("--max-steps 2e7", 2 * 10**7, 0),
        ("--max-episodes 900", 0, 900),
        ("--max-episodes 9 --max-steps 1e6", 0, 9),
    ],
)
def test_the_decay_spans_the_limit(text, steps, episodes):
    config = config_for(parse_request(flags(text)).given, 2)
    scales = [schedules.lr_scale(config, schedules.Counters(steps * part, episodes * part)) for part in (0, 0.5, 1)]
    assert scales == pytest.approx([1, 0.55, 0.1])
    assert settings(text, lr_decay_steps=5)["lr_decay_steps"] == 5


def test_a_resume_keeps_the_schedule_and_lifts_only_a_limit_that_was_a_default(tmp_path, capsys):
    tiny = "--game masked-action --steps-per-update 1000 --eval-episodes 1 --run-dir"
    train_here(tiny, tmp_path / "default")
    train_here("--max-steps 12000 --lr-decay-steps 100", tiny, tmp_path / "typed")
    capsys.readouterr()
    for name, limit in (("default", None), ("typed", 12_000)):
        assert dry_run(capsys, "--max-episodes 1e5 --resume", tmp_path / name)["settings"]["max_steps"] == limit
    shown = dry_run(capsys, "--max-steps 1e5 --resume", tmp_path / "typed")
    assert (shown["settings"]["lr_decay_steps"], shown["sources"]["lr_decay_steps"]) == (100, "the stored run")


def dry_run(capsys, *parts):
    assert cli.main(flags("train --dry-run --json", *parts)) == 0
    return json.loads(capsys.readouterr().out)


def test_a_dry_run_names_each_settings_source_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.toml").write_text("tau = 0.3\nseed = 4")
    shown = dry_run(capsys, "--preset classic --config own.toml --seed 5 --run-dir run")
    assert shown["sources"].keys() == shown["settings"].keys()
    assert {name: (shown["settings"][name], shown["sources"][name]) for name in ("clip", "epsilon_steps", "ro")} == {
        "clip": (0.2, "default"),
        "epsilon_steps": (200_000, "algorithm (paddpg)"),
        "ro": (1, "preset (classic)"),
    }
    assert (shown["sources"]["tau"], shown["sources"]["seed"]) == ("file (own.toml)", "flag")
    assert cli.main(flags("train --dry-run --scenario 2v2")) == 0
    assert ["--kicks", "aimed", "algorithm", "(td3,", "defended,", "low_level)"] in map(
        str.split, capsys.readouterr().out.splitlines()
    )
    assert cli.main(flags("train --dry-run --algorithm ppo --prioritized")) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["own.toml"]


def test_a_dry_run_shows_what_the_run_stores(tmp_path, capsys):
    options = flags(
        "--scenario 2v1 --num-envs 2 --max-steps 2 --eval-episodes 1 --frames-per-trial 5 --run-dir", tmp_path
    )
    shown = json.loads(train(2, *options, "--dry-run --json").stdout)
    assert not list(tmp_path.iterdir())
    train(2, *options)
    assert json.loads((tmp_path / "config.json").read_text())["settings"] == shown["settings"]


@pytest.mark.parametrize(
    ("source", "scenario", "kicks"), [("2v1", "2v1", "plain"), ("2v1", "2v2", "plain"), ("2v0", "2v1", "aimed")]
)
def test_a_warm_start_keeps_its_kicks_unless_it_first_meets_defenders(tmp_path, capsys, source, scenario, kicks):
    small = "--num-envs 2 --hidden 8 --max-steps 2 --eval-episodes 1 --frames-per-trial 5 --kicks plain"
    train_here(small, "--scenario", source, "--run-dir", tmp_path)
    capsys.readouterr()
    assert cli.main(flags("train --dry-run --json --scenario", scenario, "--init-from", tmp_path)) == 0
    output = capsys.readouterr()
    assert (json.loads(output.out)["settings"]["kicks"], "become aimed" in output.err) == (kicks, kicks == "aimed")


def test_a_warm_start_reads_its_networks_outputs_as_their_run_did(tmp_path):
    train_here(
        "--game cue-recall --algorithm r2d2 --no-dueling --no-value-rescaling --max-steps 16 --run-dir", tmp_path
    )
    own = settings(init_from=str(tmp_path))
    assert (own["dueling"], own["value_rescaling"]) == (False, False)


def test_a_gru_refuses_mirrored_inputs():
    with pytest.raises(InputError, match="--inputs compact flips"):
        settings("--algorithm ppo --network gru --inputs compact")


def test_a_run_resumes_with_the_preset_that_it_began_with(tmp_path, capsys):
    options = "--preset kaz-vectors --env CartPole-v1 --env-workers 0 --eval-episodes 1 --max-steps 32 --run-dir"
    train_here(options, tmp_path)
    capsys.readouterr()
    assert dry_run(capsys, options, tmp_path, "--resume")["settings"]["lr_decay_steps"] == 32


def test_a_presets_limit_is_no_budget_of_its_own_in_a_sweep(tmp_path, capsys):
    (study := tmp_path / "study.toml").write_text('scenario = "2v0"\n[arms.A]\npreset = "classic"\n[arms.B]')
    assert cli.main(flags("sweep", study, "--dry-run --out", tmp_path / "runs")) == 2
    assert "Give max_steps or max_episodes" in capsys.readouterr().err

import json
import os
import shutil

import pytest
from helpers import DATA, flags
from torch.distributed.run import get_args_parser

from hfo_marl import cli, load_policy
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.agents.transfer import export_networks
from hfo_marl.config import FIELDS
from hfo_marl.config.declaring import flag
from hfo_marl.config.requests import parse_request
from hfo_marl.config.settings import from_settings
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario
from hfo_marl.runs.folder import settings_checksum
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.plan import make_plan, resumed_config
from hfo_marl.training.planning.resolve import config_for


def planned(*parts, ranks=2):
    return from_settings(make_plan(parse_request(flags(*parts)), ranks).settings)


def test_counts_may_be_typed_as_1e6_and_names_in_any_case():
    config = planned("--max-steps 1e6 --exploration rnd+Eg --scenario 2V1-Near --algorithm TD3 --hidden 64,32")
    assert (config.run.max_steps, config.exploration.exploration, config.learning.hidden) == (10**6, "RND+EG", (64, 32))
    assert config.lineup.scenario.name == "2v1-near"


def test_the_default_has_one_attacker_per_rank_and_ends_by_itself():
    config = planned("", ranks=3)
    assert (config.match.scenario, config.run.max_steps) == ("3v0", 2_400_000)
    assert planned("--max-episodes 5").run.max_steps is None


def test_scripted_attackers_take_the_place_of_learners():
    scenario = planned("--scenario 3v1 --offense-npcs 1").lineup.scenario
    assert (scenario.offense_agents, scenario.shirts) == (2, (7, 11, 8, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--scenario two", "Unknown scenario 'two'"),
        ("--scenario 11v0", "between 0 and 10"),
        ("--scenario 3v0", "--nproc_per_node=3"),
        ("--scenario 2v0 --defense-npcs 1", "does not fit"),
        ("--topology apex --scenario 2v0", "two or more whole teams"),
        ("--num-envs -1", "--num-envs must be between 1"),
        ("--max-steps -1e3", "--max-steps must be at least 1"),
        ("--batch-size 2.5", "whole number"),
        ("--ro nan", "--ro must be a number"),
        ("--replay-size -5", "positive number"),
        ("--exploration greedy", "one of EG, RND"),
        ("--exploratoin EG", "Did you mean '--exploration'"),
        ("--stop-when goal>1", "Did you mean 'goal_rate'"),
        ("--backend served --server-timeout 60", "--rank-timeout must be"),
        ("--port 6000", "--backend"),
        ("--resume", "--run-dir"),
        ("--resume --run-dir nowhere", "not a run"),
        ("--init-from nowhere", "not a run folder"),
    ],
)
def test_bad_input_names_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        planned(text)


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_config_file_reads_the_same_from_windows_and_flags_override_it(tmp_path, encoding, line_end):
    lines = ['exploration = "ce"', "max-steps = 1e5", "hidden = [64, 32]", "prioritized = true", "seed = 3"]
    (tmp_path / "run.toml").write_bytes(line_end.join(lines).encode(encoding))
    given = parse_request(flags("--seed 4 --config", tmp_path / "run.toml")).given
    assert given == {"exploration": "CE", "max_steps": 10**5, "hidden": (64, 32), "prioritized": True, "seed": 4}


def test_a_config_file_in_another_encoding_is_named(tmp_path):
    (tmp_path / "run.toml").write_text("seed = 3", encoding="utf-16")
    with pytest.raises(InputError, match=r"run\.toml is not in UTF-8"):
        parse_request(flags("--config", tmp_path / "run.toml"))


def test_a_config_file_may_be_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"seed = 3")
    os.close(writing)
    assert parse_request(["--config", f"/dev/fd/{reading}"]).given == {"seed": 3}
    os.close(reading)


def test_an_unknown_key_is_refused_with_the_nearest_right_one(tmp_path):
    (tmp_path / "run.toml").write_text("bach_size = 3")
    with pytest.raises(InputError, match="Did you mean 'batch_size'"):
        parse_request(flags("--config", tmp_path / "run.toml"))


def test_a_preset_gives_way_to_flags():
    config = planned("--preset classic --batch-size 8")
    assert (config.learning.hidden, config.learning.batch_size, config.run.num_envs) == ((1024, 512, 256, 128), 8, 1)


def test_resuming_may_raise_a_limit_but_not_change_the_learning():
    stored = planned("--seed 3").settings()
    resumed = resumed_config(stored, {"max_steps": 10**8, "seed": 3})
    assert (resumed.run.max_steps, resumed.run.max_seconds, resumed.run.seed) == (10**8, None, 3)
    assert resumed_config(planned("--max-steps 5 --max-seconds 9").settings(), {"max_steps": 7}).run.max_seconds == 9
    assert resumed_config(stored, {"max_seconds": None}).run.max_steps == stored["max_steps"]
    with pytest.raises(InputError, match="--discount cannot change"):
        resumed_config(stored, {"discount": 0.5})


def test_several_teams_play_2v0_unless_told_otherwise():
    assert planned("--topology apex", ranks=ranks_for({"topology": "apex"})).match.scenario == "2v0"


def test_a_users_class_gets_the_defaults_of_the_algorithm_that_it_builds_on():
    assert planned("--algorithm hfo_marl.agents.rollout_ppo:RolloutPpo").learning.warmup_steps == 0


@pytest.mark.parametrize(
    ("text", "kicks"),
    [
        ("--scenario 2v0", "plain"),
        ("--scenario 2v1-near", "aimed"),
        ("--defense-npcs 2 --algorithm ppo", "aimed"),
        ("--scenario 2v1 --algorithm paddpg", "plain"),
        ("--scenario 2v1 --algorithm hfo_marl.agents.agent:Agent", "plain"),
        ("--scenario 2v1 --init-from 2v0", "aimed"),
        ("--scenario 2v1 --init-from 2v0 --kicks plain", "plain"),
    ],
)
def test_kicks_are_aimed_against_defenders_where_the_algorithm_can(text, kicks):
    assert planned(text).learning.kicks == kicks


def test_a_warm_start_inherits_its_players_and_imports_a_users_class_only_when_told_to(tmp_path):
    team = load_policy("1v0")
    team.about["settings"] |= {
        "algorithm": "hfo_marl.agents.rollout_ppo:RolloutPpo",
        "scenario": "3v0",
        "offense_agents": 1,
    }
    networks = [export_networks(VectorPolicy(Encoder("compact", 2, 0), (128, 128)))]
    type(team)(Scenario(offense_npcs=2), networks, team.about).save(tmp_path / "policy.npz")
    with pytest.raises(InputError, match=r"add --algorithm hfo_marl\.agents\.rollout_ppo:RolloutPpo"):
        planned("--init-from", tmp_path, ranks=1)
    given = {"init_from": str(tmp_path), "algorithm": "hfo_marl.agents.rollout_ppo:RolloutPpo"}
    assert (ranks_for(given), config_for(given, 1).learning.warmup_steps) == (1, 0)


def test_torchrun_passes_every_flag_on():
    ours = [*map(flag, FIELDS), "--run-dir", "--resume", "--config", "--preset"]
    assert get_args_parser().parse_args(["-m", "hfo_marl.train", *ours]).training_script_args == ours


def test_the_launcher_starts_a_rank_per_agent():
    assert [ranks_for(given) for given in ({}, {"scenario": "3v1"}, {"scenario": "1v0", "topology": "apex"})] == [
        2,
        3,
        2,
    ]


@pytest.mark.parametrize("scenario", ["9v0", "10v1", "8v10", "8v11"])
@pytest.mark.parametrize("where", ["--backend", "--eval-backend"])
def test_teams_that_cannot_join_upstream_are_refused_at_once(scenario, where):
    with pytest.raises(InputError, match="No agent can join upstream's server"):
        planned("--scenario", scenario, where, "hfo", ranks=int(scenario.partition("v")[0]))
    assert planned("--scenario 8v9", where, "hfo", ranks=8).match.scenario == "8v9"


@pytest.mark.parametrize("line", ['run_dir = ""', 'run_dir = " "', "run_dir = []", 'init_from = ""'])
def test_an_empty_name_is_not_the_current_folder(tmp_path, line):
    (tmp_path / "run.toml").write_text(line)
    with pytest.raises(InputError, match=r"--run-dir: .* is no path|--init-from must be a name"):
        parse_request(flags("--config", tmp_path / "run.toml"))


@pytest.mark.parametrize("words", ["evaluate", "analyze", "analyze x --out", "sweep --dry-run --out"])
def test_nor_is_it_for_the_other_commands(words, capsys):
    assert cli.main([*words.split(), ""]) == 2
    assert "'' is no path" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "hidden", "steps"),
    [
        ("", (64, 64), 2_400_000),
        ("--lr-decay-steps 3.5e6 --inputs raw", (64, 64), 2_400_000),
        ("--scenario 2v1", (128, 128), 3_600_000),
        ("--reward sparse", (128, 128), 3_600_000),
        ("--backend served", (128, 128), 400_000),
        ("--algorithm hfo_marl.agents.td3:Td3", (64, 64), 2_400_000),
        ("--algorithm hfo_marl.agents.agent:Agent", (128, 128), 3_600_000),
        ("--scenario 2v2 --algorithm mappo", (128, 128), 7_000_000),
    ],
)
def test_sizes_and_limits_suit_the_task(text, hidden, steps):
    config = planned(text)
    assert (config.learning.hidden, config.run.max_steps) == (hidden, steps)


@pytest.mark.parametrize(("steps", "seconds", "lifted"), [(3_600_000, 300, True), (3_600_000, 299, False)])
def test_a_new_limit_lifts_those_that_an_earlier_release_gave_by_default(tmp_path, steps, seconds, lifted):
    folder = shutil.copytree(DATA / "release_2/ppo", tmp_path / "run")
    description = json.loads((folder / "config.json").read_text())
    description["settings"] |= {"max_steps": steps, "max_seconds": seconds}
    description["settings_checksum"] = settings_checksum(description["settings"])
    (folder / "config.json").write_text(json.dumps(description))
    assert planned("--max-steps 1e7 --resume", folder, ranks=1).run.max_seconds == (None if lifted else seconds)

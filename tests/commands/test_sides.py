"""Training, evaluating and filming either side or both, on any feature set, action set and scripted team."""

import contextlib
import json
import re
import shutil

import numpy as np
import pytest
from helpers import assert_same_run, flags, saved_arrays, train, train_here

import hfo_marl
from hfo_marl import cli, load_log, load_policy
from hfo_marl.analysis import figures, tables
from hfo_marl.analysis.groups import group_runs
from hfo_marl.analysis.sources import RunCollection
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import HfoMarlError, InputError
from hfo_marl.game import perception, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.replay import episodes
from hfo_marl.server.installation import find_installation
from hfo_marl.sim.forecast import Forecaster
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = """--num-envs 8 --hidden 16 --frames-per-trial 40 --eval-every 0 --eval-episodes 4 --log-every 200
    --lr-decay-steps 1e5"""
OFF_POLICY = f"{SMALL} --batch-size 16 --warmup-steps 400 --steps-per-update 16 --replay-size 2000"
PPO = f"{SMALL} --steps-per-update 64 --minibatches 2"
KEEPER = "--scenario 1v1-near --offense-npcs 1 --defense-agents 1 --agent-play-goalie"
BOTH = "--scenario 1v2-near --defense-agents 2 --agent-play-goalie"
# The sides differ in their features, their kinds of action and their policies' heads.
BOTH_TD3 = f"{OFF_POLICY} {BOTH} --central-critic --team-reward --exploration CE --state-log-size 30"


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keeper")
    train_here(PPO, KEEPER, "--algorithm ppo --eval-every 160 --eval-episodes 30 --max-steps 960 --run-dir", folder)
    return folder


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    train_here(BOTH_TD3, "--no-share-weights --max-steps 800 --run-dir", folder)
    return folder


def match_of(text):
    return config_for(parse_request(flags(text)).given, 1).lineup.scenario


def test_defenders_that_gain_players_play_as_before_until_they_learn(tmp_path):
    larger = "--offense-npcs 3 --defense-agents 3 --agent-play-goalie"
    train_here("--init-from 2v2-defense", larger, "--num-envs 8 --eval-episodes 2 --max-steps 8 --run-dir", tmp_path)
    small, large = load_policy("2v2-defense")[1], load_policy(tmp_path, policy="last")[2]
    own, player, kinds = small.encoder.own_size, small.encoder.players.player_size, small.kinds
    inputs = np.random.default_rng(0).normal(size=(5, large.encoder.size)).astype(np.float32)
    own_part, mate, _, first, second, _, masks = np.split(inputs, own + player * np.arange(6), axis=1)
    assert masks.shape[1] == kinds
    before = small.actor.evaluate(np.concatenate([own_part, mate, first, second, masks], axis=1))
    np.testing.assert_allclose(large.actor.evaluate(inputs), before, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "players", "action_set"),
    [
        ("--offense-npcs 1 --defense-agents 1 --agent-play-goalie", (0, 1, 1, 0), "high"),
        ("--scenario 2v2 --offense-agents 0 --defense-agents 1 --action-set mid", (0, 2, 1, 1), "mid"),
        ("--scenario 2v2 --defense-agents 1", (2, 0, 1, 1), "low"),
        ("--offense-agents 2 --defense-agents 2 --agent-play-goalie", (2, 0, 2, 0), "low"),
        ("--offense-npcs 1 --defense-npcs 1", (1, 1, 0, 1), "low"),
    ],
)
def test_the_flags_say_who_learns(text, players, action_set):
    match = match_of(text)
    assert (match.offense_agents, match.offense_npcs, match.defense_agents, match.defense_npcs) == players
    assert match.action_set == action_set
    assert set(match.feature_sets[match.offense_agents :]) <= {"high"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--defense-agents 1", "needs attackers"),
        ("--offense-agents 0", "nobody to learn"),
        ("--scenario 1v1 --agent-play-goalie", "defense_agents"),
        (f"{KEEPER} --feature-set low", "show a defender no other player"),
        (f"{KEEPER} --kicks aimed", "--kicks aimed is for"),
        ("--scenario 1v1 --feature-set high --kicks aimed", "--kicks aimed is for"),
        (f"{BOTH} --topology apex", "one side only"),
        ("--init-from 1v0 --feature-set high", "trained with --feature-set low"),
        ("--init-from 1v0 --action-set high", "trained with --action-set low"),
        (f"--init-from 1v1-near {KEEPER}", "for the offense only"),
        ("--init-from KEEPER --offense-npcs 2 --defense-agents 1", "depend on the number of players"),
    ],
)
def test_what_cannot_be_trained_is_refused(keeper, tmp_path, text, message):
    with pytest.raises(HfoMarlError, match=message):
        train_here(text.replace("KEEPER", str(keeper)), "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "options",
    [
        f"{OFF_POLICY} --scenario 2v1 --action-set mid --algorithm paddpg --no-fullstate",
        f"{OFF_POLICY} --scenario 2v1 --action-set high --feature-set high --algorithm mpdqn --exploration RND",
        f"{PPO} {BOTH} --action-set high --algorithm mappo --exploration RND",
    ],
)
def test_other_spaces_train_and_resume_exactly(tmp_path, options):
    for name, steps in (("whole", 800), ("parted", 600)):
        train_here(options, "--max-steps", steps, "--run-dir", tmp_path / name)
    train_here("--resume --max-steps 800 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    assert load_log(tmp_path / "whole", table="progress")["updates"][-1] > 5


def test_a_keepers_best_policy_lets_in_least_and_results_name_the_match(keeper, capsys):
    rates, best = (
        load_log(keeper, table="evaluations")["eval_goal_rate"],
        json.loads((keeper / "result.json").read_text()),
    )
    assert best["chosen_by"]["goal_rate"] == rates.min() < rates.max()
    assert cli.main(flags("evaluate", keeper, "--episodes 4 --offense-team helios --no-fullstate")) == 0
    assert (
        "in defense against the Helios model in the partial view on the builtin back end: lets in"
        in capsys.readouterr().out
    )
    result = hfo_marl.evaluate(keeper, episodes=2, scenario="1v1")
    assert [result[key] for key in ("side", "opponent", "teammates", "view")] == ["defense", "base", None, "full"]


def test_a_keeper_is_a_start_for_another_run(keeper, tmp_path):
    train_here(PPO, "--init-from", keeper, "--actor-lr 0 --max-steps 64 --run-dir", tmp_path)
    teams = [load_policy(run) for run in (keeper, tmp_path)]
    assert teams[0].scenario == teams[1].scenario
    np.testing.assert_array_equal(*(team.networks[0]["actor/0/matrix"] for team in teams))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_set": "low"}, "trained with --action-set high"),
        ({"feature_set": "low"}, "only defenders"),
        ({"offense_agents": 1}, "for the defense only"),
        ({"scenario": "2v1"}, "Train another"),
    ],
)
def test_a_policy_plays_only_what_it_was_trained_on(keeper, options, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.evaluate(keeper, **options)


def test_each_side_stores_only_its_own_steps_and_rewards(both):
    rows = [saved_arrays(both, 0, name)[name] for name in ("learner/replay/rows/0", "learner/seat1/replay/rows/0")]
    assert [own.shape[1:] for own in rows] == [(1, episodes.OBSERVATION + 77 + 6), (2, episodes.OBSERVATION + 21 + 6)]
    logs = [load_log(both, rank) for rank in range(3)]
    first = slice(int(logs[0]["steps"][0]))
    returns = [log["episode_reward"][0] for log in logs]
    assert rows[0][first, 0, episodes.REWARD].sum() == pytest.approx(returns[0], abs=1e-4)
    assert rows[1][first, 0, episodes.REWARD].sum() == pytest.approx(np.mean(returns[1:]), abs=1e-4)
    for log in logs:
        np.testing.assert_array_equal(
            sum(log[kind] for kind in ("dashes", "turns", "kicks", "tackles", "catches")), log["steps"]
        )
    assert not logs[0]["tackles"].any()
    attacker, defender = (load_log(both, rank, "states") for rank in (0, 1))
    np.testing.assert_allclose(attacker["ball_x"], defender["ball_x"], atol=0.01)


@pytest.mark.slow
def test_a_rank_for_each_seat_logs_what_one_process_does(both, tmp_path):
    train(3, BOTH_TD3, "--no-share-weights --max-steps 800 --run-dir", tmp_path)
    for rank in range(3):
        np.testing.assert_equal(load_log(tmp_path, rank), load_log(both, rank))
    np.testing.assert_equal(*(list(load_policy(run).networks) for run in (tmp_path, both)))


@pytest.mark.slow
def test_ranks_share_weights_within_their_side_only(tmp_path):
    output = train(3, PPO, BOTH, "--algorithm ppo --eval-every 200 --max-steps 400 --run-dir", tmp_path).stdout
    assert "Latest policy, from step 400" in output
    attacker, first, second = (own["actor/1/bias"] for own in load_policy(tmp_path).networks)
    np.testing.assert_array_equal(first, second)
    assert first.any()
    assert attacker.any()


def test_a_policy_of_both_sides_acts_and_either_side_meets_scripted_players(both, keeper):
    team = load_policy(both)
    simulator = Simulator(team.scenario, 1, 0)
    rows = zip(
        ("offense_11", "defense_1", "defense_2"), simulator.observations[0], simulator.feature_counts, strict=True
    )
    seen = {name: row[:count] for name, row, count in rows}
    assert [len(parameters) for _, parameters in team.act(seen).values()] == [5, 6, 6]
    with pytest.raises(InputError, match="defends at 1v1"):
        load_policy(keeper).act({"offense_11": seen["offense_11"]})
    duel = Scenario(defense_agents=1, agent_play_goalie=True, feature_set="high", defense_feature_set="high")
    attackers, keepers = Simulator(duel, 50, 0).observations.swapaxes(0, 1)
    assert len(load_policy(keeper).act(keepers)) == 50
    with pytest.raises(InputError, match="the other side's"):
        load_policy(keeper).act(attackers[0])
    with pytest.raises(InputError, match="with low-level features"):
        team.act({"offense_11": seen["defense_1"]})
    matches = [
        hfo_marl.evaluate(both, episodes=2, **options) for options in ({}, {"defense_npcs": 2}, {"offense_agents": 0})
    ]
    assert [(one["side"], one["opponent"], "defense_return" in one) for one in matches] == [
        ("both", "learners", True),
        ("offense", "base", False),
        ("defense", "base", False),
    ]


def test_a_gif_is_announced_with_its_opponent_and_view(keeper, tmp_path, capsys):
    match = "--offense-team helios --no-fullstate --frames-per-trial 5 --episodes 1 --out"
    assert cli.main(flags("replay", keeper, match, tmp_path / "match.gif")) == 0
    assert "against the Helios model in the partial view" in capsys.readouterr().out


def test_a_film_shows_the_defenders_and_words_their_actions(keeper, tmp_path):
    assert cli.main(flags("replay", keeper, "--episodes 1 --out", tmp_path / "match.html")) == 0
    match = json.loads(re.search(r"const match = (.*);", (tmp_path / "match.html").read_text())[1])
    (film,), kinds = match["episodes"], load_policy(keeper).spec.first_group.actions.kinds
    assert film["roster"] == [[-1, 1, "Defender 1"], [1, 11, "Attacker 11"]]
    assert set(film["agents"][0]["choices"]) <= {"mark 11", *(kind.name.replace("_", " ") for kind in kinds)}
    assert [player[0] for player in film["players"][0]] == pytest.approx([52, 31], abs=1.5)


def test_analysis_keeps_the_sides_apart_and_a_defender_reaches_a_threshold_from_above(both, keeper):
    groups = group_runs(RunCollection([both, keeper]).runs)
    reached = {
        group.label.endswith("in defense"): group.summary("eval_goal_rate", 1.5, 0)["reached"] for group in groups
    }
    assert reached == {True: 1, False: 0}
    for path, rank in ((both, 0), (both / "rank1/episodes.npy", 1)):
        (digest,) = RunCollection([path]).runs
        series = digest.series["episodes"]
        assert digest.defends == bool(rank)
        assert series.sums[series.names.index("episode_reward")].sum() == pytest.approx(
            load_log(both, rank)["episode_reward"].sum()
        )


def test_analysis_names_the_opponent_and_the_view_of_each_side(both, keeper):
    for path, expected in (
        (keeper, "against base in the full view"),
        (both, "against learning defenders in the full view"),
        (both / "rank1/episodes.npy", "against learning attackers in the full view"),
    ):
        (group,) = group_runs(RunCollection([path]).runs)
        assert tables.summary_cells([group.summary("eval_goal_rate", None, 0)])[1][-1] == expected
        figure = figures.curve_figure([group], "eval_goal_rate", figures.PlotStyle())
        assert figure.get_suptitle() == expected.capitalize()
        assert figure.axes[0].get_ylabel().startswith("Goal rate" if path == both else "Goals let in")
    mixed = group_runs(RunCollection([both, keeper]).runs)
    assert figures.curve_figure(mixed, "eval_goal_rate", figures.PlotStyle()).get_suptitle() == ""


def test_analysis_tells_helios_in_evaluations_from_its_model_in_training(keeper, tmp_path):
    run = shutil.copytree(keeper, tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["settings"] |= {"offense_team": "helios", "eval_backend": "hfo", "fullstate": False}
    (run / "config.json").write_text(json.dumps(config))
    (group,) = group_runs(RunCollection([run]).runs)
    assert group.conditions("goal_rate") == "against the Helios model in the partial view"
    assert group.conditions("eval_goal_rate") == "against Helios in the partial view"


@pytest.mark.parametrize("own", [{"offense_team": "helios"}, {"feature_set": "mine"}, {"defense_agents": 0.5}])
def test_analysis_takes_no_hyperparameter_for_the_match_option_of_its_name(keeper, tmp_path, own):
    run = shutil.copytree(keeper, tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["settings"]["hyperparameters"] = own
    (run / "config.json").write_text(json.dumps(config))
    (group,) = group_runs(RunCollection([run]).runs)
    assert group.conditions("goal_rate") == "against base in the full view"
    assert own.items() <= group.runs[0].settings.items()


@pytest.mark.parametrize("agent", [0, 1])
def test_a_forecast_from_high_level_features_takes_velocities_from_the_step_before(agent):
    sets = {"feature_set": "high", "defense_feature_set": "high"}
    scenario = Scenario(defense_agents=1, agent_play_goalie=True, deterministic=True, **sets)
    simulator, commands = Simulator(scenario, 1, 0), np.array([[[0, 100, 0], [0, 50, 0]]], dtype=np.float32)
    simulator.place(0, [30, 5, 2, -1], [[20, 0, 0, 0, 30, 8000, 1, 1], [50, 0, 0, 0, 170, 8000, 1, 1]])
    seen = [simulator.observations[0, agent].copy()]
    for _ in range(2):
        simulator.step(commands)
        seen.append(simulator.observations[0, agent].copy())
    forecast, _, _ = Forecaster(scenario).next_observation(agent, seen[1], commands[0], seen[0])
    np.testing.assert_allclose(forecast[:8], seen[2][:8], atol=1e-3)


def test_both_sides_join_a_server_with_their_own_features_and_commands(backend, tmp_path):
    teams = {"defense_agents": 1, "agent_play_goalie": True, "defense_feature_set": "high", "action_set": "mid"}
    scenario = Scenario(untouched_time=40, deterministic=True, **teams)
    with contextlib.closing(HfoTask(scenario, backend).open(1, [0], RankGroup(), tmp_path / "server")) as game:
        # Both run to a point. The defender's world is turned, so the same numbers mean another place to it.
        moves = np.array([[[1, 0.5, 0.1, 0], [1, -0.5, 0.1, 0]]], dtype=np.float32)
        steps = [game.step(moves) for _ in range(40)]
    assert [step.status[0] for step in steps] == [rules.IN_GAME] * 39 + [rules.OUT_OF_TIME]
    assert max(np.abs(step.rewards).max() for step in steps) < 0.1  # also at the step that the server does not show
    ball, own = zip(
        *(
            perception.locate(group, steps[-1].after.observations[:, seat])[0, :2, :2]
            for seat, group in enumerate(game.spec.groups)
        ),
        strict=True,
    )
    np.testing.assert_allclose(*ball, atol=0.05)
    np.testing.assert_allclose(own[1], (42, -3.74), atol=0.6)


def test_what_upstream_has_no_files_for_is_refused(tmp_path, monkeypatch):
    (tmp_path / "hfo").mkdir()
    (tmp_path / "hfo/libhfo_c.so").touch()
    monkeypatch.setenv("HFO_HOME", str(tmp_path))
    with pytest.raises(InputError, match="formation files"):
        find_installation("hfo", starts_server=False, scenario=Scenario(action_set="high"))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/HFO").touch()
    with pytest.raises(InputError, match="hfo-teams"):
        find_installation("hfo", scenario=Scenario(defense_npcs=1, defense_team="helios"))

"""Self-play: the pools, the draws, the balance, the anchors, and resuming."""

import json
import shutil

import numpy as np
import pytest
from helpers import assert_same_run, checkpoints, contents, flags, saved_arrays, train, train_here
from scipy import optimize

import hfo_marl
from hfo_marl import load_log, load_policy
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import HfoMarlError
from hfo_marl.evaluation.ratings import fit_ratings
from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.teams import SCRIPTS
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.trial import whole_groups
from hfo_marl.training.planning.resolve import config_for
from hfo_marl.training.self_play.game import LeagueGame
from hfo_marl.training.self_play.league import LEARNER, League

pytestmark = pytest.mark.usefixtures("no_curves")

TINY = """--self-play --scenario 1v1-near --num-envs 16 --hidden 16 --frames-per-trial 40 --eval-every 1600
    --eval-episodes 8 --log-every 400 --pool-every 400 --pool-size 3 --practice-until 0 --lr-decay-steps 1e5"""
PPO = f"{TINY} --steps-per-update 128 --minibatches 2"
GAME = "--self-play --game rock-paper-scissors"
PAYOFFS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])  # of a row's move against a column's
GOAL, MISS = 1, 2


def config_of(text, ranks=1):
    return config_for(parse_request(flags(text)).given, ranks)


def league_of(text):
    config = config_of(text)
    task = task_for(config)
    return League(config.league, task, whole_groups(config, task.spec), np.random.default_rng(0)), task


def end_round(league, step, *results):
    """A result is a pairing, and the first side's wins and losses."""
    for pairing, wins, losses in results:
        league.record(np.tile(pairing, (wins + losses, 1)), np.array([GOAL] * wins + [MISS] * losses))
    league.end_round(step, np.zeros((4, 2, 3), dtype=np.float32), RankGroup())


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duel")
    train_here(PPO, "--max-steps 4000 --run-dir", folder)
    return folder


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rock_paper_scissors_ends_with_a_pool_that_no_single_move_exploits(tmp_path, seed):
    train_here(GAME, "--seed", seed, "--run-dir", tmp_path)
    league, task = league_of(GAME)
    saved = Checkpoints(tmp_path / "rank0")
    saved.restore(saved.steps()[-1], {"playing": {"league": league.state()}})
    seen = task.open_trial(1).view.rows()[:, :1]
    for pool in league.pools:
        past = range(len(pool.scripts), len(pool.steps))
        mix = np.bincount([int(pool.moves(member, seen)[0, 0, 0]) for member in past], minlength=3) / len(past)
        assert (PAYOFFS @ mix).max() < 0.25, mix  # any one member loses 1 to its counter


@pytest.mark.parametrize("algorithm", [PPO, f"{TINY} --algorithm td3 --warmup-steps 400 --replay-size 3000"])
def test_a_run_resumes_bit_for_bit(tmp_path, algorithm):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train_here(algorithm, "--max-steps 4000 --run-dir", whole)
    train_here(algorithm, "--max-steps 2200 --run-dir", parts)  # within a round, with a full pool
    train_here("--max-steps 4000 --resume --run-dir", parts)
    assert_same_run(whole, parts, ranks=1)
    np.testing.assert_equal(load_log(whole, 1), load_log(parts, 1))
    np.testing.assert_equal(
        *(saved_arrays(folder, 0, ("playing/league", "playing/pairing")) for folder in (whole, parts))
    )


@pytest.mark.slow
def test_two_ranks_keep_the_same_pools_and_resume(tmp_path):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(2, PPO, "--max-steps 4096 --run-dir", whole)
    train(2, PPO, "--max-steps 2048 --run-dir", parts)
    train(2, "--max-steps 4096 --resume --run-dir", parts)
    pools = [saved_arrays(folder, rank, "playing/league/pools/") for folder in (whole, parts) for rank in (0, 2)]
    assert pools[0]["playing/league/pools/defense/steps"].max() > 2048
    for other in pools[1:]:
        np.testing.assert_equal(pools[0], other)
    assert not np.array_equal(load_log(whole, 0)["steps"], load_log(whole, 2)["steps"])


def test_both_sides_learn_and_log_and_the_pools_are_bounded(duel):
    result, progress = json.loads((duel / "result.json").read_text()), load_log(duel, table="progress")
    names = {side: [member["name"] for member in members] for side, members in result["pools"].items()}
    assert names["defense"][:4] == ["base", "press", "mark", "tackle"] and len(names["defense"]) == 4 + 3
    assert names["offense"][0] == "base" and "step 4000" in names["offense"] and len(names["offense"]) == 1 + 3
    assert result["pools"]["defense"][0]["rating"] == 0
    for side in ("offense", "defense"):
        assert np.ptp(progress[f"{side}_rating"]) > 0 and 0 <= np.nanmean(progress[f"{side}_win_rate"]) <= 1
    for rank in (0, 1):
        own = load_log(duel, rank)
        assert np.isfinite(own["critic_loss"]).any()
        assert 0 < len(own["steps"]) < result["episodes"]  # the others were played by its pool


def test_each_side_keeps_its_best_policy_against_the_anchors(duel):
    log, about = load_log(duel, table="evaluations"), load_policy(duel).about
    scored = np.mean([log[f"eval_offense_vs_{name}"] for name in ("base", "press", "mark", "tackle")], axis=0)
    np.testing.assert_allclose(scored, log["eval_goal_rate"])
    for step, score in ((about["step"], scored), (about["defense_step"], -log["eval_defense_vs_base"])):
        assert step == log["total_steps"][score == score.max()][-1]


def test_the_helios_model_takes_part_only_if_it_is_named():
    for text, side in (("", None), ("--defense-team helios", "defense"), ("--offense-team helios", "offense")):
        task = task_for(config_of(f"--self-play {text}"))
        assert [group.name for group in task.spec.groups if "helios" in task.scripts(group)] == [side] * bool(side)


@pytest.mark.parametrize(
    ("options", "side", "opponent"),
    [
        ({}, "offense", "base"),
        ({"defense_team": "helios"}, "offense", "Helios model"),
        ({"defense_agents": 0}, "offense", "base"),
        ({"opponent": "press"}, "offense", "press"),
        ({"side": "defense"}, "defense", "base"),
        ({"offense_agents": 0}, "defense", "base"),
        ({"offense_team": "helios"}, "defense", "Helios model"),
        ({"opponent": "1v1-near"}, "defense", "1v1-near"),
        ({"defense_agents": 1}, "both", "learners"),
    ],
)
def test_evaluate_plays_the_side_that_the_flags_mean(duel, options, side, opponent):
    result = hfo_marl.evaluate(duel, episodes=2, **options)
    assert (result["side"], result["opponent"]) == (side, opponent)


def test_a_run_starts_from_one_side_or_goes_on_with_one(duel, tmp_path):
    small = "--num-envs 4 --steps-per-update 16 --minibatches 2 --eval-episodes 4 --actor-lr 0 --max-steps 40"
    source = load_policy(duel).networks
    for name, start, text, seat in (
        ("attack", duel, "", 0),
        ("defend", duel, "--scenario 1v1-near --offense-agents 0 --defense-agents 1 --agent-play-goalie", 1),
        ("again", tmp_path / "attack", "--self-play", 0),
    ):
        train_here(small, text, "--init-from", start, "--run-dir", tmp_path / name)
        team = load_policy(tmp_path / name)
        assert len(team) == 1 + (name == "again")
        np.testing.assert_array_equal(team.networks[0]["actor/0/matrix"], source[seat]["actor/0/matrix"])


def test_a_damaged_pool_is_named_and_the_run_goes_on_from_the_checkpoint_before(duel, tmp_path, capsys):
    folder = shutil.copytree(duel, tmp_path / "run")
    newest = checkpoints(folder)[-1]
    content = bytearray(newest.read_bytes())
    content[content.index(b"league/pools/defense/policies") + 300] ^= 0xFF
    newest.write_bytes(content)
    train_here("--resume --run-dir", folder)
    assert "league/pools/defense/policies" in capsys.readouterr().err
    assert (folder / "rank0/set-aside" / newest.name).read_bytes() == content
    assert_same_run(duel, folder, ranks=1)


def test_hard_opponents_are_drawn_most_and_hopeless_ones_seldom():
    league, _ = league_of(f"{GAME} --pool-size 4 --latest-share 0.2 --scripted-share 0.1 --balance 0")
    for step in (1, 2, 3):
        end_round(league, step)
    end_round(league, 4, *(((LEARNER, member), wins, 1000 - wins) for member, wins in ((1, 900), (2, 300), (3, 0))))
    pairings = league.draw(100_000)
    assert (pairings == LEARNER).any(axis=1).all()
    assert (pairings == LEARNER).all(axis=1).mean() == pytest.approx(0.2, abs=0.01)
    rates = np.array([0.5, 0.9, 0.3, 0.0, 0.5])
    weights = rates * (1 - rates) ** 2 + 0.01
    shares = np.bincount(pairings[pairings[:, 1] != LEARNER, 1]) / 40_000
    np.testing.assert_allclose(shares, 0.9 * weights / weights.sum() + [0.1, 0, 0, 0, 0], atol=0.01)


def test_the_side_that_is_ahead_learns_less_and_plays_less():
    league, _ = league_of(f"{GAME} --latest-share 0")
    end_round(league, 1, ((LEARNER, LEARNER), 25, 75))
    np.testing.assert_allclose(league.update_shares(), [1, 0.25])
    np.testing.assert_allclose((league.draw(20_000) == LEARNER).mean(axis=0), [0.8, 0.2], atol=0.01)


def test_a_side_that_cannot_beat_the_first_script_practises_against_it():
    league, _ = league_of(f"{GAME} --practice-until 0.9")
    assert (league.draw(1000) == (LEARNER, 0)).all(axis=1).mean() > 0.85
    end_round(league, 1, ((LEARNER, 0), 80, 20))
    assert league.practice_share() == pytest.approx(0.2)
    end_round(league, 2, ((LEARNER, 0), 1000, 0))
    assert league.practice_share() == 0


def test_a_pools_seats_are_inactive_and_play_its_moves():
    league, task = league_of(f"{GAME} --latest-share 0")
    game = LeagueGame(task.open_trial(200), league)
    active = game.view.active
    assert (active.sum(axis=1) == 1).all() and active.any(axis=0).all()
    step = game.step(np.ones((200, 2, 1), dtype=np.float32))  # paper, against the script's rock
    np.testing.assert_array_equal(step.rewards, np.where(active, 1, -1))
    np.testing.assert_array_equal(step.after.active, active)


def test_starts_are_nearer_the_goal_the_more_the_defenders_win():
    league, task = league_of("--self-play --near-starts 0.8")
    game = LeagueGame(task.open_trial(1000), league)
    for wins, share in ((100, 0.0), (25, 0.6)):
        league.record(np.tile(LEARNER, (1_000_000, 2)), np.where(np.arange(1_000_000) % 100 < wins, GOAL, MISS))
        game.end_round(1, RankGroup())
        for _ in range(2):  # the length of a trial's episode
            game.step(np.zeros((1000, 4, game.spec.move_size), dtype=np.float32))
        assert (game.state()["matches"]["match/x"] > 20).mean() == pytest.approx(share, abs=0.05)


def test_only_normal_starts_count_in_win_rates_and_ratings():
    league, task = league_of("--self-play --near-starts 1")
    game, moves = LeagueGame(task.open_trial(1000), league), np.zeros((1000, 4, task.spec.move_size), np.float32)
    for _ in range(2):  # the length of a trial's episode
        game.step(moves)
    are_normal = game.state()["matches"]["match/x"] < 20
    for _ in range(2):
        game.step(moves)
    assert 400 < are_normal.sum() < 600
    assert league.state()["round"][..., 1].sum() == 1000 + are_normal.sum()


def goal_rate(scenario, scripts=None, matches=600):
    simulator = Simulator(scenario, matches, seed=1)
    if scripts:
        simulator.hand_over(np.tile(scripts, (matches, 1)))
    endings, commands = np.zeros(matches), np.zeros((matches, scenario.agents, 3), dtype=np.float32)
    while not endings.all():
        endings = np.where(endings, endings, status := simulator.step(commands))
        simulator.restart(status != rules.IN_GAME)
    return (endings == rules.GOAL).mean()


def test_scripts_that_take_over_play_as_scripted_players():
    agents = Scenario(2, defense_agents=2, agent_play_goalie=True)
    for team in ("base", "helios"):
        rate = goal_rate(agents, [0, SCRIPTS[rules.DEFENSE].index(team)])
        assert rate == pytest.approx(goal_rate(Scenario(0, 2, 2, defense_team=team)), abs=0.08)


def test_each_sparring_defense_stops_more_of_a_trained_teams_attacks_than_base():
    names = ("base", "press", "mark", "tackle")
    base, *rates = (hfo_marl.evaluate("2v2", opponent=name, episodes=1000)["goal_rate"] for name in names)
    assert all(0.5 < rate < base - 0.03 for rate in rates), (base, rates)


def test_ratings_agree_with_the_formula_and_with_a_general_optimizer():
    ratings, errors = fit_ratings(np.array([[1000.0]]), np.array([[1100.0]]), np.zeros(2), np.array([1e6, 1e-3]))
    assert ratings == pytest.approx([400, 0], abs=1e-3)
    assert errors[0] == pytest.approx(400 / np.log(10) * np.sqrt(1 / 1000 + 1 / 100))

    games, wins = np.array([[50.0, 20, 0], [40, 30, 10]]), np.array([[50.0, 5, 0], [25, 0, 7]])

    def cost(values):
        chances = 1 / (1 + 10 ** ((values[2:] - values[:2, None]) / 400))
        return ((values / 300) ** 2).sum() / 2 - (wins * np.log(chances) + (games - wins) * np.log(1 - chances)).sum()

    best = optimize.minimize(cost, np.zeros(5), tol=1e-8).x
    np.testing.assert_allclose(fit_ratings(wins, games, np.zeros(5), np.full(5, 300.0))[0], best, atol=0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--scenario 2v0", "needs defenders"),
        ("--scenario 2v2 --offense-npcs 1", "all players learn"),
        ("--backend served", "runs on the simulator"),
        ("--game team-reward", "needs two sides"),
        ("--opponent 2v2", "Leave --opponent"),
        ("--no-one-process", "holds all seats"),
        ("--grow-goals 4", "learn alone"),
    ],
)
def test_what_cannot_be_self_play_is_refused(tmp_path, text, message):
    with pytest.raises(HfoMarlError, match=message):
        train_here("--self-play", text, "--run-dir", tmp_path)
    assert not contents(tmp_path)

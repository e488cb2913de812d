"""Agents that remember: in training, in evaluation, in pools, as guests, on servers and in a user's own loop."""

import dataclasses

import numpy as np
import pytest
import torch
from games import Password
from helpers import WITH_USERS, assert_same_run, flags, saved_arrays, train, train_here

import hfo_marl
from hfo_marl import load_log, load_policy
from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.r2d2 import SequenceQLearning
from hfo_marl.agents.recurrent_ppo import RecurrentPpo
from hfo_marl.config.requests import parse_request
from hfo_marl.memories import LAST_REWARD
from hfo_marl.networks.recurrent import RecurrentNetwork
from hfo_marl.replay import episodes
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.task import task_for
from hfo_marl.training.layouts import plan_store
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = "--num-envs 8 --gru-size 8 --eval-every 0 --eval-episodes 2 --log-every 200 --lr-decay-steps 1e5"
SEQUENCES = f"{SMALL} --warmup-steps 200 --batch-size 4 --steps-per-update 64 --sequence-length 6 --burn-in-length 4"
HFO = "--scenario 2v1-near --frames-per-trial 20"
PPO = f"{SMALL} --steps-per-update 112 --minibatches 2 --epochs 1 --sequence-length 5"
ZOO = """--env games:Zoo --env-args {"without":["snail"]} --env-workers 0 --one-group"""
PONG = {"env": "ALE/Pong-v5", "grayscale": True, "env_workers": 0}


def last_goal_rate(folder, **options):
    hfo_marl.run_training(game="cue-recall", eval_every=0, eval_episodes=1, run_dir=folder, **options)
    return hfo_marl.evaluate(folder, policy="last")["goal_rate"]


@pytest.mark.parametrize("algorithm", ["r2d2", "agent57"])
def test_with_their_defaults_they_recall_a_cue(tmp_path, algorithm):
    assert last_goal_rate(tmp_path, algorithm=algorithm) == 1
    if algorithm == "agent57":
        log = load_log(tmp_path, table="progress")
        shares = np.array([log[f"arm_{arm}_share"] for arm in range(8)])
        np.testing.assert_allclose(shares.sum(axis=0), 1)
        assert shares.mean(axis=1).min() > 0
        assert len(set(log["best_arm"])) > 1


@pytest.mark.parametrize("algorithm", ["ppo", "qmix"])
def test_so_do_ppo_and_qmix_with_a_gru(tmp_path, algorithm):
    assert last_goal_rate(tmp_path, algorithm=algorithm, network="gru", max_steps=12_000) == 1


def test_dqn_can_only_guess(tmp_path):
    assert last_goal_rate(tmp_path, algorithm="dqn") == pytest.approx(0.5, abs=0.06)


def test_a_gru_on_the_cnn_remembers_in_a_users_loop_until_it_is_reset(tmp_path):
    options = {"warmup_steps": 300, "steps_per_update": 16, "max_steps": 2400, "replay_size": 2000, "eval_every": 0}
    folder = hfo_marl.run_training(env="games:Password", algorithm="r2d2", env_workers=0, run_dir=tmp_path, **options)
    policy, env = load_policy(folder), Password()
    assert any("convolutions" in name for name in policy.networks[0])
    for seed in range(12):
        (seen, _), reward = env.reset(seed), None
        policy.reset()
        for _ in range(4):
            seen, reward, *_ = env.step(policy.act(seen, rewards=reward))
        assert reward == 1
    with pytest.raises(ValueError, match="Pass `rewards=`"):
        policy.act(seen)
    with pytest.raises(ValueError, match="with no mask"):
        policy.reset(np.array([True]))


@pytest.mark.parametrize(
    "options", [f"{HFO} --algorithm mappo", f"{HFO} --self-play --pool-every 200", "--game dying-seat", ZOO]
)
def test_ppo_learns_from_the_memory_that_it_played_with(tmp_path, options):
    """With frozen weights, every probability must come out as it did in play."""
    train_here(PPO, "--algorithm ppo", options, "--actor-lr 0 --max-steps 600 --run-dir", tmp_path)
    divergences = load_log(tmp_path, table="progress")["approx_kl"]
    assert np.isfinite(divergences).any()
    assert np.nanmax(divergences) < 1e-9


@pytest.mark.parametrize(
    "options",
    [
        f"{HFO} --algorithm agent57",
        f"{ZOO} --algorithm qmix --reward-input --sequence-length 2 --burn-in-length 2",
        "--env games:Numbered --env-workers 0 --algorithm r2d2 --frame-stack 3 --piece-steps 10 --replay-size 300",
    ],
)
def test_a_replayed_sequence_has_the_states_that_were_played(tmp_path, monkeypatch, options):
    gaps, unroll, update = [], RecurrentNetwork.unroll, SequenceQLearning.update

    def checked_update(agent, batch, pace):
        def checked_unroll(network, inputs, memories, first=None, restarts=None):
            outputs, states = unroll(network, inputs, memories, first, restarts)
            if torch.is_grad_enabled():
                stored = torch.from_numpy(batch.active[:-1] & batch.active[1:])
                gaps.extend((states[:-2] - memories[1:-1, :, network.state_columns])[stored].abs().amax(dim=1).tolist())
            return outputs, states

        with monkeypatch.context() as patch:
            patch.setattr(RecurrentNetwork, "unroll", checked_unroll)
            return update(agent, batch, pace)

    monkeypatch.setattr(SequenceQLearning, "update", checked_update)
    train_here(SEQUENCES, options, "--critic-lr 0 --no-standardize-observations --max-steps 1200 --run-dir", tmp_path)
    assert len(gaps) > 100
    assert max(gaps) < 1e-5
    rows = saved_arrays(tmp_path, 0, "learner/replay/rows/0")["learner/replay/rows/0"]
    firsts = np.flatnonzero(rows[:-1, 0, episodes.STEPS_LEFT] == 0)[:5] + 1
    if "--env" not in options:  # an episode begins with blank states, and then has some
        assert not rows[firsts, :, -18:-2].any()
        assert rows[firsts + 1, :, -18:-2].all()


@pytest.mark.parametrize(
    "options",
    [
        f"{SEQUENCES} {HFO} --algorithm r2d2 --replay-size 1000 --network users:Awkward",
        f"{SEQUENCES} {HFO} --algorithm agent57 --replay-size 1000",
        f"{SEQUENCES} --game dying-seat --algorithm agent57 --no-split-values --no-retrace --no-bandit --arms 1",
        f"{SEQUENCES} --game dying-seat --algorithm qmix",
        f"{PPO} {HFO} --algorithm ppo --self-play --pool-every 200 --intrinsic NGU --network attention",
        f"{HFO} --num-envs 8 --warmup-steps 200 --batch-size 16 --eval-episodes 2 --log-every 200 --intrinsic NGU"
        " --lr-decay-steps 1e5",
    ],
)
def test_they_resume_exactly(tmp_path, options):
    train_here(options, "--max-steps 1000 --run-dir", tmp_path / "whole")
    train_here(options, "--max-steps 600 --run-dir", tmp_path / "parted")
    train_here("--resume --max-steps 1000 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    assert np.isfinite(load_log(tmp_path / "whole")["critic_loss"]).any()


@pytest.fixture(scope="module")
def attackers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attackers")
    train_here(PPO, HFO, "--algorithm ppo --network gru --max-steps 300 --run-dir", folder)
    return folder


def test_a_loaded_team_remembers_each_match_of_a_batch_until_that_is_reset(attackers):
    team, seen = load_policy(attackers), hfo_marl.parallel_env(scenario="2v1-near").reset(seed=0)[0]
    batch = {name: np.stack([own, own]) for name, own in seen.items()}

    def parameters():
        return next(iter(team.act(batch).values()))[1]

    first, second = parameters(), parameters()
    assert not np.array_equal(first, second)
    team.reset(np.array([True, False]))
    assert np.isclose(parameters(), first).all(axis=1).tolist() == [True, False]
    with pytest.raises(ValueError, match="Call `reset` first"):
        team.act(seen)
    team.reset()
    np.testing.assert_array_equal(parameters(), first)


def test_a_team_with_memory_plays_on_a_server_and_as_a_guest_and_can_be_trained_on(attackers, backend, tmp_path):
    assert hfo_marl.evaluate(attackers, backend=backend, episodes=2)["episodes"] == 2
    keeper = f"{PPO} {HFO} --offense-agents 0 --defense-agents 1 --agent-play-goalie --algorithm ppo --opponent"
    for name, steps in (("whole", 400), ("parted", 200)):
        train_here(keeper, attackers, "--max-steps", steps, "--run-dir", tmp_path / name)
    train_here("--resume --max-steps 400 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    assert saved_arrays(tmp_path / "whole", 0, "playing/matches/guest_memory")["playing/matches/guest_memory"].any()

    train_here("--num-envs 8 --eval-episodes 1 --max-steps 8 --init-from", attackers, "--run-dir", tmp_path / "more")
    np.testing.assert_equal(load_policy(tmp_path / "more").networks, load_policy(attackers).networks)


def test_a_warm_start_inherits_the_networks_options(tmp_path):
    short, family = {"max_steps": 32, "eval_episodes": 1}, {"split_values": False, "arms": 2}
    source = hfo_marl.run_training(game="cue-recall", algorithm="agent57", run_dir=tmp_path / "a", **short, **family)
    folder = hfo_marl.run_training(init_from=source, run_dir=tmp_path / "b", **short)
    assert family.items() <= load_policy(folder).about["settings"].items()


def test_a_users_ppo_with_memory_needs_no_flag_and_a_batch_is_fed_each_rows_own_last_reward(tmp_path):
    class Mine(RecurrentPpo):
        pass

    options = {"game": "cue-recall", "reward_input": True, "max_steps": 32, "eval_episodes": 1}
    team = load_policy(hfo_marl.run_training(algorithm=Mine, run_dir=tmp_path, **options))
    assert team.about["settings"]["sequence_length"] == 32
    policy, seen, fed = team[0], np.zeros((2, 14)), []
    policy.act(seen)
    policy.reset(np.array([True, False]))
    for rewards in ([3, 4], [0, 0]):
        policy.act(seen, rewards)
        fed.append(policy._memory[:, LAST_REWARD].tolist())
    assert fed == [[0, 4], [0, 0]]


@pytest.mark.slow
def test_ranks_that_share_weights_keep_them_equal(tmp_path):
    train(2, SEQUENCES, HFO, "--algorithm agent57 --max-steps 800 --run-dir", tmp_path)
    np.testing.assert_equal(*(saved_arrays(tmp_path, rank, "networks/") for rank in range(2)))
    assert load_log(tmp_path, table="progress")["updates"][-1] > 5


@pytest.mark.slow
def test_an_apex_actor_ranks_its_windows_and_has_a_bandit_of_its_own(tmp_path):
    options = "--env games:Numbered --env-workers 0 --algorithm agent57 --arms 2 --topology apex --send-steps 100"
    train(2, SEQUENCES, options, "--replay-size 9000 --max-steps 6000 --run-dir", tmp_path, env=WITH_USERS)
    assert load_log(tmp_path, table="progress")["total_steps"][-1] > 1.5 * load_log(tmp_path)["steps"].sum()
    actor = load_log(tmp_path, 1, "progress")
    assert actor["updates"][-1] > 0
    assert 0 < np.nanmean(actor["arm_1_share"]) < 1
    saved = saved_arrays(tmp_path, 0, "learner/replay/")
    left, tree = saved["learner/replay/rows/0"][:, 0, episodes.STEPS_LEFT], saved["learner/replay/priorities/tree"]
    assert set(left[tree[len(tree) // 2 :][: len(left)] > 0]) == {20, 17, 14, 11, 8, 5, 1}


@pytest.mark.parametrize("algorithm", ["r2d2", "agent57"])
def test_a_step_of_pong_takes_under_9_kb(algorithm):
    config = config_for({**PONG, "algorithm": algorithm, "frame_stack": 4}, 1)
    plan = plan_store(config, task_for(config).spec, range(1))
    assert plan.windows == (80, 40, 40)
    assert 84 * 84 < plan.layout.row_bytes * (1 + 4 / plan.longest_stretch) < 9000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "gru"}, "td3 cannot use memory, and so no --network gru"),
        ({"algorithm": "mpdqn", "gru_size": 8}, "mpdqn cannot use memory, and so no --gru-size 8"),
        ({"algorithm": "dqn", "network": "gru"}, "qmix, r2d2 or agent57"),
        ({"algorithm": "ppo", "network": "gru", "gru_size": 0}, "needs a --gru-size above 0"),
        ({"algorithm": "r2d2", "gru_size": 0}, "r2d2 needs memory"),
        ({"algorithm": "r2d2", "action_set": "low"}, "Add --action-set high"),
        ({"algorithm": "r2d2", "arms": 4}, "use agent57"),
        ({"algorithm": "r2d2", "reward_input": True}, "HFO gives its players no rewards"),
        ({"algorithm": "r2d2", "exploration": "RND", "explorer": "mixed"}, "no second policy"),
        ({"algorithm": "r2d2", "network_args": {"width": 3}}, "--hidden and --gru-size"),
        ({"algorithm": "r2d2", "sequence_length": 4, "sequence_period": 5}, "would skip steps"),
        ({**PONG, "algorithm": "r2d2", "replay_size": 100}, r"one sequence.* at least 481 transitions, or 3\d\d\dkB"),
        ({**PONG, "algorithm": "agent57", "replay_size": 10**9}, r"Lower --replay-size.* takes 8,\d\d\d\.\d\d GB"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        hfo_marl.run_training(run_dir=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("features", ["--feature-set low", "--feature-set high --action-set mid"])
def test_a_grus_inputs_do_not_flip_when_the_ball_crosses_the_middle(features):
    config = config_for(parse_request(flags("--scenario 2v1 --algorithm ppo --network gru", features)).given, 1)
    match = config.lineup.scenario
    encoder = encoder_for(task_for(config).spec.first_group, config.learning.inputs)
    above, below = (
        encoder(Simulator(dataclasses.replace(match, ball_y_min=y, ball_y_max=y), 8, seed=0).observations[:, 0].copy())
        for y in (1e-5, -1e-5)
    )
    np.testing.assert_allclose(above.inputs, below.inputs, atol=0.02)
    np.testing.assert_allclose(above.frames, below.frames, atol=0.02)

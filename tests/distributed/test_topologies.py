import signal

import numpy as np
import pytest
from helpers import TINY, WITH_USERS, checkpoints, flags, rows_in, saved_arrays, start_training, train

from hfo_marl import cli, load_log
from hfo_marl.training.apex.acting_role import fixed_epsilon

APEX = f"{TINY} --topology apex --send-steps 300 --actor-steps-per-update 10"


def same_weights(folder, first, second):
    ours, theirs = (saved_arrays(folder, rank, "networks/") for rank in (first, second))
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.slow
def test_data_parallel_ranks_of_one_agent_keep_identical_weights(tmp_path):
    train(4, TINY, "--topology data-parallel --scenario 2v0 --exploration RND+EG --max-steps 2400 --run-dir", tmp_path)
    train(4, "--resume --max-steps 4800 --run-dir", tmp_path)
    assert [same_weights(tmp_path, *pair) for pair in ((0, 2), (1, 3), (0, 1))] == [True, True, False]
    assert load_log(tmp_path, table="progress")["updates"][-1] > 100
    assert load_log(tmp_path, 0)["episode_reward"][0] != load_log(tmp_path, 2)["episode_reward"][0]
    assert (
        sum(len(load_log(tmp_path, rank)["steps"]) for rank in (0, 2))
        == load_log(tmp_path, table="progress")["total_episodes"][-1]
    )


@pytest.mark.parametrize(
    "algorithm",
    ["td3", "ppo --warmup-steps 0 --steps-per-update 700 --network users:Awkward --intrinsic users:OwnOptimizer"],
)
def test_shared_weights_stay_identical_with_a_central_critic_and_a_team_reward(tmp_path, algorithm):
    team = "--scenario 2v1-near --share-weights --central-critic --team-reward"
    result = train(2, TINY, team, "--algorithm", algorithm, "--max-steps 3000 --run-dir", tmp_path, env=WITH_USERS)
    assert "differs between ranks" not in result.stderr
    assert same_weights(tmp_path, 0, 1)
    assert load_log(tmp_path, table="progress")["updates"][-1] > 0


@pytest.mark.slow
def test_weights_that_a_users_class_lets_drift_apart_get_a_warning(tmp_path):
    options = "--share-weights --intrinsic users:Drifting --n 2 --checkpoint-seconds 0 --max-steps 800 --run-dir"
    assert (
        train(2, TINY, options, tmp_path, env=WITH_USERS).stderr.count("'intrinsic.level' differs between ranks") == 1
    )


def test_acting_teams_have_their_own_epsilon():
    assert [fixed_epsilon(index, 3, 3) for index in range(3)] == pytest.approx([0.4, 0.4**2.5, 0.4**4])
    assert fixed_epsilon(0, 1, 3) == 0.4


def test_apex_learns_from_its_actors_at_the_stated_ratio_and_resumes_with_another_number(tmp_path):
    train(3, APEX, "--scenario 1v0 --max-steps 30000 --run-dir", tmp_path)
    learner, *actors = (load_log(tmp_path, rank, "progress") for rank in range(3))
    delivered = learner["total_steps"][-1] - load_log(tmp_path)["steps"].sum()
    assert 0.5 < delivered / (10 * learner["updates"][-1]) < 1.2
    for actor, epsilon in zip(actors, (0.4, 0.4**4), strict=True):
        assert actor["epsilon"][-1] == pytest.approx(epsilon)
        assert actor["updates"][-1] > learner["updates"][-1] / 2  # the version of its weights
        assert actor["total_steps"][-1] < delivered
    assert not checkpoints(tmp_path, 1)

    before = load_log(tmp_path, 1)["total_steps"]
    train(2, "--resume --max-steps 40000 --run-dir", tmp_path)
    after = load_log(tmp_path, 1)["total_steps"]
    assert len(after) > len(before)
    np.testing.assert_array_equal(after[: len(before)], before)
    assert (np.diff(after) >= 0).all()
    assert cli.main(flags("evaluate", tmp_path, "--episodes 5")) == 0
    assert cli.main(flags("analyze", tmp_path, "--columns goal_rate --out", tmp_path / "report")) == 0


@pytest.mark.slow
def test_an_apex_actor_plays_the_users_network_that_its_learner_has_trained(tmp_path):
    options = "--game delayed-reward --topology apex --network users:Plain --send-steps 100 --max-steps 5e4"
    train(2, options, "--stop-when updates>=700 --run-dir", tmp_path, env=WITH_USERS)
    assert load_log(tmp_path, 1)["episode_reward"][-200:].mean() > 0.55  # 0.4 at random, and 0.76 at its epsilon


@pytest.mark.slow
def test_apex_learners_go_on_beside_a_stalled_team_and_an_actor_can_stop_the_run(tmp_path):
    with start_training(tmp_path, 4, APEX, "--scenario 2v0 --max-seconds 200 --run-dir run") as running:
        running.wait_until(lambda: rows_in(tmp_path / "run/rank3/episodes.npy") > 30)
        running.rank(2).suspend()
        rows = rows_in(tmp_path / "run/rank0/progress.npy")
        running.wait_until(lambda: rows_in(tmp_path / "run/rank0/progress.npy") > rows + 5, 20)
        running.rank(2).resume()
        running.rank(3).send_signal(signal.SIGTERM)
        assert running.finish() == 0, running.output
    assert "Stopped and saved" in running.output

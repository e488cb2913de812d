"""Networks that see the team, and updates that couple its agents."""

import importlib
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import ROOT, WITH_USERS, assert_same_logs, assert_same_run, flags, run, train

import hfo_marl
from hfo_marl import cli
from hfo_marl.agents.happo import Happo
from hfo_marl.agents.td3 import Td3
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError
from hfo_marl.networks.team import TeamNetwork
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.trial import whole_groups
from hfo_marl.training.collector import Collector
from hfo_marl.training.launcher import ranks_for, training_command
from hfo_marl.training.learners import new_learner
from hfo_marl.training.planning.resolve import config_for
from hfo_marl.training.reporting.stopwatch import Stopwatch

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = {"num_envs": 4, "steps_per_update": 32, "max_steps": 128, "eval_every": 0, "eval_episodes": 2}
NETWORKS = ["commnet:CommNet", "commnet:LateCommNet"]


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


def parts_of(**options):
    config = config_for(options, 1)
    game = task_for(config).open(config.run.num_envs, [0], RankGroup(), None)
    bundles = whole_groups(config, game.spec)
    collector = Collector(game, bundles, bundles[0].layout, bundles[0].setup.rollout_plan, Stopwatch(), RankGroup())
    learners = [new_learner(config, bundle, bundle.setup.rollout_plan, Stopwatch()) for bundle in bundles]
    collector.begin(collector.decide(0).array)
    return SimpleNamespace(collector=collector, learners=learners, agents=[bundle.agents[0] for bundle in bundles])


def test_happos_ratios_are_those_worked_out_by_hand():
    """Three seats play dash or turn evenly. Seat k's update makes a dash (k + 2) times as likely as a turn.

    Its ratio is then 2 (k + 2) / (k + 3) for a dash, and 2 / (k + 3) for a turn.
    """
    parts = parts_of(scenario="3v0", algorithm="happo", num_envs=8, steps_per_update=8, precision="float32")
    for agent in parts.agents:
        agent.policy.actor.weights.detach().zero_()
        agent.rollouts.clear()
    parts.collector.begin(parts.collector.decide(0).array)
    (step,) = parts.collector.absorb(parts.collector.play(0).array).values()
    for learner in parts.learners:
        learner.keep(step)
    batches, got = [agent.rollouts.batch() for agent in parts.agents], {}

    def update_of(seat):
        def update(batch, pace):
            got[seat] = batch.weights.numpy().copy()
            parts.agents[seat].policy.actor.shift_outputs(np.float32([math.log(seat + 2), *[0] * 8]))

        return update

    for seat, agent in enumerate(parts.agents):
        agent.update = update_of(seat)
    Happo.update_team(parts.agents, batches, 1.0)
    by_hand, expected = {0: (4 / 3, 2 / 3), 1: (3 / 2, 1 / 2), 2: (8 / 5, 2 / 5)}, np.ones(8)
    for seat, weights in got.items():  # in the order of the updates
        np.testing.assert_allclose(weights, expected, rtol=1e-5)
        assert not batches[seat].choices[0, :, -1].any()  # nobody can kick yet
        expected = expected * np.take(by_hand[seat], batches[seat].choices[0, :, 0].long())
    assert len(got) == 3
    assert len(set(weights.round(3))) > 2


def test_ppo_weighs_each_standardized_advantage():
    parts, seen = parts_of(game="team-reward", algorithm="happo", num_envs=8, steps_per_update=16), []
    while not parts.learners[0].has_data:
        parts.learners[0].keep(*parts.collector.absorb(parts.collector.play(0).array).values())
    agent = parts.agents[0]
    agent.train_on = lambda batch, indices, others, advantages, *_: seen.append(advantages) or torch.zeros(4)
    for weights in (None, torch.arange(16.0)):
        agent.update(agent.rollouts.batch()._replace(weights=weights), 1.0)
    torch.testing.assert_close(seen[-1], seen[0] * torch.arange(16.0))


def test_happo_runs_in_one_process_and_refuses_two_ranks(tmp_path):
    assert ranks_for({"algorithm": "happo", "scenario": "2v0"}) == 1
    result = run(training_command(2, flags("--algorithm happo --run-dir", tmp_path / "run")), check=False)
    assert "couples the agents, so it cannot be split over 2 ranks" in result.stderr
    assert not (tmp_path / "run").exists()


class Together(Td3):
    couples_agents = True
    logged_values = ("team_size",)

    @classmethod
    def update_team(cls, agents, batches, pace):
        agents[0].log(team_size=len({id(agent.actor) for agent in agents}))
        return super().update_team(agents, batches, pace)


class Undeclared(Together):
    couples_agents = False


class OneRow(TeamNetwork):
    def __init__(self, input_shape):
        super().__init__()

    def forward(self, inputs, active):
        return inputs.mean(dim=1)


def test_an_update_from_a_replay_may_couple_the_agents_too(tmp_path):
    options = SMALL | {"game": "team-reward", "warmup_steps": 16, "log_every": 64}
    hfo_marl.run_training(**options, algorithm=Together, run_dir=tmp_path)
    assert hfo_marl.load_log(tmp_path, table="progress")["team_size"][-1] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": Undeclared}, "set couples_agents"),
        ({"algorithm": "happo", "share_weights": True}, "cannot use --share-weights"),
        ({"algorithm": "ppo", "network": NETWORKS[0], "share_weights": False}, "needs --share-weights"),
        ({"algorithm": "ppo", "network": OneRow}, r"must return one tensor \[batch, agent, n\]"),
    ],
)
def test_what_would_become_another_method_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(**SMALL, game="team-reward", **options, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("network", NETWORKS)
def test_training_and_a_loaded_team_show_a_network_the_same_with_dead_agents_masked(network):
    parts = parts_of(game="dying-seat", algorithm="ppo", network=network, num_envs=16, steps_per_update=1600)
    layout, encoder = parts.collector.layout, parts.agents[0].setup.encoder
    memory, masked = np.zeros((16, 2, encoder.heard_size), dtype=np.float32), 0
    for _ in range(9):
        (step,) = parts.collector.absorb(parts.collector.play(0).array).values()
        rows, active = layout.observations(step.team.rows), step.team.rows[..., 2] == 0
        np.testing.assert_array_equal(rows[active], encoder.rows_of_team(rows, active, memory)[active])
        memory[step.team.ended] = 0
        masked += (rows[active][:, 7:9] == 0).sum()
    assert masked


@pytest.mark.parametrize("network", NETWORKS)
def test_two_ranks_play_as_one_process_and_resume_exactly(tmp_path, network):
    """Without exploration and learning, only the messages decide the play."""
    common = f"--algorithm dqn --scenario 2v1 --network {network} --num-envs 4 --frames-per-trial 15 --eval-every 0"
    common += " --eval-episodes 2 --warmup-steps 0 --epsilon-start 0 --epsilon-final 0 --critic-lr 0 --batch-size 8"
    common += " --lr-decay-steps 0"
    for ranks, name, steps in ((1, "one", 200), (2, "two", 200), (2, "parted", 100)):
        train(ranks, common, f"--max-steps {steps} --run-dir", tmp_path / name, env=WITH_USERS)
    train(2, "--max-steps 200 --resume --run-dir", tmp_path / "parted", env=WITH_USERS)
    assert_same_run(tmp_path / "two", tmp_path / "parted", 2)
    for rank in range(2):
        logs = [hfo_marl.load_log(tmp_path / name, rank) for name in ("one", "two")]
        np.testing.assert_allclose(*(log["episode_reward"] for log in logs), atol=1e-5)


@pytest.mark.parametrize("network", NETWORKS)
def test_a_talking_team_acts_in_a_users_loop_as_in_an_evaluation_and_as_its_export(tmp_path, monkeypatch, network):
    options = SMALL | {"scenario": "2v1", "frames_per_trial": 9, "algorithm": "ppo", "network": network}
    folder = hfo_marl.run_training(**options, run_dir=tmp_path / "run")
    hfo_marl.evaluate(folder, network=network, episodes=2, save_trajectories=tmp_path / "play.npz")
    assert cli.main(flags("export", folder, "--network", network, "--out", tmp_path / "talkers")) == 0
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "talkers.traced", raising=False)
    monkeypatch.delitem(sys.modules, "talkers", raising=False)
    data = np.load(tmp_path / "play.npz")
    for team in (hfo_marl.load_policy(folder, network=network), importlib.import_module("talkers").load()):
        for step, (seen, parameters) in enumerate(zip(data["observations"], data["parameters"], strict=True)):
            if step in data["episode_starts"]:
                team.reset()
            actions = team.act(dict(zip(team.spec.seat_names, seen, strict=True)))
            np.testing.assert_allclose([action[1] for action in actions.values()], parameters, atol=0.05)
        assert len(team.commands(dict(zip(team.spec.seat_names, seen, strict=True)))) == 2
        with pytest.raises(ValueError, match="sees the whole team"):
            team[0].act(seen[0])


@pytest.mark.parametrize(
    "options",
    [
        {"scenario": "2v2", "self_play": True, "pool_every": 32, "frames_per_trial": 5},
        {"scenario": "2v0", "gru_size": 4, "frames_per_trial": 5, "state_log_size": 4},
        {"scenario": "2v0", "algorithm": "td3", "share_weights": True, "warmup_steps": 32, "frames_per_trial": 5},
        {
            "env": "mpe2.simple_spread_v4:parallel_env",
            "algorithm": "qmix",
            "env_workers": 0,
            "warmup_steps": 8,
            "max_steps": 160,
        },
    ],
)
def test_a_team_network_trains_with_any_algorithm_and_repeats_from_its_seed(tmp_path, options):
    for name in "ab":
        hfo_marl.run_training(**SMALL | {"algorithm": "ppo"} | options, network=NETWORKS[1], run_dir=tmp_path / name)
    assert_same_logs(tmp_path / "a", tmp_path / "b", 0)
    assert hfo_marl.load_log(tmp_path / "a", table="progress")["updates"][-1] > 0


def test_a_talking_team_goes_on_beside_a_stranger(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    options = {"scenario": "2v1", "algorithm": "ppo", "network": "commnet:CommNet", "num_envs": 4, "max_steps": 8}
    options |= {"eval_episodes": 1, "frames_per_trial": 5}
    source = hfo_marl.run_training(**options, run_dir=tmp_path / "source")
    alone = hfo_marl.run_training(**options, init_from=source, teammate="2v1-near", run_dir=tmp_path / "alone")
    assert len(hfo_marl.load_policy(alone, network="commnet:CommNet")) == 1

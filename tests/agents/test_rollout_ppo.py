"""PPO on rollouts: its returns, its fast path, its forms, and the processes that it runs in."""

import copy
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import assert_same_logs, assert_same_run, flags, saved_arrays, train, train_here

from hfo_marl import HfoMarlError, cli, load_log, load_policy
from hfo_marl.agents.compiled.ppo_kernels import KIND, LOG_PROBABILITY
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.config.requests import parse_request
from hfo_marl.distributed.group import RankGroup
from hfo_marl.parts import recorder_of
from hfo_marl.tasks.task import task_for
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import Collector
from hfo_marl.training.learners import new_learner
from hfo_marl.training.learners.learner import learn
from hfo_marl.training.planning import resolve
from hfo_marl.training.planning.resolve import config_for
from hfo_marl.training.reporting.stopwatch import Stopwatch

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = """--num-envs 16 --steps-per-update 128 --minibatches 2 --hidden 16 --frames-per-trial 20 --eval-every 0
    --eval-episodes 2 --log-every 128 --precision float32"""


def planned(text):
    return config_for(parse_request(flags(text)).given, 1)


def trainer(text):
    config = planned(f"{SMALL} {text}")
    game = task_for(config).open(config.run.num_envs, [0], RankGroup(), None)
    modules = AgentBundle(config, game.spec, game.seats)
    plan = modules.setup.rollout_plan
    collector, learner = (
        Collector(game, [modules], modules.layout, plan, Stopwatch(), RankGroup()),
        new_learner(config, modules, plan, Stopwatch()),
    )
    collector.begin(collector.decide(0).array)
    return SimpleNamespace(game=game, agent=modules.agents[0], collector=collector, learner=learner)


def fill(parts, change=lambda played: played):
    """Returns what was played."""
    steps = []
    while not parts.learner.has_data:
        (played,) = parts.collector.absorb(parts.collector.play(0).array).values()
        steps.append(copy.deepcopy(change(played)))
        parts.learner.keep(steps[-1])
    return steps


@pytest.mark.parametrize(
    "game", ["--scenario 2v0 --frames-per-trial 5 --algorithm mappo", "--game dying-seat --algorithm ppo"]
)
def test_advantages_match_sums_that_are_worked_out_step_by_step(game):
    parts, random = trainer(f"{game} --discount 0.9 --gae-lambda 0.7"), np.random.default_rng(0)
    agent, dropped = parts.agent, parts.game.spec.dropped

    def with_lost_servers(played):
        lost = random.random(16) < 0.1
        return played._replace(
            status=np.where(lost, dropped, played.status), team=played.team._replace(ended=played.team.ended | lost)
        )

    def value(observations, true_states):
        inputs = agent.setup.encoder(observations[None].copy()).inputs
        return agent.critic.evaluate(inputs if true_states is None else np.hstack([inputs, true_states[None]])).item()

    fill(parts)
    learn([parts.learner], 0.0)[0]  # the second rollout begins with steps that were chosen during the first
    steps, kinds_of_ending = fill(parts, with_lost_servers), set()
    wanted = np.zeros((len(steps) + 1, 2, 16))
    for step, seat, match in reversed(list(np.ndindex(len(steps), 2, 16))):
        played, place = steps[step], (match, seat)
        team, row = played.team, played.team.rows[place]
        if row[2] or played.status[match] == dropped:
            continue
        states = [None if own is None else own[place] for own in (played.true_states, played.last_true_states)]
        now, then = (
            value(parts.collector.layout.observations(row), states[0]),
            value(team.last_observations[place], states[1]),
        )
        is_over = team.last_inactive[place] or (team.ended[match] and not team.truncated[match])
        later = 0 if is_over or team.ended[match] else wanted[step + 1, seat, match]
        wanted[step, seat, match] = row[0] + 0.9 * then * (not is_over) - now + 0.9 * 0.7 * later
        kinds_of_ending.add(bool(is_over or team.truncated[match]))
    assert kinds_of_ending == {False, True}
    np.testing.assert_allclose(agent.advantages(agent.rollouts.batch())[1], wanted[:-1].ravel(), atol=1e-5)


@pytest.mark.parametrize(
    "game",
    [
        "--scenario 2v0-near --kicks aimed --algorithm mappo --advantage-share 0.5",
        "--game masked-action --algorithm ppo",
        "--env Pendulum-v1 --env-workers 0 --algorithm ppo",
    ],
)
def test_the_compiled_form_chooses_and_learns_as_the_readable_one_does(game):
    options = f"{game} --num-envs 80 --steps-per-update 640 --epochs 3 --entropy-weight 0.1 --clip 0.05 --actor-lr 0.01"
    both = [trainer(f"{options} {form}") for form in ("--no-compiled", "--compiled")]
    assert [parts.agent.spread.runs_compiled for parts in both] == [False, True]
    for parts in both:
        fill(parts)
    readable, compiled = (parts.agent.rollouts.batch().choices for parts in both)
    torch.testing.assert_close(compiled, readable, atol=1e-3, rtol=0)
    np.testing.assert_allclose(*(learn([parts.learner], 1.0)[0] for parts in both), rtol=1e-3, atol=1e-5)
    # The moments hold the gradients themselves; Adam's steps would hide a wrong scale.
    for name in ("actor_optimizer", "spread_optimizer", "critic_optimizer"):
        torch.testing.assert_close(*(getattr(parts.agent, name).moments[0] for parts in both), atol=2e-5, rtol=1e-2)
    readable, compiled = (recorder_of(parts.agent).take_means() for parts in both)
    assert compiled == pytest.approx(readable, rel=0.01, abs=1e-5)
    assert 0.05 < compiled["clip_fraction"] < 0.95


def test_in_bfloat16_an_update_begins_with_the_probabilities_of_play_and_has_nearly_the_exact_gradient():
    options = "--scenario 2v1 --algorithm ppo --num-envs 80 --steps-per-update 640 --hidden 64-64 --advantage-share 1"
    rounded, exact = (trainer(f"{options} --precision {precision}") for precision in ("bfloat16", "float32"))
    fill(rounded)
    for parts in (rounded, exact):
        parts.agent.setup.random.bit_generator.state = np.random.default_rng(0).bit_generator.state
        parts.agent.update(rounded.agent.rollouts.batch(), 0.0)
    assert recorder_of(rounded.agent).take_means()["approx_kl"] == pytest.approx(0, abs=2e-8)
    for name in ("actor_optimizer", "spread_optimizer", "critic_optimizer"):
        ours, theirs = (getattr(parts.agent, name).moments[0] for parts in (rounded, exact))
        assert 1e-4 < (ours - theirs).norm() / theirs.norm() < 0.1


@pytest.mark.parametrize("network", ["mlp", "attention"])
def test_a_run_stores_its_precision_and_resumes_in_it_on_a_processor_that_prefers_another(
    tmp_path, monkeypatch, network
):
    options = f"{SMALL} --scenario 2v1 --algorithm ppo --network {network} --precision auto --lr-decay-steps 1e4"
    monkeypatch.setattr(resolve, "faster_precision", lambda device: "bfloat16")
    for name, steps in (("whole", 640), ("parted", 320)):
        train_here(options, "--max-steps", steps, "--run-dir", tmp_path / name)
    monkeypatch.setattr(resolve, "faster_precision", lambda device: "float32")
    train_here("--resume --precision auto --max-steps 640 --run-dir", tmp_path / "parted")
    assert json.loads((tmp_path / "parted/config.json").read_text())["settings"]["precision"] == "bfloat16"
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    train_here(options, "--max-steps 640 --run-dir", tmp_path / "exact")
    losses = [load_log(tmp_path / name, table="progress")["critic_loss"][-1] for name in ("whole", "exact")]
    assert losses[0] != losses[1]


def test_kinds_are_drawn_with_the_probabilities_that_are_recorded_and_nothing_moves_at_a_rate_of_zero():
    parts = trainer("--game team-reward --algorithm ppo --num-envs 500 --steps-per-update 4000")
    matrix, bias = parts.agent.policy.actor.layers(parts.agent.policy.actor.weights.detach())[-1]
    matrix[:], bias[:] = 0, torch.tensor([0.2, 0.8]).log()
    for _ in range(2):
        fill(parts)
        choices = parts.agent.rollouts.batch().choices.clone()
        recorder_of(parts.agent).take_means()
        learn([parts.learner], 0.0)[0]
    assert choices[..., KIND].mean() == pytest.approx(0.8, abs=0.02)
    torch.testing.assert_close(choices[..., LOG_PROBABILITY].exp(), 0.2 + 0.6 * choices[..., KIND])
    logged = recorder_of(parts.agent).take_means()
    assert [logged[name] for name in RolloutPpo.logged_values[:3]] == pytest.approx([0, 0, 0.5004], abs=1e-4)


def test_each_epoch_has_the_steps_with_the_largest_advantages_once():
    agent = trainer("--algorithm ppo --epochs 3 --advantage-share 0.5").agent
    minibatches = agent.draw_minibatches(torch.arange(1, 9), torch.tensor([9.0, 0, -5, 1, 4, -1, 0, 3, -2]))
    assert [len(indices) for indices in minibatches] == [2] * 6
    assert torch.cat(minibatches).view(3, 4).sort().values.tolist() == [[2, 4, 7, 8]] * 3


@pytest.mark.parametrize("form", ["--compiled", "--no-compiled", "--network gru"])
def test_the_critic_learns_the_true_mean_although_the_actor_gets_only_large_advantages(form):
    """One step in ten pays 1. Those are the large advantages, and make up a fifth of the actor's half."""
    options = "--game masked-action --algorithm ppo --discount 0 --num-envs 200 --steps-per-update 2000 --epochs 4"
    parts, random = trainer(f"{options} --advantage-share 0.5 --critic-lr 0.01 {form}"), np.random.default_rng(0)

    def with_a_lottery(played):
        played.team.rows[..., 0] = random.random((200, 1)) < 0.1
        return played

    values = []
    for _ in range(12):
        fill(parts, with_a_lottery)
        values.append(learn([parts.learner], 1.0)[0][0])
    assert np.mean(values[-6:]) == pytest.approx(0.1, abs=0.025)


def test_the_entropy_bonus_widens_the_gaussian_of_a_box():
    def log_deviation(weight):
        parts = trainer(f"--env Pendulum-v1 --env-workers 0 --algorithm ppo --entropy-weight {weight}")
        fill(parts)
        inputs = parts.agent.rollouts.batch().inputs.flatten(0, 1).numpy().copy()
        learn([parts.learner], 1.0)[0]
        return parts.agent.spread.evaluate(inputs).mean()

    assert log_deviation(10) > max(0, log_deviation(0)) + 0.005


def test_each_observation_is_encoded_once(monkeypatch):
    parts, rows = trainer("--scenario 2v0 --algorithm mappo"), []
    encode = type(parts.agent.setup.encoder).__call__
    monkeypatch.setattr(
        type(parts.agent.setup.encoder), "__call__", lambda self, seen: rows.append(len(seen)) or encode(self, seen)
    )
    fill(parts)
    learn([parts.learner], 1.0)[0]
    assert sum(rows) == 32 * (8 + 1)  # and what follows the last step, for its value


def test_the_true_state_is_the_simulators_from_each_seats_side():
    game = trainer("--scenario 2v1 --algorithm mappo").game
    ball, players = game.connection.simulator.ball_states(), game.connection.simulator.player_states()
    offsets = (
        (players[:, :, :2] - ball[:, None, :2]) * np.stack([np.ones(16), np.sign(ball[:, 1])], axis=1)[:, None] / 20
    )
    for seat, order in enumerate(([0, 1, 2], [1, 0, 2])):
        np.testing.assert_allclose(
            game.view.true_states[:, seat, 4:].reshape(16, 3, 8)[..., :2], offsets[:, order], atol=1e-6
        )


@pytest.mark.parametrize(
    ("text", "critic_inputs"),
    [
        ("--scenario 2v0 --algorithm ippo", 54),
        ("--scenario 2v0 --algorithm mappo", 54 + 20),
        ("--scenario 2v0 --algorithm ppo --central-critic --backend served", 54 + 37),
        ("--scenario 2v0 --algorithm mappo --no-env-state", 54 + 37),
        ("--game team-reward --algorithm mappo", 4 + 4),
    ],
)
def test_a_centralized_value_sees_the_true_state_or_else_the_teammates(text, critic_inputs):
    config = planned(text)
    assert AgentBundle(config, task_for(config).spec, range(1)).agents[0].critic.sizes[0] == critic_inputs


@pytest.mark.parametrize("text", ["mappo --no-central-critic", "ippo --central-critic"])
def test_a_named_form_cannot_be_made_the_other(tmp_path, text):
    with pytest.raises(HfoMarlError, match="central-critic"):
        train_here("--algorithm", text, "--run-dir", tmp_path)


def test_a_warm_start_keeps_each_seats_network_and_its_low_rates_and_forgets_another_kind_of_context(tmp_path):
    options = (
        "--scenario 2v0 --algorithm ppo --central-critic --no-env-state --no-share-weights --max-steps 16 --run-dir"
    )
    train_here(SMALL, options, tmp_path / "old")
    train_here(SMALL, "--init-from", tmp_path / "old", "--algorithm mappo --max-steps 16 --run-dir", tmp_path / "new")
    for old, new in zip(*(load_policy(tmp_path / name).networks for name in ("old", "new")), strict=True):
        np.testing.assert_array_equal(new["critic/0/matrix"][:, :54], old["critic/0/matrix"][:, :54])
        assert (old["critic/0/matrix"][:, 54:].all(), new["critic/0/matrix"][:, 54:].any()) == (True, False)
    assert planned(f"--init-from {tmp_path / 'old'} --backend served").learning.actor_lr == 3e-4


def test_fewer_steps_per_update_keep_the_matches_and_say_that_rollouts_get_short(capsys):
    assert cli.main(flags("train --dry-run --json --algorithm ppo --steps-per-update 2048")) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["settings"]["num_envs"] == 1024
    assert "a rollout has 2 step(s)" in output.err


def test_a_rank_for_each_seat_logs_what_one_process_does(tmp_path):
    options = f"{SMALL} --scenario 2v0 --algorithm mappo --no-share-weights --exploration RND --max-steps 800 --run-dir"
    train(2, options, tmp_path / "two")
    train_here(options, tmp_path / "one")
    for rank in (0, 1):
        assert_same_logs(tmp_path / "one", tmp_path / "two", rank)
    progress = load_log(tmp_path / "one", 1, "progress")
    assert np.isfinite([progress[name][1:] for name in (*RolloutPpo.logged_values, "predictor_loss")]).any(axis=1).all()


@pytest.mark.slow
def test_data_parallel_processes_with_a_whole_team_each_keep_one_set_of_weights_and_resume_exactly(tmp_path):
    options = f"{SMALL} --scenario 2v0 --algorithm ppo --topology data-parallel --one-process --steps-per-update 96"
    train(
        2,
        options,
        "--checkpoint-seconds 0 --keep-checkpoints 99 --max-steps 1024 --run-dir",
        whole := tmp_path / "whole",
    )
    parted = shutil.copytree(whole, tmp_path / "parted")
    for path in sorted((parted / "rank2/checkpoints").iterdir())[2:]:
        path.unlink()
    train(2, "--resume --run-dir", parted)
    np.testing.assert_equal(*(saved_arrays(parted, rank, "networks/") for rank in (0, 2)))
    assert_same_run(whole, parted, 1)
    assert_same_logs(whole, parted, 3)
    assert load_log(whole, 0)["episode_reward"][0] != load_log(whole, 2)["episode_reward"][0]
    progress, episodes = load_log(whole, table="progress"), sum(len(load_log(whole, rank)["steps"]) for rank in (0, 2))
    assert [progress[name][-1] for name in ("updates", "total_steps", "total_episodes")] == [5, 1024, episodes]


def test_on_a_server_a_resumed_run_begins_a_new_rollout(tmp_path):
    options = "--scenario 2v0 --algorithm mappo --backend served --eval-backend builtin --num-envs 1 --log-every 10"
    train_here(SMALL, options, "--steps-per-update 30 --max-steps 50 --run-dir", tmp_path)
    train_here("--resume --max-steps 90 --run-dir", tmp_path)
    assert load_log(tmp_path, table="progress")["updates"].tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 2]

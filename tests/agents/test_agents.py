import dataclasses

import numpy as np
import pytest
import torch

from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.agent import Setup
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.compiled.td3 import CompiledTd3
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.mpdqn import MpDqn
from hfo_marl.agents.paddpg import PaDdpg
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.agents.registry import INTRINSIC_REWARDS
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.agents.td3 import Td3
from hfo_marl.agents.transfer import export_networks
from hfo_marl.agents.warm_start import take_networks
from hfo_marl.config import ExplorationOptions, LearningOptions
from hfo_marl.game import actions, features
from hfo_marl.game.aimed_kicks import SHOT, TOUCH
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.replay.batch import Batch, Teammates
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.sim.simulator import Simulator

ROWS = 128
ALGORITHMS = {"td3": CompiledTd3, "paddpg": PaDdpg, "mpdqn": MpDqn}  # those with a replay and parameters


def setup(encoder=None, critic_teammates=0, **options):
    learning = LearningOptions(**{"hidden": (32, 32), "beta": 0, "minibatches": 2, **options})
    generators = np.random.default_rng(0), np.random.default_rng(1)
    return Setup(learning, encoder or Encoder("compact", 1, 0), *generators, critic_teammates=critic_teammates)


def starts(name="2v0-near", seed=0):
    """In a near start, the first agent can kick in about half of the rows."""
    return Simulator(Scenario(**named_settings(name)), ROWS, seed).observations[:, 0].copy()


def last_steps(observations, rows, rewards, **changes):
    rewards, ones = np.float32(rewards), np.ones(ROWS, dtype=np.float32)
    return Batch(observations, rows, rewards, observations, 0 * ones, rewards, ones, ones, np.arange(ROWS))._replace(
        **changes
    )


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_algorithm_learns_to_kick_hard_if_it_can_and_else_to_dash_ahead(name):
    agent, observations = ALGORITHMS[name](setup(actor_lr=1e-3, critic_lr=5e-3)), starts()
    can_kick = observations[:, features.KICKABLE] > 0

    def score(moves):
        kick = (moves[:, 0] == actions.KICK) * moves[:, 1] / 100
        dash = (moves[:, 0] == actions.DASH) * (1 + np.cos(np.radians(moves[:, 2]))) / 2
        return np.where(can_kick, kick, dash)

    at_random = np.arange(ROWS) % 4 < 3
    assert score(agent.act(observations, at_random)).mean() < 0.45
    for update in range(600):
        rows = agent.act(observations, np.roll(at_random, update))
        agent.update(last_steps(observations, rows, score(rows)), 1.0)
    assert score(agent.policy.moves(observations)).mean() > 0.85


@pytest.mark.parametrize(("critic_teammates", "kicks", "actor_noise"), [(0, "plain", 0.2), (1, "aimed", 0)])
def test_compiled_td3_updates_as_the_readable_one_does(critic_teammates, kicks, actor_noise):
    agents = [
        kind(setup(critic_teammates=critic_teammates, kicks=kicks, actor_noise=actor_noise, compiled=kind is not Td3))
        for kind in (Td3, ALGORITHMS["td3"])
    ]
    observations, random = starts(), np.random.default_rng(2)
    for _ in range(6):
        rows, _ = (agent.act(observations, np.arange(ROWS) % 2 == 0) for agent in agents)
        mates = Teammates(starts(seed=1)[:, None], rows[::-1, None].copy()) if critic_teammates else None
        weights, discounts = random.random((2, ROWS), dtype=np.float32)
        batch = last_steps(observations, rows, random.random(ROWS), weights=weights, discounts=discounts)
        reports = [agent.update(batch._replace(teammates=mates, next_teammates=mates), 1.0) for agent in agents]
        for readable, compiled in zip(*reports, strict=True):
            np.testing.assert_allclose(compiled, readable, atol=1e-4)
    # The moments hold the gradients themselves; Adam's steps would hide a wrong scale.
    for part in ("actor_optimizer", "critic_optimizer"):
        torch.testing.assert_close(*(getattr(agent, part).moments[0] for agent in agents), atol=1e-5, rtol=1e-2)


def test_td3_delays_its_actor_and_takes_the_lower_of_its_critics():
    agent, observations = ALGORITHMS["td3"](setup(policy_delay=3)), starts()
    for _ in range(7):
        agent.update(last_steps(observations, agent.act(observations, np.ones(ROWS, bool)), np.ones(ROWS)), 1.0)
    assert (agent.critic_optimizer.step_count, agent.actor_optimizer.step_count) == (7, 2)
    for offsets in ([100.0], [-100.0]), ([-100.0], [100.0]):
        agent.target_critics.layers(agent.target_critics.weights)[-1][1][:] = torch.tensor(offsets)
        assert (agent.value(observations) < -90).all()


@pytest.mark.parametrize(("hold_back", "shots"), [(0, 1), (0.75, 0.25)])
def test_td3_holds_shots_back_while_it_explores_but_not_in_its_policy(hold_back, shots):
    agent, observations = Td3(setup(kicks="aimed", hold_back=hold_back)), np.tile(starts(), (8, 1))
    observations = observations[observations[:, features.KICKABLE] > 0]
    for actor in (agent.actor, agent.policy.actor):
        actor.layers(actor.weights.detach())[-1][1][0, SHOT] = 100
    kinds = agent.act(observations, np.zeros(len(observations), bool))[:, -1]
    assert ((kinds == SHOT).mean(), (kinds == TOUCH).mean()) == pytest.approx((shots, 1 - shots), abs=0.06)
    assert agent.policy.moves(observations)[:, 1].min() > 99


def test_beta_mixes_the_monte_carlo_return_into_the_target():
    batch = last_steps(None, None, np.ones(ROWS), discounts=np.full(ROWS, 0.5), returns=np.full(ROWS, 10.0))
    assert Td3(setup(beta=0.2)).mixed_target(batch, np.full(ROWS, 4.0)) == pytest.approx(0.2 * 10 + 0.8 * 3)


@pytest.mark.parametrize("name", ["RND", "CE"])
def test_a_familiar_state_earns_less_than_a_new_one(name):
    def steps(scenario):
        simulator = Simulator(Scenario(**named_settings(scenario)), ROWS, 0)
        before, moves = simulator.observations[:, 0].copy(), np.tile(np.float32([0, 100, 0]), (ROWS, 2, 1))
        simulator.step(moves)
        return Steps(before, moves[:, 0], np.zeros(ROWS, np.float32), simulator.observations[:, 0])

    module, familiar, new = INTRINSIC_REWARDS[name](setup(), ExplorationOptions()), steps("2v0"), steps("2v0-near")
    losses = [module.update(familiar) for _ in range(500)]
    assert losses[-1] < losses[0] / 5
    assert module.novelty(new).mean() > 2 * module.novelty(familiar).mean()
    assert module.novelty(familiar).mean() == pytest.approx(1 - LearningOptions().discount, rel=0.4)

    both = [INTRINSIC_REWARDS[name](setup(compiled=compiled), ExplorationOptions()) for compiled in (True, False)]
    np.testing.assert_allclose(*([module.update(new) for _ in range(3)] for module in both), rtol=1e-4)
    torch.testing.assert_close(
        *((module.optimizer.moments[0], module.mean_error) for module in both), atol=1e-6, rtol=1e-3
    )


@pytest.mark.parametrize("policy_class", [VectorPolicy, AimedPolicy])
def test_a_mirrored_match_gets_the_mirrored_move(policy_class):
    simulator = Simulator(Scenario(**named_settings("2v2-near")), 2 * ROWS, 0)
    for match, (ball, players) in enumerate(
        zip(simulator.ball_states()[:ROWS], simulator.player_states(), strict=False)
    ):
        simulator.place(match, ball, players)
        simulator.place(ROWS + match, ball * (1, -1, 1, -1), players * (1, -1, 1, -1, -1, 1, 1, 1))
    policy = policy_class(Encoder("compact", 1, 2), (32,))
    policy.actor.initialized(np.random.default_rng(0))
    moves, mirrored = np.split(policy.moves(simulator.observations[:, 0]), 2)
    np.testing.assert_allclose(mirrored * (1, 1, -1), moves, atol=0.1)


@pytest.mark.parametrize("style", ["compact", "raw"])
def test_a_policy_carried_to_more_players_plays_as_it_did(style):
    small, large = (
        Simulator(Scenario(defense_npcs=1), 1, 0),
        Simulator(Scenario(offense_agents=2, defense_npcs=2), 1, 0),
    )
    large.place(0, [20, 5, 1, 0], [[x, 3, 0.1, 0, 20, 8000, 1, 1] for x in (15, 12, 45, 50)])
    small.place(0, large.ball_states()[0], large.player_states()[0, [0, 2]])
    trained = Td3(setup(Encoder(style, 0, 1)))
    carried = Td3(
        dataclasses.replace(setup(Encoder(style, 1, 2), critic_teammates=1), initial=np.random.default_rng(9))
    )
    take_networks(carried, carried.policy, export_networks(trained), trained.policy)
    mates = Teammates(large.observations[:, 1:], np.ones((1, 1, 6), np.float32))
    np.testing.assert_allclose(
        carried.policy.moves(large.observations[:, 0]), trained.policy.moves(small.observations[0]), atol=1e-3
    )
    np.testing.assert_allclose(
        carried.value(large.observations[:, 0], mates), trained.value(small.observations[0]), atol=1e-5
    )


@pytest.mark.parametrize("name", ["td3", "ppo"])
def test_a_policy_carried_to_aimed_kicks_runs_and_values_as_it_did(name):
    plan, agent_class = RolloutPlan(None, range(1), 1, 1, 54, 0, "cpu"), {"td3": Td3, "ppo": RolloutPpo}[name]
    plain, aimed = (
        agent_class(dataclasses.replace(setup(kicks=kicks, target_noise=0), rollout_plan=plan))
        for kicks in ("plain", "aimed")
    )
    encoder, off_the_ball = plain.setup.encoder, starts("2v0")
    off_the_ball = off_the_ball[off_the_ball[:, features.KICKABLE] < 0]
    take_networks(aimed, aimed.policy, export_networks(plain), plain.policy)
    np.testing.assert_allclose(aimed.policy.moves(off_the_ball), plain.policy.moves(off_the_ball), atol=1e-3)
    inputs = encoder(off_the_ball).inputs
    values = [agent.value(off_the_ball) if name == "td3" else agent.critic.evaluate(inputs) for agent in (aimed, plain)]
    np.testing.assert_allclose(*values, atol=1e-5)
    np.testing.assert_array_equal(aimed.policy.moves(starts())[:, 0], plain.policy.moves(starts())[:, 0])

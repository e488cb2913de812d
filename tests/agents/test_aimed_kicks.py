import json

import numpy as np
import pytest
from helpers import commands_from_moves

from hfo_marl import cli
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.game import rules
from hfo_marl.game.aimed_kicks import PASS, SHOT, TOUCH
from hfo_marl.game.scenario import Scenario
from hfo_marl.sim.simulator import Simulator

MATCHES = 200
TEAMMATE = 45 + 12j


def kicked(kind, vector):
    """Kicks rolling balls from all sides of the body. Returns where they were, and how they left."""
    simulator, random = Simulator(Scenario(offense_agents=2, deterministic=True), MATCHES, 0), np.random.default_rng(0)
    balls = random.uniform(30, 40, MATCHES) + 1j * random.uniform(-20, 20, MATCHES)
    for match, ball in enumerate(balls):
        place = ball + random.uniform(0.8, 1.0) * np.exp(1j * random.uniform(-np.pi, np.pi))
        players = [[at.real, at.imag, 0, 0, random.uniform(-180, 180), 8000, 1, 1] for at in (place, TEAMMATE)]
        simulator.place(match, [ball.real, ball.imag, *random.uniform(-0.3, 0.3, 2)], players)
    policy, seen = AimedPolicy(Encoder("compact", 1, 0), (16,)), simulator.observations[:, 0]
    moves = np.zeros((MATCHES, 2, 3), np.float32)
    vectors = np.tile(np.float32(vector), (MATCHES, 1))
    moves[:, 0] = policy.moves_of(np.full(MATCHES, kind), vectors, policy.encoder(seen).frames, seen)
    simulator.step(commands_from_moves(moves))
    free = ~simulator.players["hit_ball"][:, 0]
    assert free.mean() > 0.6
    return balls[free], (simulator.ball_states()[free, 2:] @ (1, 1j)) / rules.BALL_DECAY


def way(vectors):
    return vectors / np.abs(vectors)


def test_a_touch_rolls_the_ball_slowly_at_the_goal():
    balls, velocities = kicked(TOUCH, (0, 0))
    np.testing.assert_allclose(velocities, 0.5 * way(rules.PITCH_LENGTH - balls), atol=2e-3)


@pytest.mark.parametrize("aim", [-0.75, 0.5])
def test_a_shot_goes_hard_at_its_point_of_the_goal_line_on_the_balls_own_side(aim):
    balls, velocities = kicked(SHOT, (0, aim))
    crossing = balls.imag + velocities.imag / velocities.real * (rules.PITCH_LENGTH - balls.real)
    np.testing.assert_allclose(crossing, 8.01 * aim * np.sign(balls.imag), atol=0.05)
    assert np.abs(velocities).mean() > 1.7


def test_a_pass_goes_at_the_teammate():
    balls, velocities = kicked(PASS, (0, 0))
    np.testing.assert_allclose(way(velocities), way(TEAMMATE - balls), atol=2e-3)


@pytest.mark.parametrize("name", ["1v0", "2v0", "1v1-near", "2v1-near"])
def test_a_shipped_policy_scores(name, capsys):
    assert cli.main(["evaluate", name, "--episodes", "300", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["scenario"], result["goal_rate"] > 0.95) == (name, True)


@pytest.mark.parametrize(
    ("name", "opponent", "low", "high"),
    [
        ("1v1", "base", 0.9, 1),
        ("2v2", "Helios model", 0.88, 1),
        ("3v3", "base", 0.9, 1),
        ("4v5", "base", 0.85, 1),
        ("2v2-defense", "Helios model", 0, 0.15),
        ("3v3-defense", "Helios model", 0, 0.2),
    ],
)
def test_a_shipped_team_beats_the_opponent_that_it_meets_by_default(name, opponent, low, high, capsys):
    assert cli.main(["evaluate", name, "--episodes", "300", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["opponent"] == opponent and low <= result["goal_rate"] <= high

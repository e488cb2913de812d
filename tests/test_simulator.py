import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hfo_marl.backends.hfo import HfoTask
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.game import actions, features, rules
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.processes.group import Group
from hfo_marl.sim.forecast import Forecaster, scene
from hfo_marl.sim.scripted import model
from hfo_marl.sim.simulator import Simulator


def player(x, y, body=0.0):
    return [x, y, 0, 0, body, 8000, 1, 1]


def random_commands(random, shape):
    moves = random.uniform((0, -100, -180), (3, 100, 180), (*shape, 3))
    moves[..., 0] = moves[..., 0].astype(int)
    return actions.commands_from_moves(moves)


def play(simulator, commands):
    for step in commands:
        simulator.restart(simulator.step(np.ascontiguousarray(step)) != rules.IN_GAME)


def idle(simulator):
    return simulator.step(np.full((*simulator.observations.shape[:2], 3), actions.NOOP_COMMAND, dtype=np.float32))


@given(st.integers(1, 10), st.integers(0, 11), st.booleans(), st.integers(0, 2**40))
def test_features_stay_in_bounds_for_any_teams(attackers, defenders, near, seed):
    scenario = Scenario(**named_settings(f"{attackers}v{defenders}{'-near' * near}"))
    simulator = Simulator(scenario, 3, seed)
    for commands in random_commands(np.random.default_rng(seed), (30, 3, attackers)):
        play(simulator, [commands])
        assert simulator.observations.shape == (3, attackers, 59 + 9 * (attackers + defenders - 1))
        assert (np.abs(simulator.observations) <= 1).all()


def test_a_velocity_that_decays_to_nothing_keeps_a_unit_angle():
    simulator = Simulator(Scenario(deterministic=True), 400, 0)
    simulator.players["vx"][:, 0] = -np.logspace(-10, -25, 400)
    idle(simulator)
    angles = simulator.observations[:, 0, features.VELOCITY_ANGLE : features.VELOCITY_ANGLE + 2]
    np.testing.assert_allclose(np.hypot(*angles.T), 1, atol=1e-5)


def test_a_match_depends_on_neither_its_batch_nor_the_threads():
    scenario = Scenario(offense_agents=2, defense_npcs=2, frames_per_trial=30)
    commands = random_commands(np.random.default_rng(0), (100, 7, 2))
    small, large = Simulator(scenario, 2, 5), Simulator(scenario, 7, 5, threads=2)
    play(small, commands[:, :2])
    play(large, commands)
    np.testing.assert_array_equal(small.observations, large.observations[:2])
    assert not np.array_equal(large.observations[0], large.observations[1])


def test_copied_state_plays_on_alike():
    scenario = Scenario(offense_agents=2, defense_npcs=1, frames_per_trial=30)
    commands = random_commands(np.random.default_rng(0), (90, 4, 2))
    original, copy = Simulator(scenario, 4, 1), Simulator(scenario, 4, 2)
    play(original, commands[:45])
    assert original.checksum() != copy.checksum()
    for name, array in copy.arrays().items():
        array[...] = original.arrays()[name]
    play(original, commands[45:])
    play(copy, commands[45:])
    assert original.checksum() == copy.checksum()


@pytest.mark.parametrize(("settings", "steps"), [({}, 100), ({"untouched_time": -1, "frames_per_trial": 50}, 49)])
def test_an_idle_episode_times_out_when_upstreams_does(settings, steps):
    simulator = Simulator(Scenario(**settings), 1, 0)
    assert [idle(simulator)[0] for _ in range(steps)] == [rules.IN_GAME] * (steps - 1) + [rules.OUT_OF_TIME]


def test_near_gives_the_ball_to_either_attacker():
    kickable = Simulator(Scenario(**named_settings("2v0-near")), 400, 0).observations[..., features.KICKABLE] > 0
    assert kickable.any(axis=1).all()
    assert 0.4 < kickable[:, 0].mean() < 0.6


def shoot(ball, keeper):
    simulator = Simulator(Scenario(defense_npcs=1), 50, 0)
    for match in range(50):
        simulator.place(match, ball, [player(25, 0), keeper])
    endings = np.zeros(50, dtype=int)
    for _ in range(30):
        endings = np.where(endings, endings, idle(simulator))
    return endings


def test_the_keeper_catches_a_shot_at_it_and_misses_one_out_of_reach():
    assert np.mean(shoot([38, 0, 2.2, 0.2], player(51, 0, 90)) == rules.CAPTURED_BY_DEFENSE) > 0.9
    assert np.mean(shoot([45, -5, 2.8, 0], player(51, 5, 90)) == rules.GOAL) > 0.9


def test_a_tackle_moves_the_ball_and_freezes_the_player_for_nine_more_cycles():
    simulator = Simulator(Scenario(deterministic=True), 1, 0)
    simulator.place(0, [20.6, 0, 0, 0], [player(20, 0)])
    simulator.step(np.array([[[actions.TACKLE_COMMAND, 0, 0]]], dtype=np.float32))
    assert simulator.ball_states()[0, 0] == pytest.approx(23.3)
    for _ in range(9):
        assert simulator.observations[0, 0, features.FROZEN] == 1
        simulator.step(np.array([[[actions.DASH_COMMAND, 100, 0]]], dtype=np.float32))
    assert simulator.player_states()[0, 0, 0] == 20
    assert simulator.observations[0, 0, features.FROZEN] == -1


def goal_rate(scenario, team):
    return evaluate(team, HfoTask(scenario).open(100, 0, Group(), None), 400).summary()["goal_rate"]


def test_each_defender_makes_scoring_harder():
    rates = [goal_rate(Scenario(defense_npcs=defenders), striker_moves) for defenders in range(3)]
    assert rates[0] > 0.95
    assert rates[0] - 0.15 > rates[1] > rates[2] + 0.15


def test_scripted_teammates_score_by_themselves():
    def standing(observations):
        return np.zeros((*observations.shape[:2], 3))

    assert goal_rate(Scenario(offense_agents=1, offense_npcs=2), standing) > 0.8


def test_an_observation_tells_where_everyone_is():
    scenario = Scenario(offense_agents=2, offense_npcs=1, defense_npcs=2, ball_x_min=0.6, ball_x_max=0.6)
    simulator = Simulator(scenario, 1, 3)
    play(simulator, random_commands(np.random.default_rng(0), (4, 1, 2)))
    ball, players = scene(scenario, 1, simulator.observations[0, 1])
    np.testing.assert_allclose(ball, simulator.ball_states()[0], atol=1e-3)
    np.testing.assert_allclose(players, simulator.player_states()[0, :, :5], atol=1e-3)


def test_the_forecast_of_a_hidden_step_is_the_step():
    scenario = Scenario(**named_settings("2v0-near"), deterministic=True)
    simulator, forecaster = Simulator(scenario, 1, 0), Forecaster(scenario)
    status = rules.IN_GAME
    while status == rules.IN_GAME:
        commands = actions.commands_from_moves(striker_moves(simulator.observations))
        forecast, _, _ = forecaster.next_view(0, simulator.observations[0, 0].copy(), commands[0])
        status = simulator.step(commands)[0]
        np.testing.assert_allclose(forecast[12:54], simulator.observations[0, 0, 12:54], atol=1e-3)
    assert status == rules.GOAL


def test_the_scripted_players_network_equals_the_plain_one():
    layers = model.load_weights()[model.KEEPER]
    values = np.zeros((model.LAYERS + 1, model.WIDTH), dtype=np.float32)
    expected = values[0, :] = np.random.default_rng(0).normal(size=model.WIDTH) * (np.arange(model.WIDTH) % 5 > 0)
    model.run_network(layers, values, np.empty(model.WIDTH, dtype=np.int64))
    for depth, layer in enumerate(layers):
        expected = (np.maximum(expected, 0) if depth else expected) @ layer[:-1] + layer[-1]
    np.testing.assert_allclose(values[-1], expected, rtol=1e-3, atol=1e-3)


def test_a_catch_moves_the_keeper_to_the_ball_which_rolls_on_half_of_the_time():
    """On upstream it rolled on after 28 of 55 catches, and rebounded from the keeper after the others."""
    simulator = Simulator(Scenario(defense_npcs=1), 400, 0)
    for match in range(400):
        simulator.place(match, [50, 0, 2, 0], [player(25, 0), player(50, 1.2, -90)])
    idle(simulator)
    rolls_on = simulator.ball_states()[:, 2] > 1.5
    assert 0.4 < rolls_on.mean() < 0.6
    np.testing.assert_allclose(simulator.player_states()[rolls_on, 1, :2] - (50, 0.385), 0, atol=1e-6)
    assert ((simulator.matches["status"] == rules.IN_GAME) == rolls_on).all()


def test_a_seed_forgets_a_tackle():
    tackling, fresh = (Simulator(Scenario(), 1, 0) for _ in range(2))
    tackling.step(np.array([[[actions.TACKLE_COMMAND, 0, 0]]], dtype=np.float32))
    tackling.seed(0)
    assert tackling.checksum() == fresh.checksum()

"""What the mid- and high-level actions achieve, the two teams' models, and the partial view's own random stream."""

import numpy as np
import pytest
from helpers import DATA

from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.game import high_features, rules
from hfo_marl.game.actions import COMMANDS
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.modelling.agreement import agreements, load_trial, our_commands
from hfo_marl.modelling.striker import attackers_named
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.task import HfoTask

HIGH = {"feature_set": "high", "defense_feature_set": "high"}


def started(ball, places, **teams):
    simulator = Simulator(Scenario(deterministic=True, **HIGH, **teams), 1, 0)
    simulator.place(0, ball, [[x, y, 0, 0, 0, 8000, 1, 1] for x, y in places])
    return simulator


def repeat(simulator, steps, *actions):
    """Each agent's action is a name and its parameters. Returns the last status."""
    commands = np.zeros((1, len(actions), 4), dtype=np.float32)
    for row, (name, *parameters) in zip(commands[0], actions, strict=True):
        row[: 1 + len(parameters)] = COMMANDS[name], *parameters
    for _ in range(steps):
        if status := simulator.step(commands)[0]:
            break
    return status


def point(x, y):
    return (x - high_features.MIDDLE_X) / high_features.X_RANGE, y / high_features.Y_RANGE


def succeeded(simulator, agent=0):
    return simulator.observations[0, agent, simulator.feature_counts[agent] + high_features.SUCCEEDED] > 0


@pytest.mark.parametrize("speed", [1, 2.9])
@pytest.mark.parametrize("target", [(45, 0), (10, 20)])
def test_kick_to_reaches_its_speed_within_three_kicks(speed, target):
    simulator = started([20.7, 0, 0, 0], [(20, 0)])
    for _ in range(3):
        repeat(simulator, 1, ("kick_to", *point(*target), speed))
    x, y, vx, vy = simulator.ball_states()[0]
    assert speed * rules.BALL_DECAY**3 * 0.97 < np.hypot(vx, vy) <= speed
    assert np.angle(complex(vx, vy) / complex(target[0] - x, target[1] - y)) == pytest.approx(0, abs=0.01)


def test_move_to_arrives_and_dribble_to_brings_the_ball():
    runner, dribbler = (started([20.7, 0, 0, 0], [(20, y)]) for y in (10, 0))
    repeat(runner, 30, ("move_to", *point(10, -5)))
    np.testing.assert_allclose(runner.player_states()[0, 0, :2], (10, -5), atol=0.25)
    repeat(dribbler, 45, ("dribble_to", *point(30, 15)))
    np.testing.assert_allclose(dribbler.ball_states()[0, :2], (30, 15), atol=3)


def test_intercept_meets_a_rolling_ball_sooner_than_going_to_it():
    def steps_with(action):
        simulator = started([10, 0, 1.5, 0], [(20, 8)])
        return next(
            step for step in range(99) if repeat(simulator, 1, (action,)) or simulator.players["kickable"].all()
        )

    assert steps_with("intercept") < min(14, steps_with("go_to_ball"))


@pytest.mark.parametrize(("attacker_x", "is_held"), [(19.5, True), (18.7, True), (18.3, False)])
def test_intercept_takes_a_ball_that_an_opponent_can_kick_to_be_at_rest(attacker_x, is_held):
    # The defender faces the ball from 10 m, where it overrates the attacker's reach of 1.085 m by 0.4 m.
    simulator = started([20, 10, 0, 0.8], [(attacker_x, 10), (10, 10)], offense_agents=1, defense_agents=1)
    repeat(simulator, 1, ("noop",), ("intercept",))
    x, _, _, _, body, *_ = simulator.player_states()[0, 1]
    assert (x > 10, body == 0) == (is_held, is_held)


def test_a_shot_goes_past_a_keeper_who_stands_still():
    simulator = started([38.7, 3, 0, 0], [(38, 3), (51, 1)], defense_agents=1, agent_play_goalie=True)
    assert repeat(simulator, 20, ("shoot",), ("catch",)) == rules.GOAL


@pytest.mark.parametrize("named", [8, 11, 5])
@pytest.mark.parametrize(("defender", "receiver"), [((52, 0), 11), ((29, -4), 8)])
def test_a_pass_reaches_the_best_open_teammate_whatever_the_shirt(named, defender, receiver):
    places = [(20, 0), (22, 14), (31, -5), (52, 3), (45, -20), defender]
    simulator = started([20.7, 0, 0, 0], places, offense_agents=3, defense_agents=3)
    repeat(simulator, 25, ("pass", named), ("move",), ("move",), *[("noop",)] * 3)
    assert simulator.holders()[1].item() == receiver


@pytest.mark.parametrize(
    ("teammate", "second_defender_x", "is_played"),
    [
        ((30, 8), 10, False),  # offside
        ((21.5, 8), 10, True),  # within a metre of the ball's line
        ((30, 8), 29.5, True),  # and of the second defender's
        ((20.5, 2.5), 10, False),  # too near to lead
        ((20, 4.5), 10, True),
        ((20, 24), 10, True),  # 34 m
    ],
)
def test_a_pass_keeps_to_the_offside_rule_and_to_its_range(teammate, second_defender_x, is_played):
    y = -10 if teammate[1] > 20 else 0
    places = [(20, y), teammate, (52, 0), (second_defender_x, -30)]
    simulator = started([20.7, y, 0, 0], places, offense_agents=2, defense_agents=2)
    repeat(simulator, 1, ("pass", 11), *[("noop",)] * 3)
    assert succeeded(simulator) == simulator.ball_states()[0, 2:].any() == is_played


@pytest.mark.parametrize("skill", ["move_to", "go_to_ball", "intercept", "dribble_to", "defend_goal", "move"])
def test_a_skill_that_runs_saves_stamina(skill):
    simulator = Simulator(Scenario(deterministic=True, untouched_time=-1, **HIGH), 1, 0)
    simulator.place(0, [5, -25, 0, 0], [[50, 25, 0, 0, 180, 2700, 1, 1]])
    for _ in range(90):
        assert repeat(simulator, 1, (skill, *point(3, 30))) == rules.IN_GAME
        assert simulator.players["stamina"].item() > rules.TIRED_STAMINA
    assert simulator.players["x"].item() < 35


def test_kick_to_holds_the_ball_and_fails_if_an_opponent_leaves_no_way_to_its_speed():
    simulator = started([19.3, 0, 0, 0], [(20, 0), (22.4, 0)], defense_agents=1)
    repeat(simulator, 4, ("kick_to", *point(45, 0), 3), ("noop",))
    assert simulator.players["kickable"][0, 0]
    assert not succeeded(simulator)


def test_dribble_to_holds_the_ball_at_its_target():
    simulator = started([20.7, 0, 0, 0], [(20, 0)])
    for _ in range(20):
        repeat(simulator, 1, ("dribble_to", *point(20.5, 0.5)))
        np.testing.assert_allclose(simulator.player_states()[0, 0, :2], (20, 0), atol=0.01)


@pytest.mark.parametrize("action", [("dribble",), ("dribble_to", *point(45, 0))])
def test_a_dribbler_does_not_blast_a_contested_ball(action):
    simulator = started([30.6, 0, 0, 0], [(30, 0), (30.6, 1), (52, 0)], defense_agents=2)
    repeat(simulator, 1, action, ("noop",), ("noop",))
    assert np.hypot(*simulator.ball_states()[0, 2:]) < 1.5


def test_shoot_repeats_the_last_open_shot_when_none_is_open():
    simulator = started([44.7, 0, 0, 0], [(44, 0), (52, -5)], defense_agents=1, agent_play_goalie=True)
    repeat(simulator, 1, ("dribble",), ("noop",))  # it sees that the keeper covers the left
    remembered = simulator.players[["shot_y", "shot_speed"]].copy()
    assert remembered["shot_y"][0, 0] > -3
    simulator.place(0, [25.7, 0, 0, 0], [[25, 0, 0, 0, 0, 8000, 1, 1], [51, 0, 0, 0, 90, 8000, 1, 1]])
    simulator.players[["shot_y", "shot_speed"]] = remembered
    repeat(simulator, 1, ("shoot",), ("noop",))
    x, y, vx, vy = simulator.ball_states()[0]
    assert y + vy / vx * (rules.PITCH_LENGTH - x) == pytest.approx(remembered["shot_y"][0, 0], abs=0.01)


@pytest.mark.parametrize("tackler", [0, 1])
def test_a_defender_of_base_tackles_a_held_ball_away_from_its_goal(tackler):
    simulator = Simulator(Scenario(deterministic=True, defense_npcs=2), 1, 0)
    defenders = [[52, -6, 0, 0, 180, 8000, 1, 1]] * 2
    defenders[tackler] = [46.4, 2, 0, 0, 180, 8000, 1, 1]
    simulator.place(0, [45, 2, 0, 0], [[44.3, 2, 0, 0, 0, 8000, 1, 1], *defenders])
    repeat(simulator, 1, ("noop",))
    assert simulator.players["frozen"][0, 1 + tackler] == rules.TACKLE_FREEZE_CYCLES
    assert simulator.ball_states()[0, 2] < 0.3


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("high", {"move": 0.85, "intercept": 0.97, "go_to_ball": 0.95, "dribble": 0.92, "shoot": 0.8, "pass": 0.6}),
        ("mid", {"move_to": 0.99, "kick_to": 0.9, "dribble_to": 0.7}),
    ],
)
def test_skills_give_upstreams_commands_in_its_states(name, least):
    scenario, game = load_trial(DATA / f"recordings/skills_{name}.npz")
    shares = {
        skill: agreed.mean() for skill, agreed in agreements(scenario, game, our_commands(scenario, game)).items()
    }
    assert all(shares[skill] > share for skill, share in least.items()), shares


@pytest.mark.parametrize("action", [("shoot",), ("pass", 11), ("kick_to", 0, 0, 2), ("mark", 1), ("catch",)])
def test_an_action_that_cannot_work_fails_and_moves_nothing(action):
    simulator = started([30, 0, 0, 0], [(20, 0), (28, 12)], offense_agents=2)
    before = simulator.player_states()
    repeat(simulator, 1, action, ("noop",))
    assert not succeeded(simulator)
    np.testing.assert_array_equal(simulator.player_states(), before)


@pytest.mark.parametrize(
    ("action", "place"),
    [(("defend_goal",), (47, 0)), (("reduce_angle_to_goal",), (32.25, 0)), (("mark", 11), (39, 9))],
)
def test_a_defenders_skill_takes_its_place(action, place):
    simulator = started([30, 0, 0, 0], [(29.5, 0), (40, 10), (45, -5)], offense_agents=2, defense_agents=1)
    repeat(simulator, 40, ("noop",), ("noop",), action)
    np.testing.assert_allclose(simulator.player_states()[0, 2, :2], place, atol=0.3)


def goal_rate(attackers, name, episodes=400, **settings):
    team, scenario = attackers_named(attackers, Scenario(**named_settings(name), **settings))
    return evaluate(team, HfoTask(scenario).open(200, [0], RankGroup(), None), episodes).summary()["goal_rate"]


@pytest.mark.parametrize(("name", "on_upstream"), [("1v1", 0.52), ("2v1", 0.49), ("2v2", 0.28)])
def test_a_high_level_script_scores_as_on_upstream(name, on_upstream):
    assert goal_rate("high-striker", name, 1600) == pytest.approx(on_upstream, abs=0.1)


@pytest.mark.parametrize(
    ("offense", "defense", "size", "on_upstream"),
    [("base", "base", 2, 0.62), ("helios", "base", 1, 0.97), ("helios", "helios", 1, 0.85)],
)
def test_scripted_attackers_score_as_on_upstream(offense, defense, size, on_upstream):
    teams = {"offense_team": offense, "defense_team": defense}
    simulator = Simulator(Scenario(offense_agents=0, offense_npcs=size, defense_npcs=size, **teams), 600, 0)
    outcomes = np.zeros(600, dtype=int)
    while not outcomes.all():
        outcomes = np.where(outcomes, outcomes, simulator.step(np.zeros((600, 0, 3), dtype=np.float32)))
    assert np.mean(outcomes == rules.GOAL) == pytest.approx(on_upstream, abs=0.1)


def test_a_scripted_attacker_at_the_byline_shoots_at_a_keeper_who_covers_the_goal():
    simulator = started([51.5, 11, 0, 0], [(51.8, 6.5), (51, 11.2)], offense_agents=0, offense_npcs=1, defense_agents=1)
    repeat(simulator, 1, ("noop",))
    assert simulator.ball_states()[0, 3] < -2


def test_the_helios_model_stops_a_policy_that_beats_base():
    assert goal_rate("2v1-near", "2v1-near", defense_team="helios") < goal_rate("2v1-near", "2v1-near") - 0.1


def test_the_partial_view_changes_what_is_seen_and_no_other_draw():
    full, partial = (Simulator(Scenario(defense_npcs=2, fullstate=state), 20, 3) for state in (True, False))
    for simulator in (full, partial):
        for _ in range(120):
            simulator.restart(simulator.step(np.full((20, 1, 3), (0, 60, 0), dtype=np.float32)) != rules.IN_GAME)
    np.testing.assert_array_equal(partial.player_states(), full.player_states())
    assert (partial.observations != full.observations).any(axis=2).all()
    assert (np.abs(partial.observations) <= 1).all()

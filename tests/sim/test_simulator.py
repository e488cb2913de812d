"""The simulator's rules, its batches, and its kernels against plain NumPy."""

import numba
import numpy as np
import pytest
from helpers import commands_from_moves
from hypothesis import given
from hypothesis import strategies as st

from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.game import actions, features, rules
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.game.team_model import KEEPER, WIDTH, shipped_model
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.sim import angles
from hfo_marl.sim.forecast import Forecaster, scene
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.task import HfoTask


def player(x, y, body=0.0):
    return [x, y, 0, 0, body, 8000, 1, 1]


def random_commands(random, shape):
    moves = random.uniform((0, -100, -180), (3, 100, 180), (*shape, 3))
    moves[..., 0] = moves[..., 0].astype(int)
    return commands_from_moves(moves)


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
    commands = random_commands(np.random.default_rng(0), (100, 75, 2))
    small, large = Simulator(scenario, 2, 5), Simulator(scenario, 75, 5, threads=2)
    play(small, commands[:, :2])
    play(large, commands)
    np.testing.assert_array_equal(small.observations, large.observations[:2])
    assert not np.array_equal(large.observations[0], large.observations[1])


def test_a_match_does_not_depend_on_its_place_in_the_batch():
    scenario = Scenario(offense_agents=1, offense_npcs=1, defense_npcs=2, frames_per_trial=30)
    commands = random_commands(np.random.default_rng(0), (70, 43, 1))
    forwards, backwards = Simulator(scenario, 43, 1), Simulator(scenario, 43, 2)
    for name, array in backwards.arrays().items():
        array[...] = forwards.arrays()[name][::-1]
    play(forwards, commands)
    play(backwards, commands[:, ::-1])
    for name, array in backwards.arrays().items():
        np.testing.assert_array_equal(array[::-1], forwards.arrays()[name], name)


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(InputError, match="mask"):
        Simulator(Scenario(), 2, 0).restart(np.ones(3, dtype=bool))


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
    simulator = Simulator(Scenario(defense_npcs=1), 400, 0)
    for match in range(400):
        simulator.place(match, ball, [player(25, 0), keeper])
    endings = np.zeros(400, dtype=int)
    for _ in range(30):
        endings = np.where(endings, endings, idle(simulator))
    return endings


def test_the_keeper_catches_a_shot_at_it_and_misses_one_out_of_reach():
    """Not every time, as a ball that it catches at arm's length may roll on."""
    assert np.mean(shoot([38, 0, 2.2, 0.2], player(51, 0, 90)) == rules.CAPTURED_BY_DEFENSE) > 0.8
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
    return evaluate(team, HfoTask(scenario).open(100, 0, RankGroup(), None), 400).summary()["goal_rate"]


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
        commands = commands_from_moves(striker_moves(simulator.observations))
        forecast, _, _ = forecaster.next_observation(0, simulator.observations[0, 0].copy(), commands[0])
        status = simulator.step(commands)[0]
        np.testing.assert_allclose(forecast[12:54], simulator.observations[0, 0, 12:54], atol=1e-3)
    assert status == rules.GOAL


def test_each_match_is_played_by_its_own_members_plain_network():
    simulator, random = Simulator(Scenario(defense_npcs=1), 11, 0), np.random.default_rng(0)
    networks, matches, players = shipped_model("helios").for_kernels, simulator.matches, simulator.players
    matches["x"][:6], matches["y"][:6] = players["x"][:6, 1] - 2, players["y"][:6, 1]  # these may tackle
    inputs = random.normal(size=(11, WIDTH)) * (random.random((11, WIDTH)) > 0.2)
    values = inputs.astype(np.float32)
    run = numba.njit(lambda *given: model.run_networks(given[0], given[1], given[2], np.arange(11), 1, given[3]))
    run(networks, matches, players, values)
    members = (matches["cast"][:, 1] * len(networks[KEEPER])).astype(int)
    assert len(set(members)) > 2
    for expected, found, member, needed in zip(
        inputs, values, members, [WIDTH] * 6 + [model.TACKLE_AIMS] * 5, strict=True
    ):
        for depth, layer in enumerate(networks[KEEPER][member].view(np.float16)):
            expected = (np.maximum(expected, 0) if depth else expected) @ layer[:-1] + layer[-1]
        np.testing.assert_allclose(found[:needed], expected[:needed], rtol=1e-3, atol=1e-3)


def test_the_series_equal_numpys_trigonometry():
    unit_vector = numba.njit(lambda degrees: angles.unit_vector(degrees))
    angle_of = numba.njit(lambda x, y: angles.angle_of(x, y))
    degrees = np.append(np.random.default_rng(0).uniform(-900, 900, 2000), np.arange(-360, 361, 45))
    vectors = np.array([complex(*unit_vector(angle)) for angle in degrees])
    np.testing.assert_allclose(vectors, np.exp(1j * np.radians(degrees)), rtol=0, atol=1e-14)
    vectors = np.append(7 * vectors, 0)
    found = [angle_of(vector.real, vector.imag) for vector in vectors]
    np.testing.assert_allclose(found, np.angle(vectors, deg=True), rtol=0, atol=1e-10)


@pytest.fixture(scope="module")
def scattered():
    """Matches in random states, as many as leave the last group of lanes partly empty."""
    simulator, random = (
        Simulator(Scenario(offense_agents=2, offense_npcs=1, defense_npcs=3), 75, 0),
        np.random.default_rng(0),
    )
    for match in range(75):
        players = random.uniform((-9, -30, -0.4, -0.4, -180, 0, 0.6, 1), (53, 30, 0.4, 0.4, 180, 8000, 1, 1), (6, 8))
        ball = random.uniform(-2, 2, 4)
        ball[:2] = players[match % 6, :2] + ball[:2] * random.choice([0.5, 5])
        simulator.place(match, ball, players)
    simulator.players["frozen"] = random.choice([0, 0, 0, 4], (75, 6))
    simulator.step(random_commands(random, (75, 2)))
    return simulator


def vectors_of(records, prefix=""):
    return records[prefix + "x"] + 1j * records[prefix + "y"]


def plain_features(match, players, observer, attackers):
    def angle(vector):
        return [np.sin(np.angle(vector)), np.cos(np.angle(vector))]

    def share(value, most):
        return np.clip(2 * value / most - 1, -1, 1)

    def landmark(point):
        return [*angle((point - place) / facing), -share(abs(point - place), features.MAX_DISTANCE)]

    def sight_error(point):
        return min(0.25, 0.02 * abs(point - place))

    me, places, ball = players[observer], vectors_of(players), vectors_of(match)
    place, facing, velocity = places[observer], vectors_of(me, "facing_"), vectors_of(me, "v")
    seen = [1, 1, *angle(facing / (velocity or 1)), share(abs(velocity), features.MAX_OWN_SPEED), *angle(facing)]
    seen += [share(me["stamina"], rules.MAX_STAMINA)]
    seen += [1 if me[flag] else -1 for flag in ("frozen", "hit_ball", "hit_player", "hit_post", "kickable")]
    seen += [feature for point in features.LANDMARKS for feature in landmark(complex(*point))]
    seen += [-share(gap, features.MAX_X_LINE_DISTANCE) for gap in (me["x"], rules.PITCH_LENGTH - me["x"])]
    seen += [-share(rules.PITCH_HALF_WIDTH + y, features.MAX_Y_LINE_DISTANCE) for y in (me["y"], -me["y"])]

    opponents = places[attackers:][players["frozen"][attackers:] == 0]
    held = any(abs(ball - other) < rules.REACH + sight_error(ball) + sight_error(other) for other in opponents)
    roll = 0 if held and not me["kickable"] else vectors_of(match, "v")
    seen += [1, *landmark(ball), 1, share(abs(roll), features.MAX_BALL_SPEED), *angle(roll)]

    shirts = []
    for side in (set(range(attackers)) - {observer}, range(attackers, len(players))):
        shown = sorted(
            (index for index in side if places[index].real > 0), key=lambda index: abs(places[index] - place)
        )
        for other in players[shown]:
            run = vectors_of(other, "v")
            seen += [*landmark(vectors_of(other)), *angle(vectors_of(other, "facing_"))]
            seen += [share(abs(run), features.MAX_PLAYER_SPEED), *angle(run)]
        seen += [0] * features.PLAYER_WIDTH * (len(side) - len(shown))
        shirts += [*players["shirt"][shown] / 100, *[-1] * (len(side) - len(shown))]
    return [*seen, *shirts, 1 if me["accepted"] else -1]


def test_the_features_equal_the_plain_ones(scattered):
    states = zip(scattered.matches, scattered.players, strict=True)
    expected = [[plain_features(*state, agent, attackers=3) for agent in range(2)] for state in states]
    np.testing.assert_allclose(scattered.observations, expected, atol=3e-5)


def plain_chance(match, player):
    """In how many cycles, and where, the player can have the ball."""
    ball, roll = vectors_of(match), vectors_of(match, "v")
    place, drift = vectors_of(player), vectors_of(player, "v")
    if abs(ball - place) < rules.REACH:
        return 0, ball
    reach = rules.CATCH_LENGTH if player["shirt"] == rules.KEEPER_SHIRT else rules.SAFE_REACH - 0.1
    for cycles in range(1, 25):
        ball, roll, place, drift = ball + roll, roll * rules.BALL_DECAY, place + drift, drift * rules.PLAYER_DECAY
        gap = (ball - place) / vectors_of(player, "facing_")
        turns = not (gap.real > 0 and abs(gap.imag) < max(reach, gap.real / 4))
        dashes = cycles - player["frozen"] - turns
        if abs(gap) <= reach + player["effort"] * max(0, dashes - (0.4 if dashes == 1 else 0.62)):
            return cycles, ball
    return 25, ball


def plain_situation(match, players, index):
    def parts(vector):
        return [vector.real, vector.imag]

    def sight(point):
        gap = (point - place) / facing
        return [*parts(gap / abs(gap)), min(2, 4 * abs(gap.imag) / abs(gap)), abs(gap) / 10, 4 / (1.5 + abs(gap))]

    def best(indices):
        return min((chances[other] for other in indices), key=lambda chance: chance[0])

    me, chances = players[index], [plain_chance(match, player) for player in players]
    place, facing = vectors_of(me), vectors_of(me, "facing_")
    ball, roll = vectors_of(match), vectors_of(match, "v")
    opponents = np.flatnonzero(players["side"] != me["side"])
    mates = set(np.flatnonzero((players["side"] == me["side"]) & (players["shirt"] != rules.KEEPER_SHIRT))) - {index}
    (own, meeting), rival, mate = chances[index], best(opponents), best(sorted(mates))
    following = min([(own, meeting), mate, rival], key=lambda chance: chance[0])[1]

    seen = [part for point in (place, ball, following, meeting) for part in parts((point - 38) / 10)]
    seen += [
        *parts(facing),
        *parts(3 * vectors_of(me, "v") / facing),
        *parts(roll),
        abs(roll),
        me["stamina"] / 2000 - 3,
    ]
    seen += [*sight(ball), *sight(meeting), *sight(following)]
    seen += [own / 10, 3 / (2 + own), rival[0] / 10, 2 / (1 + rival[0])]
    for lead in (rival[0] - own, mate[0] - own):
        seen += [np.clip(lead, -15, 15) * 0.15, np.clip(lead, -3, 3) / 2]
    ahead, aside = parts((ball - place) / facing)
    seen += [(ahead > 0) * max(0, 1 - (ahead / rules.TACKLE_LENGTH) ** 6 - (aside / rules.TACKLE_HALF_WIDTH) ** 6)]
    seen += parts(min(vectors_of(players[opponents]) - place, key=abs) / 10)
    on_line = np.clip((place.real - 61.5) * following.imag / min(following.real - 61.5, -1), -7, 7) - place.imag
    seen += [
        min(52.5 - place.real, 6) / 2,
        *np.clip(on_line, -3, 3) * 0.7 * np.array([1, facing.imag, np.sign(on_line)]),
    ]
    seen += parts((52.5 - place) / 5 / facing)
    threat = crossing = 0
    if roll.real > 0 and ball.real + roll.real / (1 - rules.BALL_DECAY) > 52.5:
        crossing = (ball + roll * (52.5 - ball.real) / roll.real).imag
        threat = np.clip(rules.GOAL_HALF_WIDTH + 2 - abs(crossing), 0, 2) / 2
    seen += [threat, threat * np.clip(crossing - place.imag, -8, 8) / 4]
    seen += [meeting.real > 52.5, meeting.real > 37 and abs(meeting.imag) < 19.16, min(abs(following.imag), 25) / 10]
    seen += [*(np.arange(1, 12) == me["shirt"]), *plain_history(match, me)]

    def clipped(vector, most):
        return list(np.clip(parts(vector), -most, most))

    gap, next_gap = (ball - place) / facing, (ball + roll - vectors_of(me, "v") - place) / facing
    close_up = [*clipped(gap, 3), *clipped(next_gap, 3), min(abs(next_gap.imag), 2)]
    tackle, foul = ((ahead > 0) * max(0, 1 - (ahead / 2) ** power - (aside / 1.25) ** power) for power in (6, 10))
    seen += [*np.multiply(close_up, abs(gap) < 6), max(0, 3 * foul - 1), max(0, 10 * tackle - 7)]
    seen += [2 * (abs(gap) <= rules.REACH)]
    first = players[min(opponents, key=lambda other: chances[other][0])]
    held, way = ball - vectors_of(first), 52.5 - ball
    seen += [*parts(3 * vectors_of(first, "v")), *parts(vectors_of(first, "facing_")), *np.divide(clipped(held, 4), 2)]
    seen += [2 * (abs(held) <= rules.REACH), *np.multiply(clipped((place - ball) / (way / abs(way)), 6), 0.3)]
    seen += [min(abs(way), 30) / 10]
    for others, count in ((opponents, 5), (sorted(set(range(len(players))) - {index, *opponents}), 3)):
        points = sorted(vectors_of(players[others]), key=lambda point: abs(point - place))
        slots = [[*parts((point - place) / 10), sight(point)[4], *sight(point)[:2]][:count] for point in points]
        seen += [*np.ravel((slots + [[0] * count] * 4)[:4]), sum(slot[2] for slot in slots[4:])]
    return seen


def plain_history(match, me):
    dashes, turns, last = me["dash_trace"], me["turn_trace"], me["command"][0]
    seen = [
        dashes >= 1,
        dashes / 2,
        turns >= 1,
        turns / 2,
        last == actions.KICK_COMMAND,
        last == actions.TACKLE_COMMAND,
    ]
    seen += [2 / (1 + match["untouched"]), min(match["untouched"], 20) / 10]
    seen += [match["holder_side"] == me["side"], match["holder_side"] == rules.NOBODY]
    return [*seen, 1.5 * match["vx_trace"], 1.5 * match["vy_trace"]]


@pytest.mark.parametrize("index", [2, 3, 5])
def test_a_scripted_players_situation_equals_the_plain_one(scattered, index):
    situations, chances = situation.describe_all(scattered.matches, scattered.players, index)
    states = list(zip(scattered.matches, scattered.players, strict=True))
    cycles, meetings = zip(*(plain_chance(match, players[index]) for match, players in states), strict=True)
    np.testing.assert_allclose(chances, np.transpose([cycles, np.real(meetings), np.imag(meetings)]), atol=1e-4)
    np.testing.assert_allclose(situations, [plain_situation(*state, index) for state in states], atol=2e-4)


def test_a_player_of_a_large_match_sees_everyone_but_the_benched():
    simulator = Simulator(Scenario(offense_agents=7, defense_npcs=8), 9, 0)
    states = list(zip(simulator.matches, simulator.players, strict=True))
    seen = situation.describe_all(simulator.matches, simulator.players, 9)[0]
    np.testing.assert_allclose(seen, [plain_situation(*state, 9) for state in states], atol=2e-4)
    simulator.bench(np.ones(9, dtype=bool), np.tile(np.isin(np.arange(15), [0, 7, 9], invert=True), (9, 1)))
    slots = situation.describe_all(simulator.matches, simulator.players, 9)[0][:, 94:]
    assert (np.count_nonzero(slots, axis=1) == 5 + 3).all()


@pytest.mark.parametrize(("may_foul", "is_held", "chance"), [(0, True, 0.47), (1, False, 0.47), (1, True, 0.65)])
def test_a_foul_on_a_held_ball_works_more_often_and_then_does_not_freeze(may_foul, is_held, chance):
    """By the exponents 6 and 10 of upstream's server, at nine tenths of the tackle's length."""
    simulator = Simulator(Scenario(defense_agents=1), 2000, 0)
    for match in range(2000):
        simulator.place(match, [30, 0, 0, 0], [player(29.5 if is_held else 20, 0), player(31.8, 0, 180)])
    simulator.step(
        np.tile(np.float32([[actions.NOOP_COMMAND, 0, 0], [actions.TACKLE_COMMAND, 60, may_foul]]), (2000, 1, 1))
    )
    works = simulator.ball_states()[:, 2:].any(axis=1)
    assert works.mean() == pytest.approx(chance, abs=0.04)
    assert ((simulator.players["frozen"][:, 1] == 0) == (works & bool(may_foul and is_held))).all()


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


def test_a_paused_match_stands_still_and_the_others_play_as_they_would():
    whole, partly = (Simulator(Scenario(2, defense_npcs=2), 70, seed=1) for _ in range(2))
    paused, commands = np.arange(70) % 3 == 0, np.tile(np.float32([0, 100, 0]), (70, 2, 1))
    before = partly.player_states()
    partly.pause(paused)
    for _ in range(20):
        for simulator in (whole, partly):
            simulator.step(commands)
    np.testing.assert_array_equal(
        partly.player_states(), np.where(paused[:, None, None], before, whole.player_states())
    )

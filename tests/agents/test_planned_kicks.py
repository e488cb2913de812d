"""The plans of --kicks planned, tried on the simulator."""

import numpy as np
import pytest
from helpers import commands_from_moves

import hfo_marl
from hfo_marl.agents.acting.heads import PlannedHead, random_kinds
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.game import actions, features, plans, races, rules
from hfo_marl.game.aimed_kicks import PASS, SHOT, TOUCH
from hfo_marl.game.plans import CHASE
from hfo_marl.game.scenario import Scenario
from hfo_marl.jit import relaxed_kernel
from hfo_marl.sim.simulator import Simulator

KEEPER = 52 + 0j


class Pitch:
    """Matches in which the defenders stand still, and the attackers play what a test chooses."""

    def __init__(self, attackers, defenders, balls, velocities=0j, bodies=0.0):
        count = len(balls := np.atleast_1d(balls))
        match = Scenario(len(attackers), defense_agents=len(defenders), agent_play_goalie=True, deterministic=True)
        self.simulator, self.attackers = Simulator(match, count, 0), len(attackers)
        self.head = PlannedHead(Encoder("compact", len(attackers) - 1, len(defenders), has_plans=True))
        players = [[at.real, at.imag, 0, 0, 0, 8000, 1, 1] for at in (*attackers, *defenders)]
        for index, (ball, velocity, body) in enumerate(
            zip(*np.broadcast_arrays(balls, velocities, bodies), strict=True)
        ):
            players[0][4] = body
            self.simulator.place(index, [ball.real, ball.imag, velocity.real, velocity.imag], players)

    def seen(self, seat):
        return self.simulator.observations[:, seat]

    def offered(self, seat=0):
        return self.head.masks(self.head.encoder(self.seen(seat)).inputs)

    def step(self, first_kind=CHASE):
        """Whoever may chase the ball does. The first attacker plays `first_kind` if that is on offer."""
        moves = np.zeros((*self.simulator.observations.shape[:2], 3), np.float32)
        for seat in range(self.attackers):
            kinds, seen = np.full(len(moves), CHASE if seat else first_kind), self.seen(seat)
            planned = self.head.moves_of(
                kinds, np.zeros((len(moves), 2), np.float32), self.head.encoder(seen).frames, seen
            )
            moves[:, seat] = planned * self.offered(seat)[:, kinds[:1]]
        return self.simulator.step(commands_from_moves(moves))

    def receiver_of(self, kind):
        """Its seat, and where it gets the ball."""
        self.step(kind)
        for _ in range(races.HORIZON):
            assert self.step(actions.DASH) == rules.IN_GAME  # of no power
            for seat in range(1, self.attackers):
                if self.seen(seat)[0, features.KICKABLE] > 0:
                    return seat, self.simulator.ball_states()[0, :2] @ (1, 1j)
        raise AssertionError("nobody got the ball")


def test_the_chase_meets_a_rolling_ball_when_it_was_expected_to():
    random = np.random.default_rng(0)
    balls, velocities = (random.uniform(-size, size, (200, 2)) @ (1, 1j) for size in (8, 0.7))
    pitch = Pitch([25 + 0j], [KEEPER], 25 + balls, velocities, random.uniform(-180, 180, 200))
    column = pitch.head.encoder.own_size - plans.WIDTH + plans.KINDS - TOUCH
    expected, took = 10 * pitch.head.encoder(pitch.seen(0)).inputs[:, column], np.full(200, np.inf)
    for cycle in range(40):
        took[np.isinf(took) & (pitch.seen(0)[:, features.KICKABLE] > 0)] = cycle
        pitch.step()
    assert np.quantile(np.abs(took - expected), 0.9) < 2
    assert took.max() < 30


def test_only_an_attacker_who_is_about_first_to_the_ball_may_chase_it():
    pitch = Pitch([10 + 0j, 10.5 + 1j, 2 + 20j], [KEEPER], 20 + 0j)
    assert [pitch.offered(seat)[0, CHASE] for seat in range(3)] == [True, True, False]
    assert not pitch.offered()[0, TOUCH:CHASE].any()


def test_a_pass_goes_into_the_space_before_a_free_teammate():
    seat, place = Pitch([19.3 + 0j, 25 + 12j], [KEEPER], 20 + 0j).receiver_of(PASS)
    assert seat == 1
    assert abs(place - rules.PITCH_LENGTH) < abs(25 + 12j - rules.PITCH_LENGTH) - 4


def test_each_pass_is_to_another_teammate_and_the_best_comes_first():
    teammates = [12 + 8j, 22 - 10j, 33 + 9j]
    receivers = [Pitch([19.3 + 0j, *teammates], [KEEPER], 20 + 0j).receiver_of(PASS + rank)[0] for rank in range(3)]
    assert receivers == [3, 2, 1]


def test_the_farthest_of_many_teammates_gets_the_ball_if_it_alone_is_free():
    marked = [20 + 12 * np.exp(1j * angle) for angle in (1.2, 2.2, -2.2, -1.2)]
    markers = [20 + 0.6 * (place - 20) for place in marked]
    pitch = Pitch([19.3 + 0j, *marked, 38 + 0j], [KEEPER, *markers], 20 + 0j)
    assert pitch.receiver_of(PASS)[0] == 5


def test_a_hopeless_pass_or_shot_is_not_on_offer():
    offered = Pitch([9.3 + 0j, 30 + 0j], [KEEPER, 22 + 0j], 10 + 0j).offered()[0]
    assert np.flatnonzero(offered).tolist() == [actions.DASH, actions.TURN, TOUCH]


@pytest.mark.parametrize("keepers_side", [-1, 1])
def test_the_shot_goes_in_on_the_side_that_the_keeper_leaves_open(keepers_side):
    pitch = Pitch([41.3 + 1j], [50 + 2j * keepers_side], 42 + 1j)
    status = pitch.step(SHOT)
    while status == rules.IN_GAME:
        status = pitch.step(actions.DASH)
    assert status == rules.GOAL
    assert keepers_side * pitch.simulator.ball_states()[0, 1] < -4


@relaxed_kernel
def margin_of(defenders, speed, distance):
    return races.margin(defenders, 0j, 1 + 0j, speed, distance)


def test_a_kicks_margin_is_near_that_of_following_the_ball_cycle_by_cycle():
    random, errors = np.random.default_rng(0), []
    for _ in range(300):
        distance, defender = random.uniform(6, 22), complex(random.uniform(0, 25), random.uniform(-10, 10))
        speed, cycles = 1.2 + 0.06 * distance, np.arange(1, 30, 0.02)
        rolled = speed * (1 - rules.BALL_DECAY**cycles) / (1 - rules.BALL_DECAY)
        missed_by = (np.abs(defender - rolled) - 1.3 - np.maximum(0, cycles - 1.8))[rolled <= distance]
        margin, took = margin_of(np.array([[defender, 1, 1.3]]), speed, distance)
        assert took == pytest.approx(cycles[len(missed_by)], rel=0.015)
        errors.append(margin - missed_by.min().clip(-8, 8))
    assert min(errors) > -0.05
    assert np.quantile(errors, 0.95) < 0.25


def observations_of_play(**keywords):
    team, simulator = hfo_marl.load_policy("3v3"), Simulator(Scenario(3, defense_npcs=3, **keywords), 40, 0)
    seen = []
    for _ in range(100):
        status = simulator.step(commands_from_moves(team.moves(simulator.observations)))
        simulator.restart(status != rules.IN_GAME)
        seen.append(simulator.observations.reshape(120, -1).copy())
    return np.concatenate(seen)


@pytest.mark.parametrize("style", ["compact", "raw"])
@pytest.mark.parametrize("fullstate", [True, False])
def test_plans_only_add_inputs_and_those_are_of_moderate_size(style, fullstate):
    seen = observations_of_play(fullstate=fullstate)
    plain, planned = (Encoder(style, 2, 3, has_plans=has_plans) for has_plans in (False, True))
    inputs, frames = planned(seen)
    np.testing.assert_array_equal(inputs[:, plain.columns_in(planned)], plain(seen).inputs)
    assert np.abs(inputs[:, plain.own_size : planned.own_size]).max() < 8
    assert np.isfinite(frames).all()


def test_a_mirrored_match_has_the_same_inputs():
    attackers, defenders = np.array([33.4 + 6j, 38 - 7j, 30 + 17j]), np.array([50 + 1j, 39 + 9j, 44 - 1j])
    pitches = [Pitch(flip(attackers), flip(defenders), flip(34 + 6j), flip(0.2j)) for flip in (np.positive, np.conj)]
    assert pitches[0].offered()[0, PASS : PASS + 2].all()
    for seat in range(3):
        np.testing.assert_allclose(*(pitch.head.encoder(pitch.seen(seat)).inputs for pitch in pitches), atol=2e-3)


def test_a_move_is_read_as_a_choice_that_gives_it_again():
    seen, random = observations_of_play(), np.random.default_rng(0)
    head = PlannedHead(Encoder("compact", 2, 3, has_plans=True))
    inputs, frames = head.encoder(seen)
    masks = head.masks(inputs)
    kinds = random_kinds(masks, random.random(len(seen)))
    moves = head.moves_of(kinds, random.uniform(-0.6, 0.6, (len(seen), 2)).astype(np.float32), frames, seen)
    read, vectors = head.choices_of(moves, frames, seen)
    assert masks[np.arange(len(seen)), read].all()
    again = head.moves_of(read, vectors, frames, seen)
    pushes = [
        np.maximum(one[:, 1], one[:, 0] == actions.TURN) * np.exp(1j * np.radians(one[:, 2])) for one in (moves, again)
    ]
    for kind in (actions.DASH, actions.TURN, TOUCH, SHOT, PASS, PASS + 1, CHASE):
        assert (read[kinds == kind] == kind).mean() > 0.8
        assert np.quantile(np.abs(pushes[0] - pushes[1])[kinds == kind], 0.8) < 1

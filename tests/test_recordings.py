"""The simulator against recordings of upstream: a slice of them here, all of them if they lie beside the checkout."""

import numpy as np
import pytest
from helpers import DATA, ROOT
from scipy import stats

from hfo_marl.game import actions, features, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.server.flags import parse
from hfo_marl.sim.simulator import Simulator

WHOLE_SET = ROOT.parent / "shared/hfo/traces"
FOLDER = WHOLE_SET if WHOLE_SET.is_dir() else DATA / "recordings"
EXACT = sorted(path.stem for path in FOLDER.glob("exact_*.npz"))
TOLERANCE = 2e-3
SLOW = 0.05  # states are rounded, so the angle of a slower velocity cannot be checked


def load(name):
    recording = dict(np.load(FOLDER / f"{name}.npz"))
    return recording, parse(str(recording["flags"]).split())[1]


def placed(recording, scenario, seed=0):
    simulator = Simulator(scenario, len(recording["ball"]), seed)
    for index, (ball, players) in enumerate(zip(recording["ball"], recording["players"], strict=True)):
        simulator.place(index, ball, players)
    return simulator


def feature_errors(ours, theirs):
    errors = np.abs(ours - theirs)
    others = range(features.OTHER_PLAYERS, ours.shape[-1] - features.PLAYER_WIDTH, features.PLAYER_WIDTH)
    velocities = [
        (features.SPEED, features.VELOCITY_ANGLE, features.MAX_OWN_SPEED),
        (features.BALL_SPEED, features.BALL_VELOCITY_ANGLE, features.MAX_BALL_SPEED),
        *(
            (at + features.PLAYER_SPEED, at + features.PLAYER_VELOCITY_ANGLE, features.MAX_PLAYER_SPEED)
            for at in others
        ),
    ]
    for speed, angle, top in velocities:
        errors[..., angle : angle + 2][(theirs[..., speed] + 1) / 2 * top < SLOW] = 0
    return errors


@pytest.mark.parametrize("name", EXACT)
def test_single_steps_match_in_state_and_features(name):
    recording, scenario = load(name)
    simulator = placed(recording, scenario)
    simulator.step(recording["action"])
    players = simulator.player_states() - recording["next_players"]
    players[..., 4] = np.radians((players[..., 4] + 180) % 360 - 180)
    players[..., 5] /= 100  # the log keeps six digits of the stamina
    errors = np.maximum(
        np.abs(players).max(axis=(1, 2)), np.abs(simulator.ball_states() - recording["next_ball"]).max(axis=1)
    )
    goes_on = np.flatnonzero(recording["status"][:-1] == rules.IN_GAME)
    seen = feature_errors(simulator.observations[goes_on], recording["obs"][goes_on + 1]).max(axis=(1, 2))
    errors[goes_on] = np.maximum(errors[goes_on], seen)
    assert np.mean(errors <= TOLERANCE) >= 0.998


@pytest.mark.parametrize("name", EXACT)
def test_outcomes_lengths_and_the_player_on_the_ball_agree(name):
    recording, scenario = load(name)
    simulator, status = Simulator(scenario, 1, 0), rules.GOAL
    counts = ["age", "untouched", "holder_side", "holder_shirt"]
    for step in range(len(recording["status"])):
        referee = simulator.matches[counts].copy()
        simulator.place(0, recording["ball"][step], recording["players"][step])
        if status == rules.IN_GAME:
            simulator.matches[counts] = referee
        status = simulator.step(recording["action"][step : step + 1])[0]
        assert status == recording["status"][step], step
        if status == rules.IN_GAME and recording["on_ball"][step, 0] != rules.NOBODY:
            assert [holder.item() for holder in simulator.holders()] == recording["on_ball"][step].tolist(), step


@pytest.mark.parametrize("name", ["npc_2v2", "npc_3v3"])
def test_features_of_teammates_and_opponents_match(name):
    recording, scenario = load(name)
    errors = feature_errors(placed(recording, scenario).observations, recording["obs"])
    errors[..., [features.HIT_BALL, features.HIT_PLAYER, features.HIT_POST, -1]] = 0  # they tell of the step before
    assert np.mean(errors.max(axis=(1, 2)) <= TOLERANCE) >= 0.995


def noise_samples(recording, balls, players, quiet):
    """What noise did to each step, as a share of the noise-free motion."""
    commands = recording["action"][..., 0]
    kicked = ((commands == actions.KICK_COMMAND) & quiet.players["accepted"]).any(axis=1)
    apart = ~(quiet.players["hit_ball"] | quiet.players["hit_player"]).any(axis=1)
    ball_speed = np.hypot(*quiet.ball_states()[:, 2:].T)
    ball_noise = np.hypot(*(balls - quiet.ball_states())[:, 2:].T) / np.maximum(ball_speed, 1e-9)
    speed = np.hypot(*quiet.player_states()[..., 2:4].T).T
    player_noise = np.hypot(*(players - quiet.player_states())[..., 2:4].T).T / np.maximum(speed, 1e-9)
    turn, turn_noise = (
        (after[..., 4] - before[..., 4] + 180) % 360 - 180
        for after, before in ((quiet.player_states(), recording["players"]), (players, quiet.player_states()))
    )
    return {
        "rolling": ball_noise[~kicked & apart & (ball_speed > 0.2)],
        "kicks": ball_noise[kicked & apart & (ball_speed > 0.2)],
        "running": player_noise[apart[:, None] & (speed > 0.1)],
        "turns": turn_noise[np.abs(turn) > 10] / turn[np.abs(turn) > 10],
    }


def test_noise_has_upstreams_distribution():
    recording, scenario = load("noisy_2v0")
    quiet, noisy = placed(recording, Scenario(offense_agents=2, deterministic=True)), placed(recording, scenario)
    quiet.step(recording["action"])
    noisy.step(recording["action"])
    theirs = noise_samples(recording, recording["next_ball"], recording["next_players"], quiet)
    ours = noise_samples(recording, noisy.ball_states(), noisy.player_states(), quiet)
    for kind in theirs:
        assert len(theirs[kind]) > 50
        assert stats.ks_2samp(ours[kind], theirs[kind]).pvalue > 0.01, kind
        assert stats.ks_2samp(2 * ours[kind], theirs[kind]).pvalue < 0.01, f"the test cannot tell {kind} apart"


def test_episode_starts_have_upstreams_distribution():
    recording, scenario = load("noisy_2v0")
    first = np.append(True, np.diff(recording["episode"]) != 0)
    simulator = Simulator(scenario, 5000, 0)

    def measures(balls, players):
        offsets = players[..., :2] - balls[:, None, :2]
        apart = np.hypot(*(players[:, 0, :2] - players[:, 1, :2]).T)
        return [*balls[:, :2].T, *offsets.reshape(-1, 2).T, np.hypot(*offsets.T).min(axis=0), apart]

    theirs = measures(recording["ball"][first], recording["players"][first])
    for ours, recorded in zip(measures(simulator.ball_states(), simulator.player_states()), theirs, strict=True):
        assert stats.ks_2samp(ours, recorded).pvalue > 0.01

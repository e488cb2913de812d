"""The simulator against recordings of upstream: a slice of them here, all of them if they lie beside the checkout."""

import dataclasses

import numpy as np
import pytest
from helpers import DATA, ROOT
from scipy import stats

from hfo_marl.game import actions, features, geometry, high_features, rules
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
    level, scenario = "high" if name.startswith("high") else "low", parse(str(recording["flags"]).split())[1]
    return recording, dataclasses.replace(scenario, feature_set=level, defense_feature_set=level)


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


@pytest.mark.parametrize("name", ["npc_2v2", "npc_3v3", "low_2v2_defense_agent"])
def test_features_of_teammates_and_opponents_match(name):
    recording, scenario = load(name)
    errors = feature_errors(placed(recording, scenario).observations, recording["obs"])
    of_earlier_steps = [features.FROZEN, features.HIT_BALL, features.HIT_PLAYER, features.HIT_POST, -1]
    errors[..., of_earlier_steps] = 0
    assert np.mean(errors.max(axis=(1, 2)) <= TOLERANCE) >= 0.995


@pytest.mark.parametrize("name", ["high_2v0_skills", "high_2v2_all_agents"])
def test_high_level_features_match(name):
    recording, scenario = load(name)
    errors = np.abs(placed(recording, scenario).observations - recording["obs"])
    errors[..., high_features.SUCCEEDED] = 0  # it tells of the step before
    assert np.mean(errors.max(axis=(1, 2)) <= 5e-3) >= 0.998


@pytest.fixture(scope="module")
def skills_played():
    """By agent's step: the action's number, how far we put the player from where upstream did, and both flags."""
    columns = []
    for name in ("high_2v0_skills", "high_2v2_all_agents"):
        recording, scenario = load(name)
        simulator = placed(recording, scenario)
        simulator.step(recording["action"])
        gaps = np.linalg.norm((simulator.player_states() - recording["next_players"])[..., :2], axis=2)
        flags = simulator.observations[..., high_features.SUCCEEDED], recording["obs"][1:, :, high_features.SUCCEEDED]
        goes_on = np.flatnonzero(recording["status"][:-1] == rules.IN_GAME)
        columns.append([column[goes_on].ravel() for column in (recording["action"][..., 0], gaps, *flags)])
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    "skill", ["move_to", "intercept", "move", "reduce_angle_to_goal", "mark", "defend_goal", "go_to_ball", "reorient"]
)
def test_a_skill_mostly_moves_the_player_and_succeeds_as_upstreams_does(skills_played, skill):
    numbers, gaps, ours, theirs = skills_played
    chosen = numbers == actions.COMMANDS[skill]
    assert np.mean(gaps[chosen] < 0.1) > (0.7 if skill == "move" else 0.85)
    assert np.mean(ours[chosen] == theirs[chosen]) > 0.8


def test_the_partial_view_has_upstreams_errors_and_gaps():
    recording, scenario = load("partial_2v1")
    simulator = Simulator(scenario, 1, 0)
    ours = np.empty_like(recording["obs"])
    for step, starts in enumerate(np.append(True, np.diff(recording["episode"]) != 0)):
        if starts:
            simulator.place(0, recording["ball"][step], recording["players"][step])
        else:  # as `place`, but in mid-episode
            for column, name in enumerate("xy"):
                simulator.matches[name] = recording["ball"][step, column]
                simulator.players[name] = recording["players"][step, :, column]
            simulator.players["vx"] = simulator.players["vy"] = simulator.matches["vx"] = simulator.matches["vy"] = 0
            simulator.matches["age"] = 10
            simulator.step(np.full((1, 2, 3), actions.NOOP_COMMAND, dtype=np.float32))
        ours[step] = simulator.observations[0]

    def measures(seen):
        found = geometry.locate(np.ascontiguousarray(seen[:, 0]))[..., :2]
        ball, own = found[:, 0] - recording["ball"][:, :2], found[:, 1] - recording["players"][:, 0, :2]
        return [np.mean(seen[..., features.BALL_VALID] < 0), *(np.nanmedian(np.hypot(*at.T)) for at in (ball, own))]

    np.testing.assert_allclose(measures(ours), measures(recording["obs"]), rtol=0.5)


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

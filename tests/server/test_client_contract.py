"""What upstream's Python API does. The same tests run on the built-in server and, with HFO_HOME, on upstream."""

import concurrent.futures
import contextlib
import importlib
import multiprocessing
import re
import sys

import numpy as np
import pytest
from helpers import commands_from_moves, wait_until

from hfo_marl.game.scenario import Scenario
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags

NEAR = {"offense_on_ball": 1, "ball_x_min": 0.6, "ball_x_max": 0.6, "deterministic": True}


def hold_client(installation, port, script, feature_set, team, is_keeper):
    sys.path.insert(0, installation.client_path)
    hfo = importlib.import_module(installation.client_module)
    env = hfo.HFOEnvironment()
    env.connectToServer(feature_set, installation.config_dir, port, "localhost", team, is_keeper)
    return script(hfo, env)


@pytest.fixture
def play(backend, tmp_path):
    """Runs a script for each agent, each in its own process, and returns their results."""

    def run_scripts(scenario, *scripts, extra_flags=(), feature_sets=None):
        installation, context = find_installation(backend), multiprocessing.get_context("spawn")
        flags = [*launcher_flags(scenario, 1), *extra_flags]
        server = ServerProcess(installation, flags, tmp_path / "server.log", on_loopback=True)
        with concurrent.futures.ProcessPoolExecutor(len(scripts), context) as pool, contextlib.closing(server):
            results = []
            for agent, script in enumerate(scripts):
                server.await_seat(agent)
                team, is_keeper = re.findall(r"team_name=(\w+), play_goalie=(\w+)", server.log.path.read_text())[agent]
                joining = feature_sets[agent] if feature_sets else 0, team, is_keeper == "True"
                results.append(pool.submit(hold_client, installation, server.port, script, *joining))
            results = [result.result(120) for result in results]
            if extra_flags:
                wait_until(lambda: not server.is_running())
        return results

    return run_scripts


def introduce(hfo, env):
    into = np.zeros(env.getStateSize(), np.float32)
    env.getState(into)
    np.testing.assert_array_equal(into, env.getState())
    with pytest.raises(AssertionError):
        env.act(hfo.DASH, 1)
    names = env.actionToString(hfo.KICK_TO), env.actionToString(hfo.NOOP), env.statusToString(hfo.OUT_OF_TIME)
    numbers = hfo.KICK, hfo.QUIT, hfo.REORIENT, hfo.NUM_HFO_ACTIONS, hfo.SERVER_DOWN, hfo.LEFT, hfo.RIGHT
    return env.getUnum(), env.getNumTeammates(), env.getNumOpponents(), len(into), env.getState().dtype, names, numbers


def test_seats_sizes_and_names(play):
    common = (2, 1, 86, np.float32, ("KickTo", "No-op", "OutOfTime"), (3, 14, 19, 20, 5, 1, -1))
    scenario = Scenario(offense_agents=2, offense_npcs=1, defense_npcs=1)
    assert play(scenario, introduce, introduce) == [(7, *common), (11, *common)]


def act_once_and_step_on(hfo, env):
    while env.step() == hfo.IN_GAME:  # upstream may show the very first episode a cycle earlier
        pass
    seen = [env.getState()]
    env.act(hfo.DASH, 100, 0)
    statuses = []
    for _ in range(10):
        statuses.append(env.step())
        seen.append(env.getState())
    return statuses, np.array(seen)


def test_an_action_repeats_until_the_episode_ends_and_then_the_next_is_shown(play):
    ((statuses, seen),) = play(Scenario(untouched_time=5, deterministic=True), act_once_and_step_on)
    assert statuses == [0, 0, 0, 0, 4] * 2
    speeds = (seen[:, 4] + 1) / 2 * 0.46
    assert speeds[:7] == pytest.approx([0, 0.24, 0.336, 0.3744, 0.38976, 0, 0], abs=1e-3)
    assert seen[:7, -1].tolist() == [-1, 1, 1, 1, 1, -1, -1]
    assert seen[5, 7] == 1  # full stamina


def score_twice(hfo, env):
    holders, lengths = [], [0]
    while len(lengths) < 3:
        number, *parameters = commands_from_moves(striker_moves(env.getState()))
        env.act(int(number), *parameters[: 1 if number == hfo.TURN else 2])
        status = env.step()
        lengths[-1] += 1
        holders.append((env.playerOnBall().side, env.playerOnBall().unum))
        if status != hfo.IN_GAME:
            assert status == hfo.GOAL
            lengths.append(0)
    env.act(hfo.NOOP)
    return holders, lengths, env.step()


def test_goals_the_holder_the_printed_trials_and_the_servers_end(play, tmp_path):
    ((holders, lengths, last_status),) = play(Scenario(**NEAR), score_twice, extra_flags=["--trials=2"])
    assert set(holders[:-1]) == {(1, 11)}
    assert last_status == 5
    output = (tmp_path / "server.log").read_text()
    trials = re.findall(r"^EndOfTrial: (\d) / (\d) (\d+) (\S+)$", output, re.MULTILINE)
    assert [(goals, count, event) for goals, count, _, event in trials] == [
        ("1", "1", "GOAL-11"),
        ("2", "2", "GOAL-11"),
    ]
    assert int(trials[1][2]) - int(trials[0][2]) == lengths[1] + 3
    assert "Trials             : 2\nGoals              : 2\nDefense Captured   : 0\n" in output


def chat(hfo, env):
    heard = []
    for step in range(5):
        if step == 2:
            env.say(f"from {env.getUnum()}")
        env.act(hfo.NOOP)
        env.step()
        heard.append(env.hear())
    return heard, (env.playerOnBall().side, env.playerOnBall().unum)


def test_a_teammate_hears_a_message_after_the_next_step_and_once(play):
    results = play(Scenario(offense_agents=2), chat, chat)
    assert results == [(["", "", "from 11", "", ""], (0, -1)), (["", "", "from 7", "", ""], (0, -1))]


def kick_out_of_reach_then_quit(hfo, env):
    env.act(hfo.KICK, 100, 0)
    env.step()
    accepted = env.getState()[-1]
    env.act(hfo.QUIT)
    return accepted, env.step()


def test_a_kick_out_of_reach_is_not_accepted_and_quit_ends_the_game(play):
    assert play(Scenario(), kick_out_of_reach_then_quit) == [(-1, 5)]


def step_until_the_server_is_down(hfo, env):
    statuses = []
    while hfo.SERVER_DOWN not in statuses:
        statuses.append(env.step())
    return statuses


@pytest.mark.slow
def test_when_one_agent_quits_the_others_play_the_episode_out(play):
    scenario = Scenario(offense_agents=2, untouched_time=20)
    _, statuses = play(scenario, kick_out_of_reach_then_quit, step_until_the_server_is_down)
    assert statuses[:19] == [0] * 19
    assert statuses[statuses.index(4) :] == [4, 5]


def tackle_as_the_episode_ends(hfo, env):
    while env.step() == hfo.IN_GAME:
        pass
    for _ in range(7):
        env.step()
    env.act(hfo.TACKLE, 0)
    assert (env.step(), env.step()) == (hfo.IN_GAME, hfo.OUT_OF_TIME)
    speeds = []
    for _ in range(8):
        env.act(hfo.DASH, 100, 0)
        env.step()
        speeds.append(env.getState()[4])
    return [bool(speed > -0.9) for speed in speeds]


def test_a_tackles_freeze_lasts_into_the_next_episode(play):
    assert play(Scenario(untouched_time=9), tackle_as_the_episode_ends) == [[False] * 5 + [True] * 3]


def dash_with_numpys_numbers(hfo, env):
    speeds = []
    for action in (np.array(hfo.DASH), np.int32(hfo.DASH)):
        env.act(action, 100, 0)
        env.step()
        speeds.append(env.getState()[4])
    nobody = hfo.Player()
    zeros = nobody.side, nobody.unum
    nobody.unum = 7
    return zeros, nobody.unum, speeds[-1] > -0.9


def test_an_array_is_an_action_and_a_player_can_be_made_and_set(play):
    assert play(Scenario(), dash_with_numpys_numbers) == [((0, 0), 7, True)]


def chat_and_look(hfo, env):
    heard, _ = chat(hfo, env)
    holder = env.playerOnBall()
    return env.getUnum(), env.getNumTeammates(), env.getNumOpponents(), env.getStateSize(), heard[2], holder.side


@pytest.mark.slow
def test_defenders_have_their_own_seats_features_and_talk(play, tmp_path):
    scenario = Scenario(defense_agents=2, defense_npcs=1, agent_play_goalie=True, offense_on_ball=1)
    assert play(scenario, *[chat_and_look] * 3, feature_sets=[1, 0, 1]) == [
        (11, 0, 3, 21, "", 1),
        (1, 2, 1, 86, "from 2", 1),
        (2, 2, 1, 27, "from 1", 1),
    ]
    output = re.sub(r"(config_dir|server_port)=[^,]+", r"\1=", (tmp_path / "server.log").read_text())
    line = "Waiting for player-controlled agent {0}-{1}: config_dir=, server_port=, server_addr=localhost, "
    line += "team_name={0}, play_goalie={2}"
    seats = [("base_left", 0, False), ("base_right", 0, True), ("base_right", 1, False)]
    assert re.findall("Waiting for.*", output) == [line.format(*seat) for seat in seats]


def misbehave(hfo, env):
    for action in ((20,), (-1,), (hfo.MOVE, 1), (hfo.PASS,), (hfo.KICK_TO, 0, 0)):
        with pytest.raises(AssertionError):
            env.act(*action)
    for _ in range(3):
        env.step()
    outcomes = []
    impossible = (hfo.CATCH,), (hfo.PASS, 5), (hfo.PASS, np.nan), (hfo.MARK_PLAYER, 5), (hfo.MARK_PLAYER, np.nan)
    for action in (*impossible, (hfo.KICK, np.inf, 0), (hfo.DASH, np.nan, 0)):
        env.act(*action)
        outcomes.append((env.step(), env.getState()[-1], env.getState()[55] > -0.5))
    return outcomes


def test_impossible_actions_fail_infinity_is_clipped_and_nan_ends_the_match(play):
    (outcomes,) = play(Scenario(**NEAR), misbehave)
    assert outcomes[:-1] == [(0, -1, False)] * 5 + [(0, 1, True)]
    assert outcomes[-1][0] == 5


def pass_to_any_shirt(hfo, env):
    """Returns the shirts to which a pass left the foot in some episode."""
    passed = set()
    for shirt in [7, 7.9, 5] * 8:
        while env.step() == hfo.IN_GAME:
            pass
        env.act(hfo.PASS, shirt)
        env.step()
        if env.getState()[55] > -0.9:
            passed.add(shirt)
    env.act(hfo.QUIT)
    env.step()
    return passed


def test_a_pass_to_a_shirt_that_is_not_there_goes_to_a_teammate(play):
    scenario = Scenario(offense_agents=2, frames_per_trial=5, **NEAR | {"offense_on_ball": 2})
    assert play(scenario, step_until_the_server_is_down, pass_to_any_shirt)[1] == {7, 7.9, 5}

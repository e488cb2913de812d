"""Events on scripted scenes, and their agreement between the ways to get them."""

import csv

import numpy as np
import pytest
from conftest import needs_upstream

import hfo_marl
from hfo_marl.commands.playing import open_game, prepare
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.game import actions, events, frames
from hfo_marl.game.events import Ending
from hfo_marl.game.scenario import Scenario
from hfo_marl.review.episode import Episode
from hfo_marl.review.logged import LoggedMatch
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.spectator import Spectator

# All four are agents: attackers 7 and 11, the keeper and defender 2.
SCENE = Scenario(offense_agents=2, defense_agents=2, agent_play_goalie=True, deterministic=True, untouched_time=60)
SEVEN, ELEVEN, KEEPER, TWO = 1, 2, 3, 4
FAR = {ELEVEN: (5, -30), KEEPER: (50, 30), TWO: (5, 30)}
KICK, TACKLE, CATCH = actions.KICK_COMMAND, actions.TACKLE_COMMAND, actions.CATCH_COMMAND


def played(ball, places, script):
    """Attacker 7 stands at the ball, and defenders face it. `script` has commands by step and player."""
    simulator, places = Simulator(SCENE, 1, 0), {SEVEN: (ball[0] - 0.5, ball[1])} | FAR | places
    simulator.place(0, [*ball, 0, 0], [[*places[row], 0, 0, 180 * (row > ELEVEN), 8000, 1, 1] for row in range(1, 5)])
    frames, status = [simulator.frames()[0]], 0
    while not status:
        commands = [script.get((len(frames) - 1, row), (actions.NOOP_COMMAND, 0, 0)) for row in range(1, 5)]
        status = simulator.step(np.float32([commands])).item()
        frames.append(simulator.frames()[0])
    return Episode(0, SCENE.roster, np.array(frames), status)


def kick(power, direction=0, step=0, player=SEVEN):
    return {(step, player): (KICK, power, direction)}


SCENES = {
    "goal": ((40, 0), {}, kick(100), {"shot": SEVEN}),
    "saved_shot": ((40, 0), {KEEPER: (50, 0.6)}, kick(80), {"shot": SEVEN, "save": KEEPER}),
    "blocked_shot": ((38, 0), {TWO: (41.9, 0)}, kick(80), {"shot": SEVEN}),
    "wide_shot": ((40, 0), {}, kick(100, 40), {"shot": SEVEN}),
    "intercepted_pass": ((20, 0), {ELEVEN: (20, 14), TWO: (20, 8)}, kick(50, 90), {"interception": TWO}),
    "pass_out": ((20, 20), {ELEVEN: (24, 32)}, kick(70, 90), {}),
    "tackled": ((20, 0), {TWO: (22, 0), KEEPER: (15, 3.7)}, kick(10) | {(2, TWO): (TACKLE, -33, 0)}, {"tackle": TWO}),
    "tackled_out": ((20, 25), {TWO: (22, 25)}, kick(10) | {(2, TWO): (TACKLE, -80, 0)}, {"tackle": TWO}),
    "lost_to_keeper": ((45, 0), {KEEPER: (49, 0)}, kick(20), {}),
    "lost_to_defender": ((20, 0), {TWO: (24, 0)}, kick(20), {}),
    "dribbled_out": ((20, 31), {}, kick(20, 90), {}),
    "out_of_time": ((20, 0), {}, kick(20), {}),
}


@pytest.mark.parametrize("ending", SCENES)
def test_a_scene_has_its_ending_and_its_events_and_no_others(ending):
    *scene, wanted = SCENES[ending]
    episode = played(*scene)
    found = episode.events[:, : len(events.PLAYER_EVENTS)]
    assert episode.ending == ending
    happened = [(events.PLAYER_EVENTS[column], found[step, column]) for step, column in np.argwhere(found)]
    assert sorted(happened) == sorted({"touch": SEVEN, **wanted}.items())


def test_an_untouched_ball_and_a_kick_out_of_reach_are_never_touched():
    assert played((20, 0), {SEVEN: (10, 0)}, kick(100)).ending == "never_touched"


def test_a_pass_has_its_players_and_its_length_and_a_short_one_is_none():
    (found,) = (row for row in played((20, 0), {ELEVEN: (20, 10)}, kick(40, 90)).events if row[events.PASS])
    assert (found[events.PASS], found[events.RECEIVER]) == (SEVEN, ELEVEN)
    assert 10 - 1.085 < found[events.PASS_LENGTH] < 10
    assert not played((20, 0), {ELEVEN: (20, 3)}, kick(20, 90)).events[:, events.PASS].any()


def test_a_shot_that_flies_past_a_defender_or_takes_two_kicks_is_one_shot():
    for episode in (played((40, 0), {TWO: (45, 0.8)}, kick(100)), played((40, 0), {}, kick(10) | kick(100, step=1))):
        assert (episode.ending, np.count_nonzero(episode.events[:, events.SHOT])) == ("goal", 1)


def test_a_ball_that_is_won_back_is_lost_anew():
    script = kick(10) | {(2, TWO): (TACKLE, 120, 0)} | {(step, ELEVEN): (KICK, 30, -90) for step in range(3, 30)}
    episode = played((20, -24), {TWO: (22, -24), ELEVEN: (23.8, -29)}, script)
    assert (episode.ending, np.count_nonzero(episode.events[:, events.TACKLE])) == ("dribbled_out", 1)


@pytest.mark.parametrize("backend", ["builtin", "served", pytest.param("hfo", marks=needs_upstream)])
def test_json_table_and_game_log_agree(tmp_path, backend):
    options = {"backend": backend, "episodes": 6, "save_episodes": tmp_path / "episodes.csv", "game_logs": tmp_path}
    result = hfo_marl.evaluate("2v2", defense_team="base", **options)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").open()))
    episodes = list(LoggedMatch(tmp_path / "game0001.rcg").episodes())
    assert [row["ending"] for row in rows] == [episode.ending for episode in episodes]
    assert sum(result["endings"].values()) == 6
    assert (result["endings"]["goal"], result["endings"]["unknown"]) == (result["outcomes"]["goal"], 0)
    for name, column in events.COUNTED.items():
        logged = [np.count_nonzero(episode.events[:, column]) for episode in episodes]
        assert result["events"][name] == pytest.approx(np.mean(logged))
        assert [int(row[name]) for row in rows] == logged
    assert result["events"]["touches"] > 5


def test_a_server_that_shows_nothing_gives_no_events_and_the_seats_own_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(Spectator, "_read", lambda self, match, shows: [frames.blank(5)])
    result = hfo_marl.evaluate("2v2", backend="served", episodes=3, save_episodes=tmp_path / "episodes.csv")
    rows = list(csv.DictReader((tmp_path / "episodes.csv").open()))
    assert result["passes"] == pytest.approx(np.mean([float(row["passes"]) for row in rows]))
    assert result["passes"] > 0
    assert "events" not in result
    assert "shots" not in rows[0]


def test_attackers_in_a_bunch_get_no_pass_for_a_ball_that_the_receiver_has_kicked():
    """A run's logs count passes from what each seat sees."""
    setup = prepare("3v3", {"episodes": 100})
    with open_game(setup) as game:
        by_the_seats = evaluate(setup.player, game, 100).summary()["passes"]
    assert by_the_seats == pytest.approx(hfo_marl.evaluate("3v3", episodes=100)["passes"], abs=0.03)
    assert by_the_seats > 0.5


@pytest.mark.parametrize("backend", ["builtin", "served"])
def test_an_environments_info_has_the_events(backend):
    start = {"offense_on_ball": 1, "ball_x_min": 0.8, "ball_x_max": 0.8, "ball_y_min": 0, "ball_y_max": 0}
    env = hfo_marl.parallel_env(1, backend=backend, feature_set="high", deterministic=True, **start)
    seen, infos = env.reset(seed=0)
    steps = [infos["offense_11"]]
    while env.agents:
        action = (2, np.float32([0, 0, 0, 100, -180 * seen["offense_11"][2]]))
        steps.append(env.step({"offense_11": action})[4]["offense_11"])
    env.close()
    assert [(step, info["touch"]) for step, info in enumerate(steps) if info["touch"]] == [(1, 11)]
    assert [(info["shot"], info["ending"]) for info in steps if info["shot"] or info["ending"]] == [(11, Ending.GOAL)]


def test_a_batchs_infos_name_defenders_by_negative_shirts_and_end_with_their_episodes():
    env, team = hfo_marl.batched_env(64, scenario="3v3", defense_team="helios"), hfo_marl.load_policy("3v3")
    seen, tacklers = env.reset(seed=0)[0], set()
    for _ in range(150):
        seen, *_, infos = env.step(team.act(seen))
        info = infos["offense_7"]
        np.testing.assert_array_equal(info["ending"] > 0, info["status"] > 0)
        tacklers |= set(info["tackle"].tolist())
    assert {0, -2, -3} <= tacklers <= {0, -1, -2, -3}

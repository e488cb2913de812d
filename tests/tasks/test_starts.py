"""--starts: drills, users' classes and the lost ball."""

import collections

import numpy as np
import pytest
from helpers import ROOT, TINY, WITH_USERS, flags, train

import hfo_marl
from hfo_marl import cli
from hfo_marl.errors import InputError
from hfo_marl.game.events import Ending
from hfo_marl.game.starts import LOOK_BACK, Starts

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = {"scenario": "2v1", "num_envs": 4, "max_steps": 40, "eval_episodes": 2, "frames_per_trial": 6, "hidden": 8}
DRILL = """
[ball]
x = [30, 32]
y = 5
[offense.7]
from_ball = true
x = -0.5
y = 0
stamina = 3000
[defense.1]
x = 45
y = [-2, 2]
body = 90
"""


def starts_of(starts, scenario="2v1", size=200):
    (env := hfo_marl.batched_env(size, scenario=scenario, starts=starts)).reset(seed=0)
    return env.state()[:, :4], env.state()[:, 4:].reshape(size, -1, 8)


def test_a_drill_places_what_it_names_and_leaves_the_rest(tmp_path):
    (path := tmp_path / "drill.toml").write_text(DRILL)
    (ball, players), (_, usual) = starts_of(path), starts_of(None)
    assert 30 <= ball[:, 0].min() < 30.2 < 31.8 < ball[:, 0].max() <= 32
    np.testing.assert_allclose(
        players[:, 0, [0, 1, 4, 5]] - ball[:, :1] * (1, 0, 0, 0), [(-0.5, 5, 0, 3000)] * 200, atol=1e-5
    )
    np.testing.assert_array_equal(players[:, 1], usual[:, 1])
    np.testing.assert_array_equal(players[:, 2, [0, 4]], [(45, 90)] * 200)
    np.testing.assert_array_equal(starts_of(path)[1], players)


@pytest.mark.parametrize("scenario", ["1v0", "2v1", "4v5"])
@pytest.mark.parametrize("name", ["corner", "penalty", "breakaway"])
def test_a_shipped_drill_gives_the_ball_to_an_attacker_in_any_match(name, scenario):
    ball, players = starts_of(name, scenario)
    assert (np.linalg.norm(players[:, int(scenario[0]) - 1, :2] - ball[:, :2], axis=1) < 1).all()
    assert name != "corner" or set(ball[:, 1]) == {-33, 33}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ball]\nx = [40, 60]", r"x = \[40, 60\] in \[ball\] is off the pitch"),
        ("[defense.1]\ny = -40", r"y = -40 in \[defense.1\] is off the pitch"),
        ("[offense.9]\nx = 3", r"has offense.9, but the offense of 2v1 is \[offense.7\], \[offense.11\]"),
        ("[ball]\nx = '3'", r"x in \[ball\] must be a number"),
        ("[ball]\nx = nan", r"x in \[ball\] must be a number"),
        ("[offence.7]\nx = 3", "unknown key 'offence'.*offense"),
        ("[[offense]]\nx = 3", "must give offense as a table"),
        ("[offense.7]\nfrom_ball = true\nx = 1", "needs both x and y"),
        ("", "places nothing"),
    ],
)
def test_a_bad_drill_is_named_with_the_place_before_anything_is_written(tmp_path, text, message):
    (path := tmp_path / "drill.toml").write_text(text)
    with pytest.raises(InputError, match=f"drill.toml.*{message}"):
        hfo_marl.run_training(**SMALL, starts=path, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_drill_and_evaluates_from_the_usual_starts_unless_told(tmp_path):
    (path := tmp_path / "drill.toml").write_text(DRILL)
    evaluations = []
    options = SMALL | {"starts": path, "state_log_size": 100, "callback": evaluations.append}
    folder = hfo_marl.run_training(**options, run_dir=tmp_path / "run")
    hfo_marl.run_training(**options, eval_starts="penalty", run_dir=tmp_path / "told")
    assert [one.get("starts") for one in evaluations] == [None, "penalty"]
    path.unlink()
    hfo_marl.run_training(resume=folder, max_steps=80)
    assert (abs(hfo_marl.load_log(folder, table="states")["ball_x"] - 31) < 12).all()
    assert "starts" not in hfo_marl.evaluate(folder, episodes=1, backend="served")


@pytest.mark.parametrize(("starts", "is_latest"), [("corner", True), ("lost-ball", False)])
def test_a_drills_run_keeps_its_latest_policy_whatever_the_usual_starts_say(tmp_path, monkeypatch, starts, is_latest):
    scores = iter(range(0, -99, -1))
    monkeypatch.setattr("hfo_marl.tasks.task.Task.score", lambda task, summary: next(scores))
    folder = hfo_marl.run_training(**SMALL, starts=starts, eval_every=20, run_dir=tmp_path)
    assert (hfo_marl.load_policy(folder).about["step"] == 40) == is_latest


def test_evaluate_and_replay_take_starts_on_the_simulator_alone(tmp_path):
    assert hfo_marl.evaluate("1v0", episodes=20, starts="penalty")["steps_to_goal"] < 25
    assert hfo_marl.evaluate("base", scenario="1v0", episodes=20, starts="penalty")["steps_to_goal"] < 25
    assert cli.main(flags("replay 2v2 --starts corner --episodes 1 --out", tmp_path / "match.html")) == 0
    with pytest.raises(InputError, match="--starts needs the back end builtin"):
        hfo_marl.evaluate("1v0", starts="penalty", backend="served")
    with pytest.raises(InputError, match="must be breakaway, corner"):
        hfo_marl.evaluate("1v0", starts="korner")
    with pytest.raises(InputError, match="lost-ball learns from each episode"):
        hfo_marl.evaluate("base", scenario="1v0", episodes=2, starts="lost-ball")


class Widening(Starts):
    """It keeps its state as users would, and draws from NumPy's global generator too."""

    pace = hfo_marl.hyperparameter(1.0)
    logged_values = ("distance",)

    def __init__(self):
        self.distance, self.recent, self.endings = 1.0, collections.deque(maxlen=5), collections.Counter()

    def choose(self, ball, players):
        ball[:, 0] = 52 - self.distance * np.random.uniform(0.5, 1, len(ball)) - self.steps / 1000
        ball[:, 1] = self.random.uniform(-5, 5, len(ball)) * sum(self.recent) / 200
        players[:, 0, :2] = ball[:, :2] - (0.5, 0)
        self.log(distance=self.distance)

    def learn(self, results):
        self.recent.extend(results.steps.tolist())
        self.endings.update(results.ending.tolist())
        self.distance = min(30, 1 + self.pace * self.endings[Ending.GOAL] / 10)


def test_a_users_curriculum_resumes_exactly_on_two_ranks(tmp_path):
    environment = WITH_USERS | {"PYTHONPATH": f"{WITH_USERS['PYTHONPATH']}:{ROOT / 'tests/tasks'}"}
    given = f"{TINY} --starts test_starts:Widening --pace 2 --run-dir"
    train(2, given, whole := tmp_path / "whole", "--max-steps 4000", env=environment)
    train(2, given, broken := tmp_path / "broken", "--max-steps 2000", env=environment)
    train(2, "--resume --run-dir", broken, "--max-steps 4000", env=environment)
    for rank in range(2):
        np.testing.assert_array_equal(*(np.load(folder / f"rank{rank}/episodes.npy") for folder in (whole, broken)))
    np.testing.assert_equal(*(hfo_marl.load_policy(folder, "last").networks for folder in (whole, broken)))
    distances = hfo_marl.load_log(whole, table="progress")["distance"]
    assert distances[-1] > distances[0] + 1


def choosing(choose, **attributes):
    members = {"choose": lambda self, ball, players: choose(ball, players)}
    return type("Mine", (Starts,), members | {"__init__": lambda self: vars(self).update(attributes)})


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        (choosing(lambda ball, players: ball.fill(60)), r"put the ball off the pitch, at \(60.0, 60.0\)"),
        (choosing(lambda ball, players: players[:, 1, 1].fill(-50)), "put offense_11 off the pitch"),
        (choosing(lambda ball, players: players.fill(np.nan)), "cannot be played"),
        (choosing(lambda ball, players: (ball, players[:, :1])), "in place, and return nothing"),
        (type("Typo", (Starts,), {"chose": print}), "must have the method `choose"),
        (choosing(lambda ball, players: None, table=object()), "cannot hold the object in 'table'"),
    ],
)
def test_a_bad_class_is_named_before_anything_is_written(tmp_path, starts, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(**SMALL, starts=starts, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_half_of_the_lost_episodes_are_taken_up_shortly_before_the_last_touch():
    env = hfo_marl.batched_env(192, scenario="4v5", defense_team="helios", starts="lost-ball")
    team, seen = hfo_marl.load_policy("4v5"), env.reset(seed=0)[0]
    paths, touches = [[ball] for ball in env.state()[:, :2]], np.zeros(192, int)
    ended, wanted, starts = np.zeros(192, bool), [], []
    for _ in range(400):
        seen, *_, infos = env.step(team.act(seen))
        info, balls = infos["offense_7"], env.state()[:, :2]
        starts += list(balls[ended])
        for match, ball in enumerate(balls):
            paths[match] = [ball] if ended[match] else [*paths[match], ball]
            touches[match] = len(paths[match]) - 2 if info["touch"][match] else touches[match] * (not ended[match])
        ended = info["status"] > 0
        wanted += [paths[match][max(0, touches[match] - LOOK_BACK)] for match in np.flatnonzero(info["status"] > 1)]
    again = np.isclose(np.array(starts)[:, None], wanted, atol=1e-4).all(axis=2).any(axis=1)
    assert len(wanted) > 150
    assert 0.4 < again.sum() / len(wanted) < 0.6


def test_a_batch_takes_a_start_for_each_match():
    (ball, players), env = starts_of("breakaway", size=3), hfo_marl.batched_env(3, scenario="2v1")
    env.reset(seed=0)
    before = env.state()
    env.reset(options={"ball": ball, "players": players, "reset_mask": np.array([True, False, True])})
    np.testing.assert_array_equal(env.state()[:, :4], [ball[0], before[1, :4], ball[2]])
    with pytest.raises(InputError, match=r"shape \(3, 3, 8\)"):
        env.reset(options={"ball": ball, "players": players[:, :2]})
    with pytest.raises(InputError, match="The ball of match 1 is off the pitch"):
        env.reset(options={"ball": ball * [[1], [9], [1]], "players": players})


@pytest.mark.parametrize("options", [{"self_play": True, "scenario": "2v2"}, {"scenario": "3v3", "grow_goals": 4}])
def test_starts_go_with_self_play_and_with_growing_teams(tmp_path, options):
    folder = hfo_marl.run_training(**SMALL | options, starts="penalty", state_log_size=100, run_dir=tmp_path)
    assert np.nanmin(hfo_marl.load_log(folder, table="states")["ball_x"]) > 25

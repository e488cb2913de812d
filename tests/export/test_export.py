"""What leaves the package: episodes, trajectories, and policies that run without it."""

import csv
import json
import re
import shutil
import sys

import games
import numpy as np
import pytest
import torch
from helpers import DATA, contents, flags, run
from torch import nn

import hfo_marl
from hfo_marl import HfoMarlError, cli
from hfo_marl.export import tracing
from hfo_marl.server.api.hfo import PARAMETER_COUNTS

pytestmark = pytest.mark.usefixtures("no_curves")

UNTRAINED = {"max_steps": 8, "num_envs": 2, "hidden": "16", "eval_episodes": 1, "eval_every": 0, "replay_size": 2000}
SHORT_MATCH = {"scenario": "2v1-near", "frames_per_trial": 30}
# Plays each package on recorded observations. MLPs come first, while torch is still barred.
WITHOUT_HFO_MARL = """
import importlib, json, sys
import numpy as np
sys.modules.update(hfo_marl=None, numba=None, torch=None)
for name in sys.argv[1:]:
    if "torch" in json.load(open(f"{name}/policy.json"))["needs"] and sys.modules["torch"] is None:
        del sys.modules["torch"]
    team, steps = importlib.import_module(name).load(), json.load(open(f"{name}.json"))
    actions = []
    for step in steps:
        if step["begins"]:
            team.reset()
        actions.append(team.act(step["observations"], rewards=step["rewards"]))
    json.dump(actions, open(f"{name}.json", "w"), default=lambda value: value.tolist())
"""


def as_json(content):
    return json.dumps(content, default=lambda value: value.tolist())


def numbers(action):
    return np.concatenate([np.ravel(part) for part in action]) if isinstance(action, list | tuple) else np.ravel(action)


def record(team, env, steps):
    """Returns what the team was given at each step, and what it did."""
    given, actions, episode = [], [], 0
    while len(given) < steps:
        (observations, _), rewards = env.reset(seed=(episode := episode + 1)), None
        team.reset()
        while env.agents and len(given) < steps:
            seen = {agent: observations[agent] for agent in env.agents}
            given.append({"begins": rewards is None, "observations": seen, "rewards": rewards})
            actions.append(team.act(seen, rewards=rewards))
            observations, rewards, *_ = env.step(actions[-1])
    return given, actions


def env_of(team, **changes):
    names = "offense_agents offense_npcs defense_agents defense_npcs agent_play_goalie feature_set action_set"
    match = {name: getattr(team.scenario, name) for name in names.split()}
    return hfo_marl.parallel_env(**match, frames_per_trial=150, **changes)


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    options = UNTRAINED | {"env": "games:Zoo", "env_workers": 0, "network": "gru", "algorithm": "ppo"}
    return hfo_marl.run_training(**options, run_dir=tmp_path_factory.mktemp("zoo") / "run")


def test_an_exported_policy_gives_the_same_actions_without_hfo_marl(tmp_path, zoo):
    def trained(name, **options):
        return hfo_marl.run_training(**UNTRAINED, **options, run_dir=tmp_path / "runs" / name)

    high = {"feature_set": "high", "action_set": "high"}
    images = {"env": "games:Orchard", "env_workers": 0, "algorithm": "r2d2", "frame_stack": 2}
    sources = {
        "plain_kicks": "2v0",
        "aimed_kicks": "2v2",
        "defenders": "2v2-defense",
        "released_paddpg": DATA / "format_1/paddpg",
        "released_mpdqn": DATA / "format_1/mpdqn",
        "mid_level": trained("mid", **SHORT_MATCH, action_set="mid", inputs="raw"),
        "attention": trained("attention", **SHORT_MATCH, **high, algorithm="dqn", network="attention"),
        "own_network": trained("own", **SHORT_MATCH, algorithm="mpdqn", network="users:Awkward"),
        "other_game": zoo,
        "images": trained("images", **images),
    }
    expected = {}
    for name, source in sources.items():
        network = {"network": "users:Awkward"} if name == "own_network" else {}
        named = [f"--network={value}" for value in network.values()]
        assert cli.main(flags("export", source, *named, "--out", tmp_path / name)) == 0
        team = hfo_marl.load_policy(source, **network)
        env = env_of(team) if team.scenario else games.Zoo() if name == "other_game" else games.Orchard()
        given, expected[name] = record(team, env, 150 if isinstance(source, str) else 25)
        (tmp_path / f"{name}.json").write_text(as_json(given))
    assert {action[0] for step in expected["aimed_kicks"] for action in step.values()} == {0, 1, 2}

    run([sys.executable, "-W", "error::RuntimeWarning", "-c", WITHOUT_HFO_MARL, *sources], cwd=tmp_path)
    for name, actions in expected.items():
        for ours, theirs in zip(actions, json.loads((tmp_path / f"{name}.json").read_text()), strict=True):
            assert ours.keys() == theirs.keys()
            for agent in ours:  # powers run to 100 and directions to 180, so this is about 1e-4 of their range
                np.testing.assert_allclose(numbers(theirs[agent]), numbers(ours[agent]), atol=0.02, err_msg=name)


@pytest.mark.parametrize("name", ["2v0", "2v2-defense"])
def test_a_command_is_the_action_in_upstreams_form(name):
    team = hfo_marl.load_policy(name)
    given, actions = record(team, env_of(team), 120)
    commands = []
    for step, chosen in zip(given, actions, strict=True):
        for policy, (agent, observation) in zip(team, step["observations"].items(), strict=True):
            number, *parameters = policy.command(observation)
            assert len(parameters) == PARAMETER_COUNTS[number]
            if name == "2v0":
                kind, own = chosen[agent]
                assert (number, parameters) == ((0, 1, 3)[kind], np.split(own, [2, 3])[kind].tolist())
            commands.append(number)
    assert len(set(commands)) >= 3


@pytest.mark.parametrize(
    "forward",
    [lambda inputs: [inputs if inputs.sum() > 0 else -inputs], lambda inputs: [torch.from_numpy(inputs.numpy() * 2)]],
)
def test_a_network_that_a_trace_would_falsify_is_refused(forward):
    with pytest.raises(HfoMarlError, match="cannot be exported"):
        tracing.trace(forward, [3], "actor")


class NumpyMask(nn.Module):
    """It hides the inputs that are exactly 0, as no random one is."""

    def __init__(self, input_shape):
        super().__init__()
        self.layer = nn.Linear(input_shape[0], input_shape[0])

    def forward(self, inputs):
        return self.layer(inputs) * self.mask(inputs)

    def mask(self, inputs):
        return torch.from_numpy(inputs.numpy() != 0)


class TorchMask(NumpyMask):
    def mask(self, inputs):
        return inputs != 0


class HiddenMask(NumpyMask):
    """Nothing shows how it reads its inputs. Only their real values do."""

    def mask(self, inputs):
        with torch._C.DisableTorchFunction():
            return super().mask(inputs)


class Experts(nn.Module):
    def __init__(self, input_shape):
        super().__init__()
        self.gate = nn.Linear(input_shape[0], 2)
        self.experts = nn.ModuleList(nn.Linear(input_shape[0], 8) for _ in range(2))

    def forward(self, inputs):
        chosen, features = self.gate(inputs).argmax(dim=1), inputs.new_zeros(len(inputs), 8)
        for number, expert in enumerate(self.experts):
            if len(rows := inputs[chosen == number]):
                features[chosen == number] = expert(rows)
        return features


@pytest.mark.parametrize(
    ("network", "game", "cause"),
    [
        ("NumpyMask", {"env": "games:Shifts", "env_workers": 0, "algorithm": "dqn"}, "calls `numpy`"),
        ("HiddenMask", SHORT_MATCH, "other outputs"),
        ("Experts", SHORT_MATCH, "selects by them"),
        ("TorchMask", {"env": "CartPole-v1", "env_workers": 0, "algorithm": "dqn"}, None),
    ],
)
def test_a_network_that_acts_on_its_inputs_values_is_refused_in_one_line(tmp_path, capsys, network, game, cause):
    network = f"{__name__}:{network}"
    folder = hfo_marl.run_training(**UNTRAINED, **game, network=network, run_dir=tmp_path / "run")
    capsys.readouterr()
    code = cli.main(flags("export", folder, "--network", network, "--out", tmp_path / "new/team"))
    assert (code, (tmp_path / "new").exists()) == ((2, False) if cause else (0, True))
    assert re.fullmatch(f"Error: .*cannot be exported.*{cause}.*\n" if cause else "", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("words", "name", "message"),
    [
        ("export 2v0 --out", "my-team", "could not import"),
        ("export 2v0 --out", "json", "could not import"),
        ("export 2v0 --out", "taken", "already exists"),
        ("export 2v0 --side defense --out", "team", "has no defense"),
        ("evaluate 2v0 --save-episodes", "episodes.txt", "ends in .csv"),
        ("evaluate 2v0 --save-trajectories", "taken/policy.npz", "is no dataset"),
        ("evaluate 2v0 --episodes 1e12 --save-episodes", "episodes.csv", "Lower --episodes"),
        ("replay 2v0 --episodes 1e9 --out", "match.gif", "Lower --episodes"),
        ("tournament 2v2 --episodes 1e12 --out", "results", "Lower --episodes"),
        ("tournament 2v0 --out", "results", "2v0 has no defender"),
        ("evaluate 2v0 --episodes 0 --save-episodes", "new/episodes.csv", "at least 1"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, capsys, words, name, message):
    (tmp_path / "taken").mkdir()
    shutil.copy(DATA / "format_1/ppo/policy.npz", tmp_path / "taken")
    before = contents(tmp_path)
    assert cli.main(flags(words, tmp_path / name)) == 2
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_saved_episodes_and_trajectories_are_those_that_were_measured(tmp_path):
    table, path = tmp_path / "new/episodes.csv", tmp_path / "new/data.npz"
    options = {"episodes": 12, "num_envs": 5, "frames_per_trial": 55}
    hfo_marl.evaluate("2v0", episodes=1, save_trajectories=path)  # a dataset may be replaced
    summary = hfo_marl.evaluate("2v0", **options, save_episodes=table, save_trajectories=path)
    assert summary == hfo_marl.evaluate("2v0", **options)
    assert {file.name for file in path.parent.iterdir()} == {"episodes.csv", "data.npz"}
    rows, data = list(csv.DictReader(table.read_text().splitlines())), dict(np.load(path))
    header = json.loads(data["header.json"])
    assert (header["format"], header["evaluation"], header["kinds"][1]) == (1, summary, ["dash", "turn", "kick"])
    assert 0 < np.mean([int(row["goal"]) for row in rows]) == summary["goal_rate"] < 1
    for row, start, length, outcome in zip(
        rows, data["episode_starts"], data["episode_lengths"], data["episode_outcomes"], strict=True
    ):
        steps = slice(start, start + length)
        assert (int(row["steps"]), row["outcome"]) == (length, header["outcomes"][outcome])
        assert float(row["return"]) == pytest.approx(data["rewards"][steps].sum(), abs=1e-4)
        np.testing.assert_array_equal(data["next_observations"][steps][:-1], data["observations"][steps][1:])
        for name in ("terminations", "truncations"):
            ends = (name == "truncations") == (row["outcome"] == "out_of_time")
            assert data[name][steps, 0].tolist() == [False] * (length - 1) + [ends]
    kinds, parameters = hfo_marl.load_policy("2v0")[1].act(data["observations"][:, 1])
    np.testing.assert_array_equal(kinds, data["actions"][:, 1])
    np.testing.assert_allclose(parameters, data["parameters"][:, 1], atol=0.01)
    np.testing.assert_array_equal(data["action_masks"][..., 2], data["observations"][..., 12] > 0)


def test_trajectories_mark_an_agent_that_dies_and_one_that_is_late(zoo, tmp_path):
    files = {"save_episodes": tmp_path / "episodes.csv", "save_trajectories": tmp_path / "data.npz"}
    summary = hfo_marl.evaluate(zoo, env="games:Zoo", env_workers=0, episodes=1, **files)
    data = np.load(tmp_path / "data.npz")
    seats = json.loads(data["header.json"])["agents"]
    dying, late = seats.index("bird_1"), seats.index("late")
    assert data["active"][:, [dying, late]].T.tolist() == [[1, 1, 0, 0, 0], [0, 0, 0, 1, 1]]
    assert data["terminations"][:, [dying, late]].T.tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 0, 1]]
    assert data["action_masks"][:, seats.index("bird_0")].sum(axis=1).tolist() == [3] * 5
    (row,) = csv.DictReader((tmp_path / "episodes.csv").read_text().splitlines())
    assert float(row["return"]) == pytest.approx(summary["return"]) == pytest.approx(data["rewards"].sum())
    assert float(row["snail_return"]) == pytest.approx(summary["group_returns"]["snail"])

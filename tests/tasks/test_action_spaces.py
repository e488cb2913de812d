"""Parameterized actions, a head for each dimension, and the tuple form of lbforaging and rware."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import ROOT

import hfo_marl
from hfo_marl.errors import InputError
from hfo_marl.tasks.spaces.actions import ActionCodec

pytestmark = pytest.mark.usefixtures("no_curves")

QUICK = {"env_workers": 0, "eval_every": 0, "eval_episodes": 8}
CHOICE, SHORT, WIDE = spaces.Discrete(2, start=1), spaces.Box(2, 3, (1,)), spaces.Box(-5, 5, (2,))


class Cue(gymnasium.Env):
    """Each of ten steps pays up to 1 for naming one of three cues. Chance gives 3.3."""

    observation_space = spaces.Box(0, 1, (3,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.cue = 0, int(self.np_random.integers(3))
        return self.see(), {}

    def see(self):
        return np.eye(3, dtype=np.float32)[self.cue]

    def step(self, action):
        assert self.action_space.contains(action)
        reward = self.pay(action)
        self.age, self.cue = self.age + 1, int(self.np_random.integers(3))
        return self.see(), reward, self.age == 10, False, {}


class Aiming(Cue):
    action_space = spaces.Dict(kind=spaces.Discrete(3), parameters=spaces.Tuple([spaces.Box(0, 10, (1,))] * 3))

    def pay(self, action):
        kind = action["kind"]
        return (kind == self.cue) * (1 - abs(action["parameters"][kind][0] - 2 - 3 * kind) / 10)


class Dials(Cue):
    """Too many combinations to list. Every dial but the first has one choice masked."""

    action_space = spaces.MultiDiscrete([3, 4, 5, 3, 3, 3, 3, 3])

    def action_masks(self):
        return [
            (np.arange(size) != (self.cue + 1) % 3) | (place == 0) for place, size in enumerate(self.action_space.nvec)
        ]

    def pay(self, action):
        assert all(mask[choice] for mask, choice in zip(self.action_masks(), action, strict=True))
        return np.mean(action == self.cue)


class Pair(Cue):
    n_agents = 2
    observation_space, action_space = spaces.Tuple([Cue.observation_space] * 2), spaces.Tuple([spaces.Discrete(3)] * 2)

    def see(self):
        return super().see(), super().see()

    def pay(self, actions):
        return [float(action == (self.cue + place) % 3) / 2 for place, action in enumerate(actions)]


@pytest.mark.parametrize(
    ("space", "widths", "action"),
    [
        (spaces.Tuple((CHOICE, WIDE)), [2, 2], (2, [2.5, 1])),
        (spaces.Tuple((CHOICE, SHORT, WIDE)), [1, 2], (2, [2], [2.5, 1])),
        (spaces.Tuple((CHOICE, spaces.Tuple((WIDE, SHORT)))), [2, 1], (2, ([0, 0], [2.5]))),
        (spaces.Tuple((CHOICE, spaces.Box(0, 1, (0,)), SHORT)), [0, 1], (2, [], [2.5])),
        (spaces.Dict(amount=SHORT, kind=CHOICE), [1, 1], {"amount": [2.5], "kind": 2}),
        (spaces.Tuple((SHORT, WIDE)), [3], ([2.5], [1, 0])),
    ],
)
def test_a_move_becomes_an_element_of_a_parameterized_space(space, widths, action):
    codec = ActionCodec(space)
    assert [len(kind.low) for kind in codec.kinds] == widths
    played = codec.action(np.float32([len(widths) - 1, 2.5, 1, 0]))
    assert space.contains(played)
    np.testing.assert_equal(played, action)


@pytest.mark.parametrize(
    ("game", "algorithm", "steps"),
    [
        (Aiming, "td3", 4000),
        (Aiming, "mpdqn", 4000),
        (Aiming, "ppo", 16_000),
        (Dials, "ppo", 12_000),
        (Dials, "dqn", 6000),
        (Pair, "qmix", 4000),
    ],
)
def test_it_is_learned_cloned_and_played_in_a_users_loop(tmp_path, game, algorithm, steps):
    options = {} if algorithm == "ppo" else {"warmup_steps": 500, "epsilon_steps": 2000, "n_step": 1, "actor_lr": 1e-3}
    options |= {"env": game, "discount": 0.3, "hidden": "32-32"}
    run = hfo_marl.run_training(**options, **QUICK, algorithm=algorithm, max_steps=steps, run_dir=tmp_path / "run")
    hfo_marl.evaluate(run, env=game, env_workers=0, episodes=8, save_trajectories=tmp_path / "play.npz")
    options = {"env": game, "algorithm": "bc", "dataset": tmp_path / "play.npz", "max_steps": 1600, "batch_size": 32}
    for folder in (run, hfo_marl.run_training(**options, **QUICK, run_dir=tmp_path / "clone")):
        policy, env, total = hfo_marl.load_policy(folder), game(), 0
        seen, _ = env.reset(seed=1)
        for _ in range(10):
            infos = {"action_mask": env.action_masks()} if game is Dials else None
            seen, reward, *_ = env.step(policy.act(seen, infos))
            total += np.sum(reward)
        assert total > 8.5


def test_an_algorithm_without_branches_is_refused_and_a_small_space_gets_them_on_request(tmp_path):
    with pytest.raises(InputError, match="td3 has no head for each dimension"):
        hfo_marl.run_training(env=Dials, algorithm="td3", **QUICK, run_dir=tmp_path / "run")
    space = spaces.MultiDiscrete([2, 3], start=[1, 1])
    assert len(ActionCodec(space).kinds) == 6
    assert ActionCodec(space, branching=True).action(np.float32([0, 1, 2])).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("env", "algorithm", "seats"),
    [("hfo_marl:HFO-v0", "td3", 1), ("ledges:Ledges", "mpdqn", 1), ("lbforaging:Foraging-5x5-2p-1f-v3", "qmix", 2)],
)
def test_the_fields_games_train(tmp_path, monkeypatch, env, algorithm, seats):
    monkeypatch.syspath_prepend(ROOT / "examples")
    options = {"env": env, "algorithm": algorithm, "max_steps": 1200, "warmup_steps": 1100, "num_envs": 2}
    run = hfo_marl.run_training(**options, **QUICK | {"eval_episodes": 1}, run_dir=tmp_path)
    assert len(hfo_marl.load_policy(run)) == seats
    assert hfo_marl.load_log(run, table="progress")["updates"][-1] > 0

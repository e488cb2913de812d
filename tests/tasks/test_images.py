"""Images and masks on their way to the agents, and how the replay keeps frames."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

import hfo_marl
from hfo_marl.networks.cnn import Cnn
from hfo_marl.replay.batch import RewardMix
from hfo_marl.specs import ObservationSpec
from hfo_marl.tasks.spaces.actions import ActionCodec
from hfo_marl.tasks.spaces.images import images_in, joint_shape
from hfo_marl.tasks.spaces.observations import ObservationCodec
from hfo_marl.tasks.spaces.plain import as_plain, from_plain
from hfo_marl.tasks.task import task_for
from hfo_marl.training import loop
from hfo_marl.training.layouts import plan_store
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.mark.parametrize(("depth", "piece_steps"), [(1, 7), (4, 7), (4, 2), (4, 100), (30, 7)])
def test_a_stack_that_is_drawn_is_the_one_that_was_seen(tmp_path, monkeypatch, depth, piece_steps):
    roles, real_loop = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: roles.append(arguments[1]) or real_loop(*arguments))
    options = {"frame_stack": depth, "piece_steps": piece_steps, "replay_size": 250, "max_steps": 600, "num_envs": 3}
    hfo_marl.run_training(
        env="games:Numbered", algorithm="dqn", env_workers=0, eval_episodes=1, run_dir=tmp_path, **options
    )
    batch = roles[0]._learners[0].store.sample(2000, 3, RewardMix(1, 0, 0))
    now, later = (255 * own.reshape(-1, depth, 9) for own in (batch.observations, batch.next_observations))
    for stacks in (now, later):
        wanted = (stacks[:, -1:, :1].round() + np.arange(1 - depth, 1)[:, None]).clip(min=0)
        np.testing.assert_allclose(stacks, np.broadcast_to(wanted, stacks.shape), atol=1e-4)
    np.testing.assert_array_equal((later - now)[:, -1, 0].round(), np.minimum(3, batch.steps_left))
    assert set(now[:, -1, 0].round()) == set(range(1, 21))


@pytest.mark.parametrize(("depth", "options"), [(1, {}), (4, {}), (32, {}), (256, {"piece_steps": 1000})])
def test_100_000_grey_frames_take_under_900_mb_at_any_depth(depth, options):
    game = {"env": "games:Numbered", "env_args": '{"side": 84}', "env_workers": 0, "frame_stack": depth}
    config = config_for({**game, **options, "algorithm": "dqn"}, 1)
    plan = plan_store(config, task_for(config).spec, range(1))
    rows_a_step = (plan.longest_stretch + depth) / plan.longest_stretch  # a piece has its first stack's older frames
    assert 84 * 84 < plan.layout.row_bytes * rows_a_step < 9000


def frame_of(space, spec, observation):
    pixels, numbers = np.zeros(spec.size, np.uint8), np.zeros(spec.vector_size, np.float32)
    ObservationCodec(space, spec).write(observation, pixels, numbers)
    return pixels.tolist(), numbers.tolist()


def in_bytes(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Box(0, 255, (6, 8, 3), np.uint8), (3, 6, 8)),
        (spaces.Box(0, 255, (3, 6, 8), np.uint8), (3, 6, 8)),
        (spaces.Box(0, 1, (8, 8, 111), np.int8), (111, 8, 8)),
        (spaces.Box(0, 1, (5, 9, 9)), (5, 9, 9)),
        (spaces.Box(0, 3, (6, 8), np.uint8), (1, 6, 8)),
        (in_bytes(5, 210, 160), (5, 210, 160)),
        (in_bytes(8, 60, 80), (8, 60, 80)),
        (in_bytes(60, 80, 8), (8, 60, 80)),
        (in_bytes(4, 4, 16), (16, 4, 4)),
        (in_bytes(6, 7, 2), (2, 6, 7)),
        (in_bytes(4, 84, 84, 3), (12, 84, 84)),
        (in_bytes(2, 3, 12, 16), (6, 12, 16)),
        (spaces.Box(-1, 1, (27, 5)), None),
        (spaces.Box(-1, 1, (3, 9, 9)), None),
    ],
)
def test_which_spaces_are_images(space, shape):
    assert (joint_shape(found) if (found := images_in(space)) else None) == shape
    if shape:
        brightest, _ = frame_of(space, ObservationSpec(shape, "uint8", channel_axis="auto"), space.high)
        assert brightest == [255] * np.prod(shape)
        assert Cnn(shape)(torch.zeros(2, *shape)).shape == (2, 256)


@pytest.mark.parametrize(
    ("shape", "first", "last"), [((4, 5, 16), (4, 5, 16), (16, 4, 5)), ((6, 7, 8), (6, 7, 8), (8, 6, 7))]
)
def test_where_the_channels_are_unclear_a_flag_must_say(shape, first, last):
    def seen(**options):
        game = {"env": "games:Blank", "env_args": json.dumps({"shape": shape}), "env_workers": 0}
        return task_for(config_for(game | options, 1)).spec.first_group.observations.shape

    with pytest.raises(ValueError, match="Give --channel-axis first or last"):
        seen()
    assert (seen(channel_axis="first"), seen(channel_axis="last")) == (first, last)


def test_the_images_of_a_dict_become_one_and_the_rest_a_vector():
    parts = {"stack": in_bytes(2, 4, 4, 3), "hand": spaces.Tuple([spaces.Discrete(2), in_bytes(8, 8)])}
    space = spaces.Dict([*parts.items(), ("table", in_bytes(1, 2))])
    stack = np.broadcast_to(np.uint8([[10, 20, 30], [40, 50, 60]])[:, None, None], (2, 4, 4, 3))
    observation = {"stack": stack, "hand": (1, np.full((8, 8), 70, np.uint8)), "table": np.uint8([[8, 9]])}
    assert joint_shape(images_in(space)) == (7, 8, 8)
    spec = ObservationSpec((7, 8, 8), "uint8", vector_size=4, channel_axis="auto")
    assert frame_of(space, spec, observation) == (np.arange(10, 80, 10).repeat(64).tolist(), [0, 1, 8, 9])


def test_the_replay_keeps_a_stack_of_vectors_beside_its_images(tmp_path, monkeypatch):
    roles, real_loop = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: roles.append(arguments[1]) or real_loop(*arguments))
    options = {"frame_stack": 2, "piece_steps": 7, "replay_size": 250, "max_steps": 90, "num_envs": 3}
    folder = hfo_marl.run_training(
        env="games:NumberedTwice", algorithm="dqn", env_workers=0, eval_episodes=1, run_dir=tmp_path, **options
    )
    seen = roles[0]._learners[0].store.sample(200, 3, RewardMix(1, 0, 0)).next_observations
    np.testing.assert_allclose(255 * seen[:, [0, 16]], seen[:, 32:] / 1000, atol=1e-4)
    assert hfo_marl.load_policy(folder).network == "cnn"


@pytest.mark.parametrize("as_pygame_has_it", [False, True])
def test_a_image_turns_grey_and_shrinks_by_its_means(as_pygame_has_it):
    image = np.zeros((4, 8, 3), np.uint8)
    image[:2, 4:6, 1] = 255  # green counts 0.587, and covers half of the top right quarter
    if as_pygame_has_it:
        image = image.swapaxes(0, 1).copy().swapaxes(0, 1)
    assert frame_of(in_bytes(4, 8, 3), ObservationSpec((1, 2, 2), "uint8"), image)[0] == [0, 75, 0, 0]


@pytest.mark.parametrize("mask", [(np.array([0, 1]), np.array([1, 0, 1])), np.array([0, 1, 1, 0, 1])])
def test_a_multi_discrete_mask_allows_the_combinations_of_its_parts(mask):
    codec = ActionCodec(spaces.MultiDiscrete([2, 3], start=[0, 10]))
    assert [codec.action([kind]).tolist() for kind in np.flatnonzero(codec.allowed(mask))] == [[1, 10], [1, 12]]


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiDiscrete([2, 3], np.int32), (np.int8([0, 0]), np.int8([0, 1, 1]))),
        (spaces.MultiDiscrete([[2], [3]], np.uint8), ((np.int8([1, 1]),), (np.int8([0, 0, 1]),))),
        (spaces.MultiBinary(4), np.int8([0, 1, 2, 2])),
        (spaces.MultiBinary([2, 2]), np.int8([[2, 0], [1, 1]])),
        (spaces.Discrete(3, start=4), np.int8([0, 0, 0])),
    ],
)
def test_a_mask_allows_what_gymnasium_would_sample(space, mask):
    space.seed(0)
    codec = ActionCodec(from_plain(as_plain(space)))
    actions = [codec.action([kind]) for kind in np.flatnonzero(codec.allowed(mask))]
    assert {tuple(np.ravel(action)) for action in actions} == {tuple(np.ravel(space.sample(mask))) for _ in range(60)}
    assert all(np.asarray(action).dtype == space.dtype for action in actions)


@pytest.mark.slow
def test_batches_of_ever_new_sizes_take_no_more_memory(tmp_path, monkeypatch):
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(variable, raising=False)  # an earlier run has set them
    script = f"""
import psutil, torch, hfo_marl
from hfo_marl.networks.cnn import Cnn
hfo_marl.run_training(env="games:Orchard", env_workers=0, max_steps=16, eval_episodes=1, run_dir={str(tmp_path)!r})
network, sizes = Cnn((3, 10, 10), width=8), []
for rows in range(250, 2, -1):
    network(torch.zeros(rows, 3, 10, 10)).sum().backward()
    sizes.append(psutil.Process().memory_info().rss)
print(sizes[-1] - sizes[20])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True)
    assert int(printed.split()[-1]) < 10e6  # without the limit, 24e6


def test_spaces_come_back_from_json():
    parts = [spaces.Box(np.float32([0, -np.inf]), 1), spaces.MultiDiscrete([[2], [3]]), spaces.MultiBinary([2, 2])]
    space = spaces.Dict([("b", spaces.Tuple(parts)), ("a", spaces.Discrete(3, start=-1))])
    back = from_plain(json.loads(json.dumps(as_plain(space))))
    assert back == space
    assert list(back) == ["b", "a"]

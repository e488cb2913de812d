"""Any torch module trains, resumes, is saved and is evaluated, or is refused before anything is written."""

import json
import sys

import numpy as np
import pytest
import torch
import users
from helpers import TINY, assert_same_run, flags, train_here

import hfo_marl
from hfo_marl import HfoMarlError, cli, load_log, load_policy
from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.networks.attention import PlayerAttention
from hfo_marl.networks.packing import pack, unpack

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.mark.parametrize(
    "options",
    [
        "--intrinsic users:OwnOptimizer --explorer none",
        '--algorithm paddpg --optimizer adamw --optimizer-args {"betas":[0.8,0.9]}',
        "--algorithm mpdqn --optimizer Adagrad",
        "--algorithm ppo --warmup-steps 0 --steps-per-update 400 --minibatches 2 --scenario 2v0 --central-critic",
    ],
)
def test_every_algorithm_trains_an_awkward_network_and_resumes_it_exactly(tmp_path, options):
    for name, steps in (("whole", 1500), ("parted", 1100)):
        torch.manual_seed(steps)  # what came before must not matter
        train_here(TINY, "--network users:Awkward", options, "--max-steps", steps, "--run-dir", tmp_path / name)
    first = load_policy(tmp_path / "parted", "last", users.Awkward).networks[0]
    train_here("--resume --max-steps 1500 --run-dir", tmp_path / "parted")
    assert_same_run(tmp_path / "whole", tmp_path / "parted", 1)
    last = load_policy(tmp_path / "whole", "last", users.Awkward).networks[0]
    assert last["actor/torsos.0.large"] == 2**40 + 1
    for name, learns in (("layers.1.weight", True), ("layers.2.running_mean", True), ("frozen.weight", False)):
        assert np.array_equal(first[f"actor/torsos.0.{name}"], last[f"actor/torsos.0.{name}"]) != learns


def test_the_mlp_takes_a_torch_optimizer_too(tmp_path):
    train_here(TINY, "--optimizer sgd --actor-lr 0 --max-steps 1000 --snapshot-every 500 --run-dir", tmp_path)
    early, late = (load_policy(tmp_path, step).networks[0] for step in (500, 1000))
    np.testing.assert_array_equal(early["actor/0/matrix"], late["actor/0/matrix"])
    assert not np.array_equal(early["critics/0/matrix"], late["critics/0/matrix"])


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    options = {"game": "delayed-reward", "max_steps": 6000, "network": "users:Plain", "network_args": {"width": 32}}
    return hfo_marl.run_training(**options, run_dir=tmp_path_factory.mktemp("plain"))


def test_what_a_users_network_has_learned_is_evaluated_and_saved(learned, capsys):
    assert load_log(learned, table="evaluations")["eval_goal_rate"][-1] == 1
    assert cli.main(flags("evaluate", learned, "--network users:Plain --json")) == 0
    assert json.loads(capsys.readouterr().out)["return"] == 1


def test_loading_imports_only_a_class_that_the_user_names(learned, tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "users")
    for command in (["evaluate", learned], ["replay", learned, "--out", tmp_path / "a.gif"]):
        assert cli.main(flags(*command)) == 2
        assert "Add --network users:Plain" in capsys.readouterr().err
    with pytest.raises(HfoMarlError, match="Add --network users:Plain"):
        train_here("--init-from", learned, "--run-dir", tmp_path / "run")
    assert cli.main(flags("analyze", learned, "--columns steps --out", tmp_path)) == 0
    assert "delayed-reward td3 EG (users:Plain)" in capsys.readouterr().out
    assert "users" not in sys.modules


def test_another_class_is_not_loaded_in_its_place(learned):
    with pytest.raises(HfoMarlError, match="users:Awkward"):
        load_policy(learned, network=users.Awkward)
    with pytest.raises(HfoMarlError, match="has the network mlp, not users:Plain"):
        load_policy("2v0", network="users:Plain")


def test_a_warm_start_carries_a_users_network(learned, tmp_path):
    hfo_marl.run_training(init_from=learned, network="users:Plain", max_steps=32, run_dir=tmp_path)
    assert load_log(tmp_path, table="evaluations")["eval_goal_rate"][0] == 1


def test_attention_plays_any_team_size(tmp_path, capsys):
    hfo_marl.run_training(
        scenario="2v0",
        network="attention",
        num_envs=2,
        max_steps=4,
        eval_episodes=1,
        frames_per_trial=9,
        run_dir=tmp_path,
    )
    for scenario in ("1v0", "4v5"):
        assert hfo_marl.evaluate(tmp_path, scenario=scenario, episodes=2)["scenario"] == scenario
    env = hfo_marl.parallel_env(scenario="3v1")
    assert list(load_policy(tmp_path, scenario="3v1").act(env.reset(seed=0)[0])) == env.agents
    options = {"central_critic": True, "num_envs": 2, "max_steps": 2, "eval_episodes": 1, "frames_per_trial": 5}
    hfo_marl.run_training(init_from=tmp_path, **options, run_dir=tmp_path / "more")
    assert "New: the critics" in "".join(capsys.readouterr())
    with pytest.raises(HfoMarlError, match="Only --network attention plays any size"):
        hfo_marl.evaluate("2v0", scenario="3v0")


def test_attention_minds_players_roles_but_not_their_order_nor_the_unseen():
    torch.manual_seed(0)
    few, many = (PlayerAttention(Encoder("compact", teammates, 1).players) for teammates in (2, 3))
    many.load_state_dict(few.state_dict())
    own, players = torch.randn(5, 37), torch.randn(4, 5, 17)
    players[:, :, 0] = torch.tensor([1.0, 1, 1, 0])[:, None]
    first, second, keeper, unseen = players
    wanted = few(torch.cat([own, first, second, keeper], dim=1))
    torch.testing.assert_close(many(torch.cat([own, second, unseen, first, keeper], dim=1)), wanted)
    assert not torch.allclose(few(torch.cat([own, first, keeper, second], dim=1)), wanted, atol=1e-4)


def test_packing_keeps_every_bit():
    arrays = {"a": np.array([True, False, True]), "b": np.array(2**62 + 1), "c": np.full((2, 1), np.pi)}
    np.testing.assert_equal(unpack(pack(arrays).copy(), arrays), arrays)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--network users:Missing", "users has no class Missing"),
        ("--network users:Fined", "must be a subclass of torch"),
        ('--network users:Plain --network-args {"depth":2}', "unexpected keyword argument 'depth'"),
        ("--network users:Plain --network-args [2]", "must be a JSON object"),
        ("--network users:Cube", r"shape \[batch, n\], but gave the shape \[32, 1, 16\]"),
        ("--network users:Pair", "but gave a tuple"),
        ("--network users:NotANumber", "returns NaN"),
        ("--network users:Detached", "no gradient reaches them"),
        ("--network users:Steep", "NaN or infinite gradient"),
        ("--network users:Misfit", r"inputs of shape \[batch, 37\]: RuntimeError: mat1.*users.py, line"),
        ("--network users:Counting", "changes 'layer.bias' when it is evaluated"),
        ("--network users:Unsaved", "cannot be saved"),
        ("--network users:WarmingUp", "cannot be saved"),
        ("--network users:Extra", "'_extra_state' must be a parameter or buffer"),
        ("--network users:Mixing", "mixes the rows of a batch"),
        ("--network users:Noisy", "other features each time"),
        ("--network attention --inputs raw", "needs the players"),
        ('--network attention --network-args {"width":7}', "multiple of"),
        ('--network-args {"width":8}', "Its sizes are --hidden"),
        ("--optimizer adamm", "Did you mean 'adam'"),
        ("--optimizer lbfgs", "--optimizer lbfgs failed: TypeError.*closure"),
        ("--algorithm users:OwnActor", "could not be saved or evaluated"),
        ("--algorithm users:OwnMoves", "has its own `moves`"),
        ("--algorithm users:NarrowRows", r"NarrowRows.act must return numbers of shape \(16, 6\)"),
        ("--algorithm users:Silent", "must return a Report"),
        ("--reward users:ColumnReward", r"compute must return numbers of shape \(16,\) here, not shape \(16, 1\)"),
        ("--reward users:NanReward", "NanReward.compute returned NaN"),
        ("--reward users:TakenFlag", "--discount is taken"),
        ("--reward users:TakenColumn", "logs 'steps', a name that is taken"),
        ("--reward users:Undeclared", "logs 'gap', which is not among its `logged_values`"),
        ("--intrinsic users:MeanNovelty", r"novelty must return numbers of shape \(16,\)"),
        ("--intrinsic users:Peeking", "needs `sees_teammates = True`"),
        ("--reward faulty:Reward", r"Cannot import faulty:Reward: NameError.*faulty.py, line 1"),
    ],
)
def test_a_faulty_class_gets_one_line_before_any_file_is_written(tmp_path, monkeypatch, text, message):
    (tmp_path / "faulty.py").write_text("Reward = undefined")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(HfoMarlError, match=message) as refusal:
        train_here(TINY, text, "--run-dir", tmp_path / "run")
    assert (refusal.value.exit_code, "\n" in str(refusal.value), (tmp_path / "run").exists()) == (2, False, False)

"""A user's head is saved, loaded, pooled, exported and played as ours are."""

import json
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT, WITH_USERS, cli_command, flags, run

import hfo_marl
from hfo_marl import cli
from hfo_marl.agents.acting.heads import Head
from hfo_marl.agents.agent import Report
from hfo_marl.agents.dqn import Dqn
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.errors import InputError

pytestmark = pytest.mark.usefixtures("no_curves")

SMALL = {"num_envs": 4, "hidden": 8, "max_steps": 200, "warmup_steps": 40, "batch_size": 8, "steps_per_update": 16}
SMALL |= {"eval_every": 0, "eval_episodes": 2}
HFO = SMALL | {"scenario": "2v1", "frames_per_trial": 12}
HEADS = {"hybrid_sac:HybridSac": "hybrid_sac:SquashedGaussians", "qr_dqn:QrDqn": "qr_dqn:Quantiles"}


@pytest.fixture(scope="module", params=HEADS)
def trained(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        arguments = {"quantiles": 5} if request.param == "qr_dqn:QrDqn" else {}
        folder = tmp_path_factory.mktemp("run")
        yield hfo_marl.run_training(**HFO, **arguments, algorithm=request.param, run_dir=folder), HEADS[request.param]


def test_loading_imports_the_head_only_if_it_is_named(trained):
    folder, head = trained
    refused = run(cli_command("evaluate", folder), check=False, env=WITH_USERS)
    assert refused.returncode == 2
    assert f"Add --head {head}" in refused.stderr
    assert "not a policy" not in refused.stderr
    served = run(cli_command("evaluate", folder, "--episodes 1 --json --backend served --head", head), env=WITH_USERS)
    assert json.loads(served.stdout)["episodes"] == 1


def test_its_export_plays_alike_with_numpy_alone(trained, tmp_path):
    folder, head = trained
    assert cli.main(flags("export", folder, "--head", head, "--out", tmp_path / "my_team")) == 0
    team = hfo_marl.load_policy(folder)
    env = hfo_marl.batched_env(32, scenario="2v1-near", action_set=team.scenario.action_set)
    np.save(tmp_path / "seen.npy", seen := env.reset(seed=0)[0]["offense_7"])
    program = """
import sys
sys.modules.update(dict.fromkeys(["hfo_marl", "torch", "numba"]))
import json, numpy, my_team
print(json.dumps(my_team.load()[0].moves(numpy.load("seen.npy")).tolist()))
"""
    moves = json.loads(run([sys.executable, "-c", program], cwd=tmp_path).stdout)
    np.testing.assert_allclose(moves, team[0].moves(seen), atol=0.05)


def test_it_plays_as_a_guest_and_gives_its_actor_to_another_algorithm(trained, tmp_path, capsys):
    folder, head = trained
    options = {"algorithm": "ppo", "num_envs": 4, "max_steps": 4, "eval_episodes": 1, "frames_per_trial": 5}
    hfo_marl.run_training(**options, scenario="2v1", teammate=str(folder), head=head, run_dir=tmp_path / "guest")
    warm = hfo_marl.run_training(**options, init_from=folder, head=head, kicks="plain", run_dir=tmp_path / "warm")
    said = "".join(capsys.readouterr())
    if "Quantiles" in head:  # whose scores are linear in its outputs
        seen = hfo_marl.batched_env(64, scenario="2v1-near").reset(seed=0)[0]["offense_7"]
        np.testing.assert_array_equal(*(hfo_marl.load_policy(one)[0].moves(seen) for one in (warm, folder)))
    assert ("gives the actor of qr_dqn:QrDqn. New: the critic" if "Quantiles" in head else "hidden layers") in said


def test_it_joins_a_pool(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    options = {"game": "rock-paper-scissors", "self_play": True, "algorithm": "qr_dqn:QrDqn", "pool_every": 40}
    folder = hfo_marl.run_training(**SMALL, **options, quantiles=3, run_dir=tmp_path)
    assert all(len(pool) > 2 for pool in json.loads((folder / "result.json").read_text())["pools"].values())


class Shifted(Head):
    shift = 0

    @property
    def outputs(self):
        return self.kinds + 1

    def greedy(self, outputs, masks):
        return super().greedy(np.roll(outputs, self.shift, axis=1), masks)


class Flat(Shifted):
    def decode(self, outputs, encoded, observations, critic):
        return outputs.argmax(axis=1)


def spoilt(make):
    def __init__(self, setup):
        Dqn.__init__(self, setup)
        self.spare = torch.nn.Linear(1, 1)
        policy, self.policy = self.policy, make(self, setup)
        self.policy.actor = policy.actor

    members = {"__init__": __init__, "act": lambda self, seen, at_random: np.zeros((len(seen), 1))}
    members |= {"value": lambda self, seen, teammates=None: np.zeros(len(seen))}
    return type("Mine", (Dqn,), members | {"update": lambda *_: Report(0, 0, 0, None)})


def with_attribute(name, value):
    def make(agent, setup):
        setattr(policy := setup.policy(Shifted), name, value(agent))
        return policy

    return make


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (with_attribute("shift", lambda agent: 1), "a copy from its file plays differently"),
        (with_attribute("extra", lambda agent: agent.spare), "'extra.weight' is no part of its actor"),
        (lambda agent, setup: setup.policy(Shifted, shift=np.ones(2)), "its arguments are not JSON"),
        (lambda agent, setup: setup.policy(Shifted, shfit=1), "and not 'shfit'"),
        (lambda agent, setup: setup.policy(Flat), r"must give moves of shape \[row, 1\]"),
    ],
)
def test_a_policy_that_cannot_be_saved_is_named_before_anything_is_written(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(**SMALL, game="team-reward", algorithm=spoilt(make), run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("top", "rule", "message"),
    [
        ("import helper", "helper.SHIFT", "as it uses helper"),
        ("SHIFT = [0]\nSHIFT.append(1)", "SHIFT[-1]", "plays differently outside its module"),
        ("if True:\n    SHIFT = 1", "SHIFT", "fails outside its module"),
    ],
)
def test_a_head_that_would_not_play_in_a_package_is_refused(tmp_path, monkeypatch, capsys, top, rule, message):
    module = f"heads_{len(message)}"
    (tmp_path / "helper.py").write_text("SHIFT = 1")
    (tmp_path / f"{module}.py").write_text(f"""
{top}
from hfo_marl.agents.acting.heads import Head
class Rolled(Head):
    def scores(self, outputs):
        return outputs[:, [{rule}, 1 - {rule}]]
""")
    monkeypatch.syspath_prepend(tmp_path)
    source = hfo_marl.run_training(**SMALL, game="team-reward", run_dir=tmp_path / "source")
    hfo_marl.evaluate(source, episodes=2, save_trajectories=tmp_path / "play.npz")
    options = {"game": "team-reward", "algorithm": "bc", "max_steps": 16, "dataset": tmp_path / "play.npz"}
    folder = hfo_marl.run_training(**options, head=f"{module}:Rolled", run_dir=tmp_path / "clone")
    assert cli.main(flags("export", folder, "--out", tmp_path / "my_team")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "my_team").exists()


class BetaHead(Head):
    @property
    def outputs(self):
        return self.kinds * (1 + 2 * self.width)

    def concentrations(self, outputs):
        return 1 + torch.as_tensor(outputs)[:, self.kinds :].reshape(len(outputs), self.kinds, 2, self.width).exp()

    def greedy(self, outputs, masks):
        kinds = np.where(masks, self.scores(outputs), -np.inf).argmax(axis=1)
        high, low = self.concentrations(outputs)[np.arange(len(kinds)), kinds].unbind(1)
        return kinds, ((high - low) / (high + low)).numpy()


class BetaPpo(RolloutPpo):
    def new_policy(self):
        return self.setup.policy(BetaHead)

    def vector_distribution(self, outputs, kinds):
        beta = torch.distributions.Beta(*self.policy.concentrations(outputs)[torch.arange(len(kinds)), kinds].unbind(1))
        return torch.distributions.TransformedDistribution(beta, torch.distributions.AffineTransform(-1, 2))


def test_ppo_learns_with_a_head_and_a_distribution_of_its_own_and_resumes_exactly(tmp_path):
    options = {"scenario": "1v0", "algorithm": BetaPpo, "num_envs": 64, "steps_per_update": 2048, "log_every": 8192}
    options |= {"eval_every": 0, "eval_episodes": 2, "reward": "shaped", "lr_decay_steps": 0}
    whole = hfo_marl.run_training(**options, max_steps=81_920, run_dir=tmp_path / "whole")
    progress = hfo_marl.load_log(whole, table="progress")
    assert np.nanmax(progress["approx_kl"]) < 0.2
    assert progress["episode_reward"][-1] > 1
    broken = hfo_marl.run_training(**options, max_steps=40_960, run_dir=tmp_path / "broken")
    hfo_marl.run_training(resume=broken, max_steps=81_920)
    np.testing.assert_equal(*(hfo_marl.load_policy(one, "last").networks for one in (whole, broken)))
    held = options | {"max_steps": 4096, "clone_weight": 1, "critic_warmup_steps": 0}
    assert hfo_marl.run_training(**held, init_from=whole, run_dir=tmp_path / "held")


class Replaced(RolloutPpo):
    def __init__(self, setup):
        super().__init__(setup)
        self.policy = setup.policy(BetaHead)
        self.policy.actor.initialized(setup.initial)


class OtherLoss(RolloutPpo):
    new_policy = BetaPpo.new_policy

    def policy_loss(self, played, advantages):
        return super().policy_loss(played._replace(log_probabilities=played.log_probabilities + 2), advantages)


class NotInitialized(Dqn):
    def __init__(self, setup):
        super().__init__(setup)
        self.extra = setup.network(1)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (Replaced, "Override `new_policy`"),
        (OtherLoss, "override `vector_distribution`"),
        (NotInitialized, "All weights of the extra .* are 0"),
    ],
)
def test_a_method_that_would_silently_learn_nothing_is_refused(tmp_path, algorithm, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(game="team-reward", algorithm=algorithm, max_steps=64, run_dir=tmp_path / "run")


def test_a_warm_start_keeps_the_arguments_of_its_head_and_the_closing_hint_names_that(trained, tmp_path):
    folder, head = trained
    algorithm = next(name for name in HEADS if HEADS[name] == head)
    words = cli_command("train --one-process --max-steps 4 --num-envs 4 --eval-episodes 1 --init-from", folder)
    said = run([*words, "--algorithm", algorithm, "--run-dir", str(tmp_path)], env=WITH_USERS)
    assert "gives the actor" in said.stderr + said.stdout
    assert "hidden layers" not in said.stderr + said.stdout
    assert f"hfo-marl evaluate {tmp_path} --head {head}" in said.stdout
